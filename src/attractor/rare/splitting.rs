//! Multilevel splitting, in the form of Au and Beck's subset simulation.
//!
//! Of a population of uniform relays, those nearest to failing are kept, and each is changed a few
//! times to refill the population at that level. The chance of failing is the product of the shares
//! kept and the share that fails in the end.

use itertools::Itertools;

use super::moves::Mover;
use crate::Result;
use crate::adversary::{Arena, Breeder, Gene, Trials};
use crate::numeric::sampler::Key;

/// One relay in this many is kept at each level.
const THINNING: usize = 8;
/// Enough levels to pass a chance of 1e-9.
pub(super) const MOST_LEVELS: usize = 10;
/// Uniform relays are drawn in batches of this many.
const BATCH: usize = 10_000;
const FAILED: f64 = f64::NEG_INFINITY;

#[derive(Clone)]
struct Particle {
    genes: Vec<Gene>,
    /// How far it is from failing.
    distance: f64,
    /// Which uniform relay it descends from.
    root: usize,
}

/// What one population found.
pub(super) struct Descent {
    pub population: usize,
    /// How many of the first, uniform relays failed.
    pub uniform_failures: usize,
    pub levels: usize,
    /// The chance of reaching the last level.
    pub depth: f64,
    /// What each uniform relay's descendants add to the chance of failing, where they add anything.
    pub families: Vec<f64>,
}

pub(super) struct Splitter<'a> {
    arena: &'a Arena<'a>,
    breeder: Breeder<'a>,
    mover: Mover<'a>,
    trials: Trials<'a>,
    budget: usize,
    pub tried: usize,
}

impl<'a> Splitter<'a> {
    /// The arena must be open.
    pub fn new(arena: &'a Arena<'a>, budget: usize) -> Self {
        let key = Key::new(arena.judge.gauntlet.settings().seed).named("rarity");
        Self {
            arena,
            breeder: Breeder::new(arena, key.child(0).generator()),
            mover: Mover::new(arena, key.child(1).generator()),
            trials: Trials::new(arena),
            budget,
            tried: 0,
        }
    }

    fn distances(&mut self, relays: &[Vec<Gene>]) -> Result<Vec<f64>> {
        self.arena.judge.gauntlet.report("Trying random relays", self.tried, self.budget);
        self.tried += relays.len();
        let trials = self.trials.run(relays)?;
        let distances = relays.iter().zip(trials).map(|(genes, trial)| {
            let urgency = self.arena.urgency(&genes[genes.len() - 1], trial.margin);
            match urgency {
                _ if trial.failed => FAILED,
                urgency if urgency.is_nan() => f64::INFINITY,
                urgency => urgency.max(f64::MIN),
            }
        });
        Ok(distances.collect())
    }

    /// Draws uniform relays, and returns how many fail. Each batch is handed to `keep`.
    fn draw(&mut self, count: usize, mut keep: impl FnMut(Vec<Gene>, f64)) -> Result<usize> {
        let mut failures = 0;
        for first in (0..count).step_by(BATCH) {
            let uniform = std::iter::repeat_with(|| self.breeder.uniform()).flatten();
            let relays = uniform.take(BATCH.min(count - first)).collect_vec();
            let distances = self.distances(&relays)?;
            failures += distances.iter().filter(|&&distance| distance == FAILED).count();
            relays.into_iter().zip(distances).for_each(|(genes, distance)| keep(genes, distance));
        }
        Ok(failures)
    }

    /// How many of so many uniform relays fail.
    pub fn count(&mut self, relays: usize) -> Result<usize> {
        self.draw(relays, |_, _| {})
    }

    /// Goes down level by level until failures are common, or the budget is spent.
    pub fn descend(&mut self, population: usize) -> Result<Descent> {
        let mut particles = Vec::with_capacity(population);
        let uniform_failures = self.draw(population, |genes, distance| {
            particles.push(Particle { genes, distance, root: particles.len() });
        })?;
        let (mut levels, mut depth) = (0, 1.0);
        while levels < MOST_LEVELS {
            let level = next_level(&particles);
            let kept = particles.iter().filter(|particle| particle.distance <= level).count();
            let moves = ((population + kept / 2) / kept).saturating_sub(1).max(1);
            if level == FAILED || self.tried + kept * moves > self.budget {
                break;
            }
            (levels, depth) = (levels + 1, depth * kept as f64 / particles.len() as f64);
            particles.retain(|particle| particle.distance <= level);
            for round in 0..moves {
                particles.extend_from_within(round * kept..);
                self.shake(&mut particles[(round + 1) * kept..], level)?;
            }
            // A level that could keep all of them has doubled the population.
            if kept * 2 > population + population / 2 {
                particles.drain(..kept);
            }
        }
        let failing = particles.iter().filter(|particle| particle.distance == FAILED);
        let sizes = failing.map(|particle| particle.root).sorted_unstable().dedup_with_count();
        let families =
            sizes.map(|(size, _)| depth * size as f64 / particles.len() as f64).collect();
        Ok(Descent { population, uniform_failures, levels, depth, families })
    }

    /// Changes each particle, unless that would take it back over the level.
    fn shake(&mut self, particles: &mut [Particle], level: f64) -> Result<()> {
        let (movers, relays): (Vec<_>, Vec<_>) = (particles.iter_mut())
            .filter_map(|particle| self.mover.propose(&particle.genes).map(|new| (particle, new)))
            .unzip();
        let distances = self.distances(&relays)?;
        for (particle, genes, distance) in itertools::izip!(movers, relays, distances) {
            if distance <= level {
                (particle.genes, particle.distance) = (genes, distance);
            }
        }
        Ok(())
    }
}

/// The distance within which the share to be kept lies. Where most are tied there, as on a plateau,
/// it is the distance of those beyond the tie, if there are any.
fn next_level(particles: &[Particle]) -> f64 {
    let distances = particles.iter().map(|particle| particle.distance);
    let sorted = distances.sorted_unstable_by(f64::total_cmp).collect_vec();
    let level = sorted[sorted.len() / THINNING];
    match sorted.partition_point(|&distance| distance < level) {
        beyond @ 1.. if sorted[sorted.len() / 2] == level => sorted[beyond - 1],
        _ => level,
    }
}
