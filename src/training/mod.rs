//! The training loop, and how well a setup trains networks at each rate beside tuned AdamW.

mod curve;
mod result;
mod run;
mod sweep;

use itertools::Itertools;

pub use result::{AdamwTraining, GoodRates, NetworkTraining, RateLoss, RateScore, Training};
pub(crate) use run::{History, Run, Start};
pub(crate) use sweep::{LIKELY_GRID, WIDEST_GRID, grid_rate};

use self::curve::Curve;
use self::sweep::{Care, Sweep};
use crate::error::{ensure, last_line};
use crate::network::Network;
use crate::optimizer::Setup;
use crate::score::Gauntlet;
use crate::{Error, Result, limits};

/// About how many runs of a network a sweep and its yardstick take for each seed.
const RUNS_A_SEED: usize = 12;

/// What to train, and at which rates.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TrainOptions {
    /// If empty, the built-in ones.
    pub networks: Vec<Network>,
    /// If empty, two in each decade from 1e-5 to 10, and further if the best lies at an end.
    pub rates: Vec<f64>,
    /// Runs at each rate. By default 5, or fewer for a slow optimizer or network.
    pub seeds: Option<usize>,
    /// Whether to spare work on the rates far from the best.
    pub(crate) is_thrifty: bool,
}

/// `setup` at a rate that training chose, or as it is if none was.
pub(crate) fn at_rate(setup: &Setup, rate: Option<f64>) -> Result<Setup> {
    rate.map_or_else(|| Ok(setup.clone()), |rate| setup.with_value("lr", rate))
}

impl Gauntlet {
    /// Trains networks with a setup at many rates, or at its own values if it has no `lr`.
    pub fn train(&self, setup: &Setup, options: &TrainOptions) -> Result<Training> {
        let networks = &Network::or_built_in(&options.networks)?;
        let budget = setup.abilities().pace.on_networks(networks);
        let seeds = options.seeds.unwrap_or(budget.seeds);
        ensure!(seeds > 0, "--seeds must be at least 1");
        limits::TRAINING_SEEDS.check(seeds)?;
        limits::TRAINING_RATES.check(options.rates.len())?;
        for &rate in &options.rates {
            ensure!(
                rate > 0.0 && rate.is_finite(),
                "a rate must be finite and above 0, not {rate}"
            );
        }
        let rates = options.rates.iter().copied().sorted_by(f64::total_cmp).dedup().collect_vec();
        let runs = if rates.is_empty() { RUNS_A_SEED } else { rates.len() + RUNS_A_SEED / 2 };
        for network in networks {
            network.model().announce((runs * seeds + RUNS_A_SEED / 2) * network.steps())?;
        }

        let gauntlet = &self.remembering_runs();
        let yardstick = Sweep::of_adamw(gauntlet, networks, seeds)?;
        let mut sweep = Sweep::new(gauntlet, setup.clone(), networks, seeds, Some(&yardstick));
        match setup.value("lr") {
            None => sweep.at_own_values()?,
            Some(_) if !rates.is_empty() => sweep.at_rates(&rates)?,
            Some(own) => sweep.explore(
                own,
                match (budget.trains_thoroughly, options.is_thrifty) {
                    (true, false) => Care::Thorough,
                    (true, true) | (false, false) => Care::Sketch,
                    (false, true) => Care::Climb,
                },
            )?,
        }
        if let Some(error) = sweep.error_of_every_run() {
            let error = last_line(error);
            return Err(Error::Invalid(format!("{} raises in every run: {error}", setup.name())));
        }
        Ok(Training::of(setup, &sweep, &yardstick))
    }

    /// How far tuned AdamW lowers a network's held-out loss on one seed, which scores its chains.
    pub(crate) fn tuned_fall(&self, network: &Network) -> Result<f64> {
        Ok(Sweep::of_adamw(&self.quietly(), std::slice::from_ref(network), 1)?.reference(0, 1))
    }

    /// The training score of one run at the setup's own values.
    pub(crate) fn training_score(&self, setup: &Setup, network: &Network) -> Result<f64> {
        Ok(Curve::of(self, setup, network, 0)?.fall() / self.tuned_fall(network)?)
    }
}
