//! The worst chains so far, kept diverse: one for each state reached, and a few for each probe.
//!
//! Otherwise the search would crowd into one mechanism.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::space::Gene;

const MOST_ENTRIES: usize = 400;
const MOST_PER_PROBE: usize = 5;

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub genes: Vec<Gene>,
    pub margin: f64,
    pub state_cell: u64,
    /// How many chains have been bred from it.
    pub children: usize,
}

/// Entries in order, the worst first.
#[derive(Default)]
pub(super) struct Archive {
    pub entries: Vec<Entry>,
}

impl Entry {
    /// The probe, whichever way it faces.
    pub fn probe(&self) -> usize {
        self.genes[self.genes.len() - 1].task / 2
    }
}

impl Archive {
    pub fn merge(&mut self, newcomers: impl IntoIterator<Item = Entry>) {
        // Of equal margins the older stays ahead, and so keeps its count of children.
        let all =
            self.entries.drain(..).chain(newcomers).filter(|entry| entry.margin < f64::INFINITY);
        let ranked = all.sorted_by(|a, b| a.margin.total_cmp(&b.margin));
        let (mut cells, mut per_probe) =
            (FxHashSet::default(), FxHashMap::<usize, usize>::default());
        let has_room = |entry: &Entry| {
            let count = per_probe.entry(entry.probe()).or_default();
            let kept = *count < MOST_PER_PROBE && cells.insert((entry.probe(), entry.state_cell));
            *count += usize::from(kept);
            kept
        };
        self.entries = ranked.filter(has_room).take(MOST_ENTRIES).collect();
    }

    /// The margin that a chain must get under to have any chance of a place.
    pub fn full_bar(&self) -> f64 {
        self.bar(MOST_ENTRIES)
    }

    /// The margin that a chain must get under to be among the worst `count`.
    pub fn bar(&self, count: usize) -> f64 {
        self.entries.get(count - 1).map_or(f64::INFINITY, |entry| entry.margin)
    }
}
