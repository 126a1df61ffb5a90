//! Shapes combined by a norm, one for each dimension, with rotation and curl.

use std::sync::Arc;

use super::noise::Draw;
use super::rotation::{Rotation, turn};
use super::{Piece, Recipe, Shape};
use crate::Result;
use crate::numeric::aligned::Aligned;
use crate::numeric::elementary::{exp, ln};

#[derive(Debug)]
pub(super) struct Composed {
    shapes: Vec<Shape>,
    lifts: Vec<f64>,
    norm: f64,
    rotation: Option<Arc<Rotation>>,
    /// The sine and cosine of the angle.
    curl: Option<(f64, f64)>,
}

/// Room for one evaluation, each laid out by coordinate and then lane.
#[derive(Default)]
pub(super) struct Workspace {
    /// Going in, the points. Afterwards, the same in the shapes' own axes.
    pub points: Aligned,
    pub gradients: Aligned,
    /// Each shape's lifted loss.
    heights: Aligned,
    /// The derivative of the norm by each height.
    weights: Aligned,
    spare: Aligned,
}

impl Composed {
    pub fn new(dimensions: &[Vec<Piece>], recipe: &Recipe) -> Result<Self> {
        let shapes = dimensions.iter().zip(&recipe.scales);
        let lift = |&scale: &f64| if scale == -0.1 { 2.0 } else { 200.0 };
        Ok(Self {
            shapes: shapes
                .map(|(pieces, &scale)| Shape::of_pieces(pieces, scale))
                .collect::<Result<_>>()?,
            lifts: recipe.scales.iter().map(lift).collect(),
            norm: recipe.norm,
            rotation: recipe.rotate.then(|| Rotation::shared(dimensions.len())),
            curl: (recipe.curl != 0.0).then(|| libm::sincos(recipe.curl.to_radians())),
        })
    }

    pub fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    /// Fills `loss` and `work.gradients` from `work.points`, with the loss times `scale`.
    #[inline(always)]
    pub fn evaluate(&self, scale: f64, draws: &[Draw], work: &mut Workspace, loss: &mut [f64]) {
        let (lanes, size) = (loss.len(), work.points.len());
        for buffer in [&mut work.gradients, &mut work.heights, &mut work.weights, &mut work.spare] {
            buffer.set_length(size);
        }
        if let Some(rotation) = &self.rotation {
            rotation.apply(false, &work.points, &mut work.spare);
            std::mem::swap(&mut work.points, &mut work.spare);
        }
        for (axis, (shape, lift)) in self.shapes.iter().zip(&self.lifts).enumerate() {
            let row = axis * lanes..(axis + 1) * lanes;
            let heights = &mut work.heights[row.clone()];
            shape.at_each(&work.points[row.clone()], heights, &mut work.gradients[row]);
            heights.iter_mut().for_each(|height| *height += lift);
        }
        self.combine(work, loss);
        loss.iter_mut().for_each(|loss| *loss *= scale);

        let rows = work.gradients.chunks_exact_mut(lanes).zip(work.weights.chunks_exact(lanes));
        for ((gradients, weights), draw) in rows.zip(draws) {
            for (gradient, weight) in gradients.iter_mut().zip(weights) {
                *gradient = *gradient * weight * (scale * draw.gain) + draw.shift;
            }
        }
        if let Some(rotation) = &self.rotation {
            rotation.apply(true, &work.gradients, &mut work.spare);
            std::mem::swap(&mut work.gradients, &mut work.spare);
        }
        if let Some(angle) = self.curl {
            for plane in work.gradients.chunks_exact_mut(2 * lanes) {
                let (first, second) = plane.split_at_mut(lanes);
                turn(first, second, angle);
            }
        }
    }

    /// What noise adds to the loss of the one point just evaluated, to match its noisy gradient.
    pub fn loss_noise(scale: f64, draws: &[Draw], work: &Workspace) -> f64 {
        let term = |(axis, draw): (usize, &Draw)| {
            let share = scale * work.weights[axis] * work.heights[axis];
            (draw.gain - 1.0) * share + draw.shift * work.points[axis]
        };
        draws.iter().enumerate().map(term).sum()
    }

    /// Takes the norm of the heights, and its derivatives.
    #[inline(always)]
    fn combine(&self, work: &mut Workspace, loss: &mut [f64]) {
        let (lanes, p) = (loss.len(), self.norm);
        let sign = |height: f64| f64::from(height > 0.0) - f64::from(height < 0.0);
        loss.fill(0.0);
        if p == 1.0 {
            let rows = work.heights.chunks_exact(lanes).zip(work.weights.chunks_exact_mut(lanes));
            for (heights, weights) in rows {
                for ((sum, weight), &height) in loss.iter_mut().zip(weights).zip(heights) {
                    (*sum, *weight) = (*sum + height.abs(), sign(height));
                }
            }
            return;
        }
        for (lane, loss) in loss.iter_mut().enumerate() {
            let sizes = || work.heights[lane..].iter().step_by(lanes).map(|height| height.abs());
            let largest = sizes().fold(0.0, |a, b| if b > a || b.is_nan() { b } else { a });
            // Powers are taken of shares of the largest, which cannot overflow.
            let power =
                |size: f64, p: f64| if size == largest { 1.0 } else { exp(p * ln(size / largest)) };
            let sum: f64 = sizes().map(|size| power(size, p)).sum();
            let stretch = exp(ln(sum) / p);
            *loss = largest * stretch;
            // With the maximum norm, ties share the gradient, as they do for any large p.
            for at in (lane..work.heights.len()).step_by(lanes) {
                let height = work.heights[at];
                work.weights[at] = sign(height) * power(height.abs(), p - 1.0) * stretch / sum;
            }
        }
    }
}
