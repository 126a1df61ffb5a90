//! Tries many chains at once, running each distinct prefix only once.

use std::hash::{BuildHasher, Hash};

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::arena::{Arena, Gene};
use crate::Result;
use crate::chain::{Case, Controls, Failure, Replay};
use crate::engine::{Course, Fate, Leg, Snapshot, Start, run_courses};
use crate::numeric::sampler::Key;
use crate::optimizer::StateAccess;

/// Roughly how many numbers the remembered snapshots may hold.
const MOST_REMEMBERED: usize = 2_000_000;
const PROBE_LANES: usize = 128;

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
    arena: &'a Arena<'a>,
    /// The run after each prefix met so far, or none if it blew up.
    primed: FxHashMap<u64, Option<Snapshot>>,
    remembered: usize,
}

fn digest(item: impl Hash) -> u64 {
    FxBuildHasher.hash_one(item)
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

impl<'a> Trials<'a> {
    pub fn new(arena: &'a Arena<'a>) -> Self {
        Self { arena, primed: FxHashMap::default(), remembered: 0 }
    }

    pub fn run(&mut self, chains: &[Vec<Gene>]) -> Result<Vec<Trial>> {
        let (arena, judge) = (self.arena, &self.arena.judge);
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
            let screened = abilities.position_free && !arena.is_random(&genes[genes.len() - 1..]);
            trial.take_if(|trial| trial.failed && !screened);
        }
        let open = trials.iter().positions(Option::is_none).collect_vec();
        let links = open.iter().map(|&index| arena.chain(&chains[index]).links).collect_vec();
        let cases = links.iter().map(|links| Case::of(links)).collect_vec();
        for (index, replay) in open.into_iter().zip(judge.judge(&cases, Controls::AsNeeded)?) {
            let last_primer = chains[index].iter().rev().nth(1).map(|primer| primer.test);
            trials[index] = Some(Trial::of(&replay, digest(last_primer)));
        }
        Ok(trials.into_iter().flatten().collect())
    }

    fn leg(&self, gene: &Gene) -> Leg<'a> {
        let draws = (self.arena.judge.gauntlet.settings().seed, 0, gene.stream);
        Leg {
            checkpoint: gene.checkpoint,
            ..Leg::new(&self.arena.entrants[gene.test].test, gene.steps, draws)
        }
    }

    /// Gives none for a chain whose primer blows up.
    fn run_from_prefixes(&mut self, chains: &[Vec<Gene>]) -> Result<Vec<Option<Trial>>> {
        let keys = self.prime(chains)?;
        let judge = &self.arena.judge;
        let probe = |index: usize| &chains[index][chains[index].len() - 1];
        let mut ready = keys
            .iter()
            .enumerate()
            .filter_map(|(index, key)| Some((index, self.primed.get(key)?.as_ref()?)))
            .collect_vec();
        ready.sort_by_key(|&(index, _)| {
            (probe(index).test, probe(index).stream, probe(index).checkpoint)
        });
        let snapshots = ready.iter().map(|&(_, snapshot)| snapshot).collect_vec();

        // Lanes that share a probe and its draws are evaluated as vectors.
        let (mut courses, mut rest) = (Vec::new(), &snapshots[..]);
        for lanes in ready
            .chunk_by(|a, b| probe(a.0) == probe(b.0))
            .flat_map(|same| same.chunks(PROBE_LANES))
        {
            let start = Start::Resumed(rest.split_off(..lanes.len()).unwrap_or_default());
            courses.push(Course {
                lanes: lanes.len(),
                start,
                ..Course::fresh(vec![self.leg(probe(lanes[0].0))])
            });
        }
        let outcomes = run_courses(&**judge.setup, &courses, judge.terms())?;

        let mut trials = vec![None; chains.len()];
        for ((index, snapshot), ending) in
            ready.into_iter().zip(outcomes.iter().flat_map(|outcome| &outcome.endings))
        {
            let reference = self.arena.entrants[probe(index).test].reference;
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
    fn prime(&mut self, chains: &[Vec<Gene>]) -> Result<Vec<u64>> {
        if self.remembered > MOST_REMEMBERED {
            self.primed.clear();
            self.remembered = 0;
        }
        let mut missing: FxHashMap<u64, &[Gene]> = FxHashMap::default();
        let key_of_primers = |genes| {
            let primers = &<Vec<Gene>>::as_slice(genes)[..genes.len() - 1];
            let key = prefix_keys(primers).last().unwrap_or_default();
            if !self.primed.contains_key(&key) {
                missing.insert(key, primers);
            }
            key
        };
        let keys = chains.iter().map(key_of_primers).collect_vec();

        let known =
            |(key, length): (u64, usize)| Some((length, [self.primed.get(&key)?.as_ref()?]));
        let resumed = missing
            .values()
            .map(|&primers| (primers, prefix_keys(primers).zip(1..).filter_map(known).last()))
            .collect_vec();
        let courses = resumed.iter().map(|(primers, from)| Course {
            start: from.as_ref().map_or(Start::Fresh, |(_, snapshot)| Start::Resumed(snapshot)),
            ..Course::fresh(
                primers[from.map_or(0, |(length, _)| length)..]
                    .iter()
                    .map(|gene| self.leg(gene))
                    .collect(),
            )
        });
        let judge = &self.arena.judge;
        let outcomes = run_courses(
            &**judge.setup,
            &courses.collect_vec(),
            judge.terms().with_snapshots(&**judge.setup, 1),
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
