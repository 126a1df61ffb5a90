//! Multilevel splitting, in the form of Au and Beck's subset simulation.
//!
//! Of a population of uniform relays, those nearest to failing are kept, and each is changed a few
//! times to refill the population at that level. The chance of failing is the product of the shares
//! kept and the share that fails in the end.

use itertools::Itertools;

use super::bias::Example;
use super::runner::{FAILED, Runner};
use crate::Result;
use crate::adversary::Gene;

/// One relay in this many is kept at each level.
const THINNING: usize = 8;
/// Enough levels to pass a chance of 1e-9.
pub(super) const MOST_LEVELS: usize = 10;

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
    pub levels: usize,
    /// The chance of reaching the last level.
    pub depth: f64,
    /// What each uniform relay's descendants add to the chance of failing, where they add anything.
    /// These are independent, however alike the relays within each are.
    pub families: Vec<f64>,
    pub failures: Vec<Example>,
}

impl Runner<'_> {
    /// Goes down level by level until failures are common, or the budget is spent.
    pub fn descend(&mut self, population: usize) -> Result<Descent> {
        let mut particles = Vec::with_capacity(population);
        self.draw(population, |genes, distance| {
            particles.push(Particle { genes, distance, root: particles.len() });
        })?;
        let (mut levels, mut depth) = (0, 1.0);
        while levels < MOST_LEVELS {
            let level = next_level(&particles);
            let kept = particles.iter().filter(|particle| particle.distance <= level).count();
            let rounds = ((population + kept / 2) / kept).max(2) - 1;
            if level == FAILED || kept * rounds > self.left() {
                break;
            }
            (levels, depth) = (levels + 1, depth * kept as f64 / particles.len() as f64);
            particles.retain(|particle| particle.distance <= level);
            for round in 0..rounds {
                particles.extend_from_within(round * kept..);
                self.shake(&mut particles[(round + 1) * kept..], level)?;
            }
            // A level that kept nearly all of them has doubled the population.
            if particles.len() > population + population / 2 {
                particles.drain(..kept);
            }
        }
        let weight = depth / particles.len() as f64;
        particles.retain(|particle| particle.distance == FAILED);
        let roots = particles.iter().map(|particle| particle.root).sorted_unstable();
        Ok(Descent {
            levels,
            depth,
            families: roots.dedup_with_count().map(|(size, _)| weight * size as f64).collect(),
            failures: particles.into_iter().map(|particle| (particle.genes, weight)).collect(),
        })
    }

    /// Changes each particle, unless that would take it back over the level.
    fn shake(&mut self, particles: &mut [Particle], level: f64) -> Result<()> {
        let (movers, relays): (Vec<_>, Vec<_>) = (particles.iter_mut())
            .filter_map(|particle| {
                self.stock.changed(&particle.genes, &mut self.random).map(|new| (particle, new))
            })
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
