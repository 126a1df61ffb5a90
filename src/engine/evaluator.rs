//! Evaluates each lane's test at its parameters, and stops the lanes that pass a limit.

use std::ops::Range;

use super::{Episode, Limits, RunConfig};
use crate::landscape::{Lanes, Sampler, Scratch};
use crate::numeric::Real;
use crate::numeric::simd::aligned::{Aligned, LINE};
use crate::numeric::simd::block::{BLOCK, each, load, store};
use crate::numeric::simd::vectorised;
use crate::optimizer::Oracle;

/// Where an episode has got to.
pub(super) struct Cursor<'a> {
    pub lanes: Range<usize>,
    pub sampler: Sampler<'a>,
    /// How many legs have been begun before this one, over all periods of a loop.
    pub leg: usize,
    /// The steps taken in those.
    pub earlier: usize,
    /// Steps taken in this leg, and steps left in it.
    pub clock: usize,
    pub left: usize,
    pub start_loss: f64,
    /// How many lanes have passed a limit in this leg.
    pub stopped: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(lanes: Range<usize>, episode: &Episode<'a>) -> Self {
        let sampler = episode.legs[0].sampler(0);
        Self { lanes, sampler, leg: 0, earlier: 0, clock: 0, left: 0, start_loss: 0.0, stopped: 0 }
    }

    #[inline(always)]
    pub fn count_steps(&mut self, steps: usize) {
        (self.clock, self.left) = (self.clock + steps, self.left - steps);
    }
}

/// A lane's status while no limit has been passed. Afterwards it holds the lane's progress.
pub(super) const RUNNING: f64 = 0.0;

/// Arrays of points are laid out by coordinate and then lane.
pub(super) struct Evaluator<'a> {
    pub cursors: Vec<Cursor<'a>>,
    pub episode_of_lane: Vec<usize>,
    /// A test is evaluated at the parameters minus this.
    pub anchor: Aligned,
    /// False while every anchor is 0, so that the subtraction can be skipped.
    pub is_anchored: bool,
    /// Each lane's loss at the point that was last scored.
    pub loss: Aligned,
    pub status: Aligned,
    pub setbacks: Aligned,
    pub scratch: Scratch,
    pub point: Vec<f64>,
}

impl Evaluator<'_> {
    /// Evaluates an episode at `x`, and stops lanes whose loss is past a limit. A gradient is judged
    /// only if it is `to_be_used`. Returns whether any lane is still running.
    #[inline(always)]
    pub fn evaluate_episode(
        &mut self,
        episode: usize,
        x: &[f64],
        gradient: &mut [f64],
        config: &RunConfig,
        to_be_used: bool,
    ) -> bool {
        let lanes = self.cursors[episode].lanes.clone();
        if lanes.len() == 1 {
            self.in_full(episode, lanes.clone(), x, gradient, config, to_be_used).take::<1>();
        } else {
            let may_skip_loss = to_be_used && !config.watch_setback && !config.follow_stopped;
            let next = if may_skip_loss {
                self.gradient_only(episode, x, gradient, config)
            } else {
                lanes.start
            };
            if next < lanes.end {
                self.in_full(episode, next..lanes.end, x, gradient, config, to_be_used).take_all();
            }
        }
        self.cursors[episode].stopped < lanes.len()
    }

    /// Computes only the gradients of whole vectors of an episode's lanes, if its test allows that.
    /// Returns the first lane that is still to be evaluated.
    #[inline(never)]
    fn gradient_only(
        &mut self,
        episode: usize,
        x: &[f64],
        gradient: &mut [f64],
        config: &RunConfig,
    ) -> usize {
        let Cursor { ref lanes, ref sampler, start_loss, stopped, .. } = self.cursors[episode];
        let (own, limits) = (lanes.start..lanes.end - lanes.len() % LINE, config.limits);
        if own.is_empty() || !sampler.test().suits_blocks() {
            return own.start;
        }
        let loss = limits.rise.min(limits.fall) - start_loss.abs();
        let Some(gradient_only) = sampler.gradient_only(loss, limits.gradient) else {
            return own.start;
        };
        let anchor = self.is_anchored.then(|| &self.anchor[own.clone()]);
        let status = (stopped > 0).then(|| &self.status[own.clone()]);
        let slopes = &mut gradient[own.clone()];
        if gradient_only.run(&x[own.clone()], [anchor, status], slopes, &mut self.scratch) {
            let mut evaluation = self.in_full(episode, own.clone(), x, gradient, config, true);
            while let Some(line) =
                gradient_only.next_out_of_range(evaluation.lanes, own.end, evaluation.status)
            {
                (evaluation.lanes.first, evaluation.end) = (line, line + LINE);
                evaluation.take_all();
            }
        }
        own.end
    }

    #[inline(always)]
    fn in_full<'a>(
        &'a mut self,
        episode: usize,
        lanes: Range<usize>,
        x: &'a [f64],
        gradient: &'a mut [f64],
        config: &RunConfig,
        to_be_used: bool,
    ) -> Evaluation<'a> {
        let (cursor, stride) = (&mut self.cursors[episode], self.status.len());
        Evaluation {
            sampler: &cursor.sampler,
            lanes: Lanes { x, anchor: &self.anchor, stride, first: lanes.start },
            end: lanes.end,
            stopped: &mut cursor.stopped,
            gradient,
            status: &mut self.status,
            setbacks: config.watch_setback.then_some(&mut *self.setbacks),
            loss: (!to_be_used).then_some(&mut *self.loss),
            scratch: &mut self.scratch,
            start_loss: cursor.start_loss,
            limits: config.limits,
        }
    }

    /// Notes the loss at the start point, on the episode's landscape as it now stands.
    pub fn measure_start(&mut self, episode: usize) {
        let cursor = &mut self.cursors[episode];
        let start = cursor.sampler.test().start();
        cursor.start_loss = cursor.sampler.sample_one(start, &mut self.point, &mut self.scratch);
    }
}

/// One evaluation of an episode's lanes, with their losses.
struct Evaluation<'a> {
    sampler: &'a Sampler<'a>,
    /// The lanes that are still to be evaluated, up to `end`.
    lanes: Lanes<'a>,
    end: usize,
    stopped: &'a mut usize,
    gradient: &'a mut [f64],
    status: &'a mut [f64],
    setbacks: Option<&'a mut [f64]>,
    /// Set if the loss is wanted, and not the gradient.
    loss: Option<&'a mut [f64]>,
    scratch: &'a mut Scratch,
    start_loss: f64,
    limits: Limits,
}

impl Evaluation<'_> {
    #[inline(never)]
    fn take_all(&mut self) {
        if self.sampler.test().suits_blocks() {
            self.take_blocks::<BLOCK>();
            self.take_blocks::<LINE>();
        }
        while self.lanes.first < self.end {
            self.take::<1>();
        }
    }

    #[inline(always)]
    fn take_blocks<const N: usize>(&mut self) {
        if self.lanes.first + N <= self.end {
            vectorised(
                #[inline(always)]
                || {
                    while self.lanes.first + N <= self.end {
                        self.take::<N>();
                    }
                },
            );
        }
    }

    /// Evaluates the next `N` lanes.
    #[inline(always)]
    fn take<const N: usize>(&mut self) {
        let Self { lanes, start_loss, limits, .. } = *self;
        let first = lanes.first;
        self.lanes.first += N;
        let [loss, steepest] = self.sampler.sample::<N>(lanes, self.gradient, self.scratch);
        let rise = each::<N>(|lane| loss[lane] - start_loss);
        if let Some(setbacks) = &mut self.setbacks {
            let most = load::<N>(setbacks, first);
            store::<N>(setbacks, first, each(|lane| Real::max(most[lane], rise[lane])));
        }
        let ignores_gradient = self.loss.is_some();
        if let Some(losses) = &mut self.loss {
            store(losses, first, loss);
        }
        let before = load::<N>(self.status, first);
        let mut calm = true;
        for lane in 0..N {
            calm &= limits.allow(rise[lane], steepest[lane]) | (before[lane] != RUNNING);
        }
        if calm {
            return;
        }
        let status = |lane: usize| {
            let gradient = if ignores_gradient { 0.0 } else { steepest[lane] };
            let now = if limits.allow(rise[lane], gradient) { RUNNING } else { f64::NEG_INFINITY };
            let now = if rise[lane] < -limits.fall { limits.fall } else { now };
            if before[lane] == RUNNING { now } else { before[lane] }
        };
        let after = each::<N>(status);
        *self.stopped += (0..N).filter(|&lane| after[lane] != before[lane]).count();
        store(self.status, first, after);
    }
}

impl Oracle for Evaluator<'_> {
    fn evaluate(&mut self, lane: usize, point: &[f64], gradient: &mut [f64]) -> f64 {
        let lanes = self.loss.len();
        if lane >= lanes || point.len() != self.point.len() || gradient.len() != point.len() {
            gradient.fill(f64::NAN);
            return f64::NAN;
        }
        let sampler = &self.cursors[self.episode_of_lane[lane]].sampler;
        if let &[x] = point {
            // With the count known, the loops fold away.
            let point = [x - self.anchor[lane]];
            return sampler.sample_with_noisy_loss(&point, gradient, &mut self.scratch);
        }
        for (axis, (own, x)) in self.point.iter_mut().zip(point).enumerate() {
            *own = x - self.anchor[axis * lanes + lane];
        }
        sampler.sample_with_noisy_loss(&self.point, gradient, &mut self.scratch)
    }
}
