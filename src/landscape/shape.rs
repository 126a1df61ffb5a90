//! One-dimensional losses, from pieces or from a table of slopes.

use super::piece::{Entry, Piece};
use super::segment::{Form, Segment};
use crate::error::ensure;
use crate::numeric::enclosure::Enclosure;
use crate::numeric::simd::block::any;
use crate::{Result, limits};

const MOST_SCANNED: usize = 32;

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

    /// Those that hold the points of `range`, which must be known.
    #[inline(always)]
    pub(super) fn segments_on(&self, range: Enclosure) -> &[Segment] {
        &self.segments[self.index_at(range.low)..=self.index_at(range.high)]
    }

    /// Whether [`at_each`](Self::at_each), which tries every segment, beats bisection.
    pub fn suits_blocks(&self) -> bool {
        self.segments.len() <= MOST_SCANNED
    }

    /// [`at`](Self::at) for a block of lanes, to the same bits.
    #[inline(always)]
    pub fn at_each<const N: usize>(&self, x: &[f64; N]) -> [[f64; N]; 2] {
        let mut found = [[f64::NAN; N]; 2];
        if N == 1 {
            (found[0][0], found[1][0]) = self.at(x[0]);
            return found;
        }
        if let [only @ Segment { kink: false, .. }] = self.segments[..] {
            only.overwrite::<N, true>(f64::NEG_INFINITY, x, &mut found);
            return found;
        }
        let mut from = f64::NEG_INFINITY;
        for (index, segment) in self.segments.iter().enumerate() {
            // No point is past NaN, so the last segment runs on for ever.
            let to = self.segments.get(index + 1).map_or(f64::NAN, |next| next.from);
            let is_cheap =
                self.segments.len() == 2 && matches!(segment.form, Form::Quadratic { .. });
            if is_cheap || any(x, |x| (x >= from) ^ (x >= to)) {
                segment.overwrite::<N, false>(from, x, &mut found);
            }
            from = to;
        }
        found
    }
}

impl Segment {
    /// Gives the loss and the gradient to every point at or past `from`, or to `ALL`.
    #[inline(always)]
    fn overwrite<const N: usize, const ALL: bool>(
        self,
        from: f64,
        x: &[f64; N],
        found: &mut [[f64; N]; 2],
    ) {
        let kink = if ALL { f64::NAN } else { self.kink_point() };
        self.by_form(
            #[inline(always)]
            |segment| {
                for (lane, &x) in x.iter().enumerate() {
                    let (loss, slope) = segment.at(x);
                    let slope = if x == kink { 0.0 } else { slope };
                    found[0][lane] = if ALL | (x >= from) { loss } else { found[0][lane] };
                    found[1][lane] = if ALL | (x >= from) { slope } else { found[1][lane] };
                }
            },
        );
    }
}
