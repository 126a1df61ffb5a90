//! How a pool's chains are made and run.

use itertools::Itertools;

use super::extreme;
use crate::Result;
use crate::chain::domain::Domain;
use crate::chain::phases::Phases;
use crate::chain::unit_tests::UnitTests;
use crate::chain::{Failure, Kind, Task};
use crate::error::ensure;
use crate::network::Phase;
use crate::score::STANDARD_STEPS;

#[derive(Debug)]
pub(crate) struct PoolRules {
    /// The pool that has these rules, or one of those.
    name: &'static str,
    pub domain: &'static dyn Domain,
    /// Whether its tasks are phases of training, which commands and reports treat apart.
    pub trains: bool,
    /// What [`Chain::extreme`](crate::Chain::extreme) is for its chains.
    pub marks_extreme: bool,
    /// Whether its tests have references. If so, each is scored alone before any chain, and the
    /// limits on the loss apply.
    pub has_scores: bool,
    /// Whether a relay ends with a probe of the standard length, which is known to pass alone.
    pub has_probes: bool,
    /// The most steps in a link, unless another limit is given.
    pub max_steps: usize,
    /// The random sample after a search has one chain for this many of the budget.
    pub chains_per_sample: usize,
    /// The only failures that it serves, the default first. None if it serves all.
    pub failures: Option<&'static [Failure]>,
    /// The same task at each milder scale, the mildest first.
    pub milder: fn(&Task) -> Result<Vec<Task>>,
}

pub(super) const SCORED: PoolRules = PoolRules {
    name: "mild",
    domain: &UnitTests,
    trains: false,
    marks_extreme: false,
    has_scores: true,
    has_probes: true,
    max_steps: STANDARD_STEPS,
    chains_per_sample: 4,
    failures: None,
    milder: |_| Ok(Vec::new()),
};

pub(super) const EXTREME: PoolRules = PoolRules {
    name: "extreme",
    marks_extreme: true,
    has_scores: false,
    has_probes: false,
    max_steps: 10_000,
    chains_per_sample: 20,
    failures: Some(&[Failure::Nonfinite, Failure::Spike, Failure::Blowup]),
    milder: |task| {
        let tests = task.test().map_or(Ok(Vec::new()), extreme::milder_than)?;
        Ok(tests.into_iter().map(Task::Test).collect())
    },
    ..SCORED
};

impl PoolRules {
    pub const NETWORKS: Self = Self {
        name: "networks",
        domain: &Phases,
        trains: true,
        max_steps: 2_000,
        failures: Some(&[Failure::Divergence, Failure::Spike, Failure::Stall, Failure::Nonfinite]),
        milder: |task| {
            Ok(task.phase().into_iter().flat_map(Phase::milder).map(Task::from).collect())
        },
        has_scores: false,
        ..SCORED
    };

    /// The rules that a chain with this mark runs under.
    pub fn of_chain(extreme: bool) -> &'static Self {
        if extreme { &EXTREME } else { &SCORED }
    }

    pub fn has_long_links(&self) -> bool {
        self.max_steps > STANDARD_STEPS
    }

    /// Whether the last link of a chain for `failure` must run the standard number of steps.
    pub fn has_standard_probe(&self, failure: Failure) -> bool {
        failure.kind() == Kind::Relay && self.has_probes
    }

    pub fn default_failure(&self) -> Failure {
        self.failures.map_or(Failure::default(), |failures| failures[0])
    }

    pub fn serves(&self, failure: Failure) -> bool {
        failure.kind() != Kind::Course && self.failures.is_none_or(|own| own.contains(&failure))
    }

    /// `analysis` is too costly, or has no meaning, on a whole network.
    pub fn check_unit_tests(&self, analysis: &str) -> Result<()> {
        ensure!(!self.trains, "{analysis} needs unit tests, so it cannot use the pool networks");
        Ok(())
    }

    pub fn check_serves(&self, failure: Failure) -> Result<()> {
        ensure!(failure.kind() != Kind::Course, "no pool serves {failure}; `margins` finds it");
        ensure!(
            self.serves(failure),
            "the {} pool serves {}, not {failure}",
            self.name,
            self.failures.unwrap_or_default().iter().format(", ")
        );
        Ok(())
    }
}
