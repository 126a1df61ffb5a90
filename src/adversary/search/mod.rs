//! The search: generations of chains, each bred from the worst before it.

mod generations;
mod ranking;
mod short;

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashSet;

pub(crate) use short::worst_descendant;

use super::archive::{Archive, Entry};
use super::breeder::Breeder;
use super::space::{Gene, SearchSpace};
use super::trials::Trials;
use super::{AttackOptions, Strategy};
use crate::Result;
use crate::numeric::sampler::Key;
use crate::optimizer::Pace;
use crate::score::STANDARD_STEPS;

/// The most chains that are enumerated when no budget is given.
const SMALL_SPACE: usize = 10_000_000;
const WIDEST_GENERATION: usize = 8_192;
const YOUNG_SEARCH: usize = 10_000;

pub(super) struct Search<'a> {
    space: &'a SearchSpace<'a>,
    options: &'a AttackOptions,
    breeder: Breeder<'a>,
    seen: FxHashSet<u64>,
    confirmations: usize,
    pub budget: usize,
    pub tried: usize,
    /// How many chains had been tried when the first counterexample was.
    pub first_failure: Option<usize>,
    /// Whether every chain of the space was tried.
    pub exhaustive: bool,
    /// The worst chains, failing or not.
    pub archive: Archive,
    pub counterexamples: Archive,
    /// The chains that throw their probe furthest back, even if it recovers. Their primers may
    /// break another probe, on which the score gives no warning.
    setbacks: Archive,
    /// The score of the worst chain whose control passed.
    pub worst: Option<f64>,
    /// Probes that a fresh optimizer fails too, from where a chain left the parameters or the
    /// schedule. A task and its mirror count once.
    pub fails_elsewhere: Vec<usize>,
}

impl<'a> Search<'a> {
    pub fn new(space: &'a SearchSpace<'a>, options: &'a AttackOptions, budget: usize) -> Self {
        let key = Key::new(space.judge.gauntlet.settings().seed).named("search");
        Self {
            space,
            options,
            breeder: Breeder::new(space, key.generator()),
            seen: FxHashSet::default(),
            confirmations: 0,
            budget,
            tried: 0,
            first_failure: None,
            exhaustive: false,
            archive: Archive::default(),
            counterexamples: Archive::default(),
            setbacks: Archive::default(),
            worst: None,
            fails_elsewhere: Vec::new(),
        }
    }

    pub fn run(&mut self) -> Result<()> {
        if self.options.strategy == Strategy::Guided
            && let Some(size) = self.small_space()
        {
            self.budget = size;
            return self.enumerate();
        }
        let mut opening = self
            .options
            .hints
            .iter()
            .filter_map(|hint| self.space.genes(&hint.links))
            .collect_vec();
        let SearchSpace { judge, usable, max_steps, .. } = self.space;
        if self.options.strategy == Strategy::Guided {
            if *self.space.links.start() == 1 {
                opening.extend(self.lone_links());
            }
            let usual = judge.rules.domain.openings(judge, usable, *max_steps);
            opening.extend(usual.iter().filter_map(|links| self.space.genes(links)));
        }
        opening.truncate(self.budget - (judge.tactics().reserve * self.budget as f64) as usize);
        if self.pace() == Pace::Batched && *self.space.links.start() > 1 {
            opening.extend(self.breed(self.generation_size().saturating_sub(opening.len()))?);
        }
        let mut trials = Trials::new(self.space);
        self.try_chains(&mut trials, opening)?;
        while !self.is_over() {
            let generation = self.breed(self.generation_size())?;
            if generation.is_empty() {
                break;
            }
            // Running a noisy chain again takes a part of the budget that is not known in advance.
            if self.tried >= YOUNG_SEARCH && self.pace() == Pace::Native && self.is_noiseless() {
                return self.run_overlapped(trials, generation);
            }
            self.try_chains(&mut trials, generation)?;
        }
        Ok(())
    }

    /// Tries each generation while the one before it is ranked and the one after it is bred. What
    /// is learnt then comes a generation late, on any number of threads.
    fn run_overlapped(&mut self, mut trials: Trials, mut chains: Vec<Vec<Gene>>) -> Result<()> {
        let (judge, mut unranked) = (self.space.judge, (Vec::new(), Vec::new()));
        while !chains.is_empty() {
            let parents = self.parents();
            let try_them = || trials.remember_only(&parents).and_then(|()| trials.run(&chains));
            let breed_next = || -> Result<_> {
                self.report();
                self.rank(unranked)?;
                let size = self.generation_size().min(self.budget - self.tried - chains.len());
                (!self.is_over()).then(|| self.breed(size)).transpose()
            };
            let threading = judge.setup.abilities().threading();
            let (results, next) = judge.gauntlet.workers().both(threading, try_them, breed_next);
            let Some(next) = next? else { return Ok(()) };
            unranked = (std::mem::replace(&mut chains, next), results?);
        }
        self.rank(unranked)
    }

    fn parents(&self) -> Vec<Vec<Gene>> {
        let entries = self.archive.entries.iter().chain(&self.setbacks.entries);
        entries.map(|entry| entry.genes.clone()).collect()
    }

    fn is_noiseless(&self) -> bool {
        self.space.usable.iter().all(|usable| !usable.task.is_random())
    }

    fn pace(&self) -> Pace {
        self.space.judge.pace()
    }

    fn is_over(&self) -> bool {
        let seeks_worst = self.options.failure.description().has_degrees
            && self.space.judge.tactics().seeks_worst;
        // A noisy chain may yet fail its confirmation, after which a full search goes on.
        let is_certain = |entry: &Entry| !self.space.is_random(&entry.genes);
        let has_answer = match self.options.mirrors_full_search {
            true => self.counterexamples.entries.iter().any(is_certain),
            false => self.first_failure.is_some(),
        };
        self.tried >= self.budget
            || (self.first_failure.is_some() && !seeks_worst)
            || (self.options.stop_at_first && (has_answer || !self.fails_elsewhere.is_empty()))
    }

    /// The number of chains, if they are noiseless two-link relays that the budget can cover.
    fn small_space(&self) -> Option<usize> {
        let (space, abilities) = (self.space, self.space.judge.setup.abilities());
        let plain = space.has_standard_probe() && space.links == (2..=2) && !abilities.checkpoints;

        let by_dims = space.usable.iter().counts_by(|usable| usable.task.dims());
        let probes = space.usable.iter().filter(|usable| usable.may_probe);
        let size = probes
            .map(|probe| by_dims[&probe.task.dims()])
            .sum::<usize>()
            .saturating_mul(space.max_steps);
        let cheap = self.options.budget.is_none()
            && !self.options.is_hasty()
            && abilities.pace == Pace::Native;
        let cheap = cheap && abilities.own_clocks && space.max_steps <= STANDARD_STEPS;
        (plain && self.is_noiseless() && size <= if cheap { SMALL_SPACE } else { self.budget })
            .then_some(size)
    }

    fn enumerate(&mut self) -> Result<()> {
        let (space, tasks) = (self.space, 0..self.space.usable.len());
        let gene = |task, steps| Gene { task, steps, stream: 0, checkpoint: false };
        let trials = Trials::new(space);
        let pairs = iproduct!(tasks.clone(), 1..=space.max_steps, tasks);
        let chains = pairs
            .map(|(primer, steps, probe)| vec![gene(primer, steps), gene(probe, STANDARD_STEPS)]);
        for generation in &chains.filter(|genes| space.allows(genes)).chunks(4 * WIDEST_GENERATION)
        {
            if self.is_over() {
                return Ok(());
            }
            self.report();
            let generation = generation.collect_vec();
            let results = trials.run(&generation)?;
            self.rank((generation, results))?;
        }
        self.exhaustive = true;
        Ok(())
    }

    fn report(&self) {
        let task = format!("Searching for {}", self.options.failure);
        self.space.judge.gauntlet.report(&task, self.tried, self.budget);
    }

    fn try_chains(&mut self, trials: &mut Trials, chains: Vec<Vec<Gene>>) -> Result<()> {
        self.report();
        // Early on, any chain may become a parent. Later few do, and those are run again.
        match self.tried {
            ..YOUNG_SEARCH => trials.remember(&chains)?,
            _ => trials.remember_only(&self.parents())?,
        }
        let results = trials.run(&chains)?;
        self.rank((chains, results))
    }
}
