//! What a sweep of rates shows.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::curve::Curve;
use super::sweep::{Point, Sweep};
use crate::numeric::statistics::mean;
use crate::optimizer::Setup;

/// The share of the best score that a good rate reaches.
const GOOD: f64 = 0.95;

/// How a setup trains some networks.
///
/// A run's score is its fall in held-out loss over that of AdamW at its best rate for that network,
/// on the same seeds. A score below -1 counts as -1.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Training {
    /// The setup's name.
    pub optimizer: String,
    /// What else the results depend on, such as the number format.
    pub facts: IndexMap<String, String>,
    /// The rate with the best mean score over the networks. None if the setup has no rate.
    pub best_lr: Option<f64>,
    /// That score, or the score at its own values if it has no rate.
    pub score: f64,
    /// None if it has no rate, or lowers the loss at none.
    pub good_rates: Option<GoodRates>,
    /// The setup's own rate.
    pub own_lr: Option<f64>,
    /// The mean score there, if that rate was tried.
    pub own_score: Option<f64>,
    /// The same for AdamW.
    pub adamw: AdamwTraining,
    /// Every rate tried, from the lowest.
    pub rates: Vec<RateScore>,
    /// The results on each network.
    pub networks: Vec<NetworkTraining>,
    /// The first error that the optimizer raised. Such a run counts as a blow-up.
    pub raised: Option<String>,
    /// How many training steps were taken in all, AdamW's included.
    pub steps: usize,
}

/// The lowest and the highest rate whose mean score is at least 0.95 of the best.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GoodRates {
    /// The lowest.
    pub low: f64,
    /// The highest.
    pub high: f64,
}

/// How AdamW trains the same networks.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct AdamwTraining {
    /// The one rate with the best mean score.
    pub best_lr: Option<f64>,
    /// That score. It is below 1 if the networks' best rates differ.
    pub score: f64,
    /// Its good rates.
    pub good_rates: Option<GoodRates>,
    /// The rates that it was tuned over.
    pub rates: Vec<RateScore>,
}

/// The mean score over the networks at one rate.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RateScore {
    /// None for a setup without a rate.
    pub lr: Option<f64>,
    /// The mean over the seeds.
    pub score: f64,
    /// The worst seed's.
    pub low: f64,
    /// The best seed's.
    pub high: f64,
    /// How many seeds were run.
    pub seeds: usize,
}

/// How a setup trains one network.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct NetworkTraining {
    /// The network's name.
    pub name: String,
    /// The shapes of its tensors.
    pub shapes: Vec<Vec<usize>>,
    /// The length of a run.
    pub steps: usize,
    /// The held-out loss before any training.
    pub start_loss: f64,
    /// The best rate for this network.
    pub best_lr: Option<f64>,
    /// The final held-out loss there.
    pub loss: f64,
    /// The score there.
    pub score: f64,
    /// AdamW's best rate for this network.
    pub adamw_lr: Option<f64>,
    /// AdamW's final loss there, on the same seeds.
    pub adamw_loss: f64,
    /// When the loss first reaches AdamW's final one, if it does. It is measured ten times in a run,
    /// and taken as linear in between.
    pub steps_to_adamw_loss: Option<usize>,
    /// Every rate tried, from the lowest.
    pub rates: Vec<RateLoss>,
    /// Steps and mean losses at the best rate.
    pub curve: Vec<(usize, f64)>,
    /// The same for AdamW.
    pub adamw_curve: Vec<(usize, f64)>,
}

/// The final held-out loss of one network at one rate. It is infinite after a blow-up.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RateLoss {
    /// None for a setup without a rate.
    pub lr: Option<f64>,
    /// The mean over the seeds.
    pub loss: f64,
    /// The best seed's.
    pub low: f64,
    /// The worst seed's.
    pub high: f64,
    /// The mean score over the seeds.
    pub score: f64,
}

impl GoodRates {
    /// The highest over the lowest.
    pub(crate) fn width(&self) -> f64 {
        self.high / self.low
    }
}

fn range(numbers: impl Iterator<Item = f64>) -> (f64, f64) {
    numbers.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| (low.min(x), high.max(x)))
}

fn mean_curve(runs: &[Curve]) -> Vec<(usize, f64)> {
    let point = |at: usize| (runs[0].losses[at].0, mean(runs.iter().map(|run| run.losses[at].1)));
    (0..runs[0].losses.len()).map(point).collect()
}

fn steps_to_reach(curve: &[(usize, f64)], target: f64) -> Option<usize> {
    let &[(from, above), (to, below)] = curve.array_windows().find(|[_, end]| end.1 <= target)?;
    Some(from + ((to - from) as f64 * (above - target) / (above - below)).ceil() as usize)
}

/// What a sweep shows over all networks: the best rate, the good ones, and all.
fn overall(sweep: &Sweep) -> (RateScore, Option<GoodRates>, Vec<RateScore>) {
    let rate = |point: &Point| {
        let by_network: Vec<_> =
            (0..sweep.networks.len()).map(|network| sweep.scores_on(point, network)).collect();
        let of_seed = |seed: usize| mean(by_network.iter().map(|scores| scores[seed]));
        let (low, high) = range((0..point.seeds()).map(of_seed));
        RateScore { lr: point.rate, score: sweep.score(point), low, high, seeds: point.seeds() }
    };
    let rates: Vec<RateScore> = sweep.points.iter().map(rate).collect();
    let best = rates[sweep.best_by(|point| sweep.score(point)).unwrap_or(0)];
    let good = rates.iter().filter(|rate| best.score > 0.0 && rate.score >= GOOD * best.score);
    let (low, high) = range(good.filter_map(|rate| rate.lr));
    (best, (low <= high).then_some(GoodRates { low, high }), rates)
}

impl AdamwTraining {
    fn of(sweep: &Sweep) -> Self {
        let (best, good_rates, rates) = overall(sweep);
        Self { best_lr: best.lr, score: best.score, good_rates, rates }
    }
}

impl Training {
    pub(super) fn of(setup: &Setup, sweep: &Sweep, yardstick: &Sweep) -> Self {
        let (RateScore { lr: best_lr, score, .. }, good_rates, rates) = overall(sweep);
        let own_lr = setup.value("lr");
        Self {
            optimizer: setup.name(),
            facts: setup.facts().into_iter().collect(),
            best_lr,
            score,
            good_rates,
            own_lr,
            own_score: rates.iter().find(|rate| rate.lr == own_lr).map(|rate| rate.score),
            adamw: AdamwTraining::of(yardstick),
            rates,
            networks: (0..sweep.networks.len())
                .map(|network| NetworkTraining::of(network, sweep, yardstick))
                .collect(),
            raised: sweep.all_runs().find_map(|run| run.raised.clone()),
            steps: sweep.all_runs().chain(yardstick.all_runs()).map(|run| run.steps).sum(),
        }
    }

    /// Its own rate if that is good, or else the best.
    pub(crate) fn good_lr(&self) -> Option<f64> {
        let is_good = self.own_score >= Some(GOOD * self.score);
        if is_good || self.good_rates.is_none() { self.own_lr } else { self.best_lr }
    }

    /// The rate to lower `rate` to: the best, or else the lowest good one. None if neither is lower.
    pub(crate) fn lower_than(&self, rate: f64) -> Option<f64> {
        [self.best_lr?, self.good_rates?.low].into_iter().find(|&lower| lower < rate)
    }
}

impl NetworkTraining {
    fn of(index: usize, sweep: &Sweep, yardstick: &Sweep) -> Self {
        let rate = |point: &Point| {
            let losses = || point.runs[index].iter().map(Curve::loss);
            let ((low, high), score) = (range(losses()), sweep.score_on(point, index));
            RateLoss { lr: point.rate, loss: mean(losses()), low, high, score }
        };
        let best = &sweep.points[sweep.best_on(index).unwrap_or(0)];
        let adamw = &yardstick.points[yardstick.best_on(index).unwrap_or(0)];
        let curve = mean_curve(&best.runs[index]);
        let adamw_curve = mean_curve(&adamw.runs[index][..best.seeds()]);
        let (network, adamw_loss) = (&sweep.networks[index], adamw_curve[curve.len() - 1].1);
        let RateLoss { lr, loss, score, .. } = rate(best);
        Self {
            name: network.name().to_owned(),
            shapes: network.tensors().iter().map(|tensor| tensor.shape.clone()).collect(),
            steps: network.steps(),
            start_loss: adamw_curve[0].1,
            best_lr: lr,
            loss,
            score,
            adamw_lr: adamw.rate,
            adamw_loss,
            steps_to_adamw_loss: steps_to_reach(&curve, adamw_loss),
            rates: sweep.points.iter().map(rate).collect(),
            curve,
            adamw_curve,
        }
    }
}
