//! Tells a real difference between two runs from what rounding and random draws can do.

use itertools::Itertools;

use super::harness::{Run, minus, norm};
use super::scenario::{Pattern, Scenario};
use super::subject::Subject;
use crate::Result;

/// Far above float32's rounding, so that it also flips some roundings to bfloat16 inside a step.
const JITTER: f64 = 1e-4;
/// A disturbance may take this many steps to show what it can do.
const LOOK_AHEAD: usize = 4;

/// What rounding to bfloat16 inside a step can do to it.
const COARSE_ROUNDING: f64 = 0.01;

/// How two runs are compared.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    /// The gap allowed, as a share of the largest move so far.
    pub share: f64,
    /// The gap allowed for rounding, as a share of the parameter.
    pub rounding: f64,
    /// Whether moves are summed from the start, or taken step by step.
    pub summed: bool,
}

/// The first place where two runs part.
#[derive(Clone, Debug)]
pub(super) struct Parting {
    pub tensor: usize,
    pub step: usize,
    pub moves: [Vec<f64>; 2],
    /// The largest norm of their difference that would have been allowed.
    pub limit: f64,
}

impl Tolerance {
    /// Step by step, for code that may round in another way in a format with this epsilon.
    pub fn up_to_rounding(epsilon: f64) -> Self {
        Self { share: 1e-3_f64.max(8.0 * epsilon), rounding: 4.0 * epsilon, summed: false }
    }

    fn moved(&self, run: &Run, tensor: usize, step: usize) -> Vec<f64> {
        run.moved(tensor, if self.summed { 0 } else { step - 1 }, step)
    }

    /// For each step: the norm of the difference, the largest move so far, and the rounding allowed.
    fn gaps(&self, runs: [&Run; 2], tensor: usize) -> impl Iterator<Item = (f64, f64, f64)> {
        (1..=runs[0].steps().min(runs[1].steps())).scan(0.0, move |size: &mut f64, step| {
            let [first, second] = runs.map(|run| self.moved(run, tensor, step));
            *size = size.max(norm(&first)).max(norm(&second));
            let parameter = [step - 1, step].map(|step| norm(runs[0].at(tensor, step)));
            Some((
                norm(&minus(&first, &second)),
                *size,
                self.rounding * parameter[0].max(parameter[1]),
            ))
        })
    }

    /// `spread` gives each step a further allowance, as a share of the largest move so far.
    pub fn first_parting(
        &self,
        runs: [&Run; 2],
        tensors: &[usize],
        spread: &[f64],
    ) -> Option<Parting> {
        let parting = |&tensor: &usize| {
            self.gaps(runs, tensor).zip(1..).find_map(|((gap, size, rounding), step)| {
                let further = spread.get(step - 1).or(spread.last()).copied().unwrap_or(0.0);
                let limit = (self.share + further) * size + rounding;
                let moves = || runs.map(|run| self.moved(run, tensor, step));
                (gap > limit).then(|| Parting { tensor, step, moves: moves(), limit })
            })
        };
        tensors.iter().filter_map(parting).min_by_key(|parting| parting.step)
    }

    /// How far a slight disturbance of every number, and other draws if asked, have taken the moves by each
    /// step, as a share of the largest move so far.
    pub fn spread(
        &self,
        subject: &Subject,
        scenario: &Scenario,
        tensors: &[usize],
        other_draws: bool,
    ) -> Result<Vec<f64>> {
        let jitter = JITTER.min(self.share / 10.0).max(subject.epsilon());
        let disturbed = [(1, jitter), (2, -jitter)].map(|(draws, jitter)| {
            let seed = scenario.seed + if other_draws { draws } else { 0 };
            Scenario { jitter, seed, ..scenario.clone() }
        });
        let runs = subject.harness.run_all([scenario].into_iter().chain(&disturbed))?;
        let mut shares =
            vec![if rounds_coarsely(subject)? { COARSE_ROUNDING } else { 0.0 }; runs[0].steps()];
        for (other, &tensor) in runs[1..].iter().cartesian_product(tensors) {
            let gaps = self
                .gaps([&runs[0], other], tensor)
                .map(|(gap, size, rounding)| (gap - rounding) / size);
            // Past the point where a disturbed run broke down, anything may happen.
            for (share, gap) in shares.iter_mut().zip(gaps.chain(std::iter::repeat(f64::INFINITY)))
            {
                *share = share.max(gap);
            }
        }
        let so_far = shares.iter().scan(0.0, |most: &mut f64, &share| {
            *most = most.max(share);
            Some(*most)
        });
        let so_far = so_far.collect_vec();
        Ok((0..so_far.len())
            .map(|step| so_far[(step + LOOK_AHEAD).min(so_far.len() - 1)])
            .collect())
    }
}

/// Whether it rounds to a coarse format inside a step. On a small tensor a disturbance may flip no
/// rounding, but on a large one it flips many.
fn rounds_coarsely(subject: &Subject) -> Result<bool> {
    let Some(&shape) = subject.large().first() else { return Ok(false) };
    let plain = Scenario::on(&[shape]).then(1, Pattern::Noise);
    let runs = subject.harness.run_all([&plain, &Scenario { jitter: JITTER, ..plain.clone() }])?;
    let tolerance = Tolerance::up_to_rounding(subject.epsilon());
    let first = tolerance.gaps([&runs[0], &runs[1]], 0).next();
    Ok(first.is_some_and(|(gap, size, rounding)| gap > 10.0 * JITTER * size + rounding))
}
