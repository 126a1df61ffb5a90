//! Intervals that treat whole runs as the independent draws, and so allow for any dependence
//! within a run.

use schemars::JsonSchema;
use serde::Serialize;
use statrs::distribution::StudentsT;

use crate::numeric::Rate;
use crate::numeric::statistics::{clopper_pearson, quantile};

/// A 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Interval {
    /// Its lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Interval {
    pub(super) const CONFIDENCE: f64 = 0.95;
    pub(super) const TAIL: f64 = (1.0 - Self::CONFIDENCE) / 2.0;
    /// How many standard deviations leave that tail of a normal distribution.
    pub(super) const NORMAL_ERRORS: f64 = 1.959_964;

    /// Whether `number` lies in it.
    pub fn contains(&self, number: f64) -> bool {
        (self.low..=self.high).contains(&number)
    }

    /// Clopper and Pearson's interval for a rate, at a number of trials that need not be whole
    /// (Korn and Graubard's method for clustered samples).
    pub(super) fn of_rate(rate: f64, trials: f64) -> Self {
        let [low, high] =
            clopper_pearson(rate * trials, (1.0 - rate) * trials, 1.0 - 2.0 * Self::TAIL);
        Self { low, high }
    }

    /// Fay and Feuer's gamma interval for a probability that is a sum of rare, independent weights.
    /// Its upper end allows for one more of the largest, which may have been missed.
    pub(super) fn of_rare_events(weights: &[f64]) -> Self {
        let largest = weights.iter().copied().fold(0.0, f64::max);
        let sum: f64 = weights.iter().sum();
        let squares: f64 = weights.iter().map(|weight| weight * weight).sum();
        // Wilson and Hilferty's form of the gamma quantile needs no platform function.
        let end = |mean: f64, variance: f64, errors: f64| {
            let spread = variance / (9.0 * mean * mean);
            let root = 1.0 - spread + errors * spread.sqrt();
            (mean * root * root * root).clamp(0.0, 1.0)
        };
        Self {
            low: end(sum, squares, -Self::NORMAL_ERRORS),
            high: end(sum + largest, squares + largest * largest, Self::NORMAL_ERRORS),
        }
    }
}

impl From<Rate> for Interval {
    fn from(Rate { low, high, .. }: Rate) -> Self {
        Self { low, high }
    }
}

/// The mean of independent numbers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mean {
    pub value: f64,
    /// Its standard error, which is NaN for a single number.
    pub error: f64,
    pub count: usize,
}

impl Mean {
    pub fn of(numbers: impl IntoIterator<Item = f64>) -> Self {
        let numbers = Vec::from_iter(numbers);
        let count = numbers.len() as f64;
        let value = numbers.iter().sum::<f64>() / count;
        let squares: f64 = numbers.iter().map(|number| (number - value) * (number - value)).sum();
        Self { value, error: (squares / (count - 1.0) / count).sqrt(), count: numbers.len() }
    }

    /// How many standard errors leave `tail` of Student's distribution beyond them.
    pub fn errors_for(&self, tail: f64) -> Option<f64> {
        let student = StudentsT::new(0.0, 1.0, self.count as f64 - 1.0).ok()?;
        Some(quantile(&student, 1.0 - tail, 1e6))
    }

    pub fn interval(&self) -> Option<Interval> {
        let reach = self.errors_for(Interval::TAIL)? * self.error;
        reach.is_finite().then_some(Interval { low: self.value - reach, high: self.value + reach })
    }

    /// Whether it is over `least` in size, and differs from 0 by more than chance would give once
    /// in 10,000 times.
    pub fn clearly_exceeds(&self, least: f64) -> bool {
        self.value.abs() > least
            && self.errors_for(5e-5).is_some_and(|errors| self.value.abs() > errors * self.error)
    }
}

/// The number with `share` of these sorted ones below it, of which there must be some.
pub(super) fn sorted_quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[((share * sorted.len() as f64) as usize).min(sorted.len() - 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_of_five_has_the_tabulated_width() {
        let interval = Mean::of([1.0, 2.0, 3.0, 4.0, 5.0]).interval().unwrap();
        assert!((interval.high - 3.0 - 2.776445 * 0.5_f64.sqrt()).abs() < 1e-5);
        assert_eq!(Mean::of([1.0]).interval(), None);
    }

    #[test]
    fn ten_equal_events_give_the_tabulated_poisson_interval() {
        let Interval { low, high } = Interval::of_rare_events(&[1e-6; 10]);
        assert!((low - 4.795e-6).abs() < 1e-8 && (high - 18.39e-6).abs() < 1e-8, "{low} {high}");
    }

    #[test]
    fn whole_trials_give_the_tabulated_interval_of_a_rate() {
        assert_eq!(Interval::of_rate(0.5, 10.0), Interval { low: 0.187086, high: 0.812914 });
        assert_eq!(Interval::of_rate(0.0, 10.0), Interval { low: 0.0, high: 0.308497 });
    }
}
