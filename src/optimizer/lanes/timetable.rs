//! Factors that depend only on the step count, computed once for a sweep.

use std::array::from_fn;
use std::sync::Arc;

use super::tile::TILE;
use crate::optimizer::Rule;

/// A rule's timed factors for some setups, by step and then setup. It serves a batch whose lanes
/// repeat those setups and are never written to.
#[derive(Clone)]
pub(in crate::optimizer) struct Timetable {
    setups: usize,
    /// Each step's row repeats the setups for one more tile, so that a tile can begin at any setup.
    factors: Arc<[f64]>,
}

impl Timetable {
    const MOST_FACTORS: usize = 1 << 20;

    pub fn new<R: Rule<V, P>, const V: usize, const P: usize>(
        setups: &[&[f64]],
        steps: usize,
    ) -> Option<Self> {
        let width = setups.len() + TILE;
        let factor = R::TIMED_FACTOR.filter(|_| width * steps <= Self::MOST_FACTORS)?;
        let mut factors = Vec::with_capacity(width * steps);
        for t in 1..=steps {
            let row =
                setups.iter().map(|numbers| factor(from_fn(|index| numbers[index]), t as f64));
            factors.extend(row);
            (0..TILE).for_each(|_| factors.push(factors[factors.len() - setups.len()]));
        }
        Some(Self { setups: setups.len(), factors: factors.into() })
    }

    /// For each tile in turn, the factors of the step after `steps`.
    #[inline(always)]
    pub fn row(&self, steps: f64) -> Option<impl Iterator<Item = &[f64]>> {
        let (width, mut next) = (self.setups + TILE, 0);
        let row = self.factors.get(steps as usize * width..)?.get(..width)?;
        Some(std::iter::repeat_with(move || {
            let first = next;
            next += TILE;
            while next >= self.setups {
                next -= self.setups;
            }
            &row[first..][..TILE]
        }))
    }
}
