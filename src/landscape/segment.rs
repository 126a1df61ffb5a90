//! The three closed forms that every piece is cut into.

use serde::Serialize;

use crate::numeric::Real;

/// A stretch of a shape on which one formula holds. It ends where the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Segment {
    /// Where it begins. A shape's first segment also runs on to the left of this.
    pub from: f64,
    /// Whether the slope jumps at `from`, so that the gradient there is 0.
    pub kink: bool,
    /// The loss at `from`.
    pub value: f64,
    pub form: Form,
}

/// The slope at a distance `u` past the segment's beginning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Form {
    /// `slope + curvature u`
    Quadratic { slope: f64, curvature: f64 },
    /// `slope exp(rate u)`, with `height = slope / rate`
    Exponential { slope: f64, rate: f64, height: f64 },
    /// `gain z exp(-z²)` at `z = z0 + rate u`, with `height = gain / (2 rate)` and `bell0 = exp(-z0²)`
    Gaussian { gain: f64, z0: f64, rate: f64, height: f64, bell0: f64 },
}

impl Form {
    pub fn line(slope: f64) -> Self {
        Self::Quadratic { slope, curvature: 0.0 }
    }

    pub fn exponential(slope: f64, rate: f64) -> Self {
        Self::Exponential { slope, rate, height: slope / rate }
    }

    pub fn gaussian(slope: f64, z0: f64, rate: f64) -> Self {
        let bell0 = Real::exp(-z0 * z0);
        let gain = slope / (z0 * bell0);
        Self::Gaussian { gain, z0, rate, height: gain / (2.0 * rate), bell0 }
    }
}

impl Segment {
    #[inline(always)]
    pub(super) fn is_kink_at(&self, x: f64) -> bool {
        self.kink && x == self.from
    }

    /// The same as a number to compare with, which is NaN if there is no kink.
    #[inline(always)]
    pub(super) fn kink_point(&self) -> f64 {
        if self.kink { self.from } else { f64::NAN }
    }

    /// The slope of a line, if it has the same bits at every point. That of -0 has not.
    #[inline(always)]
    pub(super) fn constant_slope(&self) -> Option<f64> {
        let Form::Quadratic { slope, curvature: 0.0 } = self.form else { return None };
        (slope != 0.0 || slope.is_sign_positive()).then_some(slope)
    }

    /// Calls `work` from a place of its own for each form, so that its loops need not match.
    #[inline(always)]
    pub(super) fn by_form(self, work: impl FnOnce(Self)) {
        match self.form {
            Form::Quadratic { .. } => work(self),
            Form::Exponential { .. } => work(self),
            Form::Gaussian { .. } => work(self),
        }
    }

    /// The loss and the slope at `x`. The loss is NaN where `x` is not finite.
    #[inline(always)]
    pub fn at<T: Real>(&self, x: T) -> (T, T) {
        match self.form {
            Form::Quadratic { .. } => self.given(x, x),
            Form::Exponential { .. } | Form::Gaussian { .. } => {
                self.given(x, self.exponent(x).exp())
            }
        }
    }

    /// What a curved form takes the exponential of at `x`.
    #[inline(always)]
    pub(super) fn exponent<T: Real>(&self, x: T) -> T {
        let (of, u) = (T::from, x - T::from(self.from));
        match self.form {
            Form::Quadratic { .. } => of(0.0),
            Form::Exponential { rate, .. } => of(rate) * u,
            Form::Gaussian { z0, rate, .. } => -(of(z0) + of(rate) * u).square(),
        }
    }

    /// [`at`](Self::at), given that exponential.
    #[inline(always)]
    pub(super) fn given<T: Real>(&self, x: T, growth: T) -> (T, T) {
        let (of, u) = (T::from, x - T::from(self.from));
        let base = of(self.value) + of(0.0) * u;
        match self.form {
            Form::Quadratic { slope, curvature } => (
                of(self.value) + u * (of(slope) + of(0.5 * curvature) * u),
                of(slope) + of(curvature) * u,
            ),
            Form::Exponential { slope, height, .. } => {
                (base + of(height) * (growth - of(1.0)), of(slope) * growth)
            }
            Form::Gaussian { gain, z0, rate, height, bell0 } => {
                let z = of(z0) + of(rate) * u;
                (base + of(height) * (of(bell0) - growth), of(gain) * (z * growth))
            }
        }
    }
}
