//! The search: generations of chains, each bred from the worst before it.

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashSet;

use super::archive::{Archive, Entry};
use super::breeder::Breeder;
use super::confirm::{self, Seeds};
use super::peaks::cut_at_peaks;
use super::prefixes::prefix_keys;
use super::space::{Gene, SearchSpace};
use super::trial::Trial;
use super::trials::Trials;
use super::{AttackOptions, Strategy, phases};
use crate::Result;

use crate::numeric::sampler::Key;
use crate::optimizer::Pace;
use crate::score::STANDARD_STEPS;

/// The most chains that are enumerated when no budget is given.
const SMALL_SPACE: usize = 10_000_000;
const WIDEST_GENERATION: usize = 8_192;
/// How many chains are made from scratch before any is varied.
const OPENING_CHAINS: usize = 24;
/// A parent's rank counts double once it has this many children.
const CHILDREN_TO_DOUBLE_RANK: f64 = 20.0;
/// How many of the chains with the largest setbacks have their last primer cut at its peak.
const PEAK_PARENTS: usize = 8;
const YOUNG_SEARCH: usize = 10_000;
const MOST_SEEN: usize = 4_000_000;
/// A noisy chain is run again on other draws before it may rank among this many worst.
const TRUSTED_RANKS: usize = 12;
const RETESTED_ON_NETWORKS: usize = 3;
/// A batched optimizer's step costs about the same up to this many lanes.
const FREE_LANES: usize = 3_000;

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
    /// Probes that a fresh optimizer fails too, from where a chain left the parameters. A test and
    /// its mirror count once.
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
        let mut opening =
            self.options.hints.iter().filter_map(|hint| self.space.genes(hint)).collect_vec();
        if self.options.strategy == Strategy::Guided && *self.space.links.start() == 1 {
            opening.extend(self.lone_links());
        }
        if self.options.strategy == Strategy::Guided && self.trains() {
            opening.extend(phases::opening(self.space));
        }
        // On networks, a part of the budget is kept for running the failures on other seeds.
        opening.truncate(if self.trains() { self.budget - self.budget / 4 } else { self.budget });
        if self.pace() == Pace::Batched && !self.trains() && *self.space.links.start() > 1 {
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
        self.space.usable.iter().all(|usable| !usable.test.is_random())
    }

    fn pace(&self) -> Pace {
        self.space.judge.setup.abilities().pace
    }

    fn trains(&self) -> bool {
        self.space.judge.rules.trains
    }

    fn is_over(&self) -> bool {
        let description = self.options.failure.description();
        // A noisy chain may yet fail its confirmation, after which a full search goes on.
        let is_certain = |entry: &Entry| !self.space.is_random(&entry.genes);
        let has_answer = match self.options.mirrors_full_search {
            true => self.counterexamples.entries.iter().any(is_certain),
            false => self.first_failure.is_some(),
        };
        self.tried >= self.budget
            || (self.first_failure.is_some() && (!description.has_degrees || self.trains()))
            || (self.options.stop_at_first && (has_answer || !self.fails_elsewhere.is_empty()))
    }

    /// The number of chains, if they are noiseless two-link relays that the budget can cover.
    fn small_space(&self) -> Option<usize> {
        let (space, abilities) = (self.space, self.space.judge.setup.abilities());
        let plain = space.has_standard_probe() && space.links == (2..=2) && !abilities.checkpoints;

        let by_dims = space.usable.iter().counts_by(|usable| usable.test.dims());
        let probes = space.usable.iter().filter(|usable| usable.may_probe);
        let size = probes
            .map(|probe| by_dims[&probe.test.dims()])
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
        let (space, tests) = (self.space, 0..self.space.usable.len());
        let gene = |test, steps| Gene { test, steps, stream: 0, checkpoint: false };
        let trials = Trials::new(space);
        let pairs = iproduct!(tests.clone(), 1..=space.max_steps, tests);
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

    /// Each test alone, for a standard run.
    fn lone_links(&self) -> Vec<Vec<Gene>> {
        let steps = STANDARD_STEPS.min(self.space.max_steps);
        let tests = (0..self.space.usable.len()).step_by(2);
        let lone = tests
            .map(|test| vec![Gene { test, steps, stream: 0, checkpoint: false }])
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
    fn generation_size(&self) -> usize {
        let narrowest = match self.pace() {
            _ if self.options.strategy == Strategy::Random => self.budget / 20,
            Pace::Batched if !self.trains() => self.budget.div_ceil(self.batched_generations()),
            Pace::Native | Pace::Batched | Pace::OneByOne | Pace::Heavy => 8,
        };
        (self.tried / 16).max(narrowest).clamp(1, WIDEST_GENERATION).min(self.budget - self.tried)
    }

    /// What a batched search costs is its generations, more than its chains.
    fn batched_generations(&self) -> usize {
        let long = self.options.has_long_chains(self.space.judge.rules);
        match (long, self.options.is_hasty()) {
            (true, true) => 1,
            (true, false) => 2,
            (false, true) => self.budget.div_ceil(FREE_LANES),
            (false, false) => self.budget.div_ceil(FREE_LANES).max(3),
        }
    }

    fn breed(&mut self, size: usize) -> Result<Vec<Vec<Gene>>> {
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
    fn is_new(&mut self, genes: &[Gene]) -> bool {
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
    fn offspring(&mut self) -> Option<Vec<Gene>> {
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

    fn rank(&mut self, (chains, mut trials): (Vec<Vec<Gene>>, Vec<Trial>)) -> Result<()> {
        let before = self.tried;
        self.tried += chains.len();
        for (genes, trial) in chains.iter().zip(&trials) {
            let probe = genes[genes.len() - 1].test;
            let by_place =
                !self.space.judge.setup.abilities().position_free && !self.space.is_random(genes);
            if trial.control_failed
                && by_place
                && self.options.failure.description().includes_lone_divergence
                && !self.fails_elsewhere.iter().any(|known| known / 2 == probe / 2)
            {
                self.fails_elsewhere.push(probe);
            }
        }
        for (genes, trial) in chains.iter().zip(&mut trials) {
            trial.margin = self.space.urgency(&genes[genes.len() - 1], trial.margin);
        }
        self.discount_luck(&chains, &mut trials)?;

        if let Some(index) = trials.iter().position(|trial| trial.failed) {
            let noisy = self.space.is_random(&chains[index]);
            self.first_failure.get_or_insert(if noisy { self.tried } else { before + index + 1 });
        }
        let telling =
            trials.iter().filter(|trial| trial.margin < f64::INFINITY).map(|trial| trial.score);
        let failure = self.options.failure;
        self.worst = self
            .worst
            .into_iter()
            .chain(telling)
            .min_by(|&a, &b| failure.margin(a).total_cmp(&failure.margin(b)));

        let entry = |(genes, trial): (Vec<Gene>, &Trial)| Entry {
            genes,
            margin: trial.margin,
            state_cell: trial.state_cell,
            children: 0,
        };
        let failing = chains.iter().zip(&trials).filter(|(_, trial)| trial.failed);
        self.counterexamples.merge(failing.map(|(genes, trial)| entry((genes.clone(), trial))));
        let bar = self.setbacks.full_bar().min(0.0);
        let thrown = chains.iter().zip(&trials).filter(|(genes, trial)| {
            -trial.setback < bar && trial.margin < f64::INFINITY && !self.space.is_random(genes)
        });
        let thrown = thrown
            .map(|(genes, trial)| Entry { margin: -trial.setback, ..entry((genes.clone(), trial)) })
            .collect_vec();
        self.setbacks.merge(thrown);
        let bar = self.archive.full_bar();
        self.archive.merge(
            chains.into_iter().zip(&trials).filter(|(_, trial)| trial.margin < bar).map(entry),
        );
        Ok(())
    }

    /// Among many noisy chains some look bad by luck. The worst are run again on other draws and
    /// ranked by those, and only one that is confirmed counts as failing.
    fn discount_luck(&mut self, chains: &[Vec<Gene>], trials: &mut [Trial]) -> Result<()> {
        let (judge, bar) = (&self.space.judge, self.archive.bar(TRUSTED_RANKS));
        let most_confirmations = self.pace().budgets().search.confirmations;
        let suspects = (0..chains.len()).filter(|&index| {
            self.space.is_random(&chains[index])
                && (trials[index].failed || trials[index].margin < bar && !self.trains())
        });
        let suspects = suspects
            .sorted_by(|&a, &b| trials[a].margin.total_cmp(&trials[b].margin))
            .collect_vec();
        let Some(&first) = suspects.first() else { return Ok(()) };
        let seeds = Seeds::Retest.count(judge, &self.space.chain(&chains[first]).links);
        let affordable = (self.budget - self.tried) / seeds;
        let most =
            if self.trains() { RETESTED_ON_NETWORKS } else { chains.len().div_ceil(4 * seeds) };
        let (retested, others) = suspects.split_at(suspects.len().min(most).min(affordable));
        for &index in others {
            trials[index] = Trial { margin: f64::INFINITY, failed: false, ..trials[index] };
        }
        let links =
            retested.iter().map(|&index| self.space.chain(&chains[index]).links).collect_vec();
        self.tried += retested.len() * seeds;
        for ((&index, links), retest) in
            retested.iter().zip(&links).zip(confirm::retest(judge, &links)?)
        {
            let trial = &mut trials[index];
            let margin = self.space.urgency(&chains[index][links.len() - 1], retest.margin);
            let is_news =
                margin < self.counterexamples.bar(1) && self.confirmations < most_confirmations;
            trial.failed &= retest.is_promising && is_news;
            if trial.failed {
                self.confirmations += 1;
                trial.failed = confirm::would_hold(judge, &[links])?[0];
            }
            trial.margin = margin;
            if !trial.failed {
                trial.score = retest.score;
            }
        }
        Ok(())
    }
}
