//! Several certificates side by side.

use std::path::Path;

use askama::Template;
use itertools::Itertools;

use super::margins::{dose, meaning};
use super::standing::narrowed;
use super::training::two_places;
use super::{Folder, FolderKind, markdown};
use crate::adversary::Standing;
use crate::certificate::StoredCertificate;
use crate::chain::{Failure, Kind, StandardPool};
use crate::numeric::text::{brief, counted, exact};
use crate::score::Colour;
use crate::{Error, Network, Result, Stress};

#[derive(Template)]
#[template(path = "comparison.html")]
pub(crate) struct SideBySide {
    columns: Vec<Column>,
    rows: Vec<Row>,
    /// Whether any certificate is old enough to have the rates at which no chain diverged.
    has_rates: bool,
    /// Those that any certificate has a margin for.
    stresses: Vec<Stress>,
}

struct Column {
    /// What the JSON calls it, which must not change.
    key: String,
    title: String,
}

/// With the margins, the columns that pages begin with and the JSON ends with, so that no other
/// moves there.
const LEADING: [&str; 4] = ["bugs", "training score", "best lr", "good rates"];

struct Row {
    optimizer: String,
    /// The report's address from this page.
    link: Option<String>,
    colours: Vec<(Colour, usize)>,
    cells: Vec<Cell>,
}

#[derive(Default)]
struct Cell {
    text: String,
    /// What the JSON says, if not the same.
    word: Option<String>,
    tone: Option<Colour>,
    /// What the page sorts by.
    value: Option<f64>,
}

impl Cell {
    fn figure(text: String, value: f64) -> Self {
        Self { text, value: Some(value), ..Self::default() }
    }
}

impl Row {
    fn share_passed(&self) -> f64 {
        let passes =
            |(colour, _): &&(Colour, usize)| matches!(colour, Colour::Green | Colour::Blue);
        let all: usize = self.colours.iter().map(|(_, count)| count).sum();
        let passed: usize = self.colours.iter().filter(passes).map(|(_, count)| count).sum();
        passed as f64 / all.max(1) as f64
    }
}

/// Orders verdicts from the worst up, and counterexamples by their scores, which are negative.
fn merit(standing: Standing, worst_score: Option<f64>) -> Option<f64> {
    match standing {
        Standing::Proved => Some(3.0),
        Standing::Passed => Some(2.0),
        Standing::Refuted => Some(worst_score.unwrap_or_default().atan()),
        Standing::FailsAlone => Some(-2.0),
        Standing::NotTried => None,
    }
}

impl SideBySide {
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
        let has_rates = certificates.iter().any(|(certificate, _)| certificate.rates.is_some());
        let of_rates =
            [renamed("safe rates", "rates at which no chain diverged"), named("best score there")];
        let of_search = renamed("top safe rate survived", "the top of those rates survived");

        let stresses = certificates.iter().flat_map(|(certificate, _)| certificate.margins.keys());
        let stresses =
            stresses.copied().unique().sorted_by_key(|&stress| stress as usize).collect_vec();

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
                    let text = format!(
                        "{chains} of up to {} links, for {} {}",
                        scope.links, relay.pool, relay.failure
                    );
                    Cell::figure(text, scope.chains as f64)
                });
            let training = certificate.training.as_ref();
            let score = |score: f64| Cell::figure(brief(score), score);
            let bugs = certificate
                .check
                .as_ref()
                .map(|check| check.defects.iter().filter(|own| !own.in_framework).count());
            let figures = [
                bugs.map(|bugs| Cell::figure(bugs.to_string(), bugs as f64)),
                training.map(|training| Cell::figure(two_places(training.score), training.score)),
                training
                    .and_then(|training| training.best_lr)
                    .map(|lr| Cell::figure(exact(lr), lr)),
                training.and_then(|training| training.good_rates).map(|good| {
                    let text = format!("{} to {}", exact(good.low), exact(good.high));
                    Cell::figure(text, good.high / good.low)
                }),
            ];
            let of_margins = stresses.iter().map(|stress| {
                let (margin, run) =
                    certificate.margins.get(stress).zip(certificate.under_stress.as_ref())?;
                let is_usual = run.network == Network::language_model().name();
                let place = if is_usual { String::new() } else { format!(" on {}", run.network) };
                Some(Cell::figure(dose(margin) + &place, margin.dose))
            });
            let of_rates = [
                ranges.map(|range| {
                    range.map_or(Cell::figure("none".to_owned(), 0.0), |range| {
                        let (from, to) = (exact(range.from), exact(range.to));
                        Cell::figure(format!("{from} to {to}{rates_narrowed}"), range.to)
                    })
                }),
                ranges.flatten().and_then(|range| range.median_score).map(score),
            ];
            let of_unit_tests = [
                first.and_then(|pool| pool.relay.median_score).map(score),
                first
                    .map(|pool| pool.relay.lone_failures().count())
                    .map(|tests| Cell::figure(tests.to_string(), tests as f64)),
            ];
            let verdict = |&(pool, failure): &(&str, Failure)| match certificate
                .attacks()
                .find(|attack| attack.pool == pool && attack.failure == failure)
            {
                None => Cell { text: "not tried".to_owned(), ..Cell::default() },
                Some(attack) => {
                    let worst = attack.worst_score.filter(|_| {
                        attack.standing() == Standing::Refuted && failure == Failure::Divergence
                    });
                    let standing = attack.standing();
                    let value = merit(standing, worst);
                    let worst = worst.map_or(String::new(), |score| format!(" {}", brief(score)));
                    let scope = certificate.scope_of(attack).narrowing(pool, failure, standing);
                    let scope = narrowed(scope.filter(|_| standing.passes()));
                    let [text, word] = [standing.plain(), standing.word()]
                        .map(|word| format!("{word}{worst}{scope}"));
                    Cell { text, word: Some(word), tone: standing.tone(), value }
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
                cells: (figures.into_iter())
                    .chain(of_margins)
                    .chain(of_rates.into_iter().filter(|_| has_rates))
                    .chain(of_unit_tests)
                    .map(Option::unwrap_or_default)
                    .chain(checks.iter().map(verdict))
                    .chain(has_rates.then(|| searched.unwrap_or_default()))
                    .collect(),
            }
        };
        Self {
            columns: (LEADING.map(named).into_iter())
                .chain(stresses.iter().map(|stress| named(&format!("{stress} margin"))))
                .chain(of_rates.into_iter().filter(|_| has_rates))
                .chain(["own score", "diverge alone"].map(named))
                .chain(checks.iter().map(|check| named(&title(check))))
                .chain(has_rates.then_some(of_search))
                .collect(),
            rows: certificates.iter().map(row).collect(),
            has_rates,
            stresses,
        }
    }

    /// The header and then each row, as text.
    pub fn lines(&self) -> impl Iterator<Item = Vec<String>> {
        let line = |row: &Row| {
            [&row.optimizer]
                .into_iter()
                .chain(row.cells.iter().map(|cell| &cell.text))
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
        for (line, row) in lines[1..].iter_mut().zip(&self.rows) {
            for (text, cell) in line[1..].iter_mut().zip(&row.cells) {
                text.clone_from(cell.word.as_ref().unwrap_or(&cell.text));
            }
        }
        lines
            .iter_mut()
            .for_each(|line| line[1..].rotate_left(LEADING.len() + self.stresses.len()));
        serde_json::json!({ "columns": lines[0], "rows": lines[1..] })
    }

    pub fn folder(&self, path: &Path) -> Result<Folder> {
        let page = self
            .render()
            .map_err(|error| Error::Invalid(format!("cannot lay out the comparison: {error}")))?;
        let mut lines = self.lines();
        let table = markdown::table(&lines.next().unwrap_or_default(), lines);
        let files =
            vec![("index.html".into(), page.into()), ("comparison.md".into(), table.into())];
        Ok(Folder::new(FolderKind::Comparison, path, files))
    }
}
