//! Scores relays by their probes, running each distinct prefix only once.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::space::{Gene, SearchSpace};
use super::trial::{Trial, digest};
use crate::Result;
use crate::engine::{Episode, Fate, Outcome, Snapshot, Start, run_episodes};
use crate::numeric::sampler::Key;
use crate::numeric::simd::aligned::LINE;

const PROBE_LANES: usize = 128;

pub(super) struct Prefixes<'a> {
    space: &'a SearchSpace<'a>,
    /// The run after each prefix that is remembered, or none if it blew up.
    primed: FxHashMap<u64, Option<Snapshot>>,
}

/// A key for each prefix of `genes`, from the first link alone to all of them.
pub(super) fn prefix_keys(genes: &[Gene]) -> impl Iterator<Item = u64> {
    genes.iter().scan(Key::new(0), |key, gene| {
        *key = key
            .child((gene.task as u64) << 32 | (gene.steps as u64) << 1 | u64::from(gene.checkpoint))
            .child(gene.stream);
        Some(key.bits())
    })
}

/// The signs and rough sizes of the first few numbers.
fn cell_of(state: &[f64]) -> u64 {
    state.iter().take(32).fold(0, |cell, number| digest((cell, number.to_bits() >> 54)))
}

fn primers_of(genes: &[Gene]) -> &[Gene] {
    &genes[..genes.len() - 1]
}

/// Chains with the same primers have the same key.
pub(super) fn primers_key(genes: &[Gene]) -> u64 {
    prefix_keys(primers_of(genes)).last().unwrap_or_default()
}

/// A chain's primers, run on from the longest of their prefixes that was remembered.
struct Primed<'g> {
    key: u64,
    primers: &'g [Gene],
    skipped: usize,
    outcome: Outcome,
}

impl Primed<'_> {
    /// The run after the first `links` primers, unless it blew up.
    fn after(&self, links: usize) -> Option<&Snapshot> {
        let leg = links - self.skipped - 1;
        self.outcome.endings.get(leg).filter(|ending| ending.fate != Fate::BlewUp)?;
        self.outcome.snapshots.get(leg)
    }
}

impl<'a> Prefixes<'a> {
    pub fn new(space: &'a SearchSpace<'a>) -> Self {
        Self { space, primed: FxHashMap::default() }
    }

    /// Remembers the run after each primer of these chains.
    pub fn remember(&mut self, chains: &[Vec<Gene>]) -> Result<()> {
        for run in self.prime(chains.iter().map(|genes| (primers_key(genes), &genes[..])))? {
            for (key, links) in prefix_keys(run.primers).zip(1..).skip(run.skipped) {
                self.primed.insert(key, run.after(links).cloned());
            }
        }
        Ok(())
    }

    pub fn forget_all_but(&mut self, chains: &[Vec<Gene>]) {
        let kept: FxHashSet<u64> =
            chains.iter().flat_map(|genes| prefix_keys(primers_of(genes))).collect();
        self.primed.retain(|key, _| kept.contains(key));
        self.primed.shrink_to(2 * kept.len());
    }

    /// Each chain comes with its [`primers_key`]. Gives none for a chain whose primer blows up.
    pub fn run(&self, chains: &[(u64, &[Gene])]) -> Result<Vec<Option<Trial>>> {
        let runs = self.prime(chains.iter().copied())?;
        let new: FxHashMap<u64, Option<&Snapshot>> =
            runs.iter().map(|run| (run.key, run.after(run.primers.len()))).collect();
        let primed =
            |key| new.get(key).copied().or_else(|| Some(self.primed.get(key)?.as_ref()))?;
        let judge = &self.space.judge;
        let probe = |index: usize| &chains[index].1[chains[index].1.len() - 1];
        let mut ready = chains
            .iter()
            .enumerate()
            .filter_map(|(index, (key, _))| Some((index, primed(key)?)))
            .collect_vec();
        ready.sort_by_cached_key(|&(index, _)| {
            (probe(index).task, probe(index).stream, probe(index).checkpoint)
        });
        let snapshots = ready.iter().map(|&(_, snapshot)| snapshot).collect_vec();

        // Lanes that share a probe and its draws are evaluated as vectors.
        let (mut episodes, mut rest) = (Vec::new(), &snapshots[..]);
        for lanes in ready.chunk_by(|a, b| probe(a.0) == probe(b.0)).flat_map(|same| {
            let (whole, rest) = same.split_at(same.len() / LINE * LINE);
            whole.chunks(PROBE_LANES).chain(rest.chunks(1))
        }) {
            let start = Start::Resumed(rest.split_off(..lanes.len()).unwrap_or_default());
            episodes.push(Episode {
                lanes: lanes.len(),
                start,
                ..Episode::fresh(self.space.legs(&[*probe(lanes[0].0)]))
            });
        }
        let outcomes = run_episodes(&**judge.setup, &episodes, judge.config())?;

        let mut trials = vec![None; chains.len()];
        for ((index, snapshot), ending) in
            ready.into_iter().zip(outcomes.iter().flat_map(|outcome| &outcome.endings))
        {
            let reference = self.space.usable[probe(index).task].reference;
            let (score, setback) = (ending.progress / reference, ending.setback / reference);
            let (failed, state_cell) = (judge.fails_at(score), cell_of(&snapshot.state));
            trials[index] = Some(Trial {
                score,
                margin: score,
                setback,
                failed,
                control_failed: false,
                state_cell,
            });
        }
        Ok(trials)
    }

    /// Runs, once each, those of the chains' primers that are not remembered.
    fn prime<'g>(
        &self,
        chains: impl ExactSizeIterator<Item = (u64, &'g [Gene])>,
    ) -> Result<Vec<Primed<'g>>> {
        let mut met = FxHashSet::with_capacity_and_hasher(chains.len(), Default::default());
        let missing = chains.filter(|(key, _)| !self.primed.contains_key(key) && met.insert(*key));
        let known = |(key, links): (u64, usize)| Some((links, [self.primed.get(&key)?.as_ref()?]));
        let with_start = |(key, genes)| {
            let primers = primers_of(genes);
            let (skipped, from) = prefix_keys(primers).zip(1..).map_while(known).last().unzip();
            (key, primers, skipped.unwrap_or(0), from)
        };
        let mut missing = missing.map(with_start).collect_vec();
        // Neighbouring lanes on the same tests need fewer formulas at each step.
        missing.sort_by_cached_key(|(_, primers, skipped, _)| {
            (primers[*skipped].task / 2, primers[primers.len() - 1].task / 2)
        });
        let episodes = missing.iter().map(|(_, primers, skipped, from)| Episode {
            start: from.as_ref().map_or(Start::Fresh, |snapshot| Start::Resumed(snapshot)),
            ..Episode::fresh(self.space.legs(&primers[*skipped..]))
        });
        let judge = &self.space.judge;
        let config = judge.config().with_snapshots(&**judge.setup, 1);
        let outcomes = run_episodes(&**judge.setup, &episodes.collect_vec(), config)?;
        let runs = missing.into_iter().zip(outcomes);
        Ok(runs
            .map(|((key, primers, skipped, _), outcome)| Primed { key, primers, skipped, outcome })
            .collect())
    }
}
