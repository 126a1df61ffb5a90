//! Eight numbers as one [`Real`], whose square root leaves the processor's divider free.
//!
//! Most adaptive rules take a root and then divide, and one slow unit does both. With AVX-512 the
//! root comes from Newton's method instead. An exact test confirms its every bit. This pays on
//! Intel's processors only: AMD's divider is the faster way there.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Real;
use super::aligned::LINE;
use super::block::each;

#[derive(Clone, Copy)]
pub(crate) struct Wide(pub [f64; LINE]);

macro_rules! lane_by_lane {
    ($($operation:ident $method:ident),*) => {$(
        impl $operation for Wide {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each(|lane| self.0[lane].$method(other.0[lane])))
            }
        }
    )*};
}

lane_by_lane!(Add add, Sub sub, Mul mul, Div div);

impl From<f64> for Wide {
    #[inline(always)]
    fn from(number: f64) -> Self {
        Self([number; LINE])
    }
}

impl Neg for Wide {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(each(|lane| -self.0[lane]))
    }
}

impl Real for Wide {
    #[inline(always)]
    fn select(self, bound: Self, then: Self, otherwise: Self) -> Self {
        Self(each(|lane| self.0[lane].select(bound.0[lane], then.0[lane], otherwise.0[lane])))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V4::try_new()
            && let Some(roots) = roots_by_newton(simd, self.0)
        {
            return Self(roots);
        }
        Self(each(|lane| self.0[lane].sqrt()))
    }

    #[inline(always)]
    fn exp(self) -> Self {
        Self(each(|lane| Real::exp(self.0[lane])))
    }

    #[inline(always)]
    fn ln(self) -> Self {
        Self(each(|lane| Real::ln(self.0[lane])))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(each(|lane| self.0[lane].abs()))
    }
}

/// The correctly rounded roots, unless one is in doubt, as those of 0 and infinity are.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn roots_by_newton(simd: pulp::x86::V4, squares: [f64; LINE]) -> Option<[f64; LINE]> {
    use pulp::{cast, f64x8};

    let (square, half): (f64x8, _) = (cast(squares), simd.splat_f64x8(0.5));
    let inverse: f64x8 = cast(simd.avx512f._mm512_rsqrt14_pd(cast(square)));
    let (root, half_inverse) = (simd.mul_f64x8(square, inverse), simd.mul_f64x8(half, inverse));
    let error = simd.negate_mul_add_f64x8(root, half_inverse, half);
    let half_inverse = simd.mul_add_f64x8(half_inverse, error, half_inverse);
    let mut root = simd.mul_add_f64x8(root, error, root);
    for _ in 0..2 {
        let rest = simd.negate_mul_add_f64x8(root, root, square);
        root = simd.mul_add_f64x8(rest, half_inverse, root);
    }
    // Tuckerman's test: the square lies between the root's products with its two neighbours.
    let (one, zero) = (simd.splat_u64x8(1), simd.splat_f64x8(0.0));
    let below = cast(simd.wrapping_sub_u64x8(cast(root), one));
    let above = cast(simd.wrapping_add_u64x8(cast(root), one));
    let is_over = simd.cmp_lt_f64x8(simd.mul_sub_f64x8(root, below, square), zero);
    let is_under = simd.cmp_gt_f64x8(simd.mul_sub_f64x8(root, above, square), zero);
    (is_over.0 & is_under.0 == u8::MAX).then_some(cast(root))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    fn assert_exact(squares: [f64; LINE]) {
        let bits = |root: f64| (!root.is_nan()).then_some(root.to_bits());
        assert_eq!(
            Wide(squares).sqrt().0.map(bits),
            squares.map(f64::sqrt).map(bits),
            "{squares:?}"
        );
    }

    #[test]
    fn roots_have_the_bits_of_the_processors_own() {
        let mut random = Pcg64::seed_from_u64(0);
        for _ in 0..100_000 {
            let squares = each(|_| f64::from_bits(random.random::<u64>() >> 1));
            assert_exact(squares);
            // Roots that are exact, or nearly halfway between two numbers, are the hardest to round.
            let root = squares[0].sqrt();
            for square in [root * root, root * root.next_up()] {
                [square.next_down(), square, square.next_up()]
                    .into_iter()
                    .for_each(|near| assert_exact([near; LINE]));
            }
        }
        for power in (-1074..1024).map(|twos| libm::scalbn(1.0, twos)) {
            [power.next_down(), power, power.next_up()]
                .into_iter()
                .for_each(|near| assert_exact([near; LINE]));
        }
        for odd in [0.0, -0.0, -1.0, f64::MAX, f64::INFINITY, f64::NAN] {
            assert_exact([2.0, 3.0, odd, 5.0, 6.0, 7.0, 8.0, 9.0]);
        }
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn ordinary_roots_are_not_in_doubt() {
        let Some(simd) = pulp::x86::V4::try_new() else { return };
        for step in 1..1000 {
            let squares = each(|lane| f64::from(step) * libm::exp10(lane as f64 * 20.0 - 70.0));
            assert!(roots_by_newton(simd, squares).is_some(), "{squares:?}");
        }
    }
}
