//! Scores relays by their probes, running each distinct prefix only once.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::space::{Gene, SearchSpace};
use super::trial::{Trial, digest};
use crate::Result;
use crate::engine::{Episode, Fate, Snapshot, Start, run_episodes};
use crate::numeric::sampler::Key;
use crate::numeric::simd::aligned::LINE;

/// Roughly how many numbers the remembered snapshots may hold, over all threads.
const MOST_REMEMBERED: usize = 2_000_000;
const PROBE_LANES: usize = 128;

pub(super) struct Prefixes<'a> {
    space: &'a SearchSpace<'a>,
    /// The run after each prefix met so far, or none if it blew up.
    primed: FxHashMap<u64, Option<Snapshot>>,
    remembered: usize,
    room: usize,
}

/// A key for each prefix of `genes`, from the first link alone to all of them.
pub(super) fn prefix_keys(genes: &[Gene]) -> impl Iterator<Item = u64> {
    genes.iter().scan(Key::new(0), |key, gene| {
        *key = key
            .child((gene.test as u64) << 32 | (gene.steps as u64) << 1 | u64::from(gene.checkpoint))
            .child(gene.stream);
        Some(key.bits())
    })
}

/// The signs and rough sizes of the first few numbers.
fn cell_of(state: &[f64]) -> u64 {
    state.iter().take(32).fold(0, |cell, number| digest((cell, number.to_bits() >> 54)))
}

impl<'a> Prefixes<'a> {
    pub fn new(space: &'a SearchSpace<'a>, threads: usize) -> Self {
        Self { space, primed: FxHashMap::default(), remembered: 0, room: MOST_REMEMBERED / threads }
    }

    /// Gives none for a chain whose primer blows up.
    pub fn run(&mut self, chains: &[&[Gene]]) -> Result<Vec<Option<Trial>>> {
        let keys = self.prime(chains)?;
        let judge = &self.space.judge;
        let probe = |index: usize| &chains[index][chains[index].len() - 1];
        let mut ready = keys
            .iter()
            .enumerate()
            .filter_map(|(index, key)| Some((index, self.primed.get(key)?.as_ref()?)))
            .collect_vec();
        ready.sort_by_cached_key(|&(index, _)| {
            (probe(index).test, probe(index).stream, probe(index).checkpoint)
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
                ..Episode::fresh(vec![self.space.leg(probe(lanes[0].0))])
            });
        }
        let outcomes = run_episodes(&**judge.setup, &episodes, judge.config())?;

        let mut trials = vec![None; chains.len()];
        for ((index, snapshot), ending) in
            ready.into_iter().zip(outcomes.iter().flat_map(|outcome| &outcome.endings))
        {
            let reference = self.space.usable[probe(index).test].reference;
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

    /// Runs each chain's primers on from the longest prefix that is known, and returns their keys.
    fn prime(&mut self, chains: &[&[Gene]]) -> Result<Vec<u64>> {
        if self.remembered > self.room {
            self.primed.clear();
            self.remembered = 0;
        }
        let mut missing: FxHashMap<u64, &[Gene]> = FxHashMap::default();
        let key_of_primers = |index: usize| {
            let primers = &chains[index][..chains[index].len() - 1];
            let key = prefix_keys(primers).last().unwrap_or_default();
            if !self.primed.contains_key(&key) {
                missing.insert(key, primers);
            }
            key
        };
        let keys = (0..chains.len()).map(key_of_primers).collect_vec();

        let known =
            |(key, length): (u64, usize)| Some((length, [self.primed.get(&key)?.as_ref()?]));
        let resumed = missing
            .values()
            .map(|&primers| (primers, prefix_keys(primers).zip(1..).filter_map(known).last()))
            .collect_vec();
        let episodes = resumed.iter().map(|(primers, from)| Episode {
            start: from.as_ref().map_or(Start::Fresh, |(_, snapshot)| Start::Resumed(snapshot)),
            ..Episode::fresh(
                primers[from.map_or(0, |(length, _)| length)..]
                    .iter()
                    .map(|gene| self.space.leg(gene))
                    .collect(),
            )
        });
        let judge = &self.space.judge;
        let outcomes = run_episodes(
            &**judge.setup,
            &episodes.collect_vec(),
            judge.config().with_snapshots(&**judge.setup, 1),
        )?;

        let skipped = resumed
            .into_iter()
            .map(|(primers, from)| (primers, from.map_or(0, |(length, _)| length)))
            .collect_vec();
        for ((primers, skipped), outcome) in skipped.into_iter().zip(outcomes) {
            let mut sound = outcome
                .endings
                .iter()
                .zip(outcome.snapshots)
                .take_while(|(ending, _)| ending.fate != Fate::BlewUp);
            for key in prefix_keys(primers).skip(skipped) {
                let snapshot = sound.next().map(|(_, snapshot)| snapshot);
                self.remembered += 24
                    + snapshot
                        .as_ref()
                        .map_or(0, |snapshot| snapshot.state.len() + 2 * snapshot.x.len());
                self.primed.insert(key, snapshot);
            }
        }
        Ok(keys)
    }
}
