//! Runs that come to rest, and then burst out again.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::numeric::statistics::median_of;

/// A run rests once its motion is this many times smaller than in its last burst or its opening,
/// and bursts once it is that much larger than at its stillest.
const CONTRAST: f64 = 1e4;
/// A rest is also no livelier than this many times the tolerance, which noise never allows.
const LIVELIEST_REST: f64 = 1e5;

/// How runs on one test left a point at which they had come to rest.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Bursts {
    /// The share of starts that burst out at least once.
    pub share: f64,
    /// The median step at which they first came to rest.
    pub rest_step: usize,
    /// The median step of their first burst.
    pub first_step: usize,
    /// The earliest first burst.
    pub earliest_step: usize,
    /// The latest first burst.
    pub latest_step: usize,
    /// The median number of steps from one burst to the next. None if there was no second.
    pub gap: Option<usize>,
    /// The median over those starts of the furthest that a parameter ranged in 32 steps of a burst.
    pub size: f64,
}

impl Bursts {
    pub(super) fn among(runs: &[&BurstWatch]) -> Option<Self> {
        let watches = runs.iter().filter(|watch| !watch.bursts.is_empty()).collect_vec();
        let firsts = watches.iter().map(|watch| watch.bursts[0]);
        let (earliest_step, latest_step) = firsts.clone().minmax().into_option()?;
        let gaps = watches.iter().flat_map(|watch| watch.bursts.windows(2));
        let gap = median_of(gaps.map(|pair| (pair[1] - pair[0]) as f64));
        Some(Self {
            share: watches.len() as f64 / runs.len() as f64,
            rest_step: median_of(watches.iter().map(|watch| watch.first_rest as f64)) as usize,
            first_step: median_of(firsts.map(|step| step as f64)) as usize,
            earliest_step,
            latest_step,
            gap: (!gap.is_nan()).then_some(gap as usize),
            size: median_of(watches.iter().map(|watch| watch.largest_burst)),
        })
    }
}

/// Follows how far one run moves in each block of steps.
#[derive(Clone, Debug, Default)]
pub(super) struct BurstWatch {
    /// The step at which each burst began.
    pub bursts: Vec<usize>,
    /// Steps, each with the largest motion since the one before, about 1% apart.
    pub motions: Vec<[f64; 2]>,
    first_rest: usize,
    largest_burst: f64,
    resting: bool,
    /// The least motion of this rest, or the most since the last.
    extreme: f64,
    unrecorded: f64,
}

impl BurstWatch {
    /// Motion below `floor` is taken for rounding.
    pub fn see(&mut self, step: usize, motion: f64, floor: f64) {
        self.unrecorded = self.unrecorded.max(motion);
        if self.motions.last().is_none_or(|&[last, _]| step as f64 > 1.01 * last) {
            self.motions.push([step as f64, std::mem::take(&mut self.unrecorded)]);
        }
        if self.resting {
            self.extreme = self.extreme.min(motion);
            if motion > CONTRAST * self.extreme.max(floor) {
                self.bursts.push(step);
                (self.resting, self.extreme) = (false, motion);
            }
        } else {
            self.extreme = self.extreme.max(motion);
            if motion * CONTRAST <= self.extreme && motion <= LIVELIEST_REST * floor {
                (self.resting, self.extreme) = (true, motion);
                self.first_rest = if self.bursts.is_empty() { step } else { self.first_rest };
            }
        }
        if !self.resting && !self.bursts.is_empty() {
            self.largest_burst = self.largest_burst.max(motion);
        }
    }
}
