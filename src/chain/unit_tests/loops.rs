//! Judging loops, and the two families that they are drawn from.

use itertools::Itertools;

use super::tests_of;
use crate::Result;
use crate::chain::LoopCriterion::{self, DistanceRatio, ShareDownhill};
use crate::chain::{Case, Criterion, Failure, Judge, Link, Replay};
use crate::engine::{Episode, Fate, Leg, Outcome, run_episodes};
use crate::error::ensure;
use crate::landscape::{Drift, Piece, Shapes, Test};

pub(crate) const LOOP_STEPS: usize = 2_000;
/// How far a bowl's minimum lies from its start.
const BOWL_RADIUS: f64 = 0.5;
/// On a bowl alone, the last steps must stay within this share of the starting distance.
const SETTLED_WITHIN: f64 = 0.99;
const SETTLED_STEPS: usize = 100;
/// The lines' summed gradient, as a share of their summed size: the least that a search tries, and
/// the least that rounding cannot account for.
const CLEAR_TILT: f64 = 0.1;
const LEAST_TILT: f64 = 1e-12;

/// Whether a test may be a link in a loop that is judged by `failure`.
pub(crate) fn is_loop_family(failure: Failure, test: &Test) -> bool {
    let recipe = test.recipe();
    let Shapes::Pieces(dimensions) = &recipe.shapes else { return false };
    let Criterion::Loop(criterion) = failure.criterion() else { return false };
    let pieces = dimensions.concat();
    let member = match criterion {
        DistanceRatio { .. } => {
            matches!(pieces[..], [Piece::QuadBowl | Piece::GaussBowl | Piece::Abs])
                && recipe.scales[0] < 0.0
        }
        ShareDownhill { .. } => pieces == [Piece::Line],
    };
    member && recipe.drift == Drift::None
}

fn direction(test: &Test) -> f64 {
    if test.recipe().mirror { -1.0 } else { 1.0 }
}

/// The gradient of a period of lines: summed, and summed in size.
fn tilt(links: &[Link]) -> (f64, f64) {
    let gradients = tests_of(links)
        .zip(links)
        .map(|(test, link)| direction(test) * test.recipe().scales[0] * link.steps as f64);
    gradients.fold((0.0, 0.0), |(sum, size), gradient| (sum + gradient, size + gradient.abs()))
}

/// Whether a search may try it.
pub(crate) fn fits_loop(failure: Failure, links: &[Link]) -> bool {
    check_tilted(failure, links, CLEAR_TILT).is_ok()
}

pub(crate) fn check_loop(failure: Failure, links: &[Link]) -> Result<()> {
    check_tilted(failure, links, LEAST_TILT)
}

fn check_tilted(failure: Failure, links: &[Link], least_tilt: f64) -> Result<()> {
    let Criterion::Loop(criterion) = failure.criterion() else { return Ok(()) };
    let period: usize = links.iter().map(|link| link.steps).sum();
    let (family, longest) = match criterion {
        DistanceRatio { .. } => {
            ("a quad_bowl, gauss_bowl or abs with a negative scale", LOOP_STEPS)
        }
        ShareDownhill { .. } => ("a line", LOOP_STEPS / 2),
    };
    for link in links {
        ensure!(
            link.task.test().is_some_and(|test| is_loop_family(failure, test)),
            "each link of a {failure} loop must be {family}, without drift, and `{}` is not",
            link.task
        );
    }
    ensure!(
        period <= longest,
        "the links of a {failure} loop may add up to {longest} steps, not {period}"
    );
    match criterion {
        DistanceRatio { .. } => ensure!(
            tests_of(links).map(|test| test.recipe().mirror).all_equal(),
            "the bowls must share their minimum, so mirror all or none"
        ),
        ShareDownhill { .. } => {
            let (sum, size) = tilt(links);
            ensure!(
                size > 0.0 && sum.abs() >= least_tilt * size,
                "the lines' gradients sum to 0 over a period, so no way is downhill"
            );
        }
    }
    Ok(())
}

/// The largest distance from a bowl's minimum while watched, over the distance at the start.
fn distance_ratio(outcome: &Outcome, bowl: &Test) -> f64 {
    let minimum = direction(bowl) * BOWL_RADIUS;
    match outcome.last().fate {
        Fate::BlewUp => f64::INFINITY,
        _ => (outcome.motion.highest - minimum).max(minimum - outcome.motion.lowest) / BOWL_RADIUS,
    }
}

pub(super) fn looped(criterion: LoopCriterion, legs: Vec<Leg<'_>>) -> Episode<'_> {
    let period: usize = legs.iter().map(|leg| leg.steps).sum();
    let periods = LOOP_STEPS / period;
    let watched = match criterion {
        DistanceRatio { .. } => 1,
        ShareDownhill { .. } => periods / 2,
    };
    Episode {
        looped: Some(periods * period),
        watched_from: (periods - watched) * period,
        ..Episode::fresh(legs)
    }
}

impl Failure {
    /// Whether its loops are of bowls, which must all face one way and be passed alone.
    pub(crate) fn loops_over_bowls(self) -> bool {
        matches!(self.criterion(), Criterion::Loop(DistanceRatio { .. }))
    }
}

impl Judge<'_> {
    pub(super) fn judge_loops(
        &self,
        criterion: LoopCriterion,
        cases: &[Case],
    ) -> Result<Vec<Replay>> {
        let episodes = cases.iter().map(|case| self.episode(case)).collect_vec();
        let outcomes =
            run_episodes(&**self.setup, &episodes, self.config_for(cases, false, false))?;
        let replay = |(case, outcome): (&Case, Outcome)| {
            let (score, failed) = match criterion {
                DistanceRatio { above } => {
                    let ratio = tests_of(case.links)
                        .next()
                        .map_or(0.0, |bowl| distance_ratio(&outcome, bowl));
                    (ratio, ratio > above)
                }
                ShareDownhill { below } => {
                    let downhill =
                        -tilt(case.links).0.signum() * outcome.motion.net / outcome.motion.travel;
                    (if downhill.is_nan() { 0.0 } else { downhill }, downhill < below)
                }
            };
            let margin = self.failure.margin(score);
            Replay {
                failed,
                score,
                margin,
                links_run: case.links.len(),
                raised: outcome.raised,
                ..Replay::default()
            }
        };
        let mut replays = cases.iter().zip(outcomes).map(replay).collect_vec();

        if self.failure.loops_over_bowls() {
            let failing = cases.iter().zip(&replays).filter(|(_, replay)| replay.failed);
            let bowls = failing.flat_map(|(case, _)| tests_of(case.links));
            let unsettled =
                self.unsettled(&bowls.unique_by(|bowl| bowl.identity()).cloned().collect_vec())?;
            for (case, replay) in cases.iter().zip(&mut replays) {
                replay.control_failed =
                    replay.failed && tests_of(case.links).any(|bowl| unsettled.contains(bowl));
            }
        }
        Ok(replays)
    }

    /// The bowls on which the setup does not close in on the minimum even alone.
    pub(super) fn unsettled(&self, bowls: &[Test]) -> Result<Vec<Test>> {
        let seed = self.gauntlet.settings().seed;
        let alone = |bowl| Episode {
            watched_from: LOOP_STEPS - SETTLED_STEPS,
            ..Episode::fresh(vec![Leg::new(bowl, LOOP_STEPS, (seed, 0, 0))])
        };
        let outcomes =
            run_episodes(&**self.setup, &bowls.iter().map(alone).collect_vec(), self.config())?;
        let unsettled = bowls
            .iter()
            .zip(outcomes)
            .filter(|(bowl, outcome)| distance_ratio(outcome, bowl) > SETTLED_WITHIN);
        Ok(unsettled.map(|(bowl, _)| bowl.clone()).collect())
    }
}
