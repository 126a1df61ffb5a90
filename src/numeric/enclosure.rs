//! Interval arithmetic: ranges of floats that enclose what the same operations give on `f64`.
//!
//! Rounding to nearest never reverses an order, so the rounded result of an operation lies between
//! its rounded results at the operands' ends. `exp` and `ln` are not known to keep order in their
//! last bits, and are widened outwards.

use std::ops::{Add, Div, Mul, Neg, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Real;

/// Over twenty times the relative error of `exp` and `ln`.
const ELEMENTARY_SLACK: f64 = 1e-14;

/// Every float from the first number to the second. Both zeros count as one number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "[f64; 2]", try_from = "[f64; 2]")]
#[schemars(with = "[f64; 2]", rename = "Interval")]
pub(crate) struct Enclosure {
    pub low: f64,
    pub high: f64,
}

impl Enclosure {
    /// Any float at all, NaN included. Its ends fail every comparison.
    pub const UNKNOWN: Self = Self::new(f64::NAN, f64::NAN);
    pub const FINITE: Self = Self::new(f64::MIN, f64::MAX);

    #[inline(always)]
    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    #[inline(always)]
    pub fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    #[inline(always)]
    pub fn is_point(self) -> bool {
        self.low == self.high
    }

    #[inline(always)]
    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn middle(self) -> f64 {
        self.low.midpoint(self.high)
    }

    /// The least interval that holds both, neither of which may be unknown.
    #[inline(always)]
    pub fn hull(self, other: Self) -> Self {
        Self::new(lesser(self.low, other.low), greater(self.high, other.high))
    }

    /// What is in both, neither of which may be unknown.
    #[inline(always)]
    pub fn overlap(self, other: Self) -> Option<Self> {
        let both = Self::new(greater(self.low, other.low), lesser(self.high, other.high));
        (both.low <= both.high).then_some(both)
    }

    /// The floats up to `at`, and those above it.
    #[inline(always)]
    pub fn cut(self, at: f64) -> [Option<Self>; 2] {
        if self.high <= at {
            [Some(self), None]
        } else if self.low <= at {
            [Some(Self::new(self.low, at)), Some(Self::new(at.next_up(), self.high))]
        } else {
            [None, Some(self)]
        }
    }

    /// How many floats lie above the lowest.
    pub fn floats(self) -> u64 {
        rank(self.high).abs_diff(rank(self.low))
    }

    /// The float with as many below it as above, which bisects magnitudes rather than lengths.
    pub fn median(self) -> f64 {
        let rank = rank(self.low) + (self.floats() / 2) as i64;
        f64::from_bits(rank.unsigned_abs()).copysign(rank as f64)
    }

    #[inline(always)]
    fn is_unknown(self) -> bool {
        self.low.is_nan() || self.high.is_nan()
    }

    /// Where an end is infinite, a NaN such as 0 times infinity may hide between the ends.
    #[inline(always)]
    fn between(a: f64, b: f64) -> Self {
        match (a.is_finite() && b.is_finite()) || a == b {
            true => Self::new(lesser(a, b), greater(a, b)),
            false => Self::UNKNOWN,
        }
    }

    #[inline(always)]
    fn by_corners(self, other: Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        let (a, b) = (operation(self.low, other.low), operation(self.low, other.high));
        let (c, d) = (operation(self.high, other.low), operation(self.high, other.high));
        if (0.0 * a + 0.0 * b) + (0.0 * c + 0.0 * d) == 0.0 {
            Self::new(lesser(lesser(a, b), lesser(c, d)), greater(greater(a, b), greater(c, d)))
        } else if a == b && b == c && c == d {
            a.into()
        } else {
            Self::UNKNOWN
        }
    }

    #[inline(always)]
    fn by_rising(self, function: impl Fn(f64) -> f64) -> Self {
        let low = function(self.low);
        if self.is_point() {
            return low.into();
        }
        let high = function(self.high);
        Self::between(low - ELEMENTARY_SLACK * low.abs(), high + ELEMENTARY_SLACK * high.abs())
    }
}

#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// A float's place among all floats, with 0 at 0.
fn rank(number: f64) -> i64 {
    let size = number.abs().to_bits() as i64;
    if number < 0.0 { -size } else { size }
}

impl From<f64> for Enclosure {
    #[inline(always)]
    fn from(number: f64) -> Self {
        Self::new(number, number)
    }
}

impl From<Enclosure> for [f64; 2] {
    fn from(interval: Enclosure) -> Self {
        [interval.low + 0.0, interval.high + 0.0]
    }
}

impl TryFrom<[f64; 2]> for Enclosure {
    type Error = String;

    fn try_from([low, high]: [f64; 2]) -> Result<Self, String> {
        let interval = Self::new(low, high);
        let sound = interval.is_finite() && low <= high;
        sound.then_some(interval).ok_or_else(|| format!("[{low}, {high}] is not a finite range"))
    }
}

impl Add for Enclosure {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::between(self.low + other.low, self.high + other.high)
    }
}

impl Sub for Enclosure {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::between(self.low - other.high, self.high - other.low)
    }
}

impl Neg for Enclosure {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl Mul for Enclosure {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.by_corners(other, f64::mul)
    }
}

impl Div for Enclosure {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        match other.low > 0.0 || other.high < 0.0 {
            true => self.by_corners(other, f64::div),
            false => Self::UNKNOWN,
        }
    }
}

impl Real for Enclosure {
    #[inline(always)]
    fn select(self, bound: Self, then: Self, otherwise: Self) -> Self {
        if self.high < bound.low {
            then
        } else if self.low >= bound.high {
            otherwise
        } else if then.is_unknown() || otherwise.is_unknown() {
            Self::UNKNOWN
        } else {
            then.hull(otherwise)
        }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self::between(self.low.sqrt(), self.high.sqrt())
    }

    #[inline(always)]
    fn exp(self) -> Self {
        self.by_rising(Real::exp)
    }

    #[inline(always)]
    fn ln(self) -> Self {
        self.by_rising(Real::ln)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        match self.low < 0.0 && self.high > 0.0 {
            true => Self::new(0.0, greater(-self.low, self.high)),
            false => Self::between(self.low.abs(), self.high.abs()),
        }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        match self.is_unknown() || other.is_unknown() {
            true => Self::UNKNOWN,
            false => Self::new(greater(self.low, other.low), greater(self.high, other.high)),
        }
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        -(-self).max(-other)
    }

    #[inline(always)]
    fn square(self) -> Self {
        let size = self.abs();
        Self::between(size.low * size.low, size.high * size.high)
    }
}

#[cfg(test)]
mod tests;
