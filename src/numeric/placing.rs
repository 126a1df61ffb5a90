//! Moves lanes to other coordinates and finds their range, with explicit vectors: the compiler makes
//! none for the least and the greatest of floats.

use pulp::{Simd, WithSimd};

use super::interval::Interval;

/// Writes `sign * (x - anchor) - offset` to `points`, and gives the range of those whose `status`
/// is 0: none if there are none, and unknown if any is not finite. The other lanes get the point of
/// one that counts. The slices hold whole vectors.
pub(crate) struct Placing<'a> {
    pub x: &'a [f64],
    pub anchor: &'a [f64],
    pub status: &'a [f64],
    pub sign: f64,
    pub offset: f64,
    pub points: &'a mut [f64],
}

impl WithSimd for Placing<'_> {
    type Output = Option<Interval>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Option<Interval> {
        let Self { x, anchor, status, sign, offset, points } = self;
        // One lane that counts stands in for all that do not.
        let lane = status.iter().position(|&status| status == 0.0)?;
        let stand_in = simd.splat_f64s(sign * (x[lane] - anchor[lane]) - offset);
        let (sign, offset, zero) =
            (simd.splat_f64s(sign), simd.splat_f64s(offset), simd.splat_f64s(0.0));
        let (mut low, mut high, mut flaws) = (stand_in, stand_in, zero);
        let vectors = |numbers| S::as_simd_f64s(numbers).0.iter().copied();
        let given = vectors(x).zip(vectors(anchor)).zip(vectors(status));
        for (((x, anchor), status), place) in given.zip(S::as_mut_simd_f64s(points).0) {
            let point = simd.sub_f64s(simd.mul_f64s(sign, simd.sub_f64s(x, anchor)), offset);
            let point = simd.select_f64s(simd.equal_f64s(status, zero), point, stand_in);
            (low, high) = (simd.min_f64s(low, point), simd.max_f64s(high, point));
            flaws = simd.or_f64s(flaws, simd.sub_f64s(point, point));
            *place = point;
        }
        let range = Interval::new(simd.reduce_min_f64s(low), simd.reduce_max_f64s(high));
        Some(if simd.reduce_sum_f64s(flaws) == 0.0 { range } else { Interval::UNKNOWN })
    }
}
