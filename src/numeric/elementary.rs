//! `exp` and `ln` without branches or fused operations, so that they vectorise and give the same
//! bits everywhere. Both are within 2 ulp.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// ln 2 in two parts, the first of which times a small integer is exact.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding this rounds a small number to an integer, and leaves that integer in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
/// The coefficients of the polynomial that meets `(exp(r) - 1 - r) / r²` at ten Chebyshev nodes
/// between -ln 2 / 2 and ln 2 / 2. Taylor's series would need two more.
const HIGHER_TERMS: [f64; 10] = [
    0.500_000_000_000_000_1,
    0.166_666_666_666_666_69,
    0.041_666_666_666_624_16,
    0.008_333_333_333_330_065,
    0.001_388_888_891_719_841_9,
    0.000_198_412_698_630_418_51,
    2.480_152_131_972_762e-5,
    2.755_726_847_827_900_4e-6,
    2.762_007_713_646_922e-7,
    2.510_037_679_881_25e-8,
];
/// Below this `exp` is taken as 0, since arithmetic on subnormal numbers is very slow.
pub(crate) const EXP_UNDERFLOW: f64 = -708.0;

#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    let (remainder, half_power) = reduce_any(x);
    restore(remainder, higher_terms(remainder), half_power)
}

/// Whether [`exp`] of it is far from both ends of the floats.
#[inline(always)]
pub(crate) fn is_moderate(exponent: f64) -> bool {
    exponent.abs() < -EXP_UNDERFLOW
}

/// [`exp`] of every number, in three passes: one long chain of operations would not overlap with
/// the next. If they are `moderate`, any that [is not](is_moderate) gets a wrong answer.
#[inline(always)]
pub(crate) fn exp_each(numbers: &mut [f64], moderate: bool, [powers, terms]: [&mut [f64]; 2]) {
    let pairs = numbers.iter_mut().zip(&mut *powers);
    if moderate {
        for (number, half_power) in pairs {
            (*number, *half_power) = reduce(*number);
        }
    } else {
        for (number, half_power) in pairs {
            (*number, *half_power) = reduce_any(*number);
        }
    }
    for (term, &remainder) in terms.iter_mut().zip(&*numbers) {
        *term = higher_terms(remainder);
    }
    for ((number, &term), &half_power) in numbers.iter_mut().zip(&*terms).zip(&*powers) {
        *number = restore(*number, term, half_power);
    }
}

/// Splits `x` into `r + n ln 2`, and gives `r` and half of 2^n, since 2^1024 has no bit pattern.
#[inline(always)]
fn reduce(x: f64) -> (f64, f64) {
    let rounded = x * LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let half_power = f64::from_bits(rounded.to_bits().wrapping_add(1022) << 52);
    ((x - twos * LN_2_HIGH) - twos * LN_2_LOW, half_power)
}

/// The same where the answer may overflow or underflow.
#[inline(always)]
fn reduce_any(x: f64) -> (f64, f64) {
    let (remainder, half_power) = reduce(if x > 710.0 { 710.0 } else { x });
    let unless_underflow = |number| if x < EXP_UNDERFLOW { 0.0 } else { number };
    (unless_underflow(remainder), unless_underflow(half_power))
}

/// `(exp(r) - 1 - r) / r²`, in pairs so that the products do not wait on each other.
#[inline(always)]
fn higher_terms(r: f64) -> f64 {
    let pair = |degree: usize| HIGHER_TERMS[degree] + r * HIGHER_TERMS[degree + 1];
    let r2 = r * r;
    let r4 = r2 * r2;
    (pair(0) + r2 * pair(2)) + r4 * ((pair(4) + r2 * pair(6)) + r4 * pair(8))
}

#[inline(always)]
fn restore(r: f64, higher_terms: f64, half_power: f64) -> f64 {
    let series = 1.0 + (r + r * r * higher_terms);
    (series + series) * half_power
}

#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    const MANTISSA: u64 = (1 << 52) - 1;
    let subnormal = x < f64::MIN_POSITIVE;
    let normal = if subnormal { x * (1u64 << 54) as f64 } else { x };

    // x = 2^twos (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
    let shifted = normal.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let biased = f64::from_bits(ROUNDER.to_bits() + (shifted >> 52)) - ROUNDER;
    let twos = biased - if subnormal { 1077.0 } else { 1023.0 };
    let f = f64::from_bits((shifted & MANTISSA) + FRAC_1_SQRT_2.to_bits()) - 1.0;

    // ln(1 + f) = 2 atanh(s) = f - s (f - tail).
    let s = f / (2.0 + f);
    let z = s * s;
    let z2 = z * z;
    let z4 = z2 * z2;
    let low = (2.0 / 3.0 + z * (2.0 / 5.0)) + z2 * (2.0 / 7.0 + z * (2.0 / 9.0));
    let middle = (2.0 / 11.0 + z * (2.0 / 13.0)) + z2 * (2.0 / 15.0 + z * (2.0 / 17.0));
    let tail = z * (low + z4 * (middle + z4 * (2.0 / 19.0 + z * (2.0 / 21.0))));
    let logarithm = twos * LN_2_HIGH + (f - (s * (f - tail) - twos * LN_2_LOW));

    let outside = if x < 0.0 { f64::NAN } else { x };
    let outside = if x == 0.0 { f64::NEG_INFINITY } else { outside };
    if x > 0.0 && x < f64::INFINITY { logarithm } else { outside }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ulps(a: f64, b: f64) -> u64 {
        a.to_bits().abs_diff(b.to_bits())
    }

    #[test]
    fn exp_is_within_two_ulp_of_libm() {
        for i in 0..=400_000 {
            let x = -708.0 + f64::from(i) * (1417.7 / 400_000.0);
            assert!(ulps(exp(x), libm::exp(x)) <= 2, "exp({x})");
        }
    }

    #[test]
    fn ln_is_within_two_ulp_of_libm() {
        let wide = (0..100_000).map(|i| libm::exp(-744.0 + f64::from(i) * 0.014_53));
        for x in wide.chain((1..100_000).map(|i| f64::from(i) * 3e-5)) {
            assert!(ulps(ln(x), libm::log(x)) <= 2, "ln({x})");
        }
    }

    #[test]
    fn the_ends_of_the_range_are_exact() {
        let inf = f64::INFINITY;
        assert_eq!([0.0, -inf, -800.0, 710.0, inf].map(exp), [1.0, 0.0, 0.0, inf, inf]);
        assert_eq!([1.0, 0.0, inf].map(ln), [0.0, -inf, inf]);
        assert!(exp(f64::NAN).is_nan() && ln(f64::NAN).is_nan() && ln(-1.0).is_nan());
    }
}
