use std::ops::{Add, Div, Mul, Neg, Sub};

use super::elementary;

/// A number that an update rule can run on: `f64`, or an interval in a proof.
///
/// It has no comparisons, since an interval may lie on both sides. Use [`select`](Self::select) in
/// place of `if`, which also keeps loops over lanes free of branches.
pub trait Real:
    Copy
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// `then` if `self < bound`, else `otherwise`.
    fn select(self, bound: Self, then: Self, otherwise: Self) -> Self;

    /// The square root.
    fn sqrt(self) -> Self;

    /// The exponential.
    fn exp(self) -> Self;

    /// The natural logarithm.
    fn ln(self) -> Self;

    /// The absolute value.
    fn abs(self) -> Self;

    /// The larger of two numbers. A NaN in `self` is kept.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.select(other, other, self)
    }

    /// The smaller of two numbers. A NaN in `self` is kept.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        other.select(self, other, self)
    }

    /// `self * self`, which on an interval is tighter than the product.
    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    /// -1, 0 or 1.
    #[inline(always)]
    fn sign(self) -> Self {
        let zero = Self::from(0.0);
        self.select(zero, Self::from(-1.0), zero.select(self, Self::from(1.0), zero))
    }

    /// The moving average `keep * self + (1 - keep) * sample`.
    #[inline(always)]
    fn blend(self, keep: Self, sample: Self) -> Self {
        keep * self + (Self::from(1.0) - keep) * sample
    }
}

impl Real for f64 {
    #[inline(always)]
    fn select(self, bound: Self, then: Self, otherwise: Self) -> Self {
        if self < bound { then } else { otherwise }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    #[inline(always)]
    fn exp(self) -> Self {
        elementary::exp(self)
    }

    #[inline(always)]
    fn ln(self) -> Self {
        elementary::ln(self)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        f64::abs(self)
    }
}
