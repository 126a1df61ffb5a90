//! Courses: chains whose phases are the stretches of one training run.
//!
//! Batches carry on from link to link, and one schedule spans them all. The first link's stream is
//! the number of the run. The control is the same run, undisturbed.

mod explain;
mod schedule;

use itertools::Itertools;

pub(super) use explain::explain;
pub(crate) use explain::{LEAST_SHARE, describe, outcome};
pub(crate) use schedule::Schedule;

use super::judge::LEAST_HARM;
use super::runs::{network_of, phase_of};
use crate::Result;
use crate::chain::{Case, Failure, Judge, Kind, Link, Losses, Replay};
use crate::error::ensure;
use crate::network::Phase;
use crate::optimizer::{Setup, clipped};
use crate::score::Gauntlet;
use crate::training::{History, Run, Start};

/// A run that keeps less than this share of its undisturbed fall in loss falls short.
pub(crate) const LEAST_KEPT: f64 = 0.9;
/// The share of the untrained loss by which a run must lower it.
const CLEAR_FALL: f64 = 0.01;
const POINTS_OF_A_CURVE: usize = 25;

/// Runs courses with one setup, on one schedule.
#[derive(Clone, Copy)]
pub(crate) struct CourseRunner<'a> {
    pub gauntlet: &'a Gauntlet,
    pub setup: &'a Setup,
    pub schedule: &'a Schedule,
    /// The norm to which the training loop clips gradients, if it does.
    pub clip: Option<f64>,
    /// Called after each run that was not remembered.
    pub after_run: &'a (dyn Fn() + Sync),
}

pub(crate) fn clearly_falls(run: &History) -> bool {
    run.last().fall > CLEAR_FALL * run.untrained_loss.abs()
}

/// The share of the control's fall in loss that a run keeps, or 0 if either loss rises.
pub(crate) fn share_kept(run: &History, control: &History) -> f64 {
    let [own, whole] = [run, control].map(|each| each.last().fall);
    if own > 0.0 && whole > 0.0 { own / whole } else { 0.0 }
}

/// These phases with their steps, as the run with this number.
pub(crate) fn course(phases: impl IntoIterator<Item = (Phase, usize)>, run: u64) -> Vec<Link> {
    let link = |(phase, steps): (Phase, usize)| Link {
        task: phase.into(),
        steps,
        stream: run,
        checkpoint: false,
    };
    phases.into_iter().map(link).collect()
}

fn length(links: &[Link]) -> usize {
    links.iter().map(|link| link.steps).sum()
}

fn control_of(links: &[Link]) -> Result<Vec<Link>> {
    Ok(course([(Phase::ordinary(network_of(links)?), length(links))], links[0].stream))
}

fn in_run(links: &[Link], run: u64) -> Vec<Link> {
    links.iter().map(|link| Link { stream: run, ..link.clone() }).collect()
}

/// The held-out loss by step, along a course and along its control.
pub(crate) fn loss_curves(judge: &Judge, links: &[Link]) -> Result<Vec<Vec<[f64; 2]>>> {
    let schedule = Schedule::of(judge.setup, None)?;
    let (runner, steps) = (CourseRunner::of(judge, &schedule), length(links));
    runner.each(&[links, &control_of(links)?], links, |links| {
        let (mut curve, mut reached) = (Vec::new(), 0);
        let history = runner.run(links, usize::MAX, |run, step| {
            reached = step + 1;
            if step % steps.div_ceil(POINTS_OF_A_CURVE) == 0 {
                curve.push([step as f64, run.held_out_loss()?]);
            }
            Ok(())
        })?;
        curve.push([reached as f64, history.loss()]);
        Ok(curve)
    })
}

/// What a course needs, and what only a course may have.
pub(in crate::chain) fn check(failure: Failure, links: &[Link]) -> Result<()> {
    let is_course = failure.kind() == Kind::Course;
    for (number, link) in (1..).zip(links) {
        ensure!(
            !link.task.phase().is_some_and(|phase| phase.is_cold) || is_course && number == 1,
            "link {number} is `cold`, which is only for the first link of a {}",
            Failure::Shortfall
        );
        ensure!(
            !is_course || link.task.phase().is_some() && !link.checkpoint,
            "a {failure} is shown by phases of training without checkpoints, and link {number} is `{link}`"
        );
    }
    Ok(())
}

impl<'a> CourseRunner<'a> {
    fn of(judge: &Judge<'a>, schedule: &'a Schedule) -> Self {
        Self {
            gauntlet: judge.gauntlet,
            setup: judge.setup,
            schedule,
            clip: None,
            after_run: &|| (),
        }
    }

    /// The history, and how many links were begun. Remembered, so that asking again costs nothing.
    pub fn history(&self, links: &[Link]) -> Result<(History, usize)> {
        let Self { gauntlet, setup, schedule, clip, after_run } = self;
        let (chain, run) = (links.iter().format(" > "), links[0].stream);
        let key = format!("{} meets {chain} in run {run}: {schedule:?} {clip:?}", setup.identity());
        gauntlet.remembered(key, || {
            let mut reached = 0;
            let history = self.run(links, usize::MAX, |_, step| {
                reached = step;
                Ok(())
            })?;
            after_run();
            let begun = (0..links.len()).take_while(|&link| length(&links[..link]) <= reached);
            Ok((history, begun.count()))
        })
    }

    /// Runs no further than the step `last`, counted from 0.
    fn run(
        &self,
        links: &[Link],
        last: usize,
        before_step: impl FnMut(&mut Run, usize) -> Result<()>,
    ) -> Result<History> {
        let phases: Vec<&Phase> = links.iter().map(phase_of).try_collect()?;
        let is_cold = phases[0].is_cold;
        let setup = if is_cold { &self.schedule.without_warm_up(self.setup)? } else { self.setup };
        let setup = &self.clip.map_or_else(|| setup.clone(), |norm| clipped(setup, norm));
        let steps = phases.iter().zip(links).flat_map(|(&phase, link)| vec![phase; link.steps]);
        let steps = steps.zip(self.schedule.factors(length(links), is_cold));
        let start = Start::new(self.gauntlet, &phases[0].network, links[0].stream)?;
        start.run(self.gauntlet, setup, |run| {
            run.follow(steps.take(last.saturating_add(1)), before_step)
        })
    }

    fn each<J: Sync, R: Send>(
        &self,
        jobs: &[J],
        links: &[Link],
        work: impl Fn(&J) -> Result<R> + Sync + Send,
    ) -> Result<Vec<R>> {
        let threading = self.setup.abilities().threading_on(links[0].network());
        self.gauntlet.workers().each(threading, jobs, work)
    }

    fn control(&self, links: &[Link]) -> Result<History> {
        Ok(self.history(&control_of(links)?)?.0)
    }

    fn replay(&self, links: &[Link]) -> Result<Replay> {
        let ((chain, links_run), control) = (self.history(links)?, self.control(links)?);
        let (kept, untrained) = (share_kept(&chain, &control), chain.untrained_loss);
        let [own, theirs] = [&chain, &control].map(|each| untrained - each.last().fall);
        // A setup that does not train has nothing to lose, which is no pass.
        let control_failed = !clearly_falls(&control);
        let did_harm = kept < 1.0 - LEAST_HARM;
        Ok(Replay {
            failed: kept < LEAST_KEPT || control_failed,
            score: kept,
            control_failed,
            links_run,
            losses: Some(Losses { untrained, chain: own, control: theirs, did_harm }),
            margin: kept,
            progress: chain.last().fall,
            raised: chain.raised.or(control.raised),
            ..Replay::default()
        })
    }
}

pub(super) fn judge_all(judge: &Judge, cases: &[Case]) -> Result<Vec<Replay>> {
    let schedule = &Schedule::of(judge.setup, None)?;
    let networks = cases.iter().filter_map(|case| case.links[0].network());
    judge.gauntlet.workers().each(judge.setup.abilities().threading_on(networks), cases, |case| {
        let run = case.links[0].stream.wrapping_add(case.run);
        CourseRunner::of(judge, schedule).replay(&in_run(case.links, run))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chain::Chain;
    use crate::{Network, Registry};

    #[test]
    fn the_curves_end_at_the_losses_of_the_replay() {
        let network = Network::named("least_squares").unwrap();
        let phase = |(scale, steps)| (Phase::scaled(&network, scale, 1.0), steps);
        let links = course([(1.0, 20), (1e3, 1), (1.0, 80)].map(phase), 1);
        let (gauntlet, adam) = (Gauntlet::default(), Registry::default().setup("adam").unwrap());
        let chain = Chain::new(Failure::Shortfall, links);
        let judge = Judge::of(&gauntlet, &adam, &chain);
        let losses = judge.judge_one(&chain.links).unwrap().losses.unwrap();
        let curves = loss_curves(&judge, &chain.links).unwrap();
        let ends = curves.iter().map(|own| [own[0], own[own.len() - 1]]).collect_vec();
        let expected = |loss| [[0.0, losses.untrained], [101.0, loss]];
        assert_eq!(ends, [losses.chain, losses.control].map(expected));
        assert!(losses.chain > losses.control);

        let wild = Registry::default().setup("sgd:lr=1e6").unwrap();
        let curves = loss_curves(&Judge::of(&gauntlet, &wild, &chain), &chain.links).unwrap();
        let &[step, loss] = curves[0].last().unwrap();
        assert!(step < 20.0 && loss == f64::INFINITY, "{curves:?}");
    }
}
