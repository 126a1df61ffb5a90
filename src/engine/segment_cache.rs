//! A short cut for a batch of one-dimensional chains, whose lanes are each on a test of their own.
//!
//! On most steps a lane stays on its segment, within its leg and within the limits. Those lanes
//! are evaluated together, and only the others one by one. No result depends on it.

use super::evaluator::Evaluator;
use super::{Episode, RunConfig};
use crate::landscape::{HELD_LANES, HeldLanes};
use crate::numeric::Real;
use crate::numeric::simd::block::each;
use crate::numeric::simd::vectorised;

/// With fewer, the vectors would be mostly empty.
const FEWEST_LANES: usize = 6;

#[derive(Clone, Default)]
struct LaneGroup {
    held: HeldLanes,
    start_loss: [f64; HELD_LANES],
    /// How many steps each lane has taken on its cached segment, and how many its leg had left.
    taken: [f64; HELD_LANES],
    allowed: [f64; HELD_LANES],
    /// A bit for each lane that the last evaluation gave its gradient.
    served: u32,
}

/// The segment that each lane is on.
pub(super) struct SegmentCache(Vec<LaneGroup>);

impl SegmentCache {
    pub fn of(episodes: &[&Episode]) -> Option<Self> {
        let suits = |episode: &&Episode| episode.lanes == 1 && episode.legs[0].test.dims() == 1;
        let has_use = |episode: &&Episode| episode.legs.iter().any(|leg| !leg.test.is_random());
        (episodes.len() >= FEWEST_LANES
            && episodes.iter().all(suits)
            && episodes.iter().any(has_use))
        .then(|| Self(vec![LaneGroup::default(); episodes.len().div_ceil(HELD_LANES)]))
    }

    /// Caches the segment of a lane that has just been evaluated at `x`, unless its test is random.
    #[inline(always)]
    pub fn admit(&mut self, lane: usize, x: f64, evaluator: &Evaluator) {
        let (group, slot, cursor) =
            (&mut self.0[lane / HELD_LANES], lane % HELD_LANES, &evaluator.cursors[lane]);
        if let Some(stretch) = cursor.sampler.stretch_at(x - evaluator.anchor[lane]) {
            group.held.hold(slot, stretch);
            (group.start_loss[slot], group.allowed[slot]) = (cursor.start_loss, cursor.left as f64);
        }
    }

    /// Drops a lane's segment, and returns how many steps the lane took on it.
    #[inline(always)]
    pub fn release(&mut self, lane: usize) -> usize {
        let (group, slot) = (&mut self.0[lane / HELD_LANES], lane % HELD_LANES);
        group.allowed[slot] = 0.0;
        group.held.release(slot);
        std::mem::take(&mut group.taken[slot]) as usize
    }

    /// A bit for each lane of a group that the last [`evaluate`](Self::evaluate) gave its gradient.
    #[inline(always)]
    pub fn served(&self, group: usize) -> u32 {
        self.0[group].served
    }

    pub fn evaluate(
        &mut self,
        x: &[f64],
        gradient: &mut [f64],
        evaluator: &mut Evaluator,
        config: &RunConfig,
    ) {
        let RunConfig { limits, watch_setback, .. } = *config;
        let given = x.chunks(HELD_LANES).zip(evaluator.anchor.chunks(HELD_LANES));
        let changed =
            gradient.chunks_mut(HELD_LANES).zip(evaluator.setbacks.chunks_mut(HELD_LANES));
        vectorised(
            #[inline(always)]
            || {
                for ((group, (x, anchor)), (gradient, setbacks)) in
                    self.0.iter_mut().zip(given).zip(changed)
                {
                    group.served = 0;
                    if group.held.is_empty() {
                        continue;
                    }
                    let (x, anchor) = (padded(x), padded(anchor));
                    let [losses, slopes] = group.held.sample(&each(|lane| x[lane] - anchor[lane]));
                    let (mut given, mut most) = (padded(gradient), padded(setbacks));
                    let mut served = 0_u64;
                    for lane in 0..HELD_LANES {
                        let rise = losses[lane] - group.start_loss[lane];
                        let plain = (group.taken[lane] < group.allowed[lane])
                            & limits.allow(rise, slopes[lane]);
                        served |= u64::from(plain) << lane;
                        group.taken[lane] += if plain { 1.0 } else { 0.0 };
                        given[lane] = if plain { slopes[lane] } else { given[lane] };
                        most[lane] = Real::max(most[lane], if plain { rise } else { 0.0 });
                    }
                    group.served = served as u32;
                    unpad(given, gradient);
                    if watch_setback {
                        unpad(most, setbacks);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn padded(numbers: &[f64]) -> [f64; HELD_LANES] {
    numbers.first_chunk().copied().unwrap_or_else(|| {
        let mut column = [0.0; HELD_LANES];
        column[..numbers.len()].copy_from_slice(numbers);
        column
    })
}

#[inline(always)]
fn unpad(column: [f64; HELD_LANES], numbers: &mut [f64]) {
    match numbers.first_chunk_mut() {
        Some(whole) => *whole = column,
        None => numbers.copy_from_slice(&column[..numbers.len()]),
    }
}
