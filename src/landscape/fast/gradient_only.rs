//! A short cut to a sampler's gradients on a one-dimensional test, which leaves the loss out.
//!
//! The work is cut into passes with short chains of operations, which a processor overlaps. All
//! curved segments share one pass of `exp`.

use crate::landscape::segment::Form;
use crate::landscape::{Lanes, Scratch, Segment, Shape};
use crate::numeric::elementary::{exp_each, is_moderate};
use crate::numeric::enclosure::Enclosure;
use crate::numeric::simd::aligned::LINE;
use crate::numeric::simd::block::{any, each, load};
use crate::numeric::simd::extent::extent;
use crate::numeric::simd::vectorised;

/// Computes one step's gradients on a one-dimensional test, without the losses.
#[derive(Clone, Copy)]
pub(crate) struct GradientOnly<'a> {
    pub(in crate::landscape) shape: &'a Shape,
    pub(in crate::landscape) bounded: Enclosure,
    /// A point x is looked up at `sign * x - offset`.
    pub(in crate::landscape) sign: f64,
    pub(in crate::landscape) offset: f64,
    /// The gain and the shift that turn a slope into the gradient.
    pub(in crate::landscape) noise: [f64; 2],
}

impl GradientOnly<'_> {
    /// Writes the gradients of lanes at `x - anchor`, a whole number of vectors, and says whether
    /// any [has left the bounded range](Self::next_out_of_range). Lanes whose `status` is not 0
    /// get arbitrary numbers. `anchor` and `status` may each be None if all 0.
    #[inline(always)]
    pub fn run(
        &self,
        x: &[f64],
        [anchor, status]: [Option<&[f64]>; 2],
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) -> bool {
        vectorised(
            #[inline(always)]
            || {
                let [placed, growth, spare] = scratch.columns(x.len());
                let points = self.place(x, anchor, placed);
                let range = extent(points, status);
                let known = if range.is_finite() { range } else { Enclosure::FINITE };
                let segments = self.shape.segments_on(known);
                grow(segments, known, points, growth, [spare, gradient]);
                self.slopes(segments, [points, growth], gradient, spare);
                !self.bounded.contains(range)
            },
        )
    }

    /// The first line of lanes before `end` in which one with a `status` of 0 is off the bounded
    /// range, so that the line must be sampled in full.
    pub fn next_out_of_range(&self, lanes: Lanes, end: usize, status: &[f64]) -> Option<usize> {
        let Self { bounded: Enclosure { low, high }, sign, offset, .. } = *self;
        vectorised(
            #[inline(always)]
            || {
                for first in (lanes.first..end).step_by(LINE) {
                    let points = Lanes { first, ..lanes }.points::<LINE>(0, sign, offset);
                    let status = load::<LINE>(status, first);
                    let counted: [f64; LINE] =
                        each(|lane| if status[lane] == 0.0 { points[lane] } else { low });
                    if any(&counted, |point| !((point >= low) & (point <= high))) {
                        return Some(first);
                    }
                }
                None
            },
        )
    }

    /// Where the shape is looked up.
    #[inline(always)]
    fn place<'a>(&self, x: &'a [f64], anchor: Option<&[f64]>, placed: &'a mut [f64]) -> &'a [f64] {
        let Self { sign, offset, .. } = *self;
        match anchor {
            None if sign == 1.0 && offset == 0.0 => return x,
            None => {
                for (point, x) in placed.iter_mut().zip(x) {
                    *point = sign * x - offset;
                }
            }
            Some(anchor) => {
                for ((point, x), anchor) in placed.iter_mut().zip(x).zip(anchor) {
                    *point = sign * (x - anchor) - offset;
                }
            }
        }
        placed
    }

    #[inline(always)]
    fn slopes<'a>(
        &self,
        segments: &[Segment],
        [points, growth]: [&[f64]; 2],
        gradient: &'a mut [f64],
        spare: &'a mut [f64],
    ) {
        let [gain, shift] = self.noise;
        let noisy = |slope: f64| gain * slope + shift;
        // A plain line that comes first needs no layer of its own.
        let (ground, painted) = match segments {
            [first, _, ..]
                if !first.kink
                    && let Some(slope) = first.constant_slope() =>
            {
                (Some(noisy(slope)), &segments[1..])
            }
            _ => (None, segments),
        };
        let mut layers = Layers::ending_on(gradient, spare, painted.len());
        for (index, segment) in painted.iter().enumerate() {
            let kink = segment.kink_point();
            let (below, top) = layers.next();
            let (below, from) = match (index, ground) {
                (0, None) => (Below::Level(f64::NAN), f64::NEG_INFINITY),
                (0, Some(level)) => (Below::Level(level), segment.from),
                _ => (Below::Layer(below), segment.from),
            };
            let layer = Layer { points, growth, below, from, kink, at_kink: noisy(0.0) };
            match segment.constant_slope() {
                Some(slope) => layer.paint(top, |_, _| noisy(slope)),
                None => segment.by_form(
                    #[inline(always)]
                    |segment| {
                        layer.paint(
                            top,
                            #[inline(always)]
                            |x, growth| noisy(segment.given(x, growth).1),
                        );
                    },
                ),
            }
        }
    }
}

/// What one segment adds to the gradients of those before it.
#[derive(Clone, Copy)]
struct Layer<'a> {
    points: &'a [f64],
    growth: &'a [f64],
    below: Below<'a>,
    from: f64,
    /// NaN if there is none.
    kink: f64,
    at_kink: f64,
}

#[derive(Clone, Copy)]
enum Below<'a> {
    Level(f64),
    Layer(&'a [f64]),
}

impl Layer<'_> {
    #[inline(always)]
    fn paint(self, top: &mut [f64], gradient: impl Fn(f64, f64) -> f64) {
        // By index, since a zip leaves a check in some loops that keeps their ends from vectors.
        let lanes = 0..top.len();
        let (points, growth) = (&self.points[lanes.clone()], &self.growth[lanes.clone()]);
        let own = |lane: usize| gradient(points[lane], growth[lane]);
        match self.below {
            _ if self.from == f64::NEG_INFINITY && self.kink.is_nan() => {
                for lane in lanes {
                    top[lane] = own(lane);
                }
            }
            Below::Level(below) => {
                for lane in lanes {
                    top[lane] = self.choose(points[lane], own(lane), below);
                }
            }
            Below::Layer(below) => {
                let below = &below[lanes.clone()];
                for lane in lanes {
                    top[lane] = self.choose(points[lane], own(lane), below[lane]);
                }
            }
        }
    }

    #[inline(always)]
    fn choose(self, x: f64, own: f64, below: f64) -> f64 {
        let own = if x == self.kink { self.at_kink } else { own };
        if x >= self.from { own } else { below }
    }
}

/// Gives each point on a curved segment the exponential that the segment needs.
#[inline(always)]
fn grow(
    segments: &[Segment],
    range: Enclosure,
    points: &[f64],
    growth: &mut [f64],
    [spare, other_spare]: [&mut [f64]; 2],
) {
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
    // An exponent is largest in size at an end of the range.
    let stays_moderate = |segment: &Segment| {
        is_moderate(segment.exponent(range.low)) && is_moderate(segment.exponent(range.high))
    };
    exp_each(growth, curved().all(stays_moderate), [spare, other_spare]);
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
