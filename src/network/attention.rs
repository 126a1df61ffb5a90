//! Causal self-attention over a line of short passages at once.
//!
//! A row has a line of columns for each position, so every operation is one vector's.

use pulp::{Simd, WithSimd};

use super::matrix::Matrix;
use super::number::Number;
use crate::numeric::simd::aligned::LINE;
use crate::numeric::simd::dispatch_within;

pub(super) const HEAD_WIDTH: usize = 8;

type Line<T> = [T; LINE];
/// A matrix, and the first of the rows that are meant.
type Rows<'a, T> = (&'a Matrix<T>, usize);

pub(super) struct Attention<T, const CONTEXT: usize, const HEADS: usize> {
    inputs: Matrix<T>,
    /// A row for each head, position and position attended to.
    weights: Matrix<T>,
}

impl<T: Number, const CONTEXT: usize, const HEADS: usize> Attention<T, CONTEXT, HEADS> {
    const WIDTH: usize = HEADS * HEAD_WIDTH;
    /// The first row of the queries, the keys and the values.
    const PARTS: [usize; 3] = [0, Self::WIDTH, 2 * Self::WIDTH];

    /// `inputs` holds the queries, the keys and the values. Returns the mixed values too.
    pub fn of(inputs: Matrix<T>) -> (Self, Matrix<T>) {
        let [queries, keys, values] = Self::PARTS.map(|first| (&inputs, first));
        let mut weights = Self::overlaps(queries, keys).map(|overlap| overlap * scale());
        Self::each_position(&mut weights, |_, lines| {
            let highest = combined(lines.iter().copied(), T::larger);
            update(lines, highest, |score, highest| score - highest);
        });
        let mut weights = weights.map(T::exponential);
        Self::each_position(&mut weights, |_, lines| {
            let total = combined(lines.iter().copied(), |a, b| a + b);
            let share = zipped([T::one(); LINE], total, |one, total| one / total);
            update(lines, share, |odds, share| odds * share);
        });
        let mut mixed = Matrix::unset(Self::WIDTH, inputs.columns);
        Self::mix::<true>((&mut mixed, 0), &weights, values);
        (Self { inputs, weights }, mixed)
    }

    /// The gradient of the inputs, from that of the mixed values.
    pub fn back(self, slopes: &Matrix<T>) -> Matrix<T> {
        let (Self { inputs, weights }, [query, key, value]) = (self, Self::PARTS);
        let mut scores = Self::overlaps((slopes, 0), (&inputs, value));
        Self::each_position(&mut scores, |first, lines| {
            let own = lines.iter().zip(&weights.as_chunks::<LINE>().0[first..]);
            let weighted = own.map(|(&slopes, &weights)| zipped(slopes, weights, |a, b| a * b));
            let mean = combined(weighted, |a, b| a + b);
            update(lines, mean, |slope, mean| slope - mean);
        });
        let pairs = &scores.zip(&weights, |slope, weight| slope * weight * scale());

        let mut all = Matrix::unset(3 * Self::WIDTH, inputs.columns);
        Self::mix::<true>((&mut all, query), pairs, (&inputs, key));
        Self::mix::<false>((&mut all, key), pairs, (&inputs, query));
        Self::mix::<false>((&mut all, value), &weights, (slopes, 0));
        all
    }

    fn overlaps(late: Rows<T>, early: Rows<T>) -> Matrix<T> {
        let mut pairs = Matrix::unset(pair::<CONTEXT>(HEADS, 0, 0), LINE);
        let work = Overlaps::<T, CONTEXT, HEADS> { pairs: &mut pairs, late, early };
        dispatch_within(size_of::<Line<T>>(), work);
        pairs
    }

    fn mix<const INTO_LATE: bool>(sum: (&mut Matrix<T>, usize), pairs: &Matrix<T>, from: Rows<T>) {
        let work = Mix::<T, CONTEXT, HEADS, INTO_LATE> { sum, pairs, from };
        dispatch_within(size_of::<Line<T>>(), work);
    }

    /// Visits the rows of each head and position, with the index of the first.
    fn each_position(pairs: &mut Matrix<T>, mut visit: impl FnMut(usize, &mut [Line<T>])) {
        for (head, late) in itertools::iproduct!(0..HEADS, 0..CONTEXT) {
            let first = pair::<CONTEXT>(head, late, 0);
            visit(first, &mut pairs.as_chunks_mut().0[first..=first + late]);
        }
    }
}

#[inline(always)]
fn scale<T: Number>() -> T {
    T::of(1.0 / (HEAD_WIDTH as f64).sqrt())
}

/// Each position is paired with itself and with each earlier one.
#[inline(always)]
fn pair<const CONTEXT: usize>(head: usize, late: usize, early: usize) -> usize {
    head * (CONTEXT * (CONTEXT + 1) / 2) + late * (late + 1) / 2 + early
}

#[inline(always)]
fn zipped<T: Number>(a: Line<T>, b: Line<T>, function: impl Fn(T, T) -> T) -> Line<T> {
    std::array::from_fn(|at| function(a[at], b[at]))
}

fn combined<T: Number>(
    lines: impl Iterator<Item = Line<T>>,
    function: impl Fn(T, T) -> T,
) -> Line<T> {
    lines.reduce(|a, b| zipped(a, b, &function)).unwrap_or([T::zero(); LINE])
}

fn update<T: Number>(lines: &mut [Line<T>], by: Line<T>, function: impl Fn(T, T) -> T) {
    lines.iter_mut().for_each(|line| *line = zipped(*line, by, &function));
}

/// The vectors of one head's rows, of those that begin at row `first`.
#[inline(always)]
fn head_rows(first: usize, head: usize, vectors_in_a_row: usize) -> std::ops::Range<usize> {
    let start = (first + head * HEAD_WIDTH) * vectors_in_a_row;
    start..start + HEAD_WIDTH * vectors_in_a_row
}

/// For each pair of positions, the inner product over a head's rows.
struct Overlaps<'a, T, const CONTEXT: usize, const HEADS: usize> {
    pairs: &'a mut Matrix<T>,
    late: Rows<'a, T>,
    early: Rows<'a, T>,
}

impl<T: Number, const CONTEXT: usize, const HEADS: usize> WithSimd
    for Overlaps<'_, T, CONTEXT, HEADS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (pairs, wide) = (T::vectors_mut::<S>(self.pairs), LINE / T::lanes::<S>());
        for head in 0..HEADS {
            let rows = |first| head_rows(first, head, CONTEXT * wide);
            let lates = &T::vectors::<S>(self.late.0)[rows(self.late.1)];
            let earlies = &T::vectors::<S>(self.early.0)[rows(self.early.1)];
            for part in 0..wide {
                for late in 0..CONTEXT {
                    for early in 0..late + 1 {
                        let mut sum = T::zero().splat(simd);
                        for row in 0..HEAD_WIDTH {
                            let at = |position| (row * CONTEXT + position) * wide + part;
                            sum = T::fused(simd, [lates[at(late)], earlies[at(early)], sum]);
                        }
                        pairs[pair::<CONTEXT>(head, late, early) * wide + part] = sum;
                    }
                }
            }
        }
    }
}

/// Adds up rows weighted by pairs: each early position into the late one, or else the reverse.
struct Mix<'a, T, const CONTEXT: usize, const HEADS: usize, const INTO_LATE: bool> {
    sum: (&'a mut Matrix<T>, usize),
    pairs: &'a Matrix<T>,
    from: Rows<'a, T>,
}

impl<T: Number, const CONTEXT: usize, const HEADS: usize, const INTO_LATE: bool> WithSimd
    for Mix<'_, T, CONTEXT, HEADS, INTO_LATE>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (pairs, wide) = (T::vectors::<S>(self.pairs), LINE / T::lanes::<S>());
        let all = T::vectors_mut::<S>(self.sum.0);
        for head in 0..HEADS {
            let sums = &mut all[head_rows(self.sum.1, head, CONTEXT * wide)];
            let sources =
                &T::vectors::<S>(self.from.0)[head_rows(self.from.1, head, CONTEXT * wide)];
            for part in 0..wide {
                let at = |row, position| (row * CONTEXT + position) * wide + part;
                for into in 0..CONTEXT {
                    let mut own = [T::zero().splat(simd); HEAD_WIDTH];
                    for from in if INTO_LATE { 0..into + 1 } else { into..CONTEXT } {
                        let [late, early] = if INTO_LATE { [into, from] } else { [from, into] };
                        let weight = pairs[pair::<CONTEXT>(head, late, early) * wide + part];
                        for (row, sum) in own.iter_mut().enumerate() {
                            *sum = T::fused(simd, [weight, sources[at(row, from)], *sum]);
                        }
                    }
                    for (row, sum) in own.into_iter().enumerate() {
                        sums[at(row, into)] = sum;
                    }
                }
            }
        }
    }
}
