//! Judging relays.

use itertools::{Itertools, izip};

use super::failure::SPIKE_RATIO;
use super::{Case, Controls, Failure, Judge, Replay, STALL_CONTROL, STALLED_BELOW};
use crate::Result;
use crate::engine::{Ending, Episode, Fate, Outcome, RunConfig, run_episodes};
use crate::error::ensure;
use crate::optimizer::Pace;

impl Judge<'_> {
    pub(super) fn judge_relays(&self, cases: &[Case], controls: Controls) -> Result<Vec<Replay>> {
        let abilities = self.setup.abilities();
        let config =
            self.config_for(cases, self.failure == Failure::Nonfinite, !abilities.position_free);
        let is_wide = abilities.pace == Pace::Batched && cases.len() > 1;
        if self.failure == Failure::Spike && self.extreme && abilities.position_free && is_wide {
            return self.judge_beside_controls(cases, config);
        }
        let episodes = cases.iter().map(|case| self.episode(case)).collect_vec();
        let outcomes = run_episodes(&**self.setup, &episodes, config)?;
        let references = self.probe_references(cases, &outcomes)?;

        let wanted = izip!(&episodes, &outcomes, &references)
            .map(|(episode, outcome, reference)| {
                self.controls_of(episode, outcome, *reference, controls)
            })
            .collect_vec();
        let mut fresh = run_episodes(&**self.setup, &wanted.concat(), self.config())?.into_iter();
        let judged = izip!(&outcomes, references, wanted).map(|(outcome, reference, wanted)| {
            self.compare(outcome, &fresh.by_ref().take(wanted.len()).collect_vec(), reference)
        });
        Ok(judged.collect())
    }

    /// Spares a wide batch a second pass as long as the first. Every link must have a control, whose
    /// place must not matter, and no reference.
    fn judge_beside_controls(&self, cases: &[Case], config: RunConfig) -> Result<Vec<Replay>> {
        let with_controls = |case| {
            let chain = self.episode(case);
            let controls = chain.legs.iter().map(|&leg| self.control(leg, None)).collect_vec();
            std::iter::once(chain).chain(controls)
        };
        let episodes = cases.iter().flat_map(with_controls).collect_vec();
        let (outcomes, mut next) = (run_episodes(&**self.setup, &episodes, config)?, 0);
        let replay = |case: &Case| {
            let (chain, controls) = (&outcomes[next], &outcomes[next + 1..]);
            next += 1 + case.links.len();
            self.compare(chain, &controls[..chain.endings.len()], 1.0)
        };
        Ok(cases.iter().map(replay).collect())
    }

    /// What each probe's progress is divided by, which is 1 where there is no reference.
    fn probe_references(&self, cases: &[Case], outcomes: &[Outcome]) -> Result<Vec<f64>> {
        if self.extreme {
            return Ok(vec![1.0; cases.len()]);
        }
        let probes =
            cases.iter().map(|case| case.links[case.links.len() - 1].test.clone()).collect_vec();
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
        episode: &Episode<'c>,
        outcome: &'c Outcome,
        reference: f64,
        controls: Controls,
    ) -> Vec<Episode<'c>> {
        let probe = outcome.endings.len() - 1;
        let alone = episode.legs.len() == 1 && (self.extreme || episode.legs[0].checkpoint);
        let first = match self.failure {
            Failure::Spike => 0,
            _ if alone => return Vec::new(),
            _ if controls == Controls::AsNeeded
                && !self.fails(outcome.endings.iter(), reference) =>
            {
                return Vec::new();
            }
            Failure::Nonfinite => 0,
            _ => probe,
        };
        let before =
            |index: usize| index.checked_sub(1).and_then(|before| outcome.snapshots.get(before));
        (first..=probe).map(|index| self.control(episode.legs[index], before(index))).collect()
    }

    /// Whether these endings, the last of which is a probe's, show the failure by themselves.
    fn fails<'e>(
        &self,
        mut endings: impl DoubleEndedIterator<Item = &'e Ending>,
        reference: f64,
    ) -> bool {
        match self.failure {
            Failure::Nonfinite => endings.any(|ending| ending.corrupt),
            _ => endings.next_back().is_some_and(|probe| self.fails_at(probe.progress / reference)),
        }
    }

    /// Whether a probe's score shows a failure that is judged by it, given a sound control.
    pub fn fails_at(&self, score: f64) -> bool {
        match self.failure {
            Failure::Divergence => self.gauntlet.settings().diverges(score),
            Failure::Blowup => score == f64::NEG_INFINITY,
            Failure::Stall => score < STALLED_BELOW,
            _ => false,
        }
    }

    fn compare(&self, outcome: &Outcome, controls: &[Outcome], reference: f64) -> Replay {
        let probe = outcome.last();
        let score = probe.progress / reference;
        let control_score = controls.last().map(|control| control.last().progress / reference);
        let replay = Replay {
            failed: self.fails(outcome.endings.iter(), reference),
            score,
            control_score,
            control_failed: self.fails(controls.iter().map(Outcome::last), reference),
            links_run: outcome.endings.len(),
            raised: outcome.raised.clone(),
            margin: score,
            progress: probe.progress,
            setback: probe.setback / reference,
        };
        match self.failure {
            Failure::Stall => {
                let failed =
                    replay.failed && control_score.is_some_and(|control| control >= STALL_CONTROL);
                Replay {
                    failed,
                    margin: if replay.failed == failed { score } else { f64::INFINITY },
                    ..replay
                }
            }
            Failure::Spike => {
                let usual =
                    controls.iter().map(|control| control.motion.largest_step).fold(0.0, f64::max);
                let step = outcome.motion.largest_step;
                let ratio = if step == usual { f64::from(step > 0.0) } else { step / usual };
                Replay {
                    failed: ratio > SPIKE_RATIO,
                    score: ratio,
                    control_score: None,
                    margin: -ratio,
                    ..replay
                }
            }
            // The larger the numbers that it holds, the nearer an optimizer is to overflow.
            Failure::Nonfinite => {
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
            _ => replay,
        }
    }
}
