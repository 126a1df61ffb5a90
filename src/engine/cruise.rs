//! A short cut for a batch of one-dimensional chains, whose lanes are each on a test of their own.
//!
//! On most steps a lane stays on its segment, within its leg and within the limits. Those lanes
//! are evaluated together, and only the others one by one. No result depends on it.

use super::field::Field;
use super::{Course, Terms};
use crate::landscape::{HELD_LANES, HeldLanes};
use crate::numeric::Real;
use crate::numeric::simd::vectorised;

/// With fewer, the vectors would be mostly empty.
const FEWEST_LANES: usize = 6;

#[derive(Clone, Default)]
struct Tile {
    held: HeldLanes,
    start_loss: [f64; HELD_LANES],
    /// How many more steps each lane may take here. Negative once it has needed attention.
    left: [f64; HELD_LANES],
}

pub(super) struct Cruise(Vec<Tile>);

impl Cruise {
    pub fn of(courses: &[&Course]) -> Option<Self> {
        let suits = |course: &&Course| course.lanes == 1 && course.legs[0].test.dims() == 1;
        let has_use = |course: &&Course| course.legs.iter().any(|leg| !leg.test.is_random());
        (courses.len() >= FEWEST_LANES && courses.iter().all(suits) && courses.iter().any(has_use))
            .then(|| Self(vec![Tile::default(); courses.len().div_ceil(HELD_LANES)]))
    }

    /// Takes on a lane that has just been evaluated at `x`, if its test allows.
    #[inline(always)]
    pub fn admit(&mut self, lane: usize, x: f64, field: &Field) {
        let (tile, slot, cursor) =
            (&mut self.0[lane / HELD_LANES], lane % HELD_LANES, &field.cursors[lane]);
        if let Some(stretch) = cursor.sampler.stretch_at(x - field.anchor[lane]) {
            tile.held.hold(slot, stretch);
            (tile.start_loss[slot], tile.left[slot]) = (cursor.start_loss, cursor.left as f64);
        }
    }

    /// Whether the last [`look`](Self::look) gave this lane its gradient.
    #[inline(always)]
    pub fn has_served(&self, lane: usize) -> bool {
        self.0[lane / HELD_LANES].left[lane % HELD_LANES] >= 0.0
    }

    pub fn look(&mut self, x: &[f64], gradient: &mut [f64], field: &mut Field, terms: &Terms) {
        let Terms { rise_limit, fall_limit, largest_gradient, watch_setback, .. } = *terms;
        let given = x.chunks(HELD_LANES).zip(field.anchor.chunks(HELD_LANES));
        let changed = gradient.chunks_mut(HELD_LANES).zip(field.setbacks.chunks_mut(HELD_LANES));
        vectorised(
            #[inline(always)]
            || {
                for ((tile, (x, anchor)), (gradient, setbacks)) in
                    self.0.iter_mut().zip(given).zip(changed)
                {
                    let mut points = [0.0; HELD_LANES];
                    points
                        .iter_mut()
                        .zip(x)
                        .zip(anchor)
                        .for_each(|((point, x), anchor)| *point = x - anchor);
                    let [losses, slopes] = tile.held.sample(&points);
                    for lane in 0..gradient.len().min(setbacks.len()).min(HELD_LANES) {
                        let rise = losses[lane] - tile.start_loss[lane];
                        let plain = (tile.left[lane] > 0.0)
                            & (rise <= rise_limit)
                            & (rise >= -fall_limit)
                            & (slopes[lane].abs() <= largest_gradient);
                        tile.left[lane] = if plain { tile.left[lane] - 1.0 } else { -1.0 };
                        gradient[lane] = if plain { slopes[lane] } else { gradient[lane] };
                        setbacks[lane] = Real::max(
                            setbacks[lane],
                            if plain & watch_setback { rise } else { 0.0 },
                        );
                    }
                }
            },
        );
    }
}
