//! One-dimensional losses, from pieces or from a table of slopes.

use super::piece::{Entry, Piece};
use super::segment::{Form, Segment};
use crate::error::ensure;
use crate::{Result, limits};

/// Segments in order, the outer two of which run on for ever.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Shape {
    segments: Vec<Segment>,
}

impl Shape {
    /// `pieces`, which must not be empty, on [0, 1], with loss 0 and slope `scale` at 0.
    pub fn of_pieces(pieces: &[Piece], scale: f64) -> Result<Self> {
        let count = pieces.len() as f64;
        let mut entry =
            Entry { from: 0.0, width: 1.0 / count, value: 0.0, slope: scale, last_slope: scale };
        let mut segments: Vec<Segment> = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            let end = (index + 1) as f64 / count;
            let (first, last) = (index == 0, index + 1 == pieces.len());
            let inside = |segment: &Segment| {
                (first || segment.from >= entry.from) && (last || segment.from < end)
            };
            segments.extend(piece.segments(entry).into_iter().filter(inside));
            let (value, slope) = segments[segments.len() - 1].at(end);
            ensure!(
                value.is_finite() && slope.is_finite(),
                "the slope overflows in piece {}; use a smaller scale",
                index + 1
            );
            let last_slope = if slope == 0.0 { entry.last_slope } else { slope };
            entry = Entry { from: end, value, slope, last_slope, ..entry };
        }
        Ok(Self { segments })
    }

    /// Joins (position, slope) points by straight lines. The loss is 0 at `start`.
    pub fn of_table(points: &[[f64; 2]], start: f64) -> Result<Self> {
        limits::TABLE_POINTS.check(points.len())?;
        ensure!(points.len() >= 2, "`gradient` needs at least two [position, slope] points");
        ensure!(
            points.as_flattened().iter().all(|number| number.is_finite()) && start.is_finite(),
            "`gradient` and `start` must hold finite numbers"
        );
        let mut segments: Vec<Segment> = Vec::new();
        for &[[from, slope], [to, next_slope]] in points.array_windows() {
            ensure!(from < to, "positions in `gradient` must rise, but {to} follows {from}");
            let form = Form::Quadratic { slope, curvature: (next_slope - slope) / (to - from) };
            let value = segments.last().map_or(0.0, |previous| previous.at(from).0);
            segments.push(Segment { from, kink: false, value, form });
        }
        let mut shape = Self { segments };
        let lift = shape.at(start).0;
        shape.segments.iter_mut().for_each(|segment| segment.value -= lift);
        ensure!(
            shape.segments.iter().all(|segment| segment.at(segment.from).0.is_finite()),
            "the loss that `gradient` describes overflows"
        );
        Ok(shape)
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Which segment `x` lies on.
    #[inline(always)]
    pub(super) fn index_at(&self, x: f64) -> usize {
        match &self.segments[1..] {
            few @ ([] | [_] | [_, _] | [_, _, _]) => {
                few.iter().filter(|segment| segment.from <= x).count()
            }
            many => many.partition_point(|segment| segment.from <= x),
        }
    }

    /// The loss and the gradient at `x`.
    #[inline(always)]
    pub fn at(&self, x: f64) -> (f64, f64) {
        let segment = self.segment_at(x);
        let (loss, slope) = segment.at(x);
        (loss, if segment.is_kink_at(x) { 0.0 } else { slope })
    }

    #[inline(always)]
    pub(super) fn segment_at(&self, x: f64) -> &Segment {
        &self.segments[self.index_at(x)]
    }

    /// [`at`](Self::at) for many points, to the same bits, in passes that vectorise.
    #[inline(always)]
    pub fn at_each(&self, x: &[f64], loss: &mut [f64], gradient: &mut [f64]) {
        if x.len() < 3 * self.segments.len() || self.segments.len() > 12 {
            for ((&x, loss), gradient) in x.iter().zip(loss).zip(gradient) {
                (*loss, *gradient) = self.at(x);
            }
            return;
        }
        for (index, segment) in self.segments.iter().enumerate() {
            // Each pass overwrites all points to its right, and the first also takes NaN.
            let from = if index == 0 { f64::NAN } else { segment.from };
            let to = self.segments.get(index + 1).map_or(f64::NAN, |next| next.from);
            // Matching outside the loop gives each form a loop of its own.
            match segment.form {
                Form::Quadratic { .. } if index == 0 => {
                    segment.overwrite(f64::NAN, x, loss, gradient)
                }
                Form::Quadratic { .. } => segment.overwrite(from, x, loss, gradient),
                Form::Exponential { .. } => {
                    segment.overwrite_if_reached([from, to], x, loss, gradient)
                }
                Form::Gaussian { .. } => {
                    segment.overwrite_if_reached([from, to], x, loss, gradient)
                }
            }
        }
    }
}

impl Segment {
    /// Spares the exponential where a block of lanes is elsewhere, as neighbours have like rates.
    #[inline(always)]
    fn overwrite_if_reached(
        self,
        [from, to]: [f64; 2],
        x: &[f64],
        loss: &mut [f64],
        gradient: &mut [f64],
    ) {
        const BLOCK: usize = 32;
        let size = if from.is_nan() && to.is_nan() { x.len() } else { BLOCK };
        let blocks = x.chunks(size).zip(loss.chunks_mut(size)).zip(gradient.chunks_mut(size));
        for ((x, loss), gradient) in blocks {
            if size != BLOCK || x.iter().fold(false, |any, &x| any | !((x < from) | (x >= to))) {
                self.overwrite(from, x, loss, gradient);
            }
        }
    }

    #[inline(always)]
    fn overwrite(self, from: f64, x: &[f64], loss: &mut [f64], gradient: &mut [f64]) {
        let kink = if self.kink { self.from } else { f64::NAN };
        for ((&x, loss), gradient) in x.iter().zip(loss).zip(gradient) {
            let (own_loss, slope) = self.at(x);
            let slope = if x == kink { 0.0 } else { slope };
            let inside = from.is_nan() | (x >= from);
            *loss = if inside { own_loss } else { *loss };
            *gradient = if inside { slope } else { *gradient };
        }
    }
}
