//! Runs chains beside their controls, and says whether they fail.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Chain, Criterion, Failure, Kind, Link, LoopCriterion, PoolRules, RelayCriterion};
use crate::Result;
use crate::engine::{Episode, Leg, Limits, Moment, RunConfig, Start, trace};
use crate::optimizer::Setup;
use crate::score::Gauntlet;

/// What a chain did to an optimizer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Replay {
    /// Whether the chain shows its failure.
    pub failed: bool,
    /// The probe's score, or its progress if it has no reference. For a spike or a loop, the
    /// failure's own measure.
    pub score: f64,
    /// The same for a fresh optimizer on the probe. None for a spike, a loop or a lone link.
    pub control_score: Option<f64>,
    /// Whether the failure needs no chain, because a fresh optimizer fails from the same place.
    pub control_failed: bool,
    /// How many links ran. A primer that blows up ends the chain as its probe.
    pub links_run: usize,
    /// The error that the optimizer raised, if it did.
    pub raised: Option<String>,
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

impl Replay {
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
    /// State to replace as a relay's probe begins, or as each period of a loop does.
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
}

impl<'a> Judge<'a> {
    pub fn of(gauntlet: &'a Gauntlet, setup: &'a Setup, chain: &Chain) -> Self {
        Self { gauntlet, setup, failure: chain.failure, rules: chain.rules() }
    }

    pub fn judge(&self, cases: &[Case], controls: Controls) -> Result<Vec<Replay>> {
        match self.failure.criterion() {
            Criterion::Relay(criterion) if self.rules.trains => self.judge_phases(criterion, cases),
            Criterion::Relay(criterion) => self.judge_relays(criterion, cases, controls),
            Criterion::Loop(criterion) => self.judge_loops(criterion, cases),
        }
    }

    pub fn judge_one(&self, links: &[Link]) -> Result<Replay> {
        Ok(self.judge(&[Case::of(links)], Controls::Always)?.swap_remove(0))
    }

    pub fn config(&self) -> RunConfig<'a> {
        let standard = self.gauntlet.config(&**self.setup);
        if self.rules.trains {
            return RunConfig { watch_motion: true, ..standard };
        }
        let usual = if self.rules.has_scores { standard } else { standard.unlimited() };
        match self.failure.criterion() {
            // A blow-up is a rise past the limit, so that limit holds on any pool.
            Criterion::Relay(RelayCriterion::Score { below, .. }) => RunConfig {
                limits: Limits { rise: standard.limits.rise, ..usual.limits },
                watch_setback: below.is_none(),
                ..usual
            },
            Criterion::Relay(RelayCriterion::Finiteness) => usual,
            Criterion::Relay(RelayCriterion::StepRatio { .. })
            | Criterion::Loop(LoopCriterion::DistanceRatio { .. }) => {
                RunConfig { watch_motion: true, ..usual }
            }
            Criterion::Loop(LoopCriterion::ShareDownhill { .. }) => {
                RunConfig { watch_motion: true, ..usual.unlimited() }
            }
        }
    }

    /// Snapshots hold the state if `of_state` is set or a case overwrites it. Otherwise they hold
    /// the parameters alone, and are kept only if `of_place` is set.
    pub(super) fn config_for(
        &self,
        cases: &[Case],
        of_state: bool,
        of_place: bool,
    ) -> RunConfig<'a> {
        match of_state || cases.iter().any(|case| !case.overwrite.is_empty()) {
            true => self.config().with_snapshots(&**self.setup, 1),
            false => RunConfig { snapshot_width: of_place.then_some(0), ..self.config() },
        }
    }

    pub fn episode<'c>(&self, case: &Case<'c>) -> Episode<'c> {
        let seed = self.gauntlet.settings().seed;
        let mut legs: Vec<Leg> = case.links.iter().map(|link| link.leg(seed, case.run)).collect();
        match self.failure.criterion() {
            Criterion::Relay(_) => {
                legs[case.links.len() - 1].overwrite = case.overwrite;
                Episode::fresh(legs)
            }
            Criterion::Loop(criterion) => {
                legs[0].overwrite = case.overwrite;
                super::loops::looped(criterion, legs)
            }
        }
    }

    /// The chain step by step.
    pub fn trace_alone(&self, links: &[Link]) -> Result<Vec<Moment>> {
        Ok(trace(&**self.setup, &self.episode(&Case::of(links)), self.config())?.0)
    }

    /// The chain step by step, and for a relay each link's control.
    pub fn trace(&self, links: &[Link]) -> Result<(Vec<Moment>, Vec<Vec<Moment>>)> {
        let episode = self.episode(&Case::of(links));
        let (moments, outcome) = trace(&**self.setup, &episode, self.config())?;
        let mut controls = Vec::new();
        if self.failure.kind() == Kind::Relay {
            // Of a network's phases, only the probe has a control.
            let first = if self.rules.trains { outcome.endings.len() - 1 } else { 0 };
            controls.resize(first, Vec::new());
            for index in first..outcome.endings.len() {
                let control = self.control(
                    episode.legs[index],
                    index.checked_sub(1).and_then(|before| outcome.snapshots.get(before)),
                );
                controls.push(trace(&**self.setup, &control, self.config())?.0);
            }
        }
        Ok((moments, controls))
    }

    /// The chain and its controls step by step, and how their state is laid out.
    #[allow(dead_code, clippy::type_complexity)]
    pub fn record(
        &self,
        links: &[Link],
    ) -> Result<(Vec<Moment>, Vec<Vec<Moment>>, Vec<crate::Part>)> {
        let (moments, controls) = self.trace(links)?;
        Ok((moments, controls, crate::engine::traced_parts(&**self.setup, &links[0].test)))
    }

    /// A leg on a fresh optimizer, from where the chain stood `before` it.
    pub(super) fn control<'c>(
        &self,
        leg: Leg<'c>,
        before: Option<&'c crate::engine::Snapshot>,
    ) -> Episode<'c> {
        let place = before.filter(|_| self.rules.trains || !self.setup.abilities().position_free);
        let start = place.map_or(Start::Fresh, |snapshot| Start::At(&snapshot.scored));
        Episode { start, ..Episode::fresh(vec![Leg { checkpoint: false, overwrite: &[], ..leg }]) }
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
