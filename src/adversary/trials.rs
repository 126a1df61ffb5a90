//! Tries many chains at once.

use itertools::Itertools;

use super::prefixes::{Prefixes, primers_key};
use super::space::{Gene, SearchSpace};
use super::trial::{Trial, digest};
use crate::Result;
use crate::chain::{Case, Controls};
use crate::optimizer::StateAccess;

/// Fewer chains than this would leave each thread's lanes half empty.
const WORTH_SHARING: usize = 256;

pub(crate) struct Trials<'a> {
    space: &'a SearchSpace<'a>,
    /// None if chains cannot go on from where others with the same primers have been.
    prefixes: Option<Prefixes<'a>>,
}

impl<'a> Trials<'a> {
    pub fn new(space: &'a SearchSpace<'a>) -> Self {
        let (judge, abilities) = (&space.judge, space.judge.setup.abilities());
        let shares = judge.failure.least_score(&judge.gauntlet.settings()).is_some()
            && judge.rules.has_scores
            && abilities.own_clocks
            && abilities.state == StateAccess::Writable;
        Self { space, prefixes: shares.then(|| Prefixes::new(space)) }
    }

    /// Speeds up later chains that begin as these do.
    pub fn remember(&mut self, chains: &[Vec<Gene>]) -> Result<()> {
        self.prefixes.as_mut().map_or(Ok(()), |prefixes| prefixes.remember(chains))
    }

    pub fn remember_only(&mut self, chains: &[Vec<Gene>]) -> Result<()> {
        self.prefixes.iter_mut().for_each(|prefixes| prefixes.forget_all_but(chains));
        self.remember(chains)
    }

    pub fn run(&self, chains: &[Vec<Gene>]) -> Result<Vec<Trial>> {
        let (space, judge) = (self.space, &self.space.judge);
        let abilities = judge.setup.abilities();
        let mut trials = match &self.prefixes {
            Some(prefixes) => self.run_from(prefixes, chains)?,
            None => vec![None; chains.len()],
        };

        // Screening has shown that a noiseless probe's control passes, unless its place matters.
        for (trial, genes) in trials.iter_mut().zip(chains) {
            let screened = abilities.starts_alike() && !space.is_random(&genes[genes.len() - 1..]);
            trial.take_if(|trial| trial.failed && !screened);
        }
        let open = trials.iter().positions(Option::is_none).collect_vec();
        let links = open.iter().map(|&index| space.chain(&chains[index]).links).collect_vec();
        let cases = links.iter().map(|links| Case::of(links)).collect_vec();
        for (index, replay) in open.into_iter().zip(judge.judge(&cases, Controls::AsNeeded)?) {
            let last_primer = chains[index].iter().rev().nth(1).map(|primer| primer.task);
            trials[index] = Some(Trial::of(&replay, digest(last_primer)));
        }
        Ok(trials.into_iter().flatten().collect())
    }

    /// Each thread takes a share of the chains. Those with the same primers are in one share.
    fn run_from(&self, prefixes: &Prefixes, chains: &[Vec<Gene>]) -> Result<Vec<Option<Trial>>> {
        let (judge, workers) = (&self.space.judge, self.space.judge.gauntlet.workers());
        let count = chains.len().div_ceil(WORTH_SHARING).clamp(1, workers.threads());
        let (mut shared, mut shares) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (index, genes) in chains.iter().enumerate() {
            let key = primers_key(genes);
            shared[key as usize % count].push(index);
            shares[key as usize % count].push((key, &genes[..]));
        }
        let threading = judge.setup.abilities().threading();
        let results = workers.each(threading, &shares, |share| prefixes.run(share))?;
        let mut trials = vec![None; chains.len()];
        for (&index, trial) in shared.iter().flatten().zip(results.into_iter().flatten()) {
            trials[index] = trial;
        }
        Ok(trials)
    }
}
