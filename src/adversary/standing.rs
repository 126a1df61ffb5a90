//! Whether a setup passes, and how much was tried. Everything that says so reads it from here.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AttackOptions;
use crate::chain::{Failure, Pool, StandardPool};
use crate::json;
use crate::network::Network;
use crate::numeric::text::{counted, exact};
use crate::optimizer::Setup;
use crate::score::Settings;

/// What was shown of a setup, for one failure on one pool or for one law.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// A checked proof rules the failure out.
    Proved,
    /// Something was tried, and nothing failed.
    Passed,
    /// A test fails without any chain.
    FailsAlone,
    /// There is a counterexample that replays.
    Refuted,
    /// Nothing could be tried. This never counts as passing.
    NotTried,
}

impl Standing {
    /// Tests that fail alone come before whatever chains showed.
    pub(crate) fn with_lone_failures(self, count: usize) -> Self {
        if count > 0 { Self::FailsAlone } else { self }
    }

    /// For one failure alone. Tests that fail alone in another way are only left out of its scope.
    pub(crate) fn of(failure: Failure, chains: Self, lone_failures: usize) -> Self {
        let counts = failure.description().includes_lone_divergence;
        chains.with_lone_failures(if counts { lone_failures } else { 0 })
    }

    /// Whether it is proved or passed.
    pub fn passes(self) -> bool {
        matches!(self, Self::Proved | Self::Passed)
    }

    /// Whether a failure was seen.
    pub fn fails(self) -> bool {
        matches!(self, Self::FailsAlone | Self::Refuted)
    }
}

/// What a standing covers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Scope {
    /// The suite that the pool was drawn from. None for a pool with tests of its own.
    pub suite: Option<String>,
    /// How many tests the pool has.
    pub tests: usize,
    /// How many of them were left out of the chains, since they fail alone.
    pub tests_left_out: usize,
    /// The most links in a chain. A proof covers any number.
    pub links: usize,
    /// The most steps in a primer.
    pub max_steps: usize,
    /// How many chains were tried.
    pub chains: usize,
    /// A run diverges when its score is below this.
    #[serde(deserialize_with = "json::number")]
    pub diverged_below: f64,
    /// Where the first test starts.
    pub origin: f64,
    /// The shapes of the parameters that were stepped.
    pub shapes: String,
    /// The number format.
    pub dtype: String,
}

impl Scope {
    /// The scope of a search before it has tried anything.
    pub(super) fn new(
        setup: &Setup,
        pool: &Pool,
        settings: Settings,
        options: &AttackOptions,
    ) -> Self {
        let facts = setup.facts();
        let fact = |name: &str| Some(facts.iter().find(|(key, _)| key == name)?.1.clone());
        let sizes = || pool.tests().iter().map(|test| test.dims()).sorted().dedup().join(", ");
        Self {
            suite: pool.suite().map(String::from),
            tests: pool.tasks().len(),
            tests_left_out: 0,
            links: options.links,
            max_steps: options.most_steps(pool.rules()),
            chains: 0,
            diverged_below: settings.diverged_below,
            origin: settings.origin,
            shapes: match pool.networks() {
                [] => fact("shapes").unwrap_or_else(|| format!("vectors of length {}", sizes())),
                networks => {
                    format!("the tensors of {}", networks.iter().map(Network::name).join(", "))
                }
            },
            dtype: fact("dtype").unwrap_or_else(|| "float64".to_owned()),
        }
    }

    /// Each way in which it covers less than a default search, or something else, in words to
    /// follow "narrowed to". None if it is the default.
    pub(crate) fn narrowing(
        &self,
        pool: &str,
        failure: Failure,
        standing: Standing,
    ) -> Option<String> {
        let standard = StandardPool::named(pool).ok();
        let is_whole = |pool: &StandardPool| {
            pool.size == self.tests && self.suite.as_deref().is_none_or(|suite| suite == "paper")
        };
        let tests = (!standard.is_some_and(is_whole)).then(|| {
            if standard.is_some_and(|pool| pool.rules.trains) {
                return self.shapes.replace("the tensors of", "training");
            }
            let suite =
                self.suite.as_ref().map_or(String::new(), |name| format!(" of the {name} suite"));
            let usual = standard.map_or(String::new(), |pool| {
                format!(
                    " (the standard {} pool has {})",
                    pool.name,
                    indicatif::HumanCount(pool.size as u64)
                )
            });
            format!("{}{suite}{usual}", counted(self.tests, "test"))
        });
        let left_out = (self.tests_left_out > 0)
            .then(|| format!("tests that pass alone ({} left out)", self.tests_left_out));
        let usual = Settings::default();
        let given = Settings { diverged_below: self.diverged_below, ..usual };
        let threshold =
            failure.least_score(&given).filter(|&least| Some(least) < failure.least_score(&usual));
        let threshold = threshold.map(|least| match least.is_finite() {
            true => format!("scores below {}", exact(least)),
            false => "blow-ups only (a threshold of -inf)".to_owned(),
        });
        let links = (standing != Standing::Proved && self.links < AttackOptions::default().links)
            .then(|| format!("chains of up to {}", counted(self.links, "link")));
        let steps = (self.max_steps < standard.unwrap_or(&StandardPool::ALL[0]).rules.max_steps)
            .then(|| format!("links of up to {}", counted(self.max_steps, "step")));
        let origin =
            (self.origin != usual.origin).then(|| format!("a start at {}", exact(self.origin)));
        let all = [tests, left_out, threshold, links, steps, origin];
        Some(all.into_iter().flatten().join(" and ")).filter(|words| !words.is_empty())
    }
}
