//! Layers and losses, with their gradients. Activations have a column for each example.

use itertools::izip;

use super::matrix::{Left, Matrix};
use super::number::Number;
use crate::numeric::Real;
use crate::numeric::simd::aligned::LINE;
use crate::numeric::simd::vectorised;

const NORM_EPSILON: f64 = 1e-6;

/// Each token's row of the first table plus its position's row of the second. There is a line of
/// tokens for each position.
pub(super) fn embedded<T: Number>(
    tables: [&[f64]; 2],
    tokens: &[usize],
    width: usize,
) -> Matrix<T> {
    let rows =
        |at: usize| tables[0][tokens[at] * width..].iter().zip(&tables[1][at / LINE * width..]);
    Matrix::by_rows(tokens.len(), width, rows, |(a, b)| T::of(a + b)).transposed()
}

pub(super) fn add_embedding_gradient<T: Number>(
    [of_tokens, of_positions]: [&mut [f64]; 2],
    tokens: &[usize],
    slopes: &Matrix<T>,
) {
    for (at, slopes) in slopes.transposed().each_row().enumerate() {
        for (table, row) in [(&mut *of_tokens, tokens[at]), (&mut *of_positions, at / LINE)] {
            let sums = table[row * slopes.len()..].iter_mut();
            sums.zip(slopes).for_each(|(sum, &slope)| *sum += slope.into());
        }
    }
}

/// `weights` has a row for each output.
pub(super) fn linear<T: Number>(weights: &[T], inputs: &Matrix<T>) -> Matrix<T> {
    inputs.after(Left::Plain(weights))
}

pub(super) fn affine(weights: &[f64], bias: &[f64], inputs: &Matrix) -> Matrix {
    let row = |row| std::iter::repeat_n(bias[row], inputs.columns);
    let mut outputs = Matrix::by_rows(bias.len(), inputs.columns, row, |bias| bias);
    inputs.add_after(Left::Plain(weights), &mut outputs);
    outputs
}

/// The gradient of a linear layer's inputs, from that of its outputs.
pub(super) fn back<T: Number>(weights: &[T], slopes: &Matrix<T>) -> Matrix<T> {
    slopes.after(Left::Transposed(weights))
}

/// `examples` has a row of the layer's inputs for each example.
pub(super) fn add_weight_gradient(gradient: &mut [f64], slopes: &Matrix, examples: &Matrix) {
    examples.add_after(Left::Plain(slopes), gradient);
}

pub(super) fn add_row_sums(gradient: &mut [f64], slopes: &Matrix) {
    for (sum, row) in gradient.iter_mut().zip(slopes.each_row()) {
        // Four sums, which do not wait on each other.
        let add = |sums: [f64; 4], four: &[f64; 4]| std::array::from_fn(|at| sums[at] + four[at]);
        *sum += row.as_chunks().0.iter().fold([0.0; 4], add).iter().sum::<f64>();
    }
}

pub(super) fn relu(inputs: Matrix) -> Matrix {
    inputs.map(|input| Real::max(input, 0.0))
}

pub(super) fn relu_back(slopes: Matrix, outputs: &Matrix) -> Matrix {
    // An `if` here compiles to masked stores, which are slow.
    let mask = |output: f64| u64::from(output > 0.0).wrapping_neg();
    slopes.zip(outputs, |slope, output| f64::from_bits(slope.to_bits() & mask(output)))
}

pub(super) fn tanh(inputs: Matrix) -> Matrix {
    inputs.map(
        #[inline(always)]
        |input| 1.0 - 2.0 / (Real::exp(2.0 * input) + 1.0),
    )
}

pub(super) fn tanh_back(slopes: Matrix, outputs: &Matrix) -> Matrix {
    slopes.zip(outputs, |slope, output| slope * (1.0 - output * output))
}

/// Multiplies each row by its own gain.
pub(super) fn gained(gains: &[f64], inputs: &Matrix) -> Matrix {
    let row = |row: usize| {
        let gain = gains[row];
        inputs[row * inputs.columns..].iter().map(move |&input| gain * input)
    };
    Matrix::by_rows(gains.len(), inputs.columns, row, |number| number)
}

/// For each column, `function` folded over its pairs of numbers.
fn fold_columns<T: Number>(
    [first, second]: [&Matrix<T>; 2],
    initial: f64,
    function: impl Fn(T, T, T) -> T,
) -> Matrix<T> {
    let mut folded = Matrix::unset(1, first.columns);
    folded.fill(T::of(initial));
    vectorised(
        #[inline(always)]
        || {
            for (first, second) in first.each_row().zip(second.each_row()) {
                for (folded, &a, &b) in izip!(&mut *folded, first, second) {
                    *folded = function(*folded, a, b);
                }
            }
        },
    );
    folded
}

/// Replaces each number by a function of it and of its column's number.
fn by_column<T: Number>(
    mut matrix: Matrix<T>,
    columns: &[T],
    function: impl Fn(T, T) -> T,
) -> Matrix<T> {
    vectorised(
        #[inline(always)]
        || {
            for row in matrix.each_row_mut() {
                row.iter_mut().zip(columns).for_each(|(own, &other)| *own = function(*own, other));
            }
        },
    );
    matrix
}

/// Each column over its root mean square.
pub(super) struct RmsNorm<T> {
    pub outputs: Matrix<T>,
    factors: Matrix<T>,
}

impl<T: Number> RmsNorm<T> {
    pub fn of(inputs: &Matrix<T>) -> Self {
        let rows = T::of(inputs.rows() as f64);
        let squares = fold_columns([inputs, inputs], 0.0, |sum, a, b| sum + a * b);
        let factors = squares.map(|sum| T::one() / (sum / rows + T::of(NORM_EPSILON)).root());
        Self {
            outputs: by_column(inputs.clone(), &factors, |input, factor| input * factor),
            factors,
        }
    }

    pub fn back(self, slopes: &Matrix<T>) -> Matrix<T> {
        let (Self { mut outputs, factors }, rows) = (self, T::of(slopes.rows() as f64));
        let means = fold_columns([slopes, &outputs], 0.0, |sum, a, b| sum + a * b);
        let means = means.map(|sum| sum / rows);
        vectorised(
            #[inline(always)]
            || {
                for (row, slopes) in outputs.each_row_mut().zip(slopes.each_row()) {
                    for (own, &slope, &mean, &factor) in izip!(row, slopes, &*means, &*factors) {
                        *own = (slope - *own * mean) * factor;
                    }
                }
            },
        );
        outputs
    }
}

/// The weighted sum of the columns' cross-entropies, and its gradient.
pub(super) fn cross_entropy<T: Number>(
    logits: Matrix<T>,
    labels: &[usize],
    weights: &[T],
) -> (f64, Matrix<T>) {
    let columns = logits.columns;
    let places = || labels.iter().enumerate().map(|(column, label)| label * columns + column);
    let highest = fold_columns([&logits; 2], f64::MIN, |most, logit, _| logit.larger(most));
    let shifted = by_column(logits, &highest, |logit, highest| logit - highest);
    let chosen: f64 =
        places().zip(weights).map(|(at, &weight)| (weight * shifted[at]).into()).sum();
    let odds = shifted.map(T::exponential);
    let totals = fold_columns([&odds; 2], 0.0, |sum, odds, _| sum + odds);
    let shares = totals.clone().zip(weights, |total, weight| weight / total);
    let mut slopes = by_column(odds, &shares, |odds, share| odds * share);
    places().zip(weights).for_each(|(at, &weight)| slopes[at] -= weight);
    let logarithms = totals.map(
        #[inline(always)]
        |total| T::of(Real::ln(total.into())),
    );
    let weighted = logarithms.zip(weights, |logarithm, weight| weight * logarithm);
    (weighted.iter().map(|&term| term.into()).sum::<f64>() - chosen, slopes)
}

/// The weighted sum of the columns' mean squared errors, and its gradient.
pub(super) fn squared_error(outputs: Matrix, targets: &Matrix, weights: &[f64]) -> (f64, Matrix) {
    let per_row = 1.0 / outputs.rows() as f64;
    let errors = outputs.zip(targets, |output, target| output - target);
    let squares = fold_columns([&errors; 2], 0.0, |sum, a, b| sum + a * b);
    let loss: f64 = squares.iter().zip(weights).map(|(sum, weight)| weight * sum).sum();
    (loss * per_row, by_column(errors, weights, |error, weight| 2.0 * per_row * weight * error))
}
