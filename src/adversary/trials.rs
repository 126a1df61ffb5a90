//! Tries many chains at once.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::prefixes::{Prefixes, prefix_keys};
use super::space::{Gene, SearchSpace};
use crate::Result;
use crate::chain::{Case, Controls, Failure, Replay};
use crate::optimizer::StateAccess;

/// Fewer chains than this would leave each thread's lanes half empty.
const WORTH_SHARING: usize = 256;

/// What one chain did on its own draws.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trial {
    pub score: f64,
    /// Lower is worse. Infinite for a chain that says nothing, since its control fails.
    pub margin: f64,
    /// The most that the probe's loss stood above its start, over its reference.
    pub setback: f64,
    /// Whether it fails while its control does not.
    pub failed: bool,
    pub control_failed: bool,
    /// Tells apart the states in which probes begin.
    pub state_cell: u64,
}

pub(crate) struct Trials<'a> {
    space: &'a SearchSpace<'a>,
    /// One for each thread, which takes the chains that begin in certain ways.
    shares: Vec<Mutex<Prefixes<'a>>>,
}

pub(super) fn digest(item: impl Hash) -> u64 {
    FxBuildHasher.hash_one(item)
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
        let by_score =
            matches!(judge.failure, Failure::Divergence | Failure::Stall | Failure::Blowup);
        let shares = by_score
            && !judge.extreme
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
                share.lock().unwrap_or_else(PoisonError::into_inner).run(&chains)
            },
        )?;
        let mut trials = vec![None; chains.len()];
        for (&index, trial) in shared.iter().flatten().zip(results.into_iter().flatten()) {
            trials[index] = trial;
        }
        Ok(trials)
    }
}

impl Trial {
    fn of(replay: &Replay, state_cell: u64) -> Self {
        let control_failed = replay.control_failed;
        let margin = if control_failed { f64::INFINITY } else { replay.margin };
        Self {
            score: replay.score,
            setback: replay.setback,
            margin,
            failed: replay.is_counterexample(),
            control_failed,
            state_cell,
        }
    }
}
