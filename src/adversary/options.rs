//! What a search is asked to do, and the defaults that fill in the rest.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;

use crate::chain::{Chain, EXTREME_STEPS, Failure, Kind, Pool};
use crate::error::ensure;
use crate::optimizer::Pace;
use crate::score::STANDARD_STEPS;
use crate::{Error, Result, limits};

/// How chains are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Strategy {
    /// Varies the worst chains so far, or tries every chain if there are few enough.
    #[default]
    Guided,
    /// Draws each chain uniformly, as a baseline.
    Random,
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match &name.trim().to_ascii_lowercase()[..] {
            "guided" => Ok(Self::Guided),
            "random" => Ok(Self::Random),
            _ => Err(Error::unknown("strategy", name, ["guided", "random"])),
        }
    }
}

/// What to search for, and how hard.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AttackOptions {
    /// What counts as failing.
    pub failure: Failure,
    /// The most links in a chain, the probe included.
    pub links: usize,
    /// The most steps in a primer. By default 100, or 10,000 on the extreme pool.
    pub max_steps: Option<usize>,
    /// How many chains to try. The default depends on the failure and on the optimizer's pace.
    pub budget: Option<usize>,
    /// How chains are chosen.
    pub strategy: Strategy,
    /// Chains to try first, where the pool allows them. They count against the budget.
    pub hints: Vec<Chain>,
    /// Whether to stop at the first counterexample, without shrinking or explaining it. A test that
    /// diverges alone then ends a search for divergence before it begins.
    pub stop_at_first: bool,
    /// What the default budget is multiplied by.
    pub(crate) effort: f64,
}

impl Default for AttackOptions {
    fn default() -> Self {
        Self {
            failure: Failure::default(),
            links: 6,
            max_steps: None,
            budget: None,
            strategy: Strategy::default(),
            hints: Vec::new(),
            stop_at_first: false,
            effort: 1.0,
        }
    }
}

impl AttackOptions {
    pub(crate) fn check(&self, extreme: bool) -> Result<()> {
        let (failure, fewest) = (self.failure, self.fewest_links(extreme));
        ensure!(
            !extreme || failure.suits_extreme_pool(),
            "the extreme pool serves nonfinite, spike and blowup, not {failure}; choose one with --find"
        );
        ensure!(self.links >= fewest, "--links must be at least {fewest} here, not {}", self.links);
        ensure!(self.max_steps != Some(0), "--max-steps must be at least 1");
        ensure!(self.budget != Some(0), "--budget must be at least 1");
        limits::LINKS.check(self.links)?;
        let steps = limits::STEPS.check(self.most_steps(extreme).saturating_mul(self.links));
        steps.map_err(|error| error.within(format!("in {} links of --max-steps", self.links)))?;
        limits::BUDGET.check(self.budget.unwrap_or(0))
    }

    pub(super) fn fewest_links(&self, extreme: bool) -> usize {
        if extreme && self.failure != Failure::Spike { 1 } else { 2 }
    }

    pub(super) fn most_steps(&self, extreme: bool) -> usize {
        self.max_steps.unwrap_or(if extreme { EXTREME_STEPS } else { STANDARD_STEPS })
    }

    /// Loops and the extreme pool run some ten times as many steps a chain.
    pub(crate) fn chains(&self, pool: &Pool, pace: Pace) -> usize {
        let long = pool.is_extreme() || self.failure.kind() == Kind::Loop;
        let default = match (pace, long) {
            (Pace::Native, false) => 100_000.0,
            (Pace::Native, true) => 5_000.0,
            (Pace::Batched, false) => 30_000.0,
            (Pace::Batched, true) => 1_000.0,
            (Pace::OneByOne, false) => 1_500.0,
            (Pace::OneByOne, true) => 60.0,
            (Pace::Heavy, false) => 300.0,
            (Pace::Heavy, true) => 30.0,
        };
        self.budget.unwrap_or((default * self.effort).ceil() as usize)
    }
}
