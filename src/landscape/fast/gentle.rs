//! The range of a shape on which no run can pass a limit, so that its loss need not be watched.

use crate::landscape::Shape;
use crate::numeric::interval::Interval;

/// What the loss and the slope stay within, in size, on a gentle range.
pub(in crate::landscape) const GENTLE_LOSS: f64 = 4e9;
pub(in crate::landscape) const GENTLE_SLOPE: f64 = 1e20;

/// Halvings of the floats' ranks that find a range's end to within a few percent.
const BISECTIONS: usize = 18;

impl Shape {
    /// The gentle range around `start`, which is unknown if not even that point is gentle.
    pub(in crate::landscape) fn gentle_range(&self, start: f64) -> Interval {
        let from_start = |end: f64| Interval::from(start).hull(end.into());
        if !self.is_gentle_on(from_start(start)) {
            return Interval::UNKNOWN;
        }
        let end = |mut rough: f64| {
            let mut gentle = start;
            for _ in 0..BISECTIONS {
                let middle = Interval::from(gentle).hull(rough.into()).median();
                *(if self.is_gentle_on(from_start(middle)) { &mut gentle } else { &mut rough }) =
                    middle;
            }
            gentle
        };
        Interval::new(end(f64::MIN), end(f64::MAX))
    }

    fn is_gentle_on(&self, range: Interval) -> bool {
        let (segments, mut low) = (self.segments_on(range), range.low);
        let ends = segments[1..].iter().map(|next| next.from).chain([range.high]);
        segments.iter().zip(ends).all(|(segment, high)| {
            let (loss, slope) = segment.at(Interval::new(std::mem::replace(&mut low, high), high));
            Interval::new(-GENTLE_LOSS, GENTLE_LOSS).contains(loss)
                && Interval::new(-GENTLE_SLOPE, GENTLE_SLOPE).contains(slope)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::landscape::Piece;

    fn range(piece: Piece, scale: f64) -> Interval {
        Shape::of_pieces(&[piece], scale).unwrap().gentle_range(0.0)
    }

    #[test]
    fn a_bowls_range_ends_just_short_of_the_root_of_the_gentle_loss() {
        let Interval { low, high } = range(Piece::QuadBowl, -1.0);
        for end in [-low, high] {
            assert!((0.9..1.0).contains(&(end / GENTLE_LOSS.sqrt())), "{end}");
        }
    }

    #[test]
    fn a_start_that_is_too_steep_has_no_range() {
        assert!(!range(Piece::Line, 1e21).contains(0.0.into()));
    }
}
