//! One training run.

use itertools::Itertools;

use crate::Result;
use crate::engine::{Episode, Leg, run_episodes};
use crate::landscape::Test;
use crate::network::{Network, Phase};
use crate::optimizer::Setup;
use crate::score::Gauntlet;

/// How often the held-out loss is measured. Each stretch between has a stream of its own.
const STRETCHES: usize = 10;

pub(super) struct Run {
    /// Held-out losses by step, from step 0. They are infinite after a blow-up.
    pub curve: Vec<(usize, f64)>,
    /// The steps taken, but for those of a stretch that blew up.
    pub steps: usize,
    pub raised: Option<String>,
}

impl Run {
    pub fn of(gauntlet: &Gauntlet, setup: &Setup, network: &Network, run: usize) -> Result<Self> {
        let ends = (0..=STRETCHES).map(|at| network.steps() * at / STRETCHES).dedup().collect_vec();
        let key = format!("{} trains {} in run {run}", setup.identity(), network.name());
        let outcomes = gauntlet.remembered(key, || {
            let (test, seed) = (Test::of_phase(Phase::ordinary(network)), gauntlet.settings().seed);
            let leg = |(&[from, to], stream): (&[usize; 2], u64)| {
                Leg::new(&test, to - from, (seed, run as u64, stream))
            };
            let episode = Episode::fresh(ends.array_windows().zip(0..).map(leg).collect());
            run_episodes(&**setup, &[episode], gauntlet.config(&**setup))
        })?;
        let outcome = &outcomes[0];
        let falls = outcome.endings.iter().map(|ending| ending.progress);
        let completed = falls.clone().filter(|fall| fall.is_finite()).count();
        let falls = [0.0].into_iter().chain(falls).pad_using(ends.len(), |_| f64::NEG_INFINITY);
        Ok(Self {
            steps: ends[completed],
            curve: ends.into_iter().zip(falls.map(|fall| outcome.start_loss - fall)).collect(),
            raised: outcome.raised.clone(),
        })
    }

    pub fn loss(&self) -> f64 {
        self.curve[self.curve.len() - 1].1
    }

    pub fn fall(&self) -> f64 {
        self.curve[0].1 - self.loss()
    }
}
