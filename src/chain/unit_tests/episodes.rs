//! A chain of unit tests, as the engine is asked to run it.

use crate::Result;
use crate::chain::{Case, Criterion, Judge, Link, LoopCriterion, RelayCriterion};
use crate::engine::{Episode, Leg, Limits, Moment, Outcome, RunConfig, Start, trace};

impl<'a> Judge<'a> {
    pub fn config(&self) -> RunConfig<'a> {
        let standard = self.gauntlet.config(&**self.setup);
        let usual = if self.rules.has_scores { standard } else { standard.unlimited() };
        match self.failure.criterion() {
            // A blow-up is a rise past the limit, so that limit holds on any pool.
            Criterion::Relay(RelayCriterion::Score { below, .. }) => RunConfig {
                limits: Limits { rise: standard.limits.rise, ..usual.limits },
                watch_setback: below.is_none(),
                ..usual
            },
            Criterion::Relay(RelayCriterion::Finiteness) | Criterion::Course(_) => usual,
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

    pub(super) fn episode<'c>(&self, case: &Case<'c>) -> Episode<'c> {
        let seed = self.gauntlet.settings().seed;
        let leg = |link: &'c Link| {
            let leg = Leg::new(link.task.test()?, link.steps, (seed, case.run, link.stream));
            Some(Leg { checkpoint: link.checkpoint, ..leg })
        };
        let mut legs = Vec::with_capacity(case.links.len());
        legs.extend(case.links.iter().filter_map(leg));
        match self.failure.criterion() {
            Criterion::Relay(_) | Criterion::Course(_) => {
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
    pub(super) fn trace_alone(&self, links: &[Link]) -> Result<Vec<Moment>> {
        Ok(trace(&**self.setup, &self.episode(&Case::of(links)), self.config())?.0)
    }

    /// A leg on a fresh optimizer.
    pub(super) fn alone(leg: Leg<'_>) -> Episode<'_> {
        Episode::fresh(vec![Leg { checkpoint: false, overwrite: &[], ..leg }])
    }

    /// One of a chain's legs on a fresh optimizer, from where the chain's parameters and its
    /// schedule stood before it.
    pub(super) fn control<'c>(
        &self,
        chain: &Episode<'c>,
        outcome: &'c Outcome,
        leg: usize,
    ) -> Episode<'c> {
        let abilities = self.setup.abilities();
        let before = leg.checked_sub(1).and_then(|before| outcome.snapshots.get(before));
        let place = before.filter(|_| !abilities.position_free);
        let start = place.map_or(Start::Fresh, |snapshot| Start::At(&snapshot.scored));
        let skipped = if abilities.scheduled { outcome.steps_before(leg) } else { 0 };
        Episode { start, skipped, ..Self::alone(chain.legs[leg]) }
    }
}
