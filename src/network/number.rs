//! The number formats that networks compute in.

use std::f32::consts::LOG2_E;
use std::ops::Neg;

use num_traits::NumAssign;
use pulp::Simd;
use pulp::bytemuck::Pod;

use crate::numeric::elementary;

/// `f64` or `f32`, with operations that give the same bits on any instruction set.
pub(super) trait Number:
    Pod + NumAssign + Neg<Output = Self> + PartialOrd + Into<f64>
{
    type Vector<S: Simd>: Copy;

    fn of(number: f64) -> Self;
    fn exponential(self) -> Self;
    fn root(self) -> Self;
    fn vectors<S: Simd>(numbers: &[Self]) -> &[Self::Vector<S>];
    fn vectors_mut<S: Simd>(numbers: &mut [Self]) -> &mut [Self::Vector<S>];
    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    /// `a * b + c`, rounded once.
    fn fused<S: Simd>(simd: S, abc: [Self::Vector<S>; 3]) -> Self::Vector<S>;

    #[inline(always)]
    fn lanes<S: Simd>() -> usize {
        size_of::<Self::Vector<S>>() / size_of::<Self>()
    }

    /// A NaN in `self` is kept.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self < other { other } else { self }
    }
}

macro_rules! number {
    ($number:ty, $exp:path, $vector:ident, $view:ident, $view_mut:ident, $splat:ident, $fused:ident) => {
        impl Number for $number {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn of(number: f64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn exponential(self) -> Self {
                $exp(self)
            }

            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }

            #[inline(always)]
            fn vectors<S: Simd>(numbers: &[Self]) -> &[S::$vector] {
                S::$view(numbers).0
            }

            #[inline(always)]
            fn vectors_mut<S: Simd>(numbers: &mut [Self]) -> &mut [S::$vector] {
                S::$view_mut(numbers).0
            }

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector {
                simd.$splat(self)
            }

            #[inline(always)]
            fn fused<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$fused(a, b, c)
            }
        }
    };
}

number!(f64, elementary::exp, f64s, as_simd_f64s, as_mut_simd_f64s, splat_f64s, mul_add_f64s);
number!(f32, short_exp, f32s, as_simd_f32s, as_mut_simd_f32s, splat_f32s, mul_add_f32s);

/// Exponents count as at most this large, which keeps what follows clear of slow subnormal numbers.
const LARGEST_EXPONENT: f32 = 50.0;

#[inline(always)]
fn short_exp(x: f32) -> f32 {
    // Adding this rounds a small number to an integer, and leaves that integer in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    // In two parts, the first of which times a small integer is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = x.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let twos = ROUNDER - rounded;
    let r = twos.mul_add(LN_2[1], twos.mul_add(LN_2[0], x));
    let mut series = 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = r.mul_add(series, coefficient);
    }
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_exp_is_near_libm() {
        for x in (-50_000..=50_000).map(|step| step as f32 / 1e3) {
            assert!((f64::from(short_exp(x)) / libm::exp(x.into()) - 1.0).abs() < 3e-7, "{x}");
        }
        assert!(short_exp(f32::NAN).is_nan() && short_exp(f32::NEG_INFINITY) < 1e-21);
    }
}
