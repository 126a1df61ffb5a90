//! The range of a shape on which no run can pass a limit, so that its loss need not be watched.

use crate::landscape::Shape;
use crate::numeric::enclosure::Enclosure;

/// The largest sizes of the loss and of the slope on a shape's bounded range.
pub(in crate::landscape) const LOSS_BOUND: f64 = 4e9;
pub(in crate::landscape) const SLOPE_BOUND: f64 = 1e20;

/// This many bisections of all floats find a range's end to within a few percent.
const BISECTIONS: usize = 18;

impl Shape {
    /// The range around `start` on which loss and slope stay within their bounds. It is unknown if
    /// they exceed them at `start` itself.
    pub(in crate::landscape) fn bounded_range(&self, start: f64) -> Enclosure {
        let from_start = |end: f64| Enclosure::from(start).hull(end.into());
        if !self.is_bounded_on(from_start(start)) {
            return Enclosure::UNKNOWN;
        }
        let end = |mut outside: f64| {
            let mut inside = start;
            for _ in 0..BISECTIONS {
                let middle = Enclosure::from(inside).hull(outside.into()).median();
                *(if self.is_bounded_on(from_start(middle)) {
                    &mut inside
                } else {
                    &mut outside
                }) = middle;
            }
            inside
        };
        Enclosure::new(end(f64::MIN), end(f64::MAX))
    }

    fn is_bounded_on(&self, range: Enclosure) -> bool {
        let (segments, mut low) = (self.segments_on(range), range.low);
        let ends = segments[1..].iter().map(|next| next.from).chain([range.high]);
        segments.iter().zip(ends).all(|(segment, high)| {
            let (loss, slope) = segment.at(Enclosure::new(std::mem::replace(&mut low, high), high));
            Enclosure::new(-LOSS_BOUND, LOSS_BOUND).contains(loss)
                && Enclosure::new(-SLOPE_BOUND, SLOPE_BOUND).contains(slope)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::landscape::Piece;

    fn range(piece: Piece, scale: f64) -> Enclosure {
        Shape::of_pieces(&[piece], scale).unwrap().bounded_range(0.0)
    }

    #[test]
    fn a_bowls_range_ends_just_short_of_the_root_of_the_loss_bound() {
        let Enclosure { low, high } = range(Piece::QuadBowl, -1.0);
        for end in [-low, high] {
            assert!((0.9..1.0).contains(&(end / LOSS_BOUND.sqrt())), "{end}");
        }
    }

    #[test]
    fn a_start_that_is_too_steep_has_no_range() {
        assert!(!range(Piece::Line, 1e21).contains(0.0.into()));
    }
}
