//! A range around many points, from the upper halves of their bits: the compiler makes vectors for
//! the greatest of integers, but not of floats.

use pulp::bytemuck::cast_slice;

use super::interval::Interval;

const UPPER: usize = cfg!(target_endian = "little") as usize;
/// The least that a range reaches to either side of 0, so that squares of its ends are not
/// subnormal, which is very slow.
const LEAST: f64 = 1e-100;

/// A range that holds 0 and every point, and is not finite if one of them is not. Points whose
/// `status` is not 0 are left out.
#[inline(always)]
pub(crate) fn extent(points: &[f64], status: Option<&[f64]>) -> Interval {
    let Some(status) = status else { return around(upper_halves(points)) };
    around(upper_halves(points).zip(upper_halves(status)).map(
        #[inline(always)]
        |(point, status)| if status == 0 { point } else { 0 },
    ))
}

/// Loaded as halves, since the compiler gives a vector as many lanes as the widest type allows.
#[inline(always)]
fn upper_halves(numbers: &[f64]) -> impl Iterator<Item = u32> {
    cast_slice::<f64, [u32; 2]>(numbers).iter().map(|halves| halves[UPPER])
}

#[inline(always)]
fn around(uppers: impl Iterator<Item = u32>) -> Interval {
    let upper = |point: f64| (point.to_bits() >> 32) as u32;
    // Read with a sign, the bits put positive numbers last. Without one, negative numbers.
    let (mut positive, mut negative) = (upper(LEAST).cast_signed(), upper(-LEAST));
    for upper in uppers {
        (positive, negative) = (positive.max(upper.cast_signed()), negative.max(upper));
    }
    let outermost = |upper: u32| f64::from_bits(u64::from(upper) << 32 | u64::from(u32::MAX));
    Interval::new(outermost(negative), outermost(positive.cast_unsigned()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn an_extent_holds_its_points_closely(points in prop::collection::vec(prop::num::f64::ANY, 0..6)) {
            let range = extent(&points, None);
            prop_assert_eq!(range.is_finite(), points.iter().all(|point| point.is_finite()));
            if range.is_finite() {
                let exact = points.iter().fold(Interval::from(0.0), |hull, &point| hull.hull(point.into()));
                let slack = |end: f64| end.abs() * 1e-6 + 2.0 * LEAST;
                prop_assert!(range.contains(exact));
                prop_assert!(exact.low - range.low <= slack(exact.low));
                prop_assert!(range.high - exact.high <= slack(exact.high));
            }
        }
    }
}
