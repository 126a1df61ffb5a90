//! What the links of long relays score.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::cells::Scale;
use super::walks::Walk;
use crate::attractor::Interval;
use crate::attractor::interval::{Mean, sorted_quantile};
use crate::numeric::statistics::median_of;
use crate::score::Settings;

/// How a link drawn from the pool goes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Typical {
    /// The mean score.
    pub mean_score: f64,
    /// The median score.
    pub median_score: f64,
    /// The share of links that diverge.
    pub divergence_rate: f64,
}

impl Typical {
    pub(super) fn of(scores: &[f64], settings: &Settings) -> Self {
        let diverged = scores.iter().filter(|&&score| settings.diverges(score)).count();
        Self {
            mean_score: Mean::of(scores.iter().copied()).value,
            median_score: median_of(scores.iter().copied()),
            divergence_rate: diverged as f64 / scores.len() as f64,
        }
    }
}

/// The scores of one link of the relays, and of the fifth or so of their links just before it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ScoreAtLink {
    /// The link, from 1.
    pub link: usize,
    /// How many relays got this far.
    pub runs: usize,
    /// The score with a quarter of them below it.
    pub lower_quartile: f64,
    /// The score with three quarters below it.
    pub upper_quartile: f64,
    /// Their mean, median and divergence rate.
    #[serde(flatten)]
    pub typical: Typical,
}

/// At links 1, 2, 3, 5, 7, 10, 20 and so on, and at the last.
pub(super) fn by_link(walks: &[Walk], links: usize, settings: &Settings) -> Vec<ScoreAtLink> {
    let round = (0..6).flat_map(|power| [1, 2, 3, 5, 7].map(|digit| digit * 10_usize.pow(power)));
    let at = |link: usize| {
        let reached = walks.iter().filter(|walk| walk.scores.len() >= link).count();
        let near = walks.iter().flat_map(|walk| walk.scores.iter().take(link).skip(link * 4 / 5));
        let scores = near.copied().sorted_unstable_by(f64::total_cmp).collect_vec();
        (reached > 0).then(|| ScoreAtLink {
            link,
            runs: reached,
            lower_quartile: sorted_quantile(&scores, 0.25),
            upper_quartile: sorted_quantile(&scores, 0.75),
            typical: Typical::of(&scores, settings),
        })
    };
    round.take_while(|&link| link < links).chain([links]).map_while(at).collect()
}

/// The second halves of relays that ran to their end.
pub(super) struct LateScores<'a> {
    walks: &'a [&'a Walk],
    settings: Settings,
    sorted: Vec<f64>,
    pub typical: Typical,
}

fn late(walk: &Walk) -> &[f64] {
    &walk.scores[walk.scores.len() / 2..]
}

impl<'a> LateScores<'a> {
    pub fn new(walks: &'a [&'a Walk], settings: Settings) -> Self {
        let scores = walks.iter().flat_map(|walk| late(walk)).copied();
        let sorted = scores.sorted_unstable_by(f64::total_cmp).collect_vec();
        Self { walks, settings, typical: Typical::of(&sorted, &settings), sorted }
    }

    pub fn worst(&self) -> f64 {
        self.sorted[0]
    }

    /// The mean over the runs of each run's own mean of `value`.
    fn over_runs(&self, value: impl Fn(f64) -> f64) -> Mean {
        let own = |walk: &&Walk| Mean::of(late(walk).iter().map(|&score| value(score))).value;
        Mean::of(self.walks.iter().map(own))
    }

    pub fn mean_interval(&self) -> Option<Interval> {
        self.over_runs(|score| score).interval()
    }

    /// Woodruff's: the interval of the share of scores below the median, turned back into scores.
    pub fn median_interval(&self) -> Option<Interval> {
        let below = self.over_runs(|score| f64::from(score < self.typical.median_score));
        let reach = below.interval()?.high - below.value;
        let [low, high] = [-reach, reach].map(|side| sorted_quantile(&self.sorted, 0.5 + side));
        Some(Interval { low, high })
    }

    /// Counts the links as so many independent ones as would vary as much from run to run. Where
    /// that cannot be seen because none diverges, the slowest part of the state stands in.
    pub fn divergence_interval(&self, scales: &[Scale]) -> Interval {
        let rates = self.over_runs(|score| f64::from(self.settings.diverges(score)));
        let (rate, runs, links) = (rates.value, self.walks.len() as f64, self.sorted.len() as f64);
        let independent = if rate > 0.0 && rate < 1.0 {
            let widening =
                rates.errors_for(Interval::TAIL).map_or(f64::NAN, |t| t / Interval::NORMAL_ERRORS);
            rate * (1.0 - rate) / (widening * rates.error * widening * rates.error)
        } else {
            let each =
                scales.iter().enumerate().map(|(at, scale)| self.independent_links(at, scale));
            each.fold(links, f64::min)
        };
        Interval::of_rate(rate, independent.max(runs).min(links))
    }

    /// The variance of one reading over the squared error of its mean.
    fn independent_links(&self, reading: usize, scale: &Scale) -> f64 {
        let series = |walk: &&Walk| {
            let numbers = walk.series(reading, walk.links() / 2..walk.links());
            numbers.map(|number| scale.decades(number)).collect_vec()
        };
        let by_run = Mean::of(self.walks.iter().map(|walk| Mean::of(series(walk)).value));
        let by_link = Mean::of(self.walks.iter().flat_map(series));
        match by_link.error / by_run.error {
            _ if by_link.error < 1e-9 => f64::INFINITY,
            ratio if ratio.is_nan() => 0.0,
            ratio => ratio * ratio * by_link.count as f64,
        }
    }
}
