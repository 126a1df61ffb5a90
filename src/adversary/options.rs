//! What a search is asked to do, and the defaults that fill in the rest.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use crate::chain::{Chain, Criterion, Failure, Kind, Pool, PoolRules, RelayCriterion};
use crate::error::{ensure, parse_variant};
use crate::optimizer::{Pace, Setup};
use crate::score::STANDARD_STEPS;
use crate::{Error, Result, limits};

/// How chains are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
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
        parse_variant("strategy", name)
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
    /// The most steps in a primer. By default 100, 10,000 on the extreme pool and 2,000 on networks.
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
    /// Whether a search that stops at the first counterexample must still try the very chains that
    /// a full one would, so that passing it means passing that.
    pub(crate) mirrors_full_search: bool,
    /// What the default budget is multiplied by.
    pub(crate) effort: f64,
    /// About how many calls of the optimizer's step may go to shrinking one chain.
    pub(crate) shrinking_calls: usize,
    /// Whether a spike in training counts only if it did harm.
    pub(crate) needs_harm: bool,
    /// Whether repairs are tried on the findings on networks.
    pub(crate) repairs: bool,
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
            mirrors_full_search: false,
            effort: 1.0,
            shrinking_calls: usize::MAX,
            needs_harm: false,
            repairs: true,
        }
    }
}

impl AttackOptions {
    pub(crate) fn check(&self, rules: &PoolRules) -> Result<()> {
        let fewest = self.fewest_links(rules);
        rules.check_serves(self.failure).map_err(|error| error.within("--find"))?;
        ensure!(self.links >= fewest, "--links must be at least {fewest} here, not {}", self.links);
        ensure!(self.max_steps != Some(0), "--max-steps must be at least 1");
        ensure!(self.budget != Some(0), "--budget must be at least 1");
        limits::LINKS.check(self.links)?;
        let steps = limits::STEPS.check(self.most_steps(rules).saturating_mul(self.links));
        steps.map_err(|error| error.within(format!("in {} links of --max-steps", self.links)))?;
        limits::BUDGET.check(self.budget.unwrap_or(0))
    }

    /// Where tests are not scored alone first, one link can fail, unless it is only compared with
    /// itself as the control.
    pub(super) fn fewest_links(&self, rules: &PoolRules) -> usize {
        let is_relative =
            matches!(self.failure.criterion(), Criterion::Relay(RelayCriterion::StepRatio { .. }));
        if rules.has_probes || is_relative { 2 } else { 1 }
    }

    pub(super) fn most_steps(&self, rules: &PoolRules) -> usize {
        self.max_steps.unwrap_or(rules.max_steps)
    }

    /// Whether the search may take short cuts that a full one does not.
    pub(super) fn is_hasty(&self) -> bool {
        self.stop_at_first && !self.mirrors_full_search
    }

    pub(super) fn has_long_chains(&self, rules: &PoolRules) -> bool {
        rules.has_long_links() || self.failure.kind() == Kind::Loop
    }

    pub(crate) fn chains(&self, pool: &Pool, pace: Pace) -> usize {
        let default = pool.rules().domain.budget(pace, pool, self.has_long_chains(pool.rules()));
        self.budget.unwrap_or((default as f64 * self.effort).ceil() as usize)
    }

    /// Tells each network of a pool about how many steps searches for all failures may take on it.
    pub(crate) fn announce(&self, setup: &Setup, pool: &Pool) -> Result<()> {
        // Half of the chains are long. Confirming, shrinking and repairing cost as much as 60 more.
        let runs = self.chains(pool, setup.abilities().pace) / 2 + 60;
        let networks = pool.networks();
        let steps = runs.saturating_mul(self.most_steps(pool.rules()) + 2 * STANDARD_STEPS);
        networks.iter().try_for_each(|network| network.model().announce(steps / networks.len()))
    }
}
