//! Measures how each lane moves.

use super::episode::Motion;
use super::evaluator::RUNNING;
use crate::numeric::Real;
use crate::numeric::simd::aligned::LINE;
use crate::numeric::simd::block::{each, load};
use crate::numeric::simd::vectorised;

type Column = [f64; LINE];

/// The [`Motion`] of neighbouring lanes.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct MotionGroup {
    /// How many steps are still to be left out, and then minus how many have been measured.
    wait: Column,
    largest_step: Column,
    peak: Column,
    travel: Column,
    net: Column,
    lowest: Column,
    highest: Column,
}

/// Arrays of points are laid out by coordinate and then lane.
pub(super) struct Watch {
    lanes: usize,
    groups: Vec<MotionGroup>,
    /// The parameters before the last step, and then how far it moved them.
    moves: Vec<f64>,
    /// The length of each lane's last step.
    pub lengths: Vec<f64>,
}

impl MotionGroup {
    const IDLE: Self = Self {
        wait: [f64::INFINITY; LINE],
        largest_step: [Motion::NONE.largest_step; LINE],
        peak: [Motion::NONE.peak; LINE],
        travel: [Motion::NONE.travel; LINE],
        net: [Motion::NONE.net; LINE],
        lowest: [Motion::NONE.lowest; LINE],
        highest: [Motion::NONE.highest; LINE],
    };

    /// For `N` lanes from `slot` on, whose numbers lie at `first` in the slices.
    #[inline(always)]
    fn note<const N: usize>(&mut self, slot: usize, first: usize, columns: [&[f64]; 5]) {
        let [lengths, moves, x, anchor, status] = columns;
        let (length, moved) = (load::<N>(lengths, first), load::<N>(moves, first));
        let (x, anchor, status) =
            (load::<N>(x, first), load::<N>(anchor, first), load::<N>(status, first));
        let position = each::<N>(|lane| x[lane] - anchor[lane]);
        for lane in 0..N {
            let at = slot + lane;
            self.wait[at] -= 1.0;
            let counts = (self.wait[at] < 0.0) & (status[lane] == RUNNING);
            let or = |number: f64, neutral: f64| if counts { number } else { neutral };
            let is_peak = or(length[lane], 0.0) > self.largest_step[at];
            self.peak[at] =
                if is_peak { self.wait[at].copysign(moved[lane]) } else { self.peak[at] };
            self.largest_step[at] = Real::max(self.largest_step[at], or(length[lane], 0.0));
            self.travel[at] += or(length[lane], 0.0);
            self.net[at] += or(moved[lane], 0.0);
            self.lowest[at] = Real::min(self.lowest[at], or(position[lane], f64::INFINITY));
            self.highest[at] = Real::max(self.highest[at], or(position[lane], f64::NEG_INFINITY));
        }
    }
}

impl Watch {
    pub fn new(dims: usize, lanes: usize) -> Self {
        Self {
            lanes,
            groups: vec![MotionGroup::IDLE; lanes.div_ceil(LINE)],
            moves: vec![0.0; dims * lanes],
            lengths: vec![0.0; lanes],
        }
    }

    /// Starts to measure a lane once it has taken `steps` more steps.
    pub fn begin(&mut self, lane: usize, steps: usize) {
        self.groups[lane / LINE].wait[lane % LINE] = steps as f64;
    }

    /// Stops measuring a lane, and gives what was measured.
    pub fn end(&mut self, lane: usize) -> Motion {
        let (group, slot) = (&mut self.groups[lane / LINE], lane % LINE);
        let take =
            |column: &mut Column, idle: Column| std::mem::replace(&mut column[slot], idle[0]);
        take(&mut group.wait, MotionGroup::IDLE.wait);
        Motion {
            largest_step: take(&mut group.largest_step, MotionGroup::IDLE.largest_step),
            peak: take(&mut group.peak, MotionGroup::IDLE.peak),
            travel: take(&mut group.travel, MotionGroup::IDLE.travel),
            net: take(&mut group.net, MotionGroup::IDLE.net),
            lowest: take(&mut group.lowest, MotionGroup::IDLE.lowest),
            highest: take(&mut group.highest, MotionGroup::IDLE.highest),
        }
    }

    pub fn before_step(&mut self, x: &[f64]) {
        self.moves.copy_from_slice(x);
    }

    pub fn after_step(&mut self, x: &[f64], anchor: &[f64], status: &[f64]) {
        vectorised(
            #[inline(always)]
            || {
                self.moves.iter_mut().zip(x).for_each(|(before, x)| *before = x - *before);
                self.lengths.iter_mut().zip(&self.moves).for_each(|(to, moved)| *to = moved.abs());
                for row in self.moves.chunks_exact(self.lanes).skip(1) {
                    for (length, &moved) in self.lengths.iter_mut().zip(row) {
                        *length = libm::hypot(*length, moved);
                    }
                }
                let (columns, whole) =
                    ([&self.lengths[..], &self.moves, x, anchor, status], self.lanes / LINE);
                for (index, group) in self.groups[..whole].iter_mut().enumerate() {
                    group.note::<LINE>(0, index * LINE, columns);
                }
                for lane in whole * LINE..self.lanes {
                    self.groups[whole].note::<1>(lane % LINE, lane, columns);
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_is_measured_once_its_wait_is_over_and_while_it_runs() {
        const LANES: usize = LINE + 1;
        let mut watch = Watch::new(1, LANES);
        (0..LANES).for_each(|lane| watch.begin(lane, 1));
        let path = [0.0, 9.0, 10.0, 7.0, 9.0, 100.0];
        for (step, &[from, to]) in path.array_windows().enumerate() {
            let status = if step < 4 { RUNNING } else { f64::NEG_INFINITY };
            watch.before_step(&[from; LANES]);
            watch.after_step(&[to; LANES], &[1.0; LANES], &[status; LANES]);
        }
        for lane in [0, LINE] {
            let Motion { largest_step, peak, travel, net, lowest, highest } = watch.end(lane);
            assert_eq!([largest_step, peak, travel, net], [3.0, -2.0, 6.0, 0.0]);
            assert_eq!([lowest, highest], [6.0, 9.0]);
        }
    }
}
