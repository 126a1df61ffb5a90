//! Shares out the budget of an estimate, and gives it an interval.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::splitting::{Descent, MOST_LEVELS, Splitter};
use crate::Result;
use crate::adversary::{Arena, AttackOptions, Strategy};
use crate::attractor::Interval;
use crate::chain::{Failure, Judge, Kind, Pool};
use crate::error::ensure;
use crate::landscape::Test;
use crate::numeric::Rate;
use crate::optimizer::{Pace, Setup};
use crate::score::Gauntlet;

/// The default budget of a compiled optimizer, over that of an attack.
const EFFORT: f64 = 4.0;
/// A smaller population could not be split, so its relays are only counted.
const LEAST_POPULATION: usize = 32;
/// A larger budget is spent on several populations, which bounds the memory used.
const MOST_POPULATION: usize = 200_000;
/// The first population, which shows how deep the failures lie, gets one part in this many.
const PILOT: usize = 8;

/// How a chance of failing was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// By counting uniform relays. The interval is exact.
    Counting,
    /// By multilevel splitting. The interval is approximate.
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
    /// How many independent failures a splitting estimate is worth. Under 10, raise the budget.
    pub effective_failures: Option<f64>,
    /// How rare the relays were that splitting got down to.
    pub depth: Option<f64>,
}

impl Gauntlet {
    /// Estimates how often a random relay fails. [`Strategy::Random`] only counts uniform relays.
    pub fn rarity(&self, setup: &Setup, pool: &Pool, options: &AttackOptions) -> Result<Rarity> {
        self.require_standard_runs()?;
        options.check_for_rarity(pool.is_extreme())?;
        let (failure, pace) = (options.failure, setup.abilities().pace);
        let judge = Judge { gauntlet: self, setup, failure, extreme: pool.is_extreme() };
        let arena = Arena::new(judge, pool, options)?;
        let mut rarity = Rarity {
            optimizer: setup.name(),
            pool: pool.name().to_owned(),
            failure,
            links: options.links,
            max_steps: arena.max_steps,
            tests_used: arena.entrants.len() / 2,
            fails_alone: arena.fails_alone.clone(),
            chains_tried: 0,
            probability: None,
            interval: None,
            method: None,
            uniform: None,
            effective_failures: None,
            depth: None,
        };
        if arena.is_open() {
            let effort = options.effort * if pace == Pace::Native { EFFORT } else { 1.0 };
            let budget = AttackOptions { effort, ..options.clone() }.chains(pool, pace);
            rarity.estimate(&mut Splitter::new(&arena, budget), budget, options.strategy)?;
        }
        Ok(rarity)
    }
}

impl AttackOptions {
    pub(crate) fn check_for_rarity(&self, extreme: bool) -> Result<()> {
        ensure!(
            self.failure.kind() == Kind::Relay,
            "rarity is estimated for relays, and {} needs a loop; `attack` counts random loops",
            self.failure
        );
        self.check(extreme)
    }
}

impl Rarity {
    fn estimate(&mut self, splitter: &mut Splitter, budget: usize, how: Strategy) -> Result<()> {
        let pilot = (budget / PILOT / MOST_LEVELS).clamp(LEAST_POPULATION, MOST_POPULATION);
        let mut descents = Vec::new();
        if how == Strategy::Guided && budget >= 2 * pilot * MOST_LEVELS {
            descents.push(splitter.descend(pilot)?);
        }
        // One level would gain less than the exact interval is worth.
        let splits = descents.first().is_some_and(|pilot| pilot.levels > 1);
        let (mut failures, mut drawn) = (0, 0);
        if splits {
            let cost = splitter.tried as f64 / pilot as f64 + 0.5;
            let all = ((budget - splitter.tried) as f64 / cost) as usize;
            let populations = all.div_ceil(MOST_POPULATION);
            for _ in 0..populations {
                let size = (all / populations).min(budget - splitter.tried);
                descents.extend((size > 0).then(|| splitter.descend(size)).transpose()?);
            }
        } else {
            drawn = budget - splitter.tried;
            failures = splitter.count(drawn)?;
        }
        failures += descents.iter().map(|descent| descent.uniform_failures).sum::<usize>();
        drawn += descents.iter().map(|descent| descent.population).sum::<usize>();

        let uniform = Rate::new(failures, drawn, Interval::CONFIDENCE);
        (self.chains_tried, self.uniform) = (splitter.tried, Some(uniform));
        self.probability = Some(uniform.rate);
        self.interval = Some(Interval { low: uniform.low, high: uniform.high });
        self.method = Some(if failures > 0 { Method::Counting } else { Method::Bound });
        if splits {
            self.pool_descents(&descents, drawn);
        }
        Ok(())
    }

    /// Families that descend from different uniform relays are independent, so the spread of their
    /// sizes gives the error, however alike the relays within each are.
    fn pool_descents(&mut self, descents: &[Descent], drawn: usize) {
        let weighed = descents.iter().flat_map(|descent| {
            let share = descent.population as f64 / drawn as f64;
            descent.families.iter().map(move |family| family * share)
        });
        let families = weighed.collect_vec();
        self.depth = descents.last().map(|descent| descent.depth);
        if !families.is_empty() {
            let sum: f64 = families.iter().sum();
            let squares: f64 = families.iter().map(|family| family * family).sum();
            (self.probability, self.method) = (Some(sum), Some(Method::Splitting));
            self.interval = Some(Interval::of_rare_events(&families));
            self.effective_failures = Some(sum * sum / squares);
        }
    }
}
