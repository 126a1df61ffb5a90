//! A one-dimensional, noiseless test, evaluated on intervals as the engine evaluates it on floats.

use itertools::Itertools;

use super::{Segment, Test};
use crate::numeric::Real;
use crate::numeric::enclosure::Enclosure;

/// The finite positions, cut into sections on each of which one formula holds.
pub(crate) struct TestEnclosure {
    /// Where a link begins.
    pub start: f64,
    pub start_loss: f64,
    lookup: Lookup,
    sections: Vec<Section>,
}

/// How the engine turns a position into a point of the shape.
#[derive(Clone, Copy)]
struct Lookup {
    sign: f64,
    origin: f64,
    offset: f64,
}

struct Section {
    positions: Enclosure,
    segment: Segment,
    on_kink: bool,
}

/// Positions within one section, and what a run sees there.
pub(crate) struct Patch {
    pub x: Enclosure,
    pub loss: Enclosure,
    pub gradient: Enclosure,
}

impl Lookup {
    #[inline(always)]
    fn point<T: Real>(self, x: T) -> T {
        T::from(self.sign) * (x - T::from(self.origin)) - T::from(self.offset)
    }

    /// The last position before `is_past` changes its answer. Rounding rules out solving for it.
    fn edge(self, is_past: impl Fn(f64) -> bool) -> f64 {
        let (mut range, at_first) = (Enclosure::FINITE, is_past(self.point(f64::MIN)));
        while range.floats() > 1 {
            let median = range.median();
            let same = is_past(self.point(median)) == at_first;
            *(if same { &mut range.low } else { &mut range.high }) = median;
        }
        range.low
    }
}

impl TestEnclosure {
    /// None unless the test is one shape without noise or drift.
    pub fn of(test: &Test, origin: f64) -> Option<Self> {
        let ([shape], &[start], false) = (test.shapes(), test.start(), test.is_random()) else {
            return None;
        };
        let (sign, offset) = if test.recipe().mirror { (-1.0, -2.0 * start) } else { (1.0, 0.0) };
        let lookup = Lookup { sign, origin, offset };
        let edges = shape.segments().iter().flat_map(|segment| {
            let past_kink = segment.kink.then(|| lookup.edge(|point| point > segment.from));
            past_kink.into_iter().chain([lookup.edge(|point| point >= segment.from)])
        });
        let mut low = f64::MIN;
        let section = |high: f64| {
            let (positions, point) = (Enclosure::new(low, high), lookup.point(high));
            let segment = *shape.segment_at(point);
            low = high.next_up();
            Section { positions, segment, on_kink: segment.is_kink_at(point) }
        };
        let sections =
            edges.chain([f64::MAX]).sorted_by(f64::total_cmp).dedup().map(section).collect();
        let start_loss = shape.at(sign * start - offset).0;
        Some(Self { start: start + origin, start_loss, lookup, sections })
    }

    /// Patches that together hold all of `x`, which must be finite.
    #[inline(always)]
    pub fn over(&self, x: Enclosure) -> impl Iterator<Item = Patch> {
        let first = self.sections.partition_point(|section| section.positions.high < x.low);
        self.sections[first..].iter().map_while(move |section| {
            let x = section.positions.overlap(x)?;
            let (loss, slope) = section.segment.at(self.lookup.point(x));
            let gradient = if self.lookup.sign < 0.0 { -slope } else { slope };
            Some(Patch { x, loss, gradient: if section.on_kink { 0.0.into() } else { gradient } })
        })
    }
}
