//! Matrices and their products, with the same bits on any instruction set.
//!
//! Vectors run along the rows of a product, so each entry is summed in one fixed order. A fused
//! multiply-add is rounded alike everywhere, in hardware or not.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use itertools::izip;
use pulp::bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use super::number::Number;
use crate::numeric::simd::aligned::Aligned;
use crate::numeric::simd::{dispatch_within, vectorised};

/// Numbers row by row. To be the right side of a product, its columns must come in eights.
pub(super) struct Matrix<T = f64> {
    pub columns: usize,
    numbers: Aligned,
    format: PhantomData<T>,
}

thread_local! {
    /// The buffers of dropped matrices. Allocating and clearing new ones took an eighth of a step.
    static SPARE: RefCell<Vec<Aligned>> = const { RefCell::new(Vec::new()) };
}

/// The left side of a product, row by row.
#[derive(Clone, Copy)]
pub(super) enum Left<'a, T> {
    Plain(&'a [T]),
    Transposed(&'a [T]),
}

impl<T: Number> Matrix<T> {
    /// Its numbers are left over from earlier matrices, so each must be written before it is read.
    pub fn unset(rows: usize, columns: usize) -> Self {
        let length = (rows * columns * size_of::<T>()).div_ceil(size_of::<f64>());
        let spare = SPARE.with_borrow_mut(|spare| {
            let place = spare.iter().rposition(|numbers| numbers.len() == length)?;
            Some(spare.swap_remove(place))
        });
        let numbers = spare.unwrap_or_else(|| Aligned::filled(0.0, length));
        Self { columns, numbers, format: PhantomData }
    }

    /// Each row from the first items of a source of its own.
    pub fn by_rows<S: IntoIterator>(
        rows: usize,
        columns: usize,
        source: impl Fn(usize) -> S,
        number: impl Fn(S::Item) -> T,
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
    pub fn each_row(&self) -> std::slice::ChunksExact<'_, T> {
        self.chunks_exact(self.columns)
    }

    #[inline(always)]
    pub fn each_row_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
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
                    let row = |at: usize| &four_rows[at * width..][..width];
                    let blocks = izip!(row(0), row(1), row(2), row(3));
                    for (four_columns, (&a, &b, &c, &d)) in to.chunks_exact_mut(rows).zip(blocks) {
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
    pub fn after(&self, left: Left<T>) -> Self {
        let (Left::Plain(numbers) | Left::Transposed(numbers)) = left;
        let mut product = Self::unset(numbers.len() / self.rows(), self.columns);
        Product::<T, false>::compute(left, self, &mut product);
        product
    }

    /// Adds `left` times this matrix to `sum`.
    pub fn add_after(&self, left: Left<T>, sum: &mut [T]) {
        Product::<T, true>::compute(left, self, sum);
    }

    /// Replaces each number by a function of it.
    pub fn map(mut self, function: impl Fn(T) -> T) -> Self {
        vectorised(
            #[inline(always)]
            || self.iter_mut().for_each(|number| *number = function(*number)),
        );
        self
    }

    /// Replaces each number by a function of it and of its counterpart in `other`.
    pub fn zip(mut self, other: &[T], function: impl Fn(T, T) -> T) -> Self {
        vectorised(
            #[inline(always)]
            || self.iter_mut().zip(other).for_each(|(own, &other)| *own = function(*own, other)),
        );
        self
    }
}

impl<T> Drop for Matrix<T> {
    fn drop(&mut self) {
        SPARE.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.numbers)));
    }
}

impl<T: Number> Clone for Matrix<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::unset(self.rows(), self.columns);
        copy.copy_from_slice(self);
        copy
    }
}

impl<T: Number> Deref for Matrix<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        cast_slice(&self.numbers)
    }
}

impl<T: Number> DerefMut for Matrix<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        cast_slice_mut(&mut self.numbers)
    }
}

/// Writes a product to `sum`, or adds it.
struct Product<'a, T, const ADDS: bool> {
    left: Left<'a, T>,
    right: &'a Matrix<T>,
    sum: &'a mut [T],
    rows: usize,
    depth: usize,
}

impl<T: Number, const ADDS: bool> WithSimd for Product<'_, T, ADDS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (rows, mut row) = (self.rows, 0);
        let is_odd = (self.right.columns / T::lanes::<S>()) % 2 == 1;
        while row < rows {
            // As many rows at once as leave their sums in registers.
            row += match rows - row {
                8.. if S::REGISTER_COUNT >= 32 => self.add_rows::<S, 8>(simd, row),
                3.. if is_odd => self.add_rows::<S, 3>(simd, row),
                6 | 10.. => self.add_rows::<S, 6>(simd, row),
                4.. => self.add_rows::<S, 4>(simd, row),
                2.. => self.add_rows::<S, 2>(simd, row),
                _ => self.add_rows::<S, 1>(simd, row),
            };
        }
    }
}

impl<'a, T: Number, const ADDS: bool> Product<'a, T, ADDS> {
    fn compute(left: Left<'a, T>, right: &'a Matrix<T>, sum: &'a mut [T]) {
        let widest_that_fits = size_of::<T>() << right.columns.trailing_zeros();
        let (rows, depth) = (sum.len() / right.columns, right.rows());
        dispatch_within(widest_that_fits, Self { left, right, rows, depth, sum });
    }

    #[inline(always)]
    fn add_rows<S: Simd, const ROWS: usize>(&mut self, simd: S, row: usize) -> usize {
        let (width, mut vector) = (self.right.columns / T::lanes::<S>(), 0);
        while vector < width {
            vector += match width - vector {
                3.. if ROWS <= 3 => self.add_block::<S, ROWS, 3>(simd, row, vector),
                2.. => self.add_block::<S, ROWS, 2>(simd, row, vector),
                _ => self.add_block::<S, ROWS, 1>(simd, row, vector),
            };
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
    ) -> usize {
        let (rows, depth, width) = (self.rows, self.depth, self.right.columns / T::lanes::<S>());
        let own = vector..vector + WIDE;
        // Checked here, so that the loops need not.
        assert!(own.start < own.end && own.end <= width && row < row + ROWS && row + ROWS <= rows);
        let lines = T::vectors::<S>(self.right).chunks_exact(width);
        let sum = &mut T::vectors_mut::<S>(self.sum)[row * width..][..ROWS * width];
        let mut block = [[T::zero().splat(simd); WIDE]; ROWS];
        if ADDS {
            for (at, sums) in block.iter_mut().enumerate() {
                copy(&sum[at * width + vector..][..WIDE], sums);
            }
        }
        match self.left {
            Left::Plain(left) => {
                let mut own_rows = [left; ROWS];
                for (at, numbers) in own_rows.iter_mut().enumerate() {
                    *numbers = &left[(row + at) * depth..][..depth];
                }
                for (inner, line) in (0..depth).zip(lines) {
                    for (sums, numbers) in block.iter_mut().zip(own_rows) {
                        add_multiple(simd, numbers[inner], &line[own.clone()], sums);
                    }
                }
            }
            Left::Transposed(left) => {
                for (factors, line) in left.chunks_exact(rows).zip(lines) {
                    for (sums, &factor) in block.iter_mut().zip(&factors[row..row + ROWS]) {
                        add_multiple(simd, factor, &line[own.clone()], sums);
                    }
                }
            }
        }
        for (at, sums) in block.iter().enumerate() {
            copy(sums, &mut sum[at * width + vector..][..WIDE]);
        }
        WIDE
    }
}

/// With debug assertions, `copy_from_slice` looks at addresses, which keeps sums out of registers.
#[inline(always)]
#[allow(clippy::manual_memcpy)]
fn copy<V: Copy>(from: &[V], to: &mut [V]) {
    for at in 0..from.len() {
        to[at] = from[at];
    }
}

#[inline(always)]
fn add_multiple<T: Number, S: Simd, const WIDE: usize>(
    simd: S,
    factor: T,
    line: &[T::Vector<S>],
    sums: &mut [T::Vector<S>; WIDE],
) {
    let factor = factor.splat(simd);
    for (sum, &numbers) in sums.iter_mut().zip(line) {
        *sum = T::fused(simd, [factor, numbers, *sum]);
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
