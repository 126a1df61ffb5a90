//! The side of the engine that faces the tests: where each lane is, and what it sees there.

use std::ops::Range;

use super::Terms;
use crate::landscape::{Sampler, Scratch};
use crate::numeric::Real;
use crate::numeric::aligned::Aligned;
use crate::numeric::simd::vectorised;
use crate::optimizer::Oracle;

/// Where a course has got to.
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
}

impl Cursor<'_> {
    #[inline(always)]
    pub fn count_step(&mut self) {
        (self.clock, self.left) = (self.clock + 1, self.left - 1);
    }
}

/// A lane's status while no limit has been passed. Afterwards it holds the lane's progress.
pub(super) const RUNNING: f64 = 0.0;

/// Arrays of points are laid out by coordinate and then lane.
pub(super) struct Field<'a> {
    pub cursors: Vec<Cursor<'a>>,
    pub course_of_lane: Vec<usize>,
    /// A test is evaluated at the parameters minus this.
    pub anchor: Aligned,
    pub loss: Aligned,
    pub status: Aligned,
    pub setbacks: Aligned,
    pub scratch: Scratch,
    pub point: Vec<f64>,
}

impl Field<'_> {
    /// Evaluates a course at `x`, and stops lanes whose loss is past a limit. A gradient is judged
    /// only if it is `to_be_used`. Returns whether any lane is still running.
    #[inline(always)]
    pub fn look(
        &mut self,
        course: usize,
        x: &[f64],
        gradient: &mut [f64],
        terms: &Terms,
        to_be_used: bool,
    ) -> bool {
        let first = self.cursors[course].lanes.start;
        if self.cursors[course].lanes.len() == 1 && x.len() == self.loss.len() {
            // With the count known, every loop below folds away.
            return self.look_at_lanes(course, first..first + 1, x, gradient, terms, to_be_used);
        }
        self.look_widely(course, x, gradient, terms, to_be_used)
    }

    #[inline(never)]
    fn look_widely(
        &mut self,
        course: usize,
        x: &[f64],
        gradient: &mut [f64],
        terms: &Terms,
        to_be_used: bool,
    ) -> bool {
        let lanes = self.cursors[course].lanes.clone();
        vectorised(
            #[inline(always)]
            || self.look_at_lanes(course, lanes, x, gradient, terms, to_be_used),
        )
    }

    #[inline(always)]
    fn look_at_lanes(
        &mut self,
        course: usize,
        lanes: Range<usize>,
        x: &[f64],
        gradient: &mut [f64],
        terms: &Terms,
        to_be_used: bool,
    ) -> bool {
        let (cursor, first, stride) = (&self.cursors[course], lanes.start, self.loss.len());
        let (loss, status) = (&mut self.loss[lanes.clone()], &mut self.status[lanes.clone()]);
        let points = (&x[first..], &self.anchor[first..], stride);
        cursor.sampler.sample(points, loss, &mut gradient[first..], &mut self.scratch);

        let (start_loss, Terms { rise_limit, fall_limit, largest_gradient, .. }) =
            (cursor.start_loss, *terms);
        if terms.watch_setback {
            for (setback, loss) in self.setbacks[lanes].iter_mut().zip(&*loss) {
                *setback = Real::max(*setback, loss - start_loss);
            }
        }
        let mut row = first;
        while row < gradient.len() {
            for ((status, loss), slope) in status.iter_mut().zip(&*loss).zip(&gradient[row..]) {
                let rise = loss - start_loss;
                let sound =
                    (rise <= rise_limit) & (!to_be_used | (slope.abs() <= largest_gradient));
                let now = if sound { RUNNING } else { f64::NEG_INFINITY };
                let now = if rise < -fall_limit { fall_limit } else { now };
                // Adding avoids a conditional store, which is slow to read back.
                *status += if *status == RUNNING { now } else { 0.0 };
            }
            row += stride;
        }
        status.contains(&RUNNING)
    }

    /// Notes the loss at the start point, on the course's landscape as it now stands.
    pub fn measure_start(&mut self, course: usize) {
        let cursor = &mut self.cursors[course];
        let start = cursor.sampler.test().start();
        cursor.start_loss = cursor.sampler.sample_one(start, &mut self.point, &mut self.scratch);
    }
}

impl Oracle for Field<'_> {
    fn evaluate(&mut self, lane: usize, point: &[f64], gradient: &mut [f64]) -> f64 {
        let lanes = self.loss.len();
        if lane >= lanes || point.len() != self.point.len() || gradient.len() != point.len() {
            gradient.fill(f64::NAN);
            return f64::NAN;
        }
        for (axis, (own, x)) in self.point.iter_mut().zip(point).enumerate() {
            *own = x - self.anchor[axis * lanes + lane];
        }
        let sampler = &self.cursors[self.course_of_lane[lane]].sampler;
        sampler.sample_with_noisy_loss(&self.point, gradient, &mut self.scratch)
    }
}
