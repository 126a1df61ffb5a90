//! What is compared of each certificate.

use itertools::{Itertools, chain};

use crate::adversary::{Standing, best_of};
use crate::certificate::StoredCertificate;
use crate::chain::{Failure, Kind, StandardPool};
use crate::numeric::text::{brief, counted, exact};
use crate::report::margins::dose;
use crate::report::prose::at_lr;
use crate::report::prose::at_other_rate;
use crate::report::standing::narrowed;
use crate::report::training::two_places;
use crate::{Network, Stress};

pub(super) struct Column {
    /// What the JSON calls it, which must not change.
    pub key: String,
    /// Empty if only the JSON has it.
    pub title: String,
    /// Values within this factor of each other are level.
    level: f64,
    pub cells: Vec<Cell>,
}

#[derive(Default, PartialEq)]
pub(super) struct Cell {
    pub text: String,
    /// As " at lr=0.01", if it was measured at another rate than the row's.
    pub rate: String,
    /// What the JSON says, if not the text.
    pub word: Option<String>,
    /// For a search, with what was narrower than the default.
    pub verdict: Option<(Standing, Option<String>)>,
    /// What the page sorts by.
    pub value: Option<f64>,
}

impl Cell {
    fn figure(text: String, value: f64) -> Self {
        Self { text, value: Some(value), ..Self::default() }
    }

    fn count(count: usize) -> Self {
        Self::figure(count.to_string(), count as f64)
    }

    fn score(score: f64) -> Self {
        Self::figure(brief(score), score)
    }

    fn at(self, rate: Option<f64>) -> Self {
        Self { rate: at_lr(rate), ..self }
    }
}

/// How well a column tells optimizers apart, the best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Contrast {
    Clear,
    Slight,
    None,
}

impl Column {
    fn of(
        all: &[&StoredCertificate],
        title: &str,
        level: f64,
        cell: impl Fn(&StoredCertificate) -> Option<Cell>,
    ) -> Self {
        let cells = all.iter().map(|own| cell(own).unwrap_or_default()).collect();
        Self { key: title.to_owned(), title: title.to_owned(), level, cells }
    }

    fn titled(self, title: &str) -> Self {
        Self { title: title.to_owned(), ..self }
    }

    pub fn contrast(&self) -> Contrast {
        let values = self.cells.iter().filter_map(|cell| cell.value);
        let (low, high) = values.minmax().into_option().unwrap_or_default();
        let fails = |cell: &Cell| cell.verdict.as_ref().map(|(standing, _)| standing.fails());
        let verdicts = self.cells.iter().filter_map(fails).collect_vec();
        match self.cells.iter().all_equal() {
            true if self.cells.len() > 1 => Contrast::None,
            _ if !verdicts.iter().all_equal() => Contrast::Clear,
            _ if verdicts.is_empty() && high > self.level * low => Contrast::Clear,
            _ => Contrast::Slight,
        }
    }
}

pub(super) fn stresses(all: &[&StoredCertificate]) -> Vec<Stress> {
    let stresses = all.iter().flat_map(|own| own.margins.keys().copied());
    stresses.unique().sorted_by_key(|&stress| stress as usize).collect()
}

/// Those of the code, of training and of the margins.
pub(super) fn leading(all: &[&StoredCertificate]) -> Vec<Column> {
    let defects = Column::of(all, "bugs", 1.0, |own| {
        Some(Cell::count(
            own.check.as_ref()?.defects.iter().filter(|own| !own.in_framework).count(),
        ))
    });
    let score = Column::of(all, "training score", 1.03, |own| {
        let training = own.training.as_ref()?;
        Some(Cell::figure(two_places(training.score), training.score).at(training.best_lr))
    });
    let best = Column::of(all, "best lr", 1.0, |own| {
        own.training.as_ref()?.best_lr.map(|rate| Cell::figure(exact(rate), rate))
    });
    let good = Column::of(all, "good rates", 1.5, |own| {
        let good = own.training.as_ref()?.good_rates?;
        Some(Cell::figure(format!("{} to {}", exact(good.low), exact(good.high)), good.width()))
    });
    let margins = stresses(all).into_iter().map(|stress| {
        Column::of(all, &format!("{stress} margin"), 2.0, |own| {
            let (margin, run) = own.margins.get(&stress).zip(own.under_stress.as_ref())?;
            let is_usual = run.network == Network::language_model().name();
            let place = if is_usual { String::new() } else { format!(" on {}", run.network) };
            Some(Cell::figure(dose(margin) + &place, margin.dose).at(run.best_lr))
        })
    });
    chain!([defects.titled("defects"), score, best.titled(""), good], margins).collect()
}

pub(super) fn of_unit_tests(all: &[&StoredCertificate]) -> Vec<Column> {
    let score = Column::of(all, "own score", 1.2, |own| {
        own.pools.first()?.1.relay.median_score.map(Cell::score)
    });
    let alone = Column::of(all, "diverge alone", 1.2, |own| {
        Some(Cell::count(own.pools.first()?.1.relay.lone_failures().count()))
    });
    let searches = all.iter().flat_map(|own| own.attacks());
    let searches = searches.map(|attack| (&attack.pool[..], attack.failure)).unique();
    let searches = searches.sorted_by_key(|&(pool, failure)| {
        let place = StandardPool::names().position(|name| name == pool);
        (failure.kind() == Kind::Loop, place, failure as usize)
    });
    let searches = searches.map(|(pool, failure)| {
        let is_a_loop = failure.kind() == Kind::Loop;
        let title = if is_a_loop { failure.to_string() } else { format!("{pool} {failure}") };
        Column::of(all, &title, 1.0, |own| Some(verdict(own, pool, failure)))
    });
    let mut of_rates = of_rates(all);
    let last = of_rates.pop();
    chain!(of_rates, [score, alone], searches, last).collect()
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

fn verdict(certificate: &StoredCertificate, pool: &str, failure: Failure) -> Cell {
    let mut attacks = certificate.attacks();
    let Some(attack) = attacks.find(|own| own.pool == pool && own.failure == failure) else {
        return Cell { text: Standing::NotTried.plain().to_owned(), ..Cell::default() };
    };
    let standing = attack.standing();
    let has_score = standing == Standing::Refuted && failure == Failure::Divergence;
    let worst = attack.worst_score.filter(|_| has_score);
    let score = worst.map_or(String::new(), |score| format!(" {}", brief(score)));
    let scope = certificate.scope_of(attack).narrowing(pool, failure, standing);
    let scope = scope.filter(|_| standing.passes());
    let mark = if scope.is_some() { ", narrowed" } else { "" };
    Cell {
        text: format!("{}{score}{mark}", standing.plain()),
        rate: at_other_rate(&attack.optimizer, &certificate.optimizer),
        word: Some(format!("{}{score}{}", standing.word(), narrowed(scope.clone()))),
        verdict: Some((standing, scope)),
        value: merit(standing, worst),
    }
}

/// The rates at which no chain diverged, their best score and the search, which older files have.
fn of_rates(all: &[&StoredCertificate]) -> Vec<Column> {
    let best = |own: &StoredCertificate| best_of(&own.rates.as_ref()?.safe_ranges).copied();
    let search = |own: &StoredCertificate| {
        let relay = &own.pools.first()?.1.relay;
        let scope = own.rates.as_ref()?.scope.clone().unwrap_or_else(|| own.scope_of(relay));
        Some((relay.pool.clone(), relay.failure, scope))
    };
    let ranges = Column::of(all, "safe rates", 2.0, |own| {
        own.rates.as_ref()?;
        let scope = search(own)
            .and_then(|(pool, failure, scope)| scope.narrowing(&pool, failure, Standing::Passed));
        Some(best(own).map_or(Cell::figure("none".to_owned(), 0.0), |range| {
            let text = format!("{} to {}{}", exact(range.from), exact(range.to), narrowed(scope));
            Cell::figure(text, range.to)
        }))
    });
    let scores =
        Column::of(all, "best score there", 1.2, |own| best(own)?.median_score.map(Cell::score));
    let searches = Column::of(all, "top safe rate survived", f64::MAX, |own| {
        let (pool, failure, scope) = best(own).and(search(own))?;
        let chains =
            if scope.chains > 0 { counted(scope.chains, "chain") } else { "chains".into() };
        let text = format!("{chains} of up to {} links, for {pool} {failure}", scope.links);
        Some(Cell::figure(text, scope.chains as f64))
    });
    let columns = [
        ranges.titled("rates at which no chain diverged"),
        scores,
        searches.titled("the top of those rates survived"),
    ];
    columns.into_iter().filter(|_| all.iter().any(|own| own.rates.is_some())).collect()
}
