//! Causal self-attention over a cache line of short passages at once.
//!
//! A row has a line of columns for each position, so every operation is one vector's.

use pulp::{Simd, WithSimd};

use super::matrix::Matrix;
use crate::numeric::Real;
use crate::numeric::simd::aligned::LINE;
use crate::numeric::simd::dispatch;

pub(super) const CONTEXT: usize = 6;
pub(super) const WIDTH: usize = 16;
const HEADS: usize = 2;
const HEAD_WIDTH: usize = WIDTH / HEADS;
/// Each position with itself and with each earlier one.
const PAIRS: usize = CONTEXT * (CONTEXT + 1) / 2;

/// The first row of the queries, the keys and the values.
const QUERY: usize = 0;
const KEY: usize = WIDTH;
const VALUE: usize = 2 * WIDTH;

pub(super) struct Attention {
    inputs: Matrix,
    /// A row for each head, position and position attended to.
    weights: Matrix,
}

impl Attention {
    /// `inputs` holds the queries, the keys and the values. Returns the mixed values too.
    pub fn of(inputs: Matrix) -> (Self, Matrix) {
        let mut weights = Matrix::unset(HEADS * PAIRS, LINE);
        dispatch(Overlaps { pairs: &mut weights, late: (&inputs, QUERY), early: (&inputs, KEY) });
        let mut weights = weights.map(|overlap| overlap * scale());
        each_position(&mut weights, |_, lines| {
            let highest = combined(lines, Real::max);
            update(lines, highest, |score, highest| score - highest);
        });
        let mut weights = weights.map(Real::exp);
        each_position(&mut weights, |_, lines| {
            let share = combined(lines, |a, b| a + b).map(|total| 1.0 / total);
            update(lines, share, |odds, share| odds * share);
        });
        let mut mixed = Matrix::unset(WIDTH, inputs.columns);
        dispatch(Mix::<true> { sum: (&mut mixed, 0), pairs: &weights, from: (&inputs, VALUE) });
        (Self { inputs, weights }, mixed)
    }

    /// The gradient of the inputs, from that of the mixed values.
    pub fn back(self, slopes: &Matrix) -> Matrix {
        let Self { inputs, weights } = self;
        let mut scores = Matrix::unset(HEADS * PAIRS, LINE);
        dispatch(Overlaps { pairs: &mut scores, late: (slopes, 0), early: (&inputs, VALUE) });
        let weighted = scores.clone().zip(&weights, |slope, weight| slope * weight);
        each_position(&mut scores, |first, lines| {
            let mean = combined(&weighted.as_chunks().0[first..][..lines.len()], |a, b| a + b);
            update(lines, mean, |slope, mean| slope - mean);
        });
        let pairs = &scores.zip(&weights, |slope, weight| slope * weight * scale());

        let mut all = Matrix::unset(3 * WIDTH, inputs.columns);
        dispatch(Mix::<true> { sum: (&mut all, QUERY), pairs, from: (&inputs, KEY) });
        dispatch(Mix::<false> { sum: (&mut all, KEY), pairs, from: (&inputs, QUERY) });
        dispatch(Mix::<false> { sum: (&mut all, VALUE), pairs: &weights, from: (slopes, 0) });
        all
    }
}

#[inline(always)]
fn scale() -> f64 {
    1.0 / (HEAD_WIDTH as f64).sqrt()
}

#[inline(always)]
fn pair(head: usize, late: usize, early: usize) -> usize {
    head * PAIRS + late * (late + 1) / 2 + early
}

type Line = [f64; LINE];

/// Visits the rows of each head and position, with the index of the first.
fn each_position(pairs: &mut Matrix, mut visit: impl FnMut(usize, &mut [Line])) {
    for (head, late) in itertools::iproduct!(0..HEADS, 0..CONTEXT) {
        let first = pair(head, late, 0);
        visit(first, &mut pairs.as_chunks_mut().0[first..=first + late]);
    }
}

fn combined(lines: &[Line], function: impl Fn(f64, f64) -> f64) -> Line {
    let step = |a: Line, b: &Line| std::array::from_fn(|at| function(a[at], b[at]));
    lines[1..].iter().fold(lines[0], step)
}

fn update(lines: &mut [Line], by: Line, function: impl Fn(f64, f64) -> f64) {
    for line in lines {
        *line = std::array::from_fn(|at| function(line[at], by[at]));
    }
}

/// The vectors of one head's rows, of those that begin at row `first`.
#[inline(always)]
fn head_rows<S: Simd>(first: usize, head: usize) -> std::ops::Range<usize> {
    let row = CONTEXT * LINE / S::F64_LANES;
    let start = (first + head * HEAD_WIDTH) * row;
    start..start + HEAD_WIDTH * row
}

/// For each pair of positions, the inner product over a head's rows.
struct Overlaps<'a> {
    pairs: &'a mut Matrix,
    late: (&'a Matrix, usize),
    early: (&'a Matrix, usize),
}

impl WithSimd for Overlaps<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (pairs, wide) = (S::as_mut_simd_f64s(self.pairs).0, LINE / S::F64_LANES);
        for head in 0..HEADS {
            let lates = &S::as_simd_f64s(self.late.0).0[head_rows::<S>(self.late.1, head)];
            let earlies = &S::as_simd_f64s(self.early.0).0[head_rows::<S>(self.early.1, head)];
            for part in 0..wide {
                for late in 0..CONTEXT {
                    for early in 0..=late {
                        let mut sum = simd.splat_f64s(0.0);
                        for row in 0..HEAD_WIDTH {
                            let at = |position| (row * CONTEXT + position) * wide + part;
                            sum = simd.mul_add_f64s(lates[at(late)], earlies[at(early)], sum);
                        }
                        pairs[pair(head, late, early) * wide + part] = sum;
                    }
                }
            }
        }
    }
}

/// Adds up rows weighted by pairs: each early position into the late one, or else the reverse.
struct Mix<'a, const INTO_LATE: bool> {
    sum: (&'a mut Matrix, usize),
    pairs: &'a Matrix,
    from: (&'a Matrix, usize),
}

impl<const INTO_LATE: bool> WithSimd for Mix<'_, INTO_LATE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (pairs, wide) = (S::as_simd_f64s(self.pairs).0, LINE / S::F64_LANES);
        let all = S::as_mut_simd_f64s(self.sum.0).0;
        for head in 0..HEADS {
            let sums = &mut all[head_rows::<S>(self.sum.1, head)];
            let sources = &S::as_simd_f64s(self.from.0).0[head_rows::<S>(self.from.1, head)];
            for part in 0..wide {
                let at = |row, position| (row * CONTEXT + position) * wide + part;
                for into in 0..CONTEXT {
                    let mut own = [simd.splat_f64s(0.0); HEAD_WIDTH];
                    for from in if INTO_LATE { 0..into + 1 } else { into..CONTEXT } {
                        let weight =
                            pairs[pair(head, into.max(from), into.min(from)) * wide + part];
                        for (row, sum) in own.iter_mut().enumerate() {
                            *sum = simd.mul_add_f64s(weight, sources[at(row, from)], *sum);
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
