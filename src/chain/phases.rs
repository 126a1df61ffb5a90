//! Judging chains of phases of training, in which parameters and state both carry on.
//!
//! The control is a fresh optimizer that takes over the parameters as the probe begins, and meets
//! the same batches. Scores are training scores, so 0 is the untrained network.

use itertools::Itertools;

use super::{Case, Judge, Link, RelayCriterion, Replay};
use crate::Result;
use crate::engine::{Outcome, RunConfig, State, run_episodes};
use crate::network::Network;

impl Judge<'_> {
    pub(super) fn judge_phases(
        &self,
        criterion: RelayCriterion,
        cases: &[Case],
    ) -> Result<Vec<Replay>> {
        let networks = cases.iter().filter_map(|case| case.links[0].network());
        let networks: Vec<&Network> = networks.unique_by(|network| network.name()).collect();
        let threading = self.setup.abilities().threading_on(networks.iter().copied());
        let workers = self.gauntlet.workers();
        let references = workers.each(threading, &networks, |own| self.gauntlet.tuned_fall(own))?;
        workers.each(threading, cases, |case| {
            let place = networks.iter().position(|&own| Some(own) == case.links[0].network());
            let run = || self.run_with_control(case, !case.overwrite.is_empty(), false);
            // Searches for different failures try many of the same chains.
            let outcomes = match case.overwrite {
                [] => self.gauntlet.remembered(self.key_of(case), run)?,
                _ => run()?,
            };
            Ok(self.compare_phases(
                criterion,
                case.links,
                &outcomes,
                references[place.unwrap_or(0)],
            ))
        })
    }

    fn key_of(&self, case: &Case) -> String {
        let links = case.links.iter().map(|link| format!("{link} from {}", link.stream)).join(", ");
        format!("{} meets {links} in run {}", self.setup.identity(), case.run)
    }

    /// The chain's outcome and then its control's, which for a lone link is the same.
    fn run_with_control(
        &self,
        case: &Case,
        overwrites: bool,
        keeps_control_state: bool,
    ) -> Result<Vec<Outcome>> {
        let with_state = |wanted: bool| match wanted {
            true => self.config().with_snapshots_on(&**self.setup, &case.links[0].test),
            false => RunConfig { snapshot_width: Some(0), ..self.config() },
        };
        let episodes = [self.episode(case)];
        let mut outcomes = run_episodes(&**self.setup, &episodes, with_state(overwrites))?;
        let (snapshots, probe) =
            (std::mem::take(&mut outcomes[0].snapshots), outcomes[0].endings.len() - 1);
        if probe > 0 {
            let control = self.control(episodes[0].legs[probe], snapshots.get(probe - 1));
            let config = if keeps_control_state { with_state(true) } else { self.config() };
            outcomes.extend(run_episodes(&**self.setup, &[control], config)?);
        }
        Ok(outcomes)
    }

    /// The control's state after the probe, which stands for a healthy one. None if it has none.
    pub fn healthy_state(&self, links: &[Link]) -> Result<Option<State>> {
        let mut outcomes = self.run_with_control(&Case::of(links), false, true)?;
        Ok(outcomes.pop().and_then(|mut control| control.snapshots.pop()).map(|end| end.state))
    }

    fn compare_phases(
        &self,
        criterion: RelayCriterion,
        links: &[Link],
        outcomes: &[Outcome],
        reference: f64,
    ) -> Replay {
        let (chain, control) = (&outcomes[0], &outcomes[outcomes.len() - 1]);
        let [score, control_score] = [chain, control].map(|own| own.last().progress / reference);
        let measured = Replay {
            score,
            control_score: Some(control_score),
            links_run: chain.endings.len(),
            raised: chain.raised.clone(),
            margin: (score - control_score).max(-1.0),
            progress: chain.last().progress,
            ..Replay::default()
        };
        let settings = self.gauntlet.settings();
        let (failed, control_failed) = match criterion {
            // A control that ends just short of the threshold does not make the state the cause.
            RelayCriterion::Score { least_control: None, .. } => (
                self.fails_at(score),
                self.fails_at(control_score) || self.fails_at(score) && control_score < 0.0,
            ),
            RelayCriterion::Score { .. } if settings.diverges(score) => {
                // A run that diverges is no step towards a stall.
                return Replay { margin: f64::INFINITY, ..measured };
            }
            RelayCriterion::Score { least_control: Some(least), .. } => {
                (self.fails_at(score) && control_score >= least, false)
            }
            RelayCriterion::Finiteness => (chain.last().corrupt, control.last().corrupt),
            RelayCriterion::StepRatio { above } => {
                let usual = usual_step(links, chain).max(control.motion.largest_step);
                return Replay::of_steps(chain.motion.largest_step, usual, above, measured);
            }
        };
        // Failing chains rank ahead of all others.
        Replay { failed, control_failed, margin: measured.margin - f64::from(failed), ..measured }
    }
}

/// The longest mean step of a primer. A control that is still warming up takes short steps, beside
/// which a run that had warmed up would seem to spike.
fn usual_step(links: &[Link], chain: &Outcome) -> f64 {
    let primers = links[..chain.endings.len() - 1].iter().zip(&chain.travels);
    let steps = primers.filter_map(|(link, travel)| {
        let phase = link.test.phase().filter(|phase| !phase.is_shock() && phase.rate > 0.0)?;
        Some(travel / link.steps as f64 / phase.rate)
    });
    steps.fold(0.0, f64::max)
}
