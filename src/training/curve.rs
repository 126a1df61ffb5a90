//! The held-out loss along one ordinary run.

use itertools::Itertools;

use super::Start;
use crate::Result;
use crate::network::{Network, Phase};
use crate::optimizer::Setup;
use crate::score::Gauntlet;

/// How often the held-out loss is measured. Each stretch between has a stream of its own.
const STRETCHES: usize = 10;

pub(super) struct Curve {
    /// Held-out losses by step, from step 0. They are infinite after a blow-up.
    pub losses: Vec<(usize, f64)>,
    /// The steps taken, but for those of a stretch that blew up.
    pub steps: usize,
    pub raised: Option<String>,
}

impl Curve {
    pub fn of(gauntlet: &Gauntlet, setup: &Setup, network: &Network, run: usize) -> Result<Self> {
        let ends = (0..=STRETCHES).map(|at| network.steps() * at / STRETCHES).dedup().collect_vec();
        let key = format!("{} trains {} in run {run}", setup.identity(), network.name());
        let history = gauntlet.remembered(key, || {
            let phase = Phase::ordinary(network);
            Start::new(gauntlet, network, run as u64)?.run(gauntlet, setup, |run| {
                for (&[from, to], stream) in ends.array_windows().zip(0..) {
                    if !run.train(&phase, to - from, stream, |_, _| Ok(()))? {
                        break;
                    }
                }
                Ok(())
            })
        })?;
        let falls = history.endings.iter().map(|ending| ending.fall);
        let completed = falls.clone().filter(|fall| fall.is_finite()).count();
        let falls = [0.0].into_iter().chain(falls).pad_using(ends.len(), |_| f64::NEG_INFINITY);
        Ok(Self {
            steps: ends[completed],
            losses: ends.into_iter().zip(falls.map(|fall| history.untrained_loss - fall)).collect(),
            raised: history.raised,
        })
    }

    pub fn loss(&self) -> f64 {
        self.losses[self.losses.len() - 1].1
    }

    pub fn fall(&self) -> f64 {
        self.losses[0].1 - self.loss()
    }
}
