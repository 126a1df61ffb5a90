//! The values and state of a rule's elements, in columns that a loop steps as vectors.

use crate::numeric::simd::aligned::COLUMN;
use crate::numeric::simd::vectorised;
use crate::optimizer::Step;

pub(super) const TILE: usize = COLUMN;
pub(super) type Column = [f64; TILE];
pub(super) const BLANK: Column = [0.0; TILE];

/// Consecutive elements of `x`, each with its own values and state.
#[derive(Clone)]
#[repr(align(512))] // A column.
pub(super) struct Tile<const V: usize, const P: usize> {
    pub values: [Column; V],
    pub state: [Column; P],
}

#[inline(always)]
pub(super) fn gather<const N: usize>(columns: &[Column; N], slot: usize) -> [f64; N] {
    let mut numbers = [0.0; N];
    for index in 0..N {
        numbers[index] = columns[index][slot];
    }
    numbers
}

#[inline(always)]
pub(super) fn scatter<const N: usize>(columns: &mut [Column; N], slot: usize, numbers: [f64; N]) {
    for index in 0..N {
        columns[index][slot] = numbers[index];
    }
}

/// Takes step `t` of every element. `update` gets the tile's item of `extras`, and the element's
/// slot in the tile.
#[inline(always)]
pub(super) fn step_tiles<Extra: Copy, const V: usize, const P: usize>(
    tiles: &mut [Tile<V, P>],
    (mut x, mut gradient, t): (&mut [f64], &[f64], f64),
    extras: impl Iterator<Item = Extra>,
    update: impl Fn(Extra, usize, [f64; V], &mut [f64; P], Step<f64>) -> f64,
) {
    vectorised(
        #[inline(always)]
        move || {
            for (tile, extra) in tiles.iter_mut().zip(extras) {
                let count = x.len().min(TILE);
                let (own, slopes);
                ((own, x), (slopes, gradient)) = (x.split_at_mut(count), gradient.split_at(count));
                tile.step(own, slopes, t, extra, &update);
            }
        },
    );
}

impl<const V: usize, const P: usize> Tile<V, P> {
    /// A loop of unknown length, since one of fixed length is unrolled and then seldom vectorised.
    #[inline(always)]
    fn step<Extra: Copy>(
        &mut self,
        x: &mut [f64],
        gradient: &[f64],
        t: f64,
        extra: Extra,
        update: &impl Fn(Extra, usize, [f64; V], &mut [f64; P], Step<f64>) -> f64,
    ) {
        for slot in 0..x.len().min(gradient.len()).min(TILE) {
            let step = Step { x: x[slot], gradient: gradient[slot], t, weight_decay: 0.0 };
            let mut state = gather(&self.state, slot);
            x[slot] += update(extra, slot, gather(&self.values, slot), &mut state, step);
            scatter(&mut self.state, slot, state);
        }
    }
}
