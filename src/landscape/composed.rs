//! Shapes combined by a norm, one for each dimension, with rotation and curl.

use std::sync::Arc;

use super::noise::Draw;
use super::rotation::{Rotation, turn};
use super::{Piece, Recipe, Shape, lift};
use crate::Result;
use crate::error::ensure;
use crate::numeric::Real;
use crate::numeric::elementary::{exp, ln};
use crate::numeric::simd::aligned::Aligned;
use crate::numeric::simd::block::each;

#[derive(Debug)]
pub(super) struct Composed {
    shapes: Vec<Shape>,
    lifts: Vec<f64>,
    norm: f64,
    rotation: Option<Arc<Rotation>>,
    /// The sine and cosine of the angle.
    curl: Option<(f64, f64)>,
}

/// Room for one evaluation.
#[derive(Default)]
pub(crate) struct Scratch(Aligned);

/// The working arrays of one evaluation, each with a block of lanes for every coordinate.
pub(super) struct Rows<'a, const N: usize> {
    /// Going in, the points.
    pub points: &'a mut [[f64; N]],
    pub gradients: &'a mut [[f64; N]],
    /// The points in the shapes' own axes, if those are rotated.
    turned: &'a mut [[f64; N]],
    /// Each shape's lifted loss.
    heights: &'a mut [[f64; N]],
    /// The derivative of the norm by each height.
    weights: &'a mut [[f64; N]],
    /// The gradients in the shapes' own axes, if those are rotated.
    slopes: &'a mut [[f64; N]],
}

impl Scratch {
    #[inline(always)]
    pub(super) fn columns(&mut self, length: usize) -> [&mut [f64]; 3] {
        self.0.set_length(3 * length);
        let (first, rest) = self.0.split_at_mut(length);
        let (second, third) = rest.split_at_mut(length);
        [first, second, third]
    }

    /// The rows keep their contents from the last evaluation of the same size.
    #[inline(always)]
    pub(super) fn rows<const N: usize>(&mut self, dims: usize) -> Rows<'_, N> {
        self.0.set_length(6 * dims * N);
        let (points, rest) = self.0.as_chunks_mut().0.split_at_mut(dims);
        let (gradients, rest) = rest.split_at_mut(dims);
        let (heights, rest) = rest.split_at_mut(dims);
        let (weights, rest) = rest.split_at_mut(dims);
        let (turned, slopes) = rest.split_at_mut(dims);
        Rows { points, gradients, turned, heights, weights, slopes }
    }
}

impl Composed {
    pub fn new(dimensions: &[Vec<Piece>], recipe: &Recipe) -> Result<Self> {
        let (mut shapes, mut lifts) = (Vec::new(), Vec::new());
        for (pieces, &scale) in dimensions.iter().zip(&recipe.scales) {
            let shape = Shape::of_pieces(pieces, scale)?;
            lifts.push(lift::fitted(pieces, scale, &shape));
            shapes.push(shape);
        }
        ensure!(lifts.iter().sum::<f64>().is_finite(), "the loss overflows; use a smaller scale");
        Ok(Self {
            shapes,
            lifts,
            norm: recipe.norm,
            rotation: recipe.rotate.then(|| Rotation::shared(dimensions.len())),
            curl: (recipe.curl != 0.0).then(|| libm::sincos(recipe.curl.to_radians())),
        })
    }

    pub fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    /// The lifts, if any is above the usual one for its scale.
    pub fn raised_lifts(&self, scales: &[f64]) -> Option<&[f64]> {
        let usual = scales.iter().map(|&scale| lift::usual(scale));
        usual.ne(self.lifts.iter().copied()).then_some(&self.lifts)
    }

    /// Fills the gradients from the points, and returns the loss times `scale`.
    #[inline(always)]
    pub fn evaluate<const N: usize>(
        &self,
        scale: f64,
        draws: &[Draw],
        rows: &mut Rows<N>,
    ) -> [f64; N] {
        let (points, slopes) = match &self.rotation {
            Some(rotation) => {
                rotation.apply(false, rows.points, rows.turned);
                (&*rows.turned, &mut *rows.slopes)
            }
            None => (&*rows.points, &mut *rows.gradients),
        };
        for (axis, (shape, lift)) in self.shapes.iter().zip(&self.lifts).enumerate() {
            let [height, slope] = shape.at_each(&{ points[axis] });
            (rows.heights[axis], slopes[axis]) = (each(|lane| height[lane] + lift), slope);
        }
        let loss = self.combine(rows.heights, rows.weights);
        for ((slope, &weight), &Draw { gain, shift }) in
            slopes.iter_mut().zip(&*rows.weights).zip(draws)
        {
            *slope = each(|lane| slope[lane] * weight[lane] * (scale * gain) + shift);
        }
        if let Some(rotation) = &self.rotation {
            rotation.apply(true, rows.slopes, rows.gradients);
        }
        if let Some(angle) = self.curl {
            for [first, second] in rows.gradients.as_chunks_mut().0 {
                turn(first, second, angle);
            }
        }
        each(|lane| loss[lane] * scale)
    }

    /// What noise adds to the loss of the one point just evaluated, to match its noisy gradient.
    pub fn loss_noise(&self, scale: f64, draws: &[Draw], rows: &Rows<1>) -> f64 {
        let points = if self.rotation.is_some() { &rows.turned } else { &rows.points };
        let term = |(axis, draw): (usize, &Draw)| {
            let share = scale * rows.weights[axis][0] * rows.heights[axis][0];
            (draw.gain - 1.0) * share + draw.shift * points[axis][0]
        };
        draws.iter().enumerate().map(term).sum()
    }

    /// Takes the norm of the heights, and its derivatives.
    #[inline(always)]
    fn combine<const N: usize>(&self, heights: &[[f64; N]], weights: &mut [[f64; N]]) -> [f64; N] {
        if self.norm != 1.0 {
            return each(|lane| any_norm(self.norm, lane, heights, weights));
        }
        let mut sums = [0.0; N];
        for (&height, weight) in heights.iter().zip(weights) {
            sums = each(|lane| sums[lane] + height[lane].abs());
            *weight = each(|lane| height[lane].sign());
        }
        sums
    }
}

/// One lane's p-norm of the heights. Writes its derivatives.
#[inline(never)]
fn any_norm<const N: usize>(
    p: f64,
    lane: usize,
    heights: &[[f64; N]],
    weights: &mut [[f64; N]],
) -> f64 {
    let sizes = || heights.iter().map(|height| height[lane].abs());
    let largest = sizes().fold(0.0, |a, b| if b > a || b.is_nan() { b } else { a });
    // Powers are taken of shares of the largest, which cannot overflow.
    let power = |size: f64, p: f64| if size == largest { 1.0 } else { exp(p * ln(size / largest)) };
    let sum: f64 = sizes().map(|size| power(size, p)).sum();
    let stretch = exp(ln(sum) / p);
    // With the maximum norm, ties share the gradient, as they do for any large p.
    for (height, weight) in heights.iter().zip(weights) {
        weight[lane] = height[lane].sign() * power(height[lane].abs(), p - 1.0) * stretch / sum;
    }
    largest * stretch
}
