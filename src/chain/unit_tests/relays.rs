//! Judging relays.

use itertools::{Itertools, izip};

use super::tests_of;
use crate::Result;
use crate::chain::{Case, Controls, Judge, RelayCriterion, Replay};
use crate::engine::{Ending, Episode, Fate, Outcome, RunConfig, run_episodes};
use crate::error::ensure;
use crate::optimizer::Pace;

impl Judge<'_> {
    pub(super) fn judge_relays(
        &self,
        criterion: RelayCriterion,
        cases: &[Case],
        controls: Controls,
    ) -> Result<Vec<Replay>> {
        let abilities = self.setup.abilities();
        let config = self.config_for(
            cases,
            criterion == RelayCriterion::Finiteness,
            !abilities.position_free,
        );
        let is_wide = abilities.pace == Pace::Batched && cases.len() > 1;
        let controls_every_link = matches!(criterion, RelayCriterion::StepRatio { .. });
        if controls_every_link && !self.rules.has_scores && abilities.starts_alike() && is_wide {
            return self.judge_beside_controls(criterion, cases, config);
        }
        let episodes = cases.iter().map(|case| self.episode(case)).collect_vec();
        let outcomes = run_episodes(&**self.setup, &episodes, config)?;
        let references = self.probe_references(cases, &outcomes)?;

        let wanted = izip!(&episodes, &outcomes, &references)
            .map(|(episode, outcome, reference)| {
                self.controls_of(criterion, episode, outcome, *reference, controls)
            })
            .collect_vec();
        let mut fresh = run_episodes(&**self.setup, &wanted.concat(), self.config())?.into_iter();
        let judged = izip!(&outcomes, references, wanted).map(|(outcome, reference, wanted)| {
            self.compare(
                criterion,
                outcome,
                &fresh.by_ref().take(wanted.len()).collect_vec(),
                reference,
            )
        });
        Ok(judged.collect())
    }

    /// Runs the controls in the same batch as the chains, which halves the calls to a batched
    /// optimizer. Only on pools without scores, where no control depends on its chain's run.
    fn judge_beside_controls(
        &self,
        criterion: RelayCriterion,
        cases: &[Case],
        config: RunConfig,
    ) -> Result<Vec<Replay>> {
        let with_controls = |case| {
            let chain = self.episode(case);
            let controls = chain.legs.iter().copied().map(Self::alone).collect_vec();
            std::iter::once(chain).chain(controls)
        };
        let episodes = cases.iter().flat_map(with_controls).collect_vec();
        let (outcomes, mut next) = (run_episodes(&**self.setup, &episodes, config)?, 0);
        let replay = |case: &Case| {
            let (chain, controls) = (&outcomes[next], &outcomes[next + 1..]);
            next += 1 + case.links.len();
            self.compare(criterion, chain, &controls[..chain.endings.len()], 1.0)
        };
        Ok(cases.iter().map(replay).collect())
    }

    /// What each probe's progress is divided by, which is 1 where there is no reference.
    fn probe_references(&self, cases: &[Case], outcomes: &[Outcome]) -> Result<Vec<f64>> {
        if !self.rules.has_scores {
            return Ok(vec![1.0; cases.len()]);
        }
        let probes =
            cases.iter().filter_map(|case| tests_of(case.links).next_back()).cloned().collect_vec();
        let references = self.gauntlet.quietly().references(&probes)?;
        let divisor = |(probe, reference, outcome): (_, crate::Reference, &Outcome)| {
            ensure!(
                reference.is_scorable()
                    || !self.failure.is_scored()
                    || outcome.last().fate == Fate::BlewUp,
                "the probe `{probe}` is unscorable, since SGD makes no progress on it; choose another"
            );
            Ok(if reference.is_scorable() { reference.progress } else { 1.0 })
        };
        izip!(&probes, references, outcomes).map(divisor).collect()
    }

    fn controls_of<'c>(
        &self,
        criterion: RelayCriterion,
        episode: &Episode<'c>,
        outcome: &'c Outcome,
        reference: f64,
        controls: Controls,
    ) -> Vec<Episode<'c>> {
        let probe = outcome.endings.len() - 1;
        let alone =
            episode.legs.len() == 1 && (!self.rules.has_scores || episode.legs[0].checkpoint);
        let first = match criterion {
            RelayCriterion::StepRatio { .. } => 0,
            _ if alone => return Vec::new(),
            _ if controls == Controls::AsNeeded
                && !self.fails(criterion, outcome.endings.iter(), reference) =>
            {
                return Vec::new();
            }
            RelayCriterion::Finiteness => 0,
            RelayCriterion::Score { .. } => probe,
        };
        let control = |leg| self.control(episode, outcome, leg);
        let mut wanted = (first..=probe).map(control).collect_vec();
        // What a primer leaves in the state is spent at a later rate, which may be far higher. So
        // each primer also runs up to the place of the largest step.
        if matches!(criterion, RelayCriterion::StepRatio { .. }) && self.setup.abilities().scheduled
        {
            let peak = outcome.steps_before(probe) + outcome.motion.peak.abs() as usize;
            let ending_there =
                |leg: usize| Episode { skipped: peak - outcome.endings[leg].steps, ..control(leg) };
            wanted.extend((0..probe).map(ending_there));
        }
        wanted
    }

    /// Whether these endings, the last of which is a probe's, show the failure by themselves.
    fn fails<'e>(
        &self,
        criterion: RelayCriterion,
        mut endings: impl DoubleEndedIterator<Item = &'e Ending>,
        reference: f64,
    ) -> bool {
        match criterion {
            RelayCriterion::Finiteness => endings.any(|ending| ending.corrupt),
            RelayCriterion::Score { .. } => {
                endings.next_back().is_some_and(|probe| self.fails_at(probe.progress / reference))
            }
            RelayCriterion::StepRatio { .. } => false,
        }
    }

    fn compare(
        &self,
        criterion: RelayCriterion,
        outcome: &Outcome,
        controls: &[Outcome],
        reference: f64,
    ) -> Replay {
        let probe = outcome.last();
        let score = probe.progress / reference;
        let control_score = controls.last().map(|control| control.last().progress / reference);
        let replay = Replay {
            failed: self.fails(criterion, outcome.endings.iter(), reference),
            score,
            control_score,
            control_failed: self.fails(criterion, controls.iter().map(Outcome::last), reference),
            links_run: outcome.endings.len(),
            raised: outcome.raised.clone(),
            margin: score,
            progress: probe.progress,
            setback: probe.setback / reference,
            losses: None,
        };
        match criterion {
            RelayCriterion::Score { least_control: None, .. } => replay,
            RelayCriterion::Score { least_control: Some(least), .. } => {
                let failed = replay.failed && control_score.is_some_and(|control| control >= least);
                Replay {
                    failed,
                    margin: if replay.failed == failed { score } else { f64::INFINITY },
                    ..replay
                }
            }
            RelayCriterion::StepRatio { above } => {
                let usual =
                    controls.iter().map(|control| control.motion.largest_step).fold(0.0, f64::max);
                Replay::of_steps(outcome.motion.largest_step, usual, above, replay)
            }
            // The larger the numbers that it holds, the nearer an optimizer is to overflow.
            RelayCriterion::Finiteness => {
                let numbers = outcome
                    .snapshots
                    .iter()
                    .flat_map(|snapshot| snapshot.x.iter().chain(&snapshot.state));
                let largest = numbers.fold(0.0, |largest, number| number.abs().max(largest));
                Replay {
                    margin: if replay.failed { f64::NEG_INFINITY } else { -largest },
                    ..replay
                }
            }
        }
    }
}
