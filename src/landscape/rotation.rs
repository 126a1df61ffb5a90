//! The fixed random rotation of each dimension count, and curl.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::numeric::sampler::Key;
use crate::numeric::simd::block::each;

/// An orthogonal matrix of determinant 1.
#[derive(Debug)]
pub(super) struct Rotation {
    rows: Vec<Vec<f64>>,
    columns: Vec<Vec<f64>>,
}

impl Rotation {
    /// The one rotation that all tests of `dims` dimensions share.
    pub fn shared(dims: usize) -> Arc<Self> {
        static MADE: LazyLock<Mutex<HashMap<usize, Arc<Rotation>>>> = LazyLock::new(Mutex::default);
        MADE.lock().entry(dims).or_insert_with(|| Arc::new(Self::random(dims))).clone()
    }

    /// A random turn in every coordinate plane, which is a rotation by construction.
    fn random(dims: usize) -> Self {
        let key = Key::new(dims as u64).named("rotation");
        let unit = |row| (0..dims).map(|column| f64::from(row == column)).collect();
        let mut rows: Vec<Vec<f64>> = (0..dims).map(unit).collect();
        for second in 1..dims {
            let (earlier, rest) = rows.split_at_mut(second);
            // These angles point the row along a normal vector, so every direction is as likely.
            let key = key.child(second as u64);
            let mut length = key.child(second as u64).normal();
            for (first, row) in earlier.iter_mut().enumerate() {
                let component = key.child(first as u64).normal();
                let longer = libm::hypot(length, component);
                turn(row, &mut rest[0], (component / longer, length / longer));
                length = longer;
            }
        }
        let column = |index: usize| rows.iter().map(|row| row[index]).collect();
        Self { columns: (0..dims).map(column).collect(), rows }
    }

    /// Writes R, or its transpose, times each lane of `from` into `into`.
    #[inline(always)]
    pub fn apply<const N: usize>(
        &self,
        transposed: bool,
        from: &[[f64; N]],
        into: &mut [[f64; N]],
    ) {
        let matrix = if transposed { &self.columns } else { &self.rows };
        for (weights, product) in matrix.iter().zip(into) {
            let mut sums = [0.0; N];
            for (weight, config) in weights.iter().zip(from) {
                sums = each(|lane| sums[lane] + weight * config[lane]);
            }
            *product = sums;
        }
    }
}

/// Turns each pair `(first[i], second[i])` by the angle with this sine and cosine.
#[inline(always)]
pub(super) fn turn(first: &mut [f64], second: &mut [f64], (sin, cos): (f64, f64)) {
    for (a, b) in first.iter_mut().zip(second) {
        (*a, *b) = (cos * *a - sin * *b, sin * *a + cos * *b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotations_are_orthogonal_and_off_the_axes() {
        for dims in [2, 3, 10] {
            let rows = Rotation::random(dims).rows;
            for (i, j) in itertools::iproduct!(0..dims, 0..dims) {
                let dot: f64 = rows[i].iter().zip(&rows[j]).map(|(a, b)| a * b).sum();
                assert!((dot - f64::from(i == j)).abs() < 1e-14);
                assert!(rows[i][j].abs() < 0.98, "{rows:?}");
            }
        }
    }
}
