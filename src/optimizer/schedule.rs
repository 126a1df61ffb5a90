//! Learning-rate schedules for [`minimize`](crate::minimize).

use std::f64::consts::PI;

/// Gives the learning rate of each step. It may keep state, and any `FnMut(usize) -> f64` is one.
pub trait Schedule {
    /// The rate for the next step, after `steps` have been taken. Called once for each step.
    fn rate(&mut self, steps: usize) -> f64;
}

impl<F: FnMut(usize) -> f64> Schedule for F {
    fn rate(&mut self, steps: usize) -> f64 {
        self(steps)
    }
}

/// Always `rate`.
pub fn fixed(rate: f64) -> impl Schedule {
    move |_| rate
}

/// `rate / (1 + decay t)`.
pub fn inverse_time(rate: f64, decay: f64) -> impl Schedule {
    move |t| rate / (1.0 + decay * t as f64)
}

/// `rate / sqrt(1 + t)`.
pub fn inverse_sqrt(rate: f64) -> impl Schedule {
    move |t| rate / (1.0 + t as f64).sqrt()
}

/// `rate factor^t`.
pub fn exponential(rate: f64, factor: f64) -> impl Schedule {
    staircase(rate, factor, 1)
}

/// `rate`, multiplied by `factor` after every `every` steps, or never if that is 0.
pub fn staircase(rate: f64, factor: f64, every: usize) -> impl Schedule {
    move |t: usize| rate * libm::pow(factor, t.checked_div(every).unwrap_or(0) as f64)
}

/// A straight line from `rate` to `last` over `steps` steps, and `last` from then on.
pub fn linear(rate: f64, last: f64, steps: usize) -> impl Schedule {
    move |t| rate + (last - rate) * elapsed(t, steps)
}

/// Half a cosine from `rate` to `last` over `steps` steps, and `last` from then on.
pub fn cosine(rate: f64, last: f64, steps: usize) -> impl Schedule {
    move |t| last + (rate - last) * (1.0 + libm::cos(PI * elapsed(t, steps))) / 2.0
}

fn elapsed(t: usize, steps: usize) -> f64 {
    if t < steps { t as f64 / steps as f64 } else { 1.0 }
}
