//! What is added to each dimension's loss before the norm combines them.
//!
//! A norm takes sizes, so wherever a lifted loss is below 0, its valleys turn into hills.

use super::segment::Form;
use super::{Piece, Shape};

/// So far out that any curved segment has either overflowed or reached its asymptote.
const FAR: f64 = 1e6;

/// The lift that the paper gives a shape of this scale.
pub(super) fn usual(scale: f64) -> f64 {
    if scale == -0.1 { 2.0 } else { 200.0 }
}

/// The usual lift, or twice the shape's depth if that would leave any of its features below 0.
pub(super) fn fitted(pieces: &[Piece], scale: f64, shape: &Shape) -> f64 {
    // The paper's catalogue has one shape that is too deep, and it is reproduced as published.
    let is_published = scale == -1.0
        && pieces == [Piece::LaplaceConvex, Piece::LaplaceNonconvex, Piece::QuadConvex];
    let depth = depth(shape);
    if is_published || depth < usual(scale) { usual(scale) } else { 2.0 * depth }
}

/// How far the loss lies below 0 at the lowest of its points on [0, 1], minima and asymptotes.
fn depth(shape: &Shape) -> f64 {
    let (segments, mut places) = (shape.segments(), vec![0.0, 1.0]);
    for (index, segment) in segments.iter().enumerate() {
        let low = if index == 0 { -FAR } else { segment.from };
        let high = segments.get(index + 1).map_or(FAR, |next| next.from);
        let level_after = match segment.form {
            Form::Quadratic { slope, curvature } => Some(-slope / curvature),
            Form::Exponential { .. } => None,
            Form::Gaussian { z0, rate, .. } => Some(-z0 / rate),
        };
        let level_at = level_after.map(|distance| segment.from + distance);
        places.extend(level_at.filter(|x| (low..=high).contains(x)));
        places.push(segment.from);
        if !matches!(segment.form, Form::Quadratic { .. }) {
            places.extend([low, high]);
        }
    }
    let losses = places.into_iter().map(|x| shape.at(x).0);
    -losses.filter(|loss| loss.is_finite()).fold(0.0, f64::min)
}
