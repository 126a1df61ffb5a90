//! A run's normal draws, which are the same on every test, worked out once for all of them.

use crate::landscape::noise::noise_key;
use crate::numeric::sampler::Key;

/// A cache: a draw that it lacks is computed from its key, with the same bits.
pub(crate) struct NoiseTable {
    dims: usize,
    /// By step and then coordinate.
    normals: Vec<f64>,
}

impl NoiseTable {
    pub fn new(run: Key, steps: usize, dims: usize) -> Self {
        let cells = itertools::iproduct!(0..steps, 0..dims as u64);
        let normals = cells.map(|(step, axis)| noise_key(run, step).child(axis).normal());
        Self { dims, normals: normals.collect() }
    }

    #[inline(always)]
    pub(in crate::landscape) fn normal(&self, step: usize, axis: usize) -> Option<f64> {
        self.normals.get(step * self.dims + axis).filter(|_| axis < self.dims).copied()
    }
}
