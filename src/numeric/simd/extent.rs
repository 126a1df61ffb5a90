//! A range around many points, from the upper halves of their bits. The vectors are explicit, since
//! the compiler makes none for the greatest of floats, and poor ones for every other integer.

use pulp::bytemuck::{Pod, cast, cast_slice};
use pulp::{Simd, WithSimd};

use super::aligned::LINE;
use super::dispatch;
use crate::numeric::enclosure::Enclosure;

const HALVES: usize = 2 * LINE;
const UPPER: usize = cfg!(target_endian = "little") as usize;
/// The least that a range reaches to either side of 0, so that squares of its ends are not
/// subnormal, which is very slow.
const LEAST: f64 = 1e-100;

/// A range that holds 0 and whole lines of points, and is not finite if one of them is not. Points
/// whose `status` is not 0 are left out.
#[inline(always)]
pub(crate) fn extent(points: &[f64], status: Option<&[f64]>) -> Enclosure {
    dispatch(Extent { points, status })
}

struct Extent<'a> {
    points: &'a [f64],
    status: Option<&'a [f64]>,
}

impl WithSimd for Extent<'_> {
    type Output = Enclosure;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Enclosure {
        let (zero, in_a_line) = (simd.splat_u32s(0), HALVES / S::U32_LANES);
        let lines = |numbers| S::as_simd_u32s(cast_slice(numbers)).0.chunks_exact(in_a_line);
        // Read with a sign, the bits put positive numbers last. Without one, negative numbers. The
        // lower halves go along, since that is cheaper than leaving them out.
        let (mut positive, mut negative) = ([simd.splat_i32s(0); HALVES], [zero; HALVES]);
        let mut meet = {
            #[inline(always)]
            |place: usize, halves: S::u32s| {
                positive[place] = simd.max_i32s(positive[place], cast(halves));
                negative[place] = simd.max_u32s(negative[place], halves);
            }
        };
        match self.status {
            None => {
                for points in lines(self.points) {
                    for (place, &halves) in points.iter().enumerate() {
                        meet(place, halves);
                    }
                }
            }
            Some(status) => {
                for (points, status) in lines(self.points).zip(lines(status)) {
                    for (place, (&halves, &status)) in points.iter().zip(status).enumerate() {
                        meet(place, simd.select_u32s(simd.equal_u32s(status, zero), halves, zero));
                    }
                }
            }
        }
        Enclosure::new(
            outermost(&negative[..in_a_line], -LEAST),
            outermost(&positive[..in_a_line], LEAST),
        )
    }
}

/// The number furthest from 0 whose upper half is the greatest of those of a line and `least`.
#[inline(always)]
fn outermost(line: &[impl Pod], least: f64) -> f64 {
    let mut greatest = (least.to_bits() >> 32) as u32;
    for halves in cast_slice::<_, [u32; 2]>(line) {
        greatest = greatest.max(halves[UPPER]);
    }
    f64::from_bits(u64::from(greatest) << 32 | u64::from(u32::MAX))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn an_extent_holds_its_points_closely(points in prop::collection::vec(prop::num::f64::ANY, 0..6)) {
            let mut lines = vec![0.0; 2 * LINE];
            lines.iter_mut().step_by(3).zip(&points).for_each(|(own, point)| *own = *point);
            let range = extent(&lines, None);
            prop_assert_eq!(format!("{range:?}"), format!("{:?}", pulp::Scalar::new().vectorize(Extent { points: &lines, status: None })));
            prop_assert_eq!(range.is_finite(), points.iter().all(|point| point.is_finite()));
            if range.is_finite() {
                let exact = points.iter().fold(Enclosure::from(0.0), |hull, &point| hull.hull(point.into()));
                let slack = |end: f64| end.abs() * 1e-6 + 2.0 * LEAST;
                prop_assert!(range.contains(exact));
                prop_assert!(exact.low - range.low <= slack(exact.low));
                prop_assert!(range.high - exact.high <= slack(exact.high));
            }
        }
    }
}
