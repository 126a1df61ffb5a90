//! How far one value can go before the setup fails: alone, and under the adversary.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Attack, AttackOptions, Counterexample, Scope, Standing, verdict};
use crate::chain::{Failure, Pool};
use crate::error::ensure;
use crate::numeric::text::rounded;
use crate::optimizer::Setup;
use crate::score::{Gauntlet, Settings};
use crate::{Error, Result, limits};

const FRACTIONS: [f64; 13] =
    [0.0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 0.9999];
const MOST_HINTS: usize = 48;
/// Near the edge, a search finds a failure on some seeds only.
pub(crate) const SEEDS_AT_THE_TOP: u64 = 3;

/// Which value to vary, and how to attack each setup.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FrontierOptions {
    /// The hyper-parameter.
    pub key: String,
    /// The values to try. If empty, a wide grid is tried and then refined at both frontiers.
    pub values: Vec<f64>,
    /// The search at each value. Its default budget is a fifth of an attack's, and the top of each
    /// safe range must also survive a whole attack on each of three seeds.
    pub attack: AttackOptions,
}

impl Default for FrontierOptions {
    fn default() -> Self {
        Self { key: "lr".to_owned(), values: Vec::new(), attack: AttackOptions::default() }
    }
}

/// The values of one hyper-parameter that pass. They need not be one unbroken range.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Frontier {
    /// The setup's name.
    pub optimizer: String,
    /// The pool's name.
    pub pool: String,
    /// What was looked for.
    pub failure: Failure,
    /// The hyper-parameter.
    pub key: String,
    /// The largest value tried at which no test fails alone.
    pub alone: Option<f64>,
    /// The largest value tried that also survives the adversary.
    pub chained: Option<f64>,
    /// The unbroken ranges of values that survive, from the lowest.
    pub safe_ranges: Vec<SafeRange>,
    /// The least that the top of each of those ranges survived.
    pub scope: Scope,
    /// Every value tried, from the lowest.
    pub points: Vec<FrontierPoint>,
}

/// Neighbouring values that all pass alone and survive the adversary.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SafeRange {
    /// The lowest.
    pub from: f64,
    /// The highest.
    pub to: f64,
    /// The one with the best median score.
    pub best: f64,
    /// That score.
    #[serde(deserialize_with = "crate::json::optional_number")]
    pub median_score: Option<f64>,
}

/// How the setup did at one value.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FrontierPoint {
    /// The value.
    pub value: f64,
    /// What was shown there. Any test that fails alone counts, whatever failure is sought.
    pub standing: Standing,
    /// How many tests fail alone.
    pub fails_alone: usize,
    /// What chains alone showed.
    #[serde(rename = "verdict", serialize_with = "verdict::write")]
    #[schemars(with = "Option<verdict::Verdict>")]
    pub chains: Standing,
    /// How many were tried.
    pub chains_tried: usize,
    /// The median over the pool of a fresh optimizer's scores.
    pub median_score: Option<f64>,
    /// The worst chain's score. The search stops at its first counterexample.
    pub worst_score: Option<f64>,
    /// That counterexample, not shrunk.
    pub counterexample: Option<Counterexample>,
    #[serde(skip)]
    scope: Scope,
    #[serde(skip)]
    tests_used: usize,
}

impl FrontierPoint {
    fn new(value: f64, attack: Attack) -> Self {
        Self {
            value,
            standing: attack.pool_standing(),
            fails_alone: attack.lone_failures().count(),
            chains: attack.chains,
            chains_tried: attack.scope.chains,
            median_score: attack.median_score,
            worst_score: attack.worst_score,
            counterexample: attack.counterexample,
            scope: attack.scope,
            tests_used: attack.tests_used,
        }
    }

    /// Whether it passes alone, and chains were tried and none broke it.
    pub(crate) fn survives(&self) -> bool {
        self.standing.passes()
    }

    fn passes_alone(&self) -> bool {
        self.tests_used > 0 && self.standing != Standing::FailsAlone
    }
}

impl Frontier {
    pub(crate) fn narrowing(&self) -> Option<String> {
        self.scope.narrowing(&self.pool, self.failure, Standing::Passed)
    }
}

pub(crate) fn best_of(ranges: &[SafeRange]) -> Option<&SafeRange> {
    ranges.iter().max_by(|a, b| rank(a.median_score).total_cmp(&rank(b.median_score)))
}

fn rank(score: Option<f64>) -> f64 {
    score.unwrap_or(f64::NEG_INFINITY)
}

/// Values from 1e-6 to 10, or from 0 to nearly 1 for one that weighs an average, and the setup's own.
fn grid(setup: &Setup, key: &str, own: f64) -> Vec<f64> {
    let bounded = setup.with_value(key, 2.0).is_err() && setup.with_value(key, 0.5).is_ok();
    let fraction = key != "lr" && (bounded || (0.5..1.0).contains(&own));
    let mantissas = setup.abilities().pace.budgets().search.frontier_mantissas;
    let decade = if own > 0.0 && own.is_finite() { libm::log10(own).round() as i32 } else { 1 };
    let decades = (decade - 2).min(-6)..=(decade + if key == "lr" { 1 } else { 2 }).max(1);
    let highest = crate::numeric::text::power_of_ten(*decades.end());
    let scales = itertools::iproduct!(decades, mantissas).map(|(decade, mantissa)| {
        rounded(mantissa * crate::numeric::text::power_of_ten(decade), 1)
    });
    let values = if fraction {
        FRACTIONS.to_vec()
    } else {
        scales.filter(|&value| value <= highest).collect()
    };
    values
        .into_iter()
        .chain([own])
        .filter(|&value| value.is_finite() && setup.with_value(key, value).is_ok())
        .collect()
}

struct Survey<'a> {
    gauntlet: Gauntlet,
    setup: &'a Setup,
    pool: &'a Pool,
    key: &'a str,
    options: AttackOptions,
    given_hints: usize,
    points: Vec<FrontierPoint>,
}

impl Survey<'_> {
    /// Chains that broke other values are tried first, since they often break this one too.
    fn visit(&mut self, value: f64) -> Result<()> {
        let point = self.attack(value, &self.options.clone(), 0)?;
        self.points.insert(self.points.partition_point(|other| other.value < value), point);
        Ok(())
    }

    /// `later` is added to the seed.
    fn attack(&mut self, value: f64, options: &AttackOptions, later: u64) -> Result<FrontierPoint> {
        let settings = self.gauntlet.settings();
        let reseeded = Settings { seed: settings.seed.wrapping_add(later), ..settings };
        let reseeded = (later > 0).then(|| self.gauntlet.with_settings(reseeded)).transpose()?;
        let gauntlet = reseeded.as_ref().unwrap_or(&self.gauntlet);
        let attack =
            gauntlet.attack(&self.setup.with_value(self.key, value)?, self.pool, options)?;
        let hints = &mut self.options.hints;
        let leads = attack.leads.iter().take(3).filter(|lead| !hints.contains(lead));
        hints.extend(leads.cloned().collect_vec());
        hints.drain(self.given_hints..hints.len().saturating_sub(MOST_HINTS).max(self.given_hints));
        Ok(FrontierPoint::new(value, attack))
    }

    /// Attacks the top of each range, and the next value down if it falls.
    fn confirm_tops(&mut self) -> Result<()> {
        for index in (0..self.points.len()).rev() {
            let is_top = self.points[index].survives()
                && !self.points.get(index + 1).is_some_and(FrontierPoint::survives);
            if is_top {
                self.confirm(index)?;
            }
        }
        Ok(())
    }

    /// The first search begins at the chains that broke the nearest values above. The others are
    /// those of `attack`, since hints can hold a search near chains that only come close to failing.
    fn confirm(&mut self, index: usize) -> Result<()> {
        let above = self.points[index + 1..].iter().filter_map(|own| own.counterexample.as_ref());
        let hints = above.take(3).map(|found| found.chain.clone()).collect_vec();
        let whole = AttackOptions {
            mirrors_full_search: true,
            effort: 1.0,
            hints: Vec::new(),
            ..self.options.clone()
        };
        let hinted = (!hints.is_empty()).then(|| (AttackOptions { hints, ..whole.clone() }, 0));
        let seeded = (0..SEEDS_AT_THE_TOP).map(|later| (whole.clone(), later));
        for (options, later) in hinted.into_iter().chain(seeded) {
            let mut point = self.attack(self.points[index].value, &options, later)?;
            let known = &mut self.points[index];
            known.chains_tried += point.chains_tried;
            // Scores stay those of the given seed, unless another shows a failure.
            if later == 0 || !point.survives() {
                point.chains_tried = known.chains_tried;
                *known = point;
            }
            if !known.survives() {
                break;
            }
        }
        Ok(())
    }

    /// Tries the value halfway from the largest that passes to the next, at two digits.
    fn refine(&mut self, passes: fn(&FrontierPoint) -> bool) -> Result<()> {
        let edge =
            self.points.iter().rposition(passes).and_then(|last| self.points.get(last..last + 2));
        let Some([low, high]) = edge else { return Ok(()) };
        let middle = rounded(low.value.midpoint(high.value), 2);
        if low.value < middle && middle < high.value { self.visit(middle) } else { Ok(()) }
    }
}

impl Gauntlet {
    /// Attacks a setup at many values of one hyper-parameter. Every value of the grid is tried,
    /// since one that passes may lie above one that fails.
    pub fn frontier(
        &self,
        setup: &Setup,
        pool: &Pool,
        options: &FrontierOptions,
    ) -> Result<Frontier> {
        let known = setup.values();
        let Some((key, own)) =
            known.iter().find(|(key, _)| key.eq_ignore_ascii_case(options.key.trim()))
        else {
            return Err(Error::unknown(
                format!("value of {}", setup.name()),
                &options.key,
                known.iter().map(|(key, _)| key),
            ));
        };
        limits::FRONTIER_VALUES.check(options.values.len())?;
        options.values.iter().try_for_each(|&value| setup.with_value(key, value).map(drop))?;
        ensure!(!pool.tasks().is_empty(), "the pool `{}` has no tests", pool.name());
        let values =
            if options.values.is_empty() { grid(setup, key, *own) } else { options.values.clone() };
        let values = values.into_iter().sorted_by(|a, b| b.total_cmp(a)).dedup().collect_vec();

        let attack = AttackOptions {
            stop_at_first: true,
            effort: options.attack.effort / 5.0,
            ..options.attack.clone()
        };
        let given_hints = attack.hints.len();
        let mut survey = Survey {
            gauntlet: self.remembering_runs().quietly(),
            setup,
            pool,
            key,
            options: attack,
            given_hints,
            points: Vec::new(),
        };
        for (index, &value) in values.iter().enumerate() {
            self.report(&format!("Varying {key}"), index, values.len());
            survey.visit(value)?;
        }
        let rounds = setup.abilities().pace.budgets().search.frontier_refinements;
        for _ in (0..rounds).filter(|_| options.values.is_empty()) {
            survey.refine(FrontierPoint::passes_alone)?;
            survey.refine(FrontierPoint::survives)?;
        }

        self.report("Attacking the top of each range", values.len(), values.len());
        survey.confirm_tops()?;

        let points = survey.points;
        let ranges = || points.split(|point| !point.survives());
        let weakest = ranges().filter_map(<[_]>::last).min_by_key(|top| top.scope.chains);
        let range = |run: &[FrontierPoint]| {
            let best =
                run.iter().max_by(|a, b| rank(a.median_score).total_cmp(&rank(b.median_score)))?;
            Some(SafeRange {
                from: run[0].value,
                to: run[run.len() - 1].value,
                best: best.value,
                median_score: best.median_score,
            })
        };
        Ok(Frontier {
            optimizer: setup.name(),
            pool: pool.name().to_owned(),
            failure: options.attack.failure,
            key: key.clone(),
            alone: points.iter().rfind(|point| point.passes_alone()).map(|point| point.value),
            chained: points.iter().rfind(|point| point.survives()).map(|point| point.value),
            safe_ranges: ranges().filter_map(range).collect(),
            scope: weakest.or(points.first()).map(|point| point.scope.clone()).unwrap_or_default(),
            points,
        })
    }
}
