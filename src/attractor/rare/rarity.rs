//! Shares out the budget of an estimate, and gives it an interval.

use schemars::JsonSchema;
use serde::Serialize;

use super::rows::Stock;
use super::runner::Runner;
use super::splitting::MOST_LEVELS;
use crate::Result;
use crate::adversary::{AttackOptions, SearchSpace, Strategy};
use crate::attractor::Interval;
use crate::chain::{Failure, Judge, Kind, Pool, PoolRules};
use crate::error::ensure;
use crate::landscape::Test;
use crate::numeric::Rate;
use crate::optimizer::Setup;
use crate::score::Gauntlet;

/// A smaller population could not be split, so its relays are only counted.
const LEAST_POPULATION: usize = 32;
/// This bounds the memory used.
const MOST_POPULATION: usize = 200_000;
/// Splitting gets up to one part in this many of the budget, and more if it finds no failure.
const FIRST_SPLIT: usize = 2;

/// How a chance of failing was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// By counting uniform relays. The interval is exact.
    Counting,
    /// By drawing relays like the failures that splitting found, and weighing each by how much
    /// likelier that made it. The interval is approximate.
    ImportanceSampling,
    /// By multilevel splitting alone, where that found more. The interval is approximate.
    Splitting,
    /// Nothing failed. The interval is the exact bound from the uniform relays.
    Bound,
}

/// The chance that a relay fails while its control does not, if its length, its tests and its
/// primers' steps are each uniform.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rarity {
    /// The setup's name.
    pub optimizer: String,
    /// The pool's name.
    pub pool: String,
    /// What counts as failing.
    pub failure: Failure,
    /// The most links in a relay.
    pub links: usize,
    /// The most steps in a primer.
    pub max_steps: usize,
    /// How many of the pool's tests were used, each also mirrored.
    pub tests_used: usize,
    /// Tests that fail without any chain, and were left out.
    pub fails_alone: Vec<Test>,
    /// How many relays were run in all.
    pub chains_tried: usize,
    /// The estimate. None if the tests that are left make no relay, as are the next three.
    pub probability: Option<f64>,
    /// Its interval.
    pub interval: Option<Interval>,
    /// How it was found.
    pub method: Option<Method>,
    /// How many of the uniform relays failed.
    pub uniform: Option<Rate>,
    /// How many independent failures an approximate estimate is worth. Under 10, raise the budget.
    pub effective_failures: Option<f64>,
    /// How rare the relays were that splitting got down to.
    pub depth: Option<f64>,
}

impl Gauntlet {
    /// Estimates how often a random relay fails. [`Strategy::Random`] only counts uniform relays.
    pub fn rarity(&self, setup: &Setup, pool: &Pool, options: &AttackOptions) -> Result<Rarity> {
        self.require_standard_runs()?;
        options.check_for_rarity(pool.rules())?;
        let (failure, pace) = (options.failure, setup.abilities().pace);
        let judge =
            Judge { gauntlet: self, setup, failure, rules: pool.rules(), needs_harm: false };
        let space = SearchSpace::new(judge, pool, options)?;
        let mut rarity = Rarity {
            optimizer: setup.name(),
            pool: pool.name().to_owned(),
            failure,
            links: options.links,
            max_steps: space.max_steps,
            tests_used: space.usable.len() / 2,
            fails_alone: space.fails_alone.iter().filter_map(|task| task.test().cloned()).collect(),
            chains_tried: 0,
            probability: None,
            interval: None,
            method: None,
            uniform: None,
            effective_failures: None,
            depth: None,
        };
        if space.is_open() {
            let effort = options.effort * pace.budgets().search.rarity_effort;
            let budget = AttackOptions { effort, ..options.clone() }.chains(pool, pace);
            rarity.estimate(&mut Runner::new(&Stock::new(&space), budget), options.strategy)?;
        }
        Ok(rarity)
    }
}

impl AttackOptions {
    pub(crate) fn check_for_rarity(&self, rules: &PoolRules) -> Result<()> {
        ensure!(
            self.failure.kind() == Kind::Relay,
            "rarity is estimated for relays, and {} needs a loop; `attack` counts random loops",
            self.failure
        );
        rules.check_unit_tests("an estimate of rarity")?;
        self.check(rules)
    }
}

impl Rarity {
    fn estimate(&mut self, runner: &mut Runner, how: Strategy) -> Result<()> {
        let mut population = (runner.left() / FIRST_SPLIT / MOST_LEVELS).min(MOST_POPULATION);
        let mut found = None;
        while how == Strategy::Guided && population >= LEAST_POPULATION {
            let descent = runner.descend(population)?;
            // Where no relay is nearer to failing than the rest, uniform ones give a better bound.
            if descent.failures.is_empty() && descent.depth > 0.5 {
                break;
            }
            self.depth = Some(descent.depth.min(self.depth.unwrap_or(1.0)));
            if !descent.failures.is_empty() {
                // Failures this common gain less from it than an exact interval is worth.
                found = Some(descent).filter(|descent| descent.levels > 1);
                break;
            }
            population = (runner.left() / MOST_LEVELS).min(population);
        }
        let weighed = match found {
            Some(descent) => {
                Some(surer_of(runner.sample_like(&descent.failures)?, descent.families))
            }
            None => runner.draw(runner.left(), |_, _| {}).map(|()| None)?,
        };

        let uniform = Rate::new(runner.uniform_failures, runner.uniform, Interval::CONFIDENCE);
        let (method, probability, interval) = match &weighed {
            Some((method, weights)) => {
                (*method, weights.iter().sum(), Interval::of_rare_events(weights))
            }
            None if uniform.count == 0 => (Method::Bound, 0.0, uniform.into()),
            None => (Method::Counting, uniform.rate, uniform.into()),
        };
        (self.chains_tried, self.uniform) = (runner.tried, Some(uniform));
        (self.method, self.probability, self.interval) =
            (Some(method), Some(probability), Some(interval));
        self.effective_failures = weighed.map(|(_, weights)| {
            probability * probability / weights.iter().map(|weight| weight * weight).sum::<f64>()
        });
        Ok(())
    }
}

/// Importance sampling is far the sharper, but errs low if its bias misses a kind of failure.
fn surer_of(sampled: Vec<f64>, split: Vec<f64>) -> (Method, Vec<f64>) {
    let falls_short =
        || Interval::of_rare_events(&sampled).high < Interval::of_rare_events(&split).low;
    if sampled.is_empty() || falls_short() {
        (Method::Splitting, split)
    } else {
        (Method::ImportanceSampling, sampled)
    }
}
