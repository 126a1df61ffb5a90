//! Medians, and failure rates with exact intervals.

use schemars::JsonSchema;
use serde::Serialize;
use statrs::distribution::{Beta, ContinuousCDF};

use super::text::rounded;

/// The median, which is NaN for no values. Reorders them.
pub(crate) fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return f64::NAN;
    }
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 {
        return upper;
    }
    below.iter().copied().fold(f64::NEG_INFINITY, f64::max).midpoint(upper)
}

pub(crate) fn median_of(values: impl IntoIterator<Item = f64>) -> f64 {
    median(&mut values.into_iter().collect::<Vec<_>>())
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
    sum / count
}

/// How often something happened in independent trials, with its Clopper-Pearson interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rate {
    /// Trials in which it happened.
    pub count: u64,
    /// All trials.
    pub trials: u64,
    /// `count / trials`.
    pub rate: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
    /// The interval's two-sided confidence.
    pub confidence: f64,
}

impl Rate {
    pub(crate) fn new(count: usize, trials: usize, confidence: f64) -> Self {
        let [low, high] = clopper_pearson(count as f64, (trials - count) as f64, confidence);
        let rate = count as f64 / trials as f64;
        Self { count: count as u64, trials: trials as u64, rate, low, high, confidence }
    }
}

/// The two-sided interval of a rate. The counts need not be whole.
pub(crate) fn clopper_pearson(hits: f64, misses: f64, confidence: f64) -> [f64; 2] {
    let tail = (1.0 - confidence) / 2.0;
    let end = |a, b, below| Beta::new(a, b).map(|beta| quantile(&beta, below, 1.0));
    [
        end(hits, misses + 1.0, tail).unwrap_or(0.0),
        end(hits + 1.0, misses, 1.0 - tail).unwrap_or(1.0),
    ]
}

/// A quantile between 0 and `most`. Bisects, as statrs's own inverse stops at an absolute error too
/// coarse for rare failures. Six digits are kept, because statrs calls the platform's `exp`, whose
/// last bits vary.
pub(crate) fn quantile(of: &impl ContinuousCDF<f64, f64>, below: f64, most: f64) -> f64 {
    let (mut low, mut high) = (0.0_f64, most);
    for _ in 0..80 {
        let middle = low.midpoint(high);
        if of.cdf(middle) < below { low = middle } else { high = middle }
    }
    rounded(high, 6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_failure_gives_the_closed_form_bound() {
        for trials in [1, 200, 10_000_000] {
            let exact = 1.0 - 0.025_f64.powf(1.0 / trials as f64);
            assert!((Rate::new(0, trials, 0.95).high / exact - 1.0).abs() < 1e-5);
        }
    }

    #[test]
    fn five_of_ten_has_the_tabulated_interval() {
        let rate = Rate::new(5, 10, 0.95);
        assert_eq!((rate.low, rate.high), (0.187086, 0.812914));
    }

    #[test]
    fn a_median_survives_blow_ups() {
        assert_eq!(median_of([4.0, f64::NEG_INFINITY, 1.0, 2.0]), 1.5);
        assert_eq!(median_of([f64::NEG_INFINITY, 1.0]), f64::NEG_INFINITY);
    }
}
