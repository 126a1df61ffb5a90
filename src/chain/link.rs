//! Links, and the chains made of them.

use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Failure, Kind, PoolRules, Task, course, unit_tests};
use crate::error::ensure;
use crate::landscape::Test;
use crate::network::Network;
use crate::score::STANDARD_STEPS;
use crate::{Result, limits};

/// A unit test or a phase, run for so many steps.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Link {
    /// What it runs.
    #[serde(rename = "test")]
    pub task: Task,
    /// How many steps it runs.
    pub steps: usize,
    /// Keys its noise, which therefore stays as it is when other links come and go. In a
    /// course, the first link's picks the initial weights and all batches.
    pub stream: u64,
    /// Whether it begins by saving the optimizer and loading it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checkpoint: bool,
}

impl Link {
    /// A unit test without a checkpoint.
    pub fn new(test: Test, steps: usize, stream: u64) -> Self {
        Self { task: Task::Test(test), steps, stream, checkpoint: false }
    }

    /// Its task's name.
    pub(crate) fn name(&self) -> String {
        self.task.to_string()
    }

    pub(crate) fn network(&self) -> Option<&Network> {
        self.task.network()
    }
}

/// Links, and the failure that they are judged by.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Chain {
    /// What counts as failing.
    pub failure: Failure,
    /// In a relay, the primers and then the probe.
    pub links: Vec<Link>,
    /// Whether it runs as in the `extreme` pool: without references or limits on the loss.
    pub extreme: bool,
}

impl Chain {
    /// A chain under the usual limits on the loss.
    pub fn new(failure: Failure, links: Vec<Link>) -> Self {
        Self { failure, links, extreme: false }
    }

    pub(crate) fn with_links(&self, links: Vec<Link>) -> Self {
        Self { links, ..*self }
    }

    /// Whether it has noise or drift.
    pub fn is_random(&self) -> bool {
        self.links.iter().any(|link| link.task.is_random())
    }

    /// The network that it trains, if its links are phases.
    pub(crate) fn network(&self) -> Option<&Network> {
        self.links.first()?.network()
    }

    /// The number of parameters.
    pub(crate) fn dims(&self) -> usize {
        self.links.first().map_or(0, |link| link.task.dims())
    }

    /// How many milder scales its most extreme link has. 0 on a pool without scales.
    pub(crate) fn extremity(&self) -> Result<usize> {
        let mut milder = self.links.iter().map(|link| Ok((self.rules().milder)(&link.task)?.len()));
        milder.fold_ok(0, usize::max)
    }

    pub(crate) fn has_checkpoint(&self) -> bool {
        self.links.iter().any(|link| link.checkpoint)
    }

    pub(crate) fn rules(&self) -> &'static PoolRules {
        match self.network() {
            Some(_) => &PoolRules::NETWORKS,
            None => PoolRules::of_chain(self.extreme),
        }
    }

    /// Whether the last link must run the standard number of steps.
    pub(crate) fn has_standard_probe(&self) -> bool {
        self.rules().has_standard_probe(self.failure)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { failure, links, .. } = self;
        ensure!(!links.is_empty(), "a chain needs at least one link");
        limits::LINKS.check(links.len())?;
        limits::STEPS
            .check(links.iter().fold(0, |steps, link| link.steps.saturating_add(steps)))?;
        for (number, link) in (1..).zip(links) {
            ensure!(link.steps > 0, "link {number} has no steps");
            ensure!(
                link.network() == links[0].network(),
                "links 1 and {number} are not phases of one network, as all or none must be"
            );
            ensure!(
                link.task.dims() == links[0].task.dims(),
                "link {number} has {} dimensions and link 1 has {}; a chain's links need the same number",
                link.task.dims(),
                links[0].task.dims()
            );
        }
        course::check(*failure, links)?;
        if failure.kind() != Kind::Course {
            self.rules().check_serves(*failure)?;
        }
        let probe_steps = links[links.len() - 1].steps;
        ensure!(
            !failure.is_scored() || probe_steps == STANDARD_STEPS,
            "the last link is the probe, which is scored on {STANDARD_STEPS} steps, not {probe_steps}"
        );
        unit_tests::check_loop(*failure, links)
    }
}

impl fmt::Display for Link {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let checkpoint = if self.checkpoint { "save and load, " } else { "" };
        write!(out, "{checkpoint}{} x{}", self.task, self.steps)
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let repeated = if self.failure.kind() == Kind::Loop { ", repeated" } else { "" };
        write!(out, "{}{repeated}", self.links.iter().format(" > "))
    }
}
