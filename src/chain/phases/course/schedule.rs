//! What the rate is multiplied by at each step of a run.

use std::sync::Arc;

use itertools::Itertools;

use crate::Result;
use crate::error::ensure;
use crate::network::{Network, Phase};
use crate::optimizer::Setup;
use crate::optimizer::schedule::{Schedule as _, cosine};
use crate::score::Gauntlet;
use crate::training::Start;

#[derive(Clone, Debug)]
pub(crate) enum Schedule {
    /// A warm-up over the first tenth, and then a cosine decay to 0.
    Standard,
    /// The setup warms up for so many steps, by its value `warmup`.
    OwnWarmUp(f64),
    OwnScheduler,
    /// Another setup's, step by step, with a peak of 1.
    Lent(Arc<[f64]>),
}

impl Schedule {
    pub fn of(setup: &Setup, lent: Option<Self>) -> Result<Self> {
        if setup.interface()?.scheduled {
            return Ok(Self::OwnScheduler);
        }
        let own = setup.value("warmup").filter(|&steps| steps > 1.0).map(Self::OwnWarmUp);
        Ok(own.or(lent).unwrap_or(Self::Standard))
    }

    /// For another setup to follow, if `setup` brings this schedule and its rates can be read.
    pub fn lent(
        &self,
        gauntlet: &Gauntlet,
        setup: &Setup,
        network: &Network,
    ) -> Result<Option<Self>> {
        let steps = network.steps();
        let rates = match *self {
            Self::OwnWarmUp(length) => (1..=steps).map(|t| (t as f64).min(length)).collect(),
            Self::OwnScheduler => scheduled_rates(gauntlet, setup, network)?,
            Self::Standard | Self::Lent(_) => return Ok(None),
        };
        let peak = rates.iter().copied().fold(0.0, f64::max);
        let is_known = rates.len() == steps && peak.is_normal();
        Ok(is_known.then(|| Self::Lent(rates.iter().map(|rate| rate / peak).collect())))
    }

    pub fn can_start_cold(&self) -> bool {
        !matches!(self, Self::OwnScheduler)
    }

    /// The setup for a cold start.
    pub fn without_warm_up(&self, setup: &Setup) -> Result<Setup> {
        ensure!(
            self.can_start_cold(),
            "{} has a scheduler, whose warm-up cannot be taken out for `cold_start`; give it without one",
            setup.name()
        );
        match self {
            Self::OwnWarmUp(_) => setup.with_value("warmup", 0.0),
            _ => Ok(setup.clone()),
        }
    }

    /// One for each step. A cold start is at the peak until the peak would have come.
    pub fn factors(&self, steps: usize, is_cold: bool) -> Vec<f64> {
        let mut factors = match self {
            Self::Standard => {
                let warm_up = steps / 10;
                let mut decay = cosine(1.0, 0.0, steps - warm_up);
                let rising = (1..=warm_up).map(|t| t as f64 / warm_up as f64);
                rising.chain((0..steps - warm_up).map(|t| decay.rate(t))).collect_vec()
            }
            Self::OwnWarmUp(_) | Self::OwnScheduler => vec![1.0; steps],
            Self::Lent(factors) => factors.to_vec(),
        };
        if is_cold {
            factors.iter_mut().take_while(|factor| **factor < 1.0).for_each(|factor| *factor = 1.0);
        }
        factors
    }
}

/// The first group's rate before each step of one run, for as long as the state shows it.
fn scheduled_rates(gauntlet: &Gauntlet, setup: &Setup, network: &Network) -> Result<Vec<f64>> {
    let (phase, mut rates) = (Phase::ordinary(network), Vec::new());
    Start::new(gauntlet, network, 0)?.run(gauntlet, setup, |run| {
        for step in 0..network.steps() {
            let state = run.driver.state()?;
            let Some(&rate) = state.get("group.lr").and_then(|groups| groups.first()) else {
                break;
            };
            rates.push(rate);
            if !run.advance(&phase, step, 1.0)? {
                break;
            }
        }
        Ok(())
    })?;
    Ok(rates)
}
