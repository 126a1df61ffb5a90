//! Tries many chains at once.

use itertools::Itertools;
use parking_lot::Mutex;

use super::prefixes::{Prefixes, prefix_keys};
use super::space::{Gene, SearchSpace};
use super::trial::{Trial, digest};
use crate::Result;
use crate::chain::{Case, Controls};
use crate::optimizer::StateAccess;

/// Fewer chains than this would leave each thread's lanes half empty.
const WORTH_SHARING: usize = 256;

pub(crate) struct Trials<'a> {
    space: &'a SearchSpace<'a>,
    /// One cache for each thread. Chains with the same first link go to the same one.
    shares: Vec<Mutex<Prefixes<'a>>>,
}

impl<'a> Trials<'a> {
    pub fn new(space: &'a SearchSpace<'a>) -> Self {
        let threads = space.judge.gauntlet.workers().threads();
        Self {
            space,
            shares: (0..threads).map(|_| Mutex::new(Prefixes::new(space, threads))).collect(),
        }
    }

    pub fn run(&mut self, chains: &[Vec<Gene>]) -> Result<Vec<Trial>> {
        let (space, judge) = (self.space, &self.space.judge);
        let abilities = judge.setup.abilities();
        let by_score = judge.failure.least_score(&judge.gauntlet.settings()).is_some();
        let shares = by_score
            && judge.rules.has_scores
            && abilities.own_clocks
            && abilities.state == StateAccess::Writable;
        let mut trials =
            if shares { self.run_from_prefixes(chains)? } else { vec![None; chains.len()] };

        // Screening has shown that a noiseless probe's control passes, unless its place matters.
        for (trial, genes) in trials.iter_mut().zip(chains) {
            let screened = abilities.position_free && !space.is_random(&genes[genes.len() - 1..]);
            trial.take_if(|trial| trial.failed && !screened);
        }
        let open = trials.iter().positions(Option::is_none).collect_vec();
        let links = open.iter().map(|&index| space.chain(&chains[index]).links).collect_vec();
        let cases = links.iter().map(|links| Case::of(links)).collect_vec();
        for (index, replay) in open.into_iter().zip(judge.judge(&cases, Controls::AsNeeded)?) {
            let last_primer = chains[index].iter().rev().nth(1).map(|primer| primer.test);
            trials[index] = Some(Trial::of(&replay, digest(last_primer)));
        }
        Ok(trials.into_iter().flatten().collect())
    }

    fn run_from_prefixes(&self, chains: &[Vec<Gene>]) -> Result<Vec<Option<Trial>>> {
        let judge = &self.space.judge;
        let count = if chains.len() < WORTH_SHARING { 1 } else { self.shares.len() };
        let mut shared = vec![Vec::new(); count];
        for (index, genes) in chains.iter().enumerate() {
            let beginning = prefix_keys(genes).next().unwrap_or_default();
            shared[beginning as usize % count].push(index);
        }
        let jobs = self.shares.iter().zip(&shared).collect_vec();
        let results = judge.gauntlet.workers().each(
            judge.setup.abilities().threading(),
            &jobs,
            |(share, own)| {
                let chains = own.iter().map(|&index| &chains[index][..]).collect_vec();
                share.lock().run(&chains)
            },
        )?;
        let mut trials = vec![None; chains.len()];
        for (&index, trial) in shared.iter().flatten().zip(results.into_iter().flatten()) {
            trials[index] = trial;
        }
        Ok(trials)
    }
}
