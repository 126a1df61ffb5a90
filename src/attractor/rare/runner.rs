//! Runs relays within a budget, and counts the uniform ones.

use rand_pcg::Pcg64Mcg;

use super::rows::Stock;
use crate::Result;
use crate::adversary::{Breeder, Gene, Trials};
use crate::numeric::sampler::Key;

/// Relays are drawn in batches of this many.
pub(super) const BATCH: usize = 10_000;
/// The distance from failing of a relay that fails.
pub(super) const FAILED: f64 = f64::NEG_INFINITY;

pub(super) struct Runner<'a> {
    pub stock: &'a Stock<'a>,
    pub random: Pcg64Mcg,
    breeder: Breeder<'a>,
    budget: usize,
    pub tried: usize,
    /// How many of those were uniform, and how many of these failed.
    pub uniform: usize,
    pub uniform_failures: usize,
}

impl<'a> Runner<'a> {
    /// The space must be open.
    pub fn new(stock: &'a Stock<'a>, budget: usize) -> Self {
        let key = Key::new(stock.space.judge.gauntlet.settings().seed).named("rarity");
        Self {
            stock,
            random: key.child(0).generator(),
            breeder: Breeder::new(stock.space, key.child(1).generator()),
            budget,
            tried: 0,
            uniform: 0,
            uniform_failures: 0,
        }
    }

    pub fn left(&self) -> usize {
        self.budget - self.tried
    }

    /// How far each relay is from failing.
    pub fn distances(&mut self, relays: &[Vec<Gene>]) -> Result<Vec<f64>> {
        let space = self.stock.space;
        space.judge.gauntlet.report("Trying random relays", self.tried, self.budget);
        self.tried += relays.len();
        let distances = relays.iter().zip(Trials::new(space).run(relays)?).map(|(genes, trial)| {
            match space.urgency(&genes[genes.len() - 1], trial.margin) {
                _ if trial.failed => FAILED,
                urgency if urgency.is_nan() => f64::INFINITY,
                // A probe that is thrown back and recovers gives no warning in its score.
                urgency if urgency > 0.0 => urgency / (1.0 + 10.0 * trial.setback.min(1e10)),
                urgency => urgency.max(f64::MIN),
            }
        });
        Ok(distances.collect())
    }

    /// Runs uniform relays, and hands each to `keep` with its distance.
    pub fn draw(&mut self, count: usize, mut keep: impl FnMut(Vec<Gene>, f64)) -> Result<()> {
        let mut breeder = self.breeder.clone();
        for relays in breeder.uniform_batches(count) {
            let distances = self.distances(&relays)?;
            self.uniform += relays.len();
            self.uniform_failures += distances.iter().filter(|&&far| far == FAILED).count();
            relays.into_iter().zip(distances).for_each(|(genes, distance)| keep(genes, distance));
        }
        self.breeder = breeder;
        Ok(())
    }
}
