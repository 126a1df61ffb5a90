//! Runs chains beside their controls, and says whether they fail.

use schemars::JsonSchema;
use serde::Serialize;

use super::domain::Recording;
use super::explanation::Explanation;
use super::{Chain, Failure, Kind, Link, PoolRules, Tactics};
use crate::Result;
use crate::error::last_line;
use crate::optimizer::{Pace, Setup};
use crate::score::Gauntlet;

/// What a chain did to an optimizer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Replay {
    /// Whether the chain shows its failure.
    pub failed: bool,
    /// The probe's score, or its progress if it has no reference. For a spike, a loop or a
    /// course, the failure's own measure.
    pub score: f64,
    /// The same for a fresh optimizer on the probe. None for those, and for a lone link.
    pub control_score: Option<f64>,
    /// Whether the failure needs no chain, because a fresh optimizer fails from the same place.
    pub control_failed: bool,
    /// How many links ran. A primer that blows up ends the chain as its probe.
    pub links_run: usize,
    /// The error that the optimizer raised, if it did.
    pub raised: Option<String>,
    /// On a network, where the held-out loss ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub losses: Option<Losses>,
    /// Lower is nearer to failing, or further past it.
    #[serde(skip)]
    pub(crate) margin: f64,
    /// The loss at the probe's start minus the loss at its end.
    #[serde(skip)]
    pub(crate) progress: f64,
    /// The most that the probe's loss stood above its start, over its reference.
    #[serde(skip)]
    pub(crate) setback: f64,
}

/// A network's held-out loss at the end of a chain, beside its control's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Losses {
    /// Before any training.
    pub untrained: f64,
    /// The chain's. It is infinite after a blow-up.
    pub chain: f64,
    /// The control's.
    pub control: f64,
    /// Whether the chain's training score, or the share that a course keeps, is over 0.05 below the
    /// control's.
    pub did_harm: bool,
}

impl Replay {
    /// `others`, as judged by the ratio of two steps.
    pub(super) fn of_steps(step: f64, usual: f64, above: f64, others: Self) -> Self {
        let ratio = if step == usual { f64::from(step > 0.0) } else { step / usual };
        Self { failed: ratio > above, score: ratio, control_score: None, margin: -ratio, ..others }
    }

    /// Whether the chain fails while its control does not.
    pub fn is_counterexample(&self) -> bool {
        self.failed && !self.control_failed
    }
}

/// Links under one run's draws.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub links: &'a [Link],
    pub run: u64,
    /// Numbers of a unit test's state to replace as a relay's probe begins, or as each period of a
    /// loop does.
    pub overwrite: &'a [(usize, f64)],
}

impl<'a> Case<'a> {
    pub fn of(links: &'a [Link]) -> Self {
        Self { links, run: 0, overwrite: &[] }
    }
}

/// When controls are run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Controls {
    Always,
    /// Only where they can change whether a chain is a counterexample.
    AsNeeded,
}

/// Judges chains of one setup by one failure.
#[derive(Clone, Copy)]
pub(crate) struct Judge<'a> {
    pub gauntlet: &'a Gauntlet,
    pub setup: &'a Setup,
    pub failure: Failure,
    pub rules: &'static PoolRules,
    /// Whether a spike in training fails only if it did harm, as every other failure there does.
    pub needs_harm: bool,
}

impl<'a> Judge<'a> {
    pub fn of(gauntlet: &'a Gauntlet, setup: &'a Setup, chain: &Chain) -> Self {
        Self { gauntlet, setup, failure: chain.failure, rules: chain.rules(), needs_harm: false }
    }

    pub fn judge(&self, cases: &[Case], controls: Controls) -> Result<Vec<Replay>> {
        self.rules.domain.judge(self, cases, controls)
    }

    pub fn judge_one(&self, links: &[Link]) -> Result<Replay> {
        Ok(self.judge(&[Case::of(links)], Controls::Always)?.swap_remove(0))
    }

    pub fn record(&self, links: &[Link]) -> Result<Recording> {
        self.rules.domain.record(self, links)
    }

    /// `replay` is the chain's own.
    pub fn explain(&self, links: &[Link], replay: &Replay) -> Result<Explanation> {
        // A course's schedule depends on its whole length, however far it got.
        if self.failure.kind() == Kind::Course {
            return self.rules.domain.explain(self, links, replay);
        }
        let Some(error) = &replay.raised else {
            return self.rules.domain.explain(self, &links[..replay.links_run], replay);
        };
        let last_line = last_line(error);
        let text = format!("In link {} the optimizer raises {last_line}", replay.links_run);
        Ok(Explanation::plain("raises an error", text))
    }

    pub fn tactics(&self) -> &'static Tactics {
        self.rules.domain.tactics()
    }

    /// How costly its runs are.
    pub fn pace(&self) -> Pace {
        self.optimizers_pace().max(self.tactics().least_pace)
    }

    /// Lanes that share a schedule cannot share a batch as controls, of which a spike has several
    /// for each chain. Short links have few places to begin at, and long ones many.
    pub fn optimizers_pace(&self) -> Pace {
        let abilities = self.setup.abilities();
        let runs_apart = abilities.pace == Pace::Batched
            && abilities.scheduled
            && self.failure == Failure::Spike
            && self.rules.has_long_links();
        if runs_apart { Pace::OneByOne } else { abilities.pace }
    }

    /// Whether a probe's score shows a failure that is judged by it, given a sound control.
    pub fn fails_at(&self, score: f64) -> bool {
        let least = self.failure.least_score(&self.gauntlet.settings());
        least.is_some_and(|least| score < least || score == f64::NEG_INFINITY)
    }
}

impl Gauntlet {
    /// Runs a chain and its control.
    pub fn replay(&self, setup: &Setup, chain: &Chain) -> Result<Replay> {
        self.require_standard_runs()?;
        chain.check()?;
        Judge::of(self, setup, chain).judge_one(&chain.links)
    }
}
