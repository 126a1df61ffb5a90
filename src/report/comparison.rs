//! Several certificates side by side.

use std::path::{Path, PathBuf};

use askama::Template;
use itertools::Itertools;

use super::markdown;
use super::standing::narrowed;
use super::training::two_places;
use crate::adversary::Standing;
use crate::certificate::StoredCertificate;
use crate::chain::{Failure, Kind, StandardPool};
use crate::numeric::text::{brief, counted, exact};
use crate::score::Colour;
use crate::{Error, Result};

#[derive(Template)]
#[template(path = "comparison.html")]
pub(crate) struct Comparison {
    columns: Vec<Column>,
    rows: Vec<Row>,
}

struct Column {
    /// What the JSON calls it, which must not change.
    key: String,
    title: String,
}

/// The columns that pages begin with and the JSON ends with, so that no other moves there.
const OF_TRAINING: [&str; 3] = ["training score", "best lr", "good rates"];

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
        let renamed =
            |key: &str, title: &str| Column { key: key.to_owned(), title: title.to_owned() };
        let named = |title: &str| renamed(title, title);
        let of_unit_tests = [
            renamed("safe rates", "rates at which no chain diverged"),
            named("best score there"),
            named("own score"),
            named("diverge alone"),
        ];

        let row = |(certificate, link): &(StoredCertificate, Option<String>)| {
            let ranges = certificate
                .rates
                .as_ref()
                .map(|rates| crate::adversary::best_of(&rates.safe_ranges));
            let first = certificate.pools.first().map(|(_, pool)| pool);
            let rates_scope = first.map(|pool| {
                let stored = certificate.rates.as_ref().and_then(|rates| rates.scope.clone());
                (&pool.relay, stored.unwrap_or_else(|| certificate.scope_of(&pool.relay)))
            });
            let rates_narrowed = narrowed(rates_scope.as_ref().and_then(|(relay, scope)| {
                scope.narrowing(&relay.pool, relay.failure, Standing::Passed)
            }));
            let searched =
                rates_scope.filter(|_| ranges.flatten().is_some()).map(|(relay, scope)| {
                    let chains = if scope.chains > 0 {
                        counted(scope.chains, "chain")
                    } else {
                        "chains".to_owned()
                    };
                    format!(
                        "{chains} of up to {} links, for {} {}",
                        scope.links, relay.pool, relay.failure
                    )
                });
            let training = certificate.training.as_ref();
            let figures = [
                training.map(|training| two_places(training.score)),
                training.and_then(|training| training.best_lr).map(exact),
                training
                    .and_then(|training| training.good_rates)
                    .map(|good| format!("{} to {}", exact(good.low), exact(good.high))),
                ranges.map(|range| {
                    range.map_or("none".to_owned(), |range| {
                        format!("{} to {}{rates_narrowed}", exact(range.from), exact(range.to))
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
                        attack.standing() == Standing::Refuted && failure == Failure::Divergence
                    });
                    let standing = attack.standing();
                    let worst = worst.map_or(String::new(), |score| format!(" {}", brief(score)));
                    let scope = certificate.scope_of(attack).narrowing(pool, failure, standing);
                    let scope = narrowed(scope.filter(|_| standing.passes()));
                    (format!("{}{worst}{scope}", standing.word()), standing.tone())
                }
            };
            let format =
                certificate.facts.get("dtype").map_or(String::new(), |dtype| format!(" ({dtype})"));
            Row {
                optimizer: format!(
                    "{}{format}{}",
                    certificate.optimizer,
                    if certificate.partial { " (partial)" } else { "" }
                ),
                link: link.clone(),
                colours: certificate.colours.clone().into_iter().collect(),
                cells: figures
                    .map(|figure| (figure.unwrap_or_default(), None))
                    .into_iter()
                    .chain(checks.iter().map(verdict))
                    .chain([(searched.unwrap_or_default(), None)])
                    .collect(),
            }
        };
        Self {
            columns: (OF_TRAINING.map(named).into_iter())
                .chain(of_unit_tests)
                .chain(checks.iter().map(|check| named(&title(check))))
                .chain([renamed("top safe rate survived", "the top of those rates survived")])
                .collect(),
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
        let titles = self.columns.iter().map(|column| column.title.clone());
        [["optimizer".to_owned()].into_iter().chain(titles).collect()]
            .into_iter()
            .chain(self.rows.iter().map(line))
    }

    /// What `--json` prints.
    pub fn document(&self) -> serde_json::Value {
        let mut lines = self.lines().collect_vec();
        for (title, column) in lines[0][1..].iter_mut().zip(&self.columns) {
            title.clone_from(&column.key);
        }
        lines.iter_mut().for_each(|line| line[1..].rotate_left(OF_TRAINING.len()));
        serde_json::json!({ "columns": lines[0], "rows": lines[1..] })
    }

    pub fn files(&self, folder: &Path) -> Result<[(PathBuf, Vec<u8>); 2]> {
        let page = self
            .render()
            .map_err(|error| Error::Invalid(format!("cannot lay out the comparison: {error}")))?;
        let mut lines = self.lines();
        let table = markdown::table(&lines.next().unwrap_or_default(), lines);
        Ok([(folder.join("index.html"), page.into()), (folder.join("comparison.md"), table.into())])
    }
}
