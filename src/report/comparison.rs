//! Several certificates side by side.

use std::path::{Path, PathBuf};

use askama::Template;
use itertools::Itertools;

use super::markdown;
use super::summary::{tone_of, verdict_name};
use crate::adversary::Verdict;
use crate::certificate::StoredCertificate;
use crate::chain::{Failure, Kind, StandardPool};
use crate::numeric::text::{brief, exact};
use crate::score::Colour;
use crate::{Error, Result};

#[derive(Template)]
#[template(path = "comparison.html")]
pub(crate) struct Comparison {
    header: Vec<String>,
    rows: Vec<Row>,
}

struct Row {
    optimizer: String,
    /// The report's address from this page.
    link: Option<String>,
    colours: Vec<(Colour, usize)>,
    cells: Vec<(String, Option<Colour>)>,
}

impl Comparison {
    /// Each certificate comes with the address of its report, if it has one.
    pub fn new(certificates: &[(StoredCertificate, Option<String>)]) -> Self {
        let attacks = certificates.iter().flat_map(|(certificate, _)| certificate.attacks());
        let order = |(pool, failure): &(&str, Failure)| {
            (
                failure.kind() == Kind::Loop,
                StandardPool::names().position(|name| name == *pool),
                *failure as usize,
            )
        };
        let checks = attacks
            .map(|attack| (&attack.pool[..], attack.failure))
            .unique()
            .sorted_by_key(order)
            .collect_vec();
        let title = |(pool, failure): &(&str, Failure)| {
            if failure.kind() == Kind::Loop {
                failure.to_string()
            } else {
                format!("{pool} {failure}")
            }
        };
        let header = ["optimizer", "safe rates", "best score there", "own score", "diverge alone"]
            .map(String::from);

        let row = |(certificate, link): &(StoredCertificate, Option<String>)| {
            let ranges = certificate
                .rates
                .as_ref()
                .map(|rates| crate::adversary::best_of(&rates.safe_ranges));
            let first = certificate.pools.first().map(|(_, pool)| pool);
            let figures = [
                ranges.map(|range| {
                    range.map_or("none".to_owned(), |range| {
                        format!("{} to {}", exact(range.from), exact(range.to))
                    })
                }),
                ranges.flatten().and_then(|range| range.median_score).map(brief),
                first.and_then(|pool| pool.median_score).map(brief),
                first.map(|pool| pool.fails_alone.len().to_string()),
            ];
            let verdict = |&(pool, failure): &(&str, Failure)| match certificate
                .attacks()
                .find(|attack| attack.pool == pool && attack.failure == failure)
            {
                None => ("not tried".to_owned(), None),
                Some(attack) => {
                    let worst = attack.worst_score.filter(|_| {
                        attack.verdict == Some(Verdict::Refuted) && failure == Failure::Divergence
                    });
                    (
                        verdict_name(attack.verdict)
                            + &worst.map_or(String::new(), |score| format!(" {}", brief(score))),
                        tone_of(attack.verdict),
                    )
                }
            };
            let format =
                certificate.facts.get("dtype").map_or(String::new(), |dtype| format!(" ({dtype})"));
            Row {
                optimizer: format!("{}{format}", certificate.optimizer),
                link: link.clone(),
                colours: certificate.colours.clone().into_iter().collect(),
                cells: figures
                    .map(|figure| (figure.unwrap_or_default(), None))
                    .into_iter()
                    .chain(checks.iter().map(verdict))
                    .collect(),
            }
        };
        Self {
            header: header.into_iter().chain(checks.iter().map(title)).collect(),
            rows: certificates.iter().map(row).collect(),
        }
    }

    /// The header and then each row, as text.
    pub fn lines(&self) -> impl Iterator<Item = Vec<String>> {
        let line = |row: &Row| {
            [&row.optimizer]
                .into_iter()
                .chain(row.cells.iter().map(|(text, _)| text))
                .cloned()
                .collect()
        };
        [self.header.clone()].into_iter().chain(self.rows.iter().map(line))
    }

    pub fn files(&self, folder: &Path) -> Result<[(PathBuf, Vec<u8>); 2]> {
        let page = self
            .render()
            .map_err(|error| Error::Invalid(format!("cannot lay out the comparison: {error}")))?;
        let table = markdown::table(&self.header, self.lines().skip(1));
        Ok([(folder.join("index.html"), page.into()), (folder.join("comparison.md"), table.into())])
    }
}
