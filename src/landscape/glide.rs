//! A short cut to a sampler's gradients on a one-dimensional test, which leaves the loss out.
//!
//! The work is cut into passes with short chains of operations, which a processor overlaps. All
//! curved segments share one pass of `exp`.

use super::segment::Form;
use super::{Lanes, Scratch, Segment, Shape};
use crate::numeric::elementary::exp_each;
use crate::numeric::interval::Interval;
use crate::numeric::placing::Placing;
use crate::numeric::simd::{dispatch, vectorised};

/// One step of a test.
#[derive(Clone, Copy)]
pub(crate) struct Glide<'a> {
    pub(super) shape: &'a Shape,
    pub(super) gentle: Interval,
    /// A point x is looked up at `sign * x - offset`.
    pub(super) sign: f64,
    pub(super) offset: f64,
    /// The gain and the shift that turn a slope into the gradient.
    pub(super) noise: [f64; 2],
}

impl Glide<'_> {
    /// Writes the gradients of `count` lanes, a whole number of vectors, and says whether any
    /// [has strayed](Self::has_strayed). Lanes whose `status` is not 0 are ignored, and get any
    /// number.
    #[inline(always)]
    pub fn run(
        &self,
        lanes: Lanes,
        count: usize,
        status: &[f64],
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) -> bool {
        let (Self { sign, offset, .. }, first) = (*self, lanes.first);
        let [x, anchor, status] = [lanes.x, lanes.anchor, status].map(|all| &all[first..][..count]);
        let [points, growth, spare] = scratch.columns(count);
        let Some(range) = dispatch(Placing { x, anchor, status, sign, offset, points }) else {
            return false;
        };
        let known = if range.is_finite() { range } else { Interval::FINITE };
        let segments = self.shape.segments_on(known);
        vectorised(
            #[inline(always)]
            || {
                grow(segments, points, growth, spare);
                self.slopes(
                    segments,
                    known,
                    [points, growth],
                    &mut gradient[first..][..count],
                    spare,
                );
            },
        );
        !self.gentle.contains(range)
    }

    /// Whether a lane is off the gentle range, so that it must be sampled in full.
    #[inline(always)]
    pub fn has_strayed(&self, lane: Lanes) -> bool {
        let [point] = lane.points(0, self.sign, self.offset);
        !self.gentle.contains(point.into())
    }

    #[inline(always)]
    fn slopes<'a>(
        &self,
        segments: &[Segment],
        range: Interval,
        [points, growth]: [&[f64]; 2],
        gradient: &'a mut [f64],
        spare: &'a mut [f64],
    ) {
        let [gain, shift] = self.noise;
        let mut layers = Layers::ending_on(gradient, spare, segments.len());
        for (index, segment) in segments.iter().enumerate() {
            let kink = if segment.kink { segment.from } else { f64::NAN };
            let from = if index == 0 { f64::NEG_INFINITY } else { segment.from };
            let (below, top) = layers.next();
            segment.by_form(
                #[inline(always)]
                |segment| {
                    let given = points.iter().zip(growth);
                    if index == 0 && !range.contains(kink.into()) {
                        for ((&x, &growth), top) in given.zip(top) {
                            *top = gain * segment.given(x, growth).1 + shift;
                        }
                        return;
                    }
                    for (((&x, &growth), &below), top) in given.zip(below).zip(top) {
                        let slope = if x == kink { 0.0 } else { segment.given(x, growth).1 };
                        *top = if x >= from { gain * slope + shift } else { below };
                    }
                },
            );
        }
    }
}

/// Gives each point on a curved segment the exponential that the segment needs.
#[inline(always)]
fn grow<'a>(segments: &[Segment], points: &[f64], growth: &'a mut [f64], spare: &'a mut [f64]) {
    let curved =
        || segments.iter().filter(|segment| !matches!(segment.form, Form::Quadratic { .. }));
    let count = curved().count();
    if count == 0 {
        return;
    }
    let mut layers = Layers::ending_on(growth, spare, count);
    for (index, segment) in curved().enumerate() {
        let (below, top) = layers.next();
        segment.by_form(
            #[inline(always)]
            |segment| {
                if index == 0 {
                    for (&x, top) in points.iter().zip(top) {
                        *top = segment.exponent(x);
                    }
                    return;
                }
                for ((&x, &below), top) in points.iter().zip(below).zip(top) {
                    *top = if x >= segment.from { segment.exponent(x) } else { below };
                }
            },
        );
    }
    exp_each(growth, spare);
}

/// Two buffers that take turns at being painted over the other. Painting in place would compile to
/// masked stores, which are slow on AMD's processors.
struct Layers<'a>(&'a mut [f64], &'a mut [f64]);

impl<'a> Layers<'a> {
    #[inline(always)]
    fn ending_on(last: &'a mut [f64], spare: &'a mut [f64], count: usize) -> Self {
        if count.is_multiple_of(2) { Self(spare, last) } else { Self(last, spare) }
    }

    /// The layer so far, and the one to paint.
    #[inline(always)]
    fn next(&mut self) -> (&[f64], &mut [f64]) {
        std::mem::swap(&mut self.0, &mut self.1);
        (self.0, self.1)
    }
}
