//! The settings and the engines with which one setup's runs on one test are followed.

use super::precision::Precision;
use super::record::{BLOCK, EPOCHS};
use crate::Result;
use crate::attractor::Memory;
use crate::engine::{Engine, Episode, Leg, RunConfig};
use crate::landscape::{Landscape, Test};
use crate::optimizer::{Pace, Setup};
use crate::score::Gauntlet;

/// How one setup's runs on one test are followed.
pub(super) struct Pursuit<'a> {
    pub gauntlet: &'a Gauntlet,
    pub setup: &'a Setup,
    pub test: &'a Test,
    pub precision: Precision,
    pub budget: usize,
    pub memory: Memory,
    /// How many steps a period is sought in, and an exponent measured over.
    pub window: usize,
    /// The largest gap in loss between a start and the test's own. It widens the limits, so that a
    /// distant start does not count as a blow-up.
    leeway: f64,
}

impl<'a> Pursuit<'a> {
    /// The budget is `steps`, rounded up to whole epochs.
    pub fn new(
        gauntlet: &'a Gauntlet,
        setup: &'a Setup,
        test: &'a Test,
        starts: &[Vec<f64>],
        extent: f64,
        steps: usize,
    ) -> Self {
        let (abilities, budget) = (setup.abilities(), steps.next_multiple_of(EPOCHS * BLOCK));
        let longest = if abilities.pace == Pace::Native { 4_096 } else { 256 };
        let own_loss = test.loss(test.start());
        let gaps = starts.iter().map(|start| (test.loss(start) - own_loss).abs());
        Self {
            gauntlet,
            setup,
            test,
            precision: Precision::new(abilities.epsilon, extent),
            budget,
            memory: Memory::of(&**setup, test.dims()),
            window: longest.min(1 << (budget / 16).max(128).ilog2()),
            leeway: gaps.filter(|gap| gap.is_finite()).fold(0.0, f64::max),
        }
    }

    /// Runs that never end. Without noise they share one episode, and are evaluated as vectors.
    pub fn episodes(&self, first: u64, runs: usize, stream: u64) -> Vec<Episode<'a>> {
        let episode = |run: u64, lanes: usize| {
            let leg = Leg::new(self.test, usize::MAX, (self.gauntlet.settings().seed, run, stream));
            Episode { lanes, ..Episode::fresh(vec![leg]) }
        };
        match self.test.is_random() {
            true => (first..).take(runs).map(|run| episode(run, 1)).collect(),
            false => vec![episode(0, runs)],
        }
    }

    pub fn engine<'e>(&'e self, episodes: &'e [&'e Episode<'e>]) -> Result<Engine<'e>> {
        let lanes = episodes.iter().map(|episode| episode.lanes).sum();
        let batch = self.setup.batch(self.test.dims(), lanes)?;
        let mut config = RunConfig { follow_stopped: true, ..self.gauntlet.config(&**self.setup) };
        config.limits.rise += 2.0 * self.leeway;
        config.limits.fall += 2.0 * self.leeway;
        Engine::new(batch, episodes, config)
    }
}
