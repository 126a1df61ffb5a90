//! Matrices and their products, with the same bits on any instruction set.
//!
//! Vectors run along the rows of a product, so each entry is summed in one fixed order. A fused
//! multiply-add is rounded alike everywhere, in hardware or not.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use pulp::{Simd, WithSimd};

use crate::numeric::simd::aligned::Aligned;
use crate::numeric::simd::{dispatch, vectorised};

/// Numbers row by row. To be the right side of a product, its rows must fill whole cache lines.
pub(super) struct Matrix {
    pub columns: usize,
    numbers: Aligned,
}

thread_local! {
    /// The buffers of dropped matrices. Allocating and clearing new ones took an eighth of a step.
    static SPARE: RefCell<Vec<Aligned>> = const { RefCell::new(Vec::new()) };
}

/// The left side of a product, row by row.
#[derive(Clone, Copy)]
pub(super) enum Left<'a> {
    Plain(&'a [f64]),
    Transposed(&'a [f64]),
}

impl Matrix {
    /// Its numbers are left over from earlier matrices, so each must be written before it is read.
    pub fn unset(rows: usize, columns: usize) -> Self {
        let spare = SPARE.with_borrow_mut(|spare| {
            let place = spare.iter().rposition(|numbers| numbers.len() == rows * columns)?;
            Some(spare.swap_remove(place))
        });
        Self { columns, numbers: spare.unwrap_or_else(|| Aligned::filled(0.0, rows * columns)) }
    }

    /// Each row from the first items of a source of its own.
    pub fn by_rows<S: IntoIterator>(
        rows: usize,
        columns: usize,
        source: impl Fn(usize) -> S,
        number: impl Fn(S::Item) -> f64,
    ) -> Self {
        let mut matrix = Self::unset(rows, columns);
        vectorised(
            #[inline(always)]
            || {
                for (index, row) in matrix.each_row_mut().enumerate() {
                    row.iter_mut().zip(source(index)).for_each(|(to, item)| *to = number(item));
                }
            },
        );
        matrix
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.len() / self.columns
    }

    #[inline(always)]
    pub fn each_row(&self) -> std::slice::ChunksExact<'_, f64> {
        self.chunks_exact(self.columns)
    }

    #[inline(always)]
    pub fn each_row_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        let columns = self.columns;
        self.chunks_exact_mut(columns)
    }

    /// The same numbers in rows of another length.
    pub fn reshaped(mut self, columns: usize) -> Self {
        self.columns = columns;
        self
    }

    /// Both sides must be multiples of 4.
    pub fn transposed(&self) -> Self {
        const SIDE: usize = 4;
        let (rows, columns) = (self.rows(), self.columns);
        let mut result = Self::unset(columns, rows);
        let (from, to) = (self.as_chunks::<SIDE>().0, result.as_chunks_mut::<SIDE>().0);
        let (height, width) = (rows / SIDE, columns / SIDE);
        vectorised(
            #[inline(always)]
            || {
                for (down, four_rows) in from.chunks_exact(columns).enumerate() {
                    for (across, four_columns) in to.chunks_exact_mut(rows).enumerate() {
                        let [a, b, c, d] = [0, width, 2 * width, 3 * width];
                        let [a, b, c, d] = [
                            four_rows[a + across],
                            four_rows[b + across],
                            four_rows[c + across],
                            four_rows[d + across],
                        ];
                        for at in 0..SIDE {
                            four_columns[at * height + down] = [a[at], b[at], c[at], d[at]];
                        }
                    }
                }
            },
        );
        result
    }

    /// `left` times this matrix.
    pub fn after(&self, left: Left) -> Self {
        let (Left::Plain(numbers) | Left::Transposed(numbers)) = left;
        let mut product = Self::unset(numbers.len() / self.rows(), self.columns);
        dispatch(Product::<false>::of(left, self, &mut product));
        product
    }

    /// Adds `left` times this matrix to `sum`.
    pub fn add_after(&self, left: Left, sum: &mut [f64]) {
        dispatch(Product::<true>::of(left, self, sum));
    }

    /// Replaces each number by a function of it.
    pub fn map(mut self, function: impl Fn(f64) -> f64) -> Self {
        vectorised(
            #[inline(always)]
            || self.iter_mut().for_each(|number| *number = function(*number)),
        );
        self
    }

    /// Replaces each number by a function of it and of its counterpart in `other`.
    pub fn zip(mut self, other: &[f64], function: impl Fn(f64, f64) -> f64) -> Self {
        vectorised(
            #[inline(always)]
            || self.iter_mut().zip(other).for_each(|(own, &other)| *own = function(*own, other)),
        );
        self
    }
}

impl Drop for Matrix {
    fn drop(&mut self) {
        SPARE.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.numbers)));
    }
}

impl Clone for Matrix {
    fn clone(&self) -> Self {
        let mut copy = Self::unset(self.rows(), self.columns);
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Matrix {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.numbers
    }
}

impl DerefMut for Matrix {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.numbers
    }
}

/// Writes a product to `sum`, or adds it.
struct Product<'a, const ADDS: bool> {
    left: Left<'a>,
    right: &'a Matrix,
    sum: &'a mut [f64],
    rows: usize,
    depth: usize,
}

impl<const ADDS: bool> WithSimd for Product<'_, ADDS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (rows, mut row) = (self.rows, 0);
        while row < rows {
            // As many rows at once as leave their sums in registers.
            row += match rows - row {
                8.. if S::REGISTER_COUNT >= 32 => self.add_rows::<S, 8>(simd, row),
                6 | 10.. => self.add_rows::<S, 6>(simd, row),
                4.. => self.add_rows::<S, 4>(simd, row),
                2.. => self.add_rows::<S, 2>(simd, row),
                _ => self.add_rows::<S, 1>(simd, row),
            };
        }
    }
}

impl<'a, const ADDS: bool> Product<'a, ADDS> {
    fn of(left: Left<'a>, right: &'a Matrix, sum: &'a mut [f64]) -> Self {
        Self { left, right, rows: sum.len() / right.columns, depth: right.rows(), sum }
    }

    #[inline(always)]
    fn add_rows<S: Simd, const ROWS: usize>(&mut self, simd: S, row: usize) -> usize {
        let width = self.right.columns / S::F64_LANES;
        for pair in 0..width / 2 {
            self.add_block::<S, ROWS, 2>(simd, row, 2 * pair);
        }
        if width % 2 == 1 {
            self.add_block::<S, ROWS, 1>(simd, row, width - 1);
        }
        ROWS
    }

    /// For the block of `ROWS` rows and `WIDE` vectors whose corner is given.
    #[inline(always)]
    fn add_block<S: Simd, const ROWS: usize, const WIDE: usize>(
        &mut self,
        simd: S,
        row: usize,
        vector: usize,
    ) {
        let (rows, depth, width) = (self.rows, self.depth, self.right.columns / S::F64_LANES);
        let right = &S::as_simd_f64s(self.right).0[vector..];
        let sum = &mut S::as_mut_simd_f64s(self.sum).0[row * width + vector..];
        let mut block = [[simd.splat_f64s(0.0); WIDE]; ROWS];
        if ADDS {
            for (own, sums) in block.iter_mut().enumerate() {
                sums.copy_from_slice(&sum[own * width..][..WIDE]);
            }
        }
        match self.left {
            Left::Plain(left) => {
                let mut own_rows = [left; ROWS];
                for (own, numbers) in own_rows.iter_mut().enumerate() {
                    *numbers = &left[(row + own) * depth..][..depth];
                }
                for inner in 0..depth {
                    let line = &right[inner * width..inner * width + WIDE];
                    for (sums, numbers) in block.iter_mut().zip(own_rows) {
                        add_multiple(simd, numbers[inner], line, sums);
                    }
                }
            }
            Left::Transposed(left) => {
                for inner in 0..depth {
                    let line = &right[inner * width..inner * width + WIDE];
                    let first = inner * rows + row;
                    for (sums, &factor) in block.iter_mut().zip(&left[first..first + ROWS]) {
                        add_multiple(simd, factor, line, sums);
                    }
                }
            }
        }
        for (own, sums) in block.iter().enumerate() {
            sum[own * width..][..WIDE].copy_from_slice(sums);
        }
    }
}

#[inline(always)]
fn add_multiple<S: Simd, const WIDE: usize>(
    simd: S,
    factor: f64,
    line: &[S::f64s],
    sums: &mut [S::f64s; WIDE],
) {
    let factor = simd.splat_f64s(factor);
    for (sum, &numbers) in sums.iter_mut().zip(line) {
        *sum = simd.mul_add_f64s(factor, numbers, *sum);
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;
    use crate::numeric::sampler::Key;

    #[test]
    fn a_product_has_the_bits_of_the_plain_sum() {
        for (rows, depth, columns) in iproduct!([1, 10, 15, 16], [4, 12], [8, 16, 24]) {
            let random = |rows, columns| {
                let keys = |row| (0..).map(move |column| Key::new(row as u64).child(column));
                Matrix::by_rows(rows, columns, keys, Key::normal)
            };
            let (flipped, right) = (random(depth, rows), random(depth, columns));
            let entry = |(row, column): (usize, usize)| {
                (0..depth).fold(0.0, |sum, inner| {
                    flipped[inner * rows + row].mul_add(right[inner * columns + column], sum)
                })
            };
            let expected: Vec<f64> = iproduct!(0..rows, 0..columns).map(entry).collect();
            assert_eq!(*right.after(Left::Transposed(&flipped)), expected);
            let plain =
                iproduct!(0..rows, 0..depth).map(|(row, inner)| flipped[inner * rows + row]);
            let plain = Vec::from_iter(plain);
            assert_eq!(*right.after(Left::Plain(&plain)), expected);
            if rows % 4 == 0 {
                assert_eq!(*flipped.transposed(), plain);
            }
        }
    }
}
