//! Which chains a search tries next.

use itertools::Itertools;

use super::{Search, WIDEST_GENERATION, YOUNG_SEARCH};
use crate::Result;
use crate::adversary::Strategy;
use crate::adversary::peaks::cut_at_peaks;
use crate::adversary::prefixes::prefix_keys;
use crate::adversary::space::Gene;
use crate::optimizer::Pace;
use crate::score::STANDARD_STEPS;

/// How many chains are made from scratch before any is varied.
const OPENING_CHAINS: usize = 24;
/// A parent's rank counts double once it has this many children.
const CHILDREN_TO_DOUBLE_RANK: f64 = 20.0;
/// How many of the chains with the largest setbacks have their last primer cut at its peak.
const PEAK_PARENTS: usize = 8;
const MOST_SEEN: usize = 4_000_000;
/// A batched optimizer's step costs about the same up to this many lanes.
const FREE_LANES: usize = 3_000;

impl Search<'_> {
    /// Each task alone, for a standard run.
    pub(super) fn lone_links(&self) -> Vec<Vec<Gene>> {
        let steps = STANDARD_STEPS.min(self.space.max_steps);
        let tasks = (0..self.space.usable.len()).step_by(2);
        let lone = tasks
            .map(|task| vec![Gene { task, steps, stream: 0, checkpoint: false }])
            .collect_vec();
        // A budget too small for them all is spread over the scales, and keeps the outermost.
        let stride = (3 * lone.len()).div_ceil(2 * self.budget) | 1;
        let count = lone.len();
        lone.into_iter()
            .enumerate()
            .filter(|(index, _)| index % stride == 0 || *index < 3 || index + 4 >= count)
            .map(|(_, genes)| genes)
            .collect()
    }

    /// Generations start narrow, so that the search learns early, and widen to fill the lanes.
    pub(super) fn generation_size(&self) -> usize {
        let narrowest = match self.pace() {
            _ if self.options.strategy == Strategy::Random => self.budget / 20,
            Pace::Batched => self.budget.div_ceil(self.batched_generations()),
            Pace::Native | Pace::OneByOne | Pace::Heavy => 8,
        };
        (self.tried / 16).max(narrowest).clamp(1, WIDEST_GENERATION).min(self.budget - self.tried)
    }

    /// A batch costs the same at any width, so use few, large generations.
    fn batched_generations(&self) -> usize {
        let long = self.options.has_long_chains(self.space.judge.rules);
        match (long, self.options.is_hasty()) {
            (true, true) => 1,
            (true, false) => 2,
            (false, true) => self.budget.div_ceil(FREE_LANES),
            (false, false) => self.budget.div_ceil(FREE_LANES).max(3),
        }
    }

    pub(super) fn breed(&mut self, size: usize) -> Result<Vec<Vec<Gene>>> {
        if self.seen.len() > MOST_SEEN {
            self.seen.clear();
        }
        let mut generation = self.at_peaks(size)?;
        for attempt in 0..40 * size + 1_000 {
            if generation.len() == size {
                break;
            }
            let explores =
                self.tried < OPENING_CHAINS || self.archive.entries.is_empty() || attempt % 8 == 7;
            let genes = match self.options.strategy {
                Strategy::Random => self.breeder.uniform(),
                Strategy::Guided if explores => self.breeder.informed(),
                Strategy::Guided => self.offspring(),
            };
            let is_new =
                |genes: &Vec<Gene>| self.options.strategy == Strategy::Random || self.is_new(genes);
            generation.extend(genes.filter(is_new));
        }
        Ok(generation)
    }

    /// Also remembers the chain.
    pub(super) fn is_new(&mut self, genes: &[Gene]) -> bool {
        self.seen.insert(prefix_keys(genes).last().unwrap_or_default())
    }

    /// Cutting a primer at its peak runs it twice, which pays best early in a search.
    fn share_at_peaks(&self) -> f64 {
        let applies = self.options.strategy == Strategy::Guided && self.pace() == Pace::Native;
        match self.tried {
            _ if !applies || self.setbacks.entries.is_empty() => 0.0,
            ..YOUNG_SEARCH => 0.3,
            _ => 0.03,
        }
    }

    /// A share of a generation, whose last primers end where the optimizer is fastest.
    fn at_peaks(&mut self, size: usize) -> Result<Vec<Vec<Gene>>> {
        let (mut relays, share) = (Vec::new(), self.share_at_peaks());
        if share == 0.0 {
            return Ok(relays);
        }
        for _ in 0..size {
            if self.breeder.chance(share) {
                let parent = self.breeder.early(self.setbacks.entries.len().min(PEAK_PARENTS));
                relays.extend(self.breeder.with_new_primer(&self.setbacks.entries[parent].genes));
            }
        }
        cut_at_peaks(self.space, &mut relays)?;
        relays.retain(|genes| self.is_new(genes));
        Ok(relays)
    }

    /// Varies a chain that ranks high and has not been varied much yet.
    pub(super) fn offspring(&mut self) -> Option<Vec<Gene>> {
        // Scaled so that the best chain meets new probes at one rate, whatever share is cut at peaks.
        let next_probes = 0.45 / (1.0 - self.share_at_peaks());
        let by_setback = !self.setbacks.entries.is_empty() && self.breeder.chance(0.7);
        let entries =
            if by_setback { &mut self.setbacks.entries } else { &mut self.archive.entries };
        if by_setback && self.tried > 64 && self.breeder.chance(next_probes) {
            return self.breeder.with_next_probe(&entries[0].genes);
        }
        let [first, second, third, mate] = [(); 4].map(|()| self.breeder.early(entries.len()));
        let cost = |rank: usize| {
            (rank + 1) as f64 * (CHILDREN_TO_DOUBLE_RANK + entries[rank].children as f64)
        };
        let parent = if cost(first) <= cost(second) { first } else { second };
        let parent =
            if self.breeder.chance(0.5) && cost(third) < cost(parent) { third } else { parent };
        entries[parent].children += 1;
        if self.breeder.chance(0.05) {
            return self.breeder.with_next_probe(&entries[parent].genes);
        }
        self.breeder.vary(&entries[parent].genes, &entries[mate].genes)
    }
}
