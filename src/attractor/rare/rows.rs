//! The arena's tests in orders that put like ones together.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::adversary::{Arena, Entrant};

/// A row of tests for each dimension count, without mirrors.
pub(super) struct Rows {
    pub by_dims: FxHashMap<usize, Vec<usize>>,
    places: FxHashMap<usize, usize>,
}

impl Rows {
    fn new(entrants: &[Entrant], likeness: impl Fn(&Entrant) -> Option<f64>) -> Self {
        let tests = (0..entrants.len()).step_by(2);
        let ranked = tests.filter_map(|test| Some((test, likeness(&entrants[test])?)));
        let (mut by_dims, mut places) = (FxHashMap::default(), FxHashMap::default());
        for (test, _) in ranked.sorted_by(|a, b| a.1.total_cmp(&b.1)) {
            let row: &mut Vec<usize> = by_dims.entry(entrants[test].test.dims()).or_default();
            places.insert(test, row.len());
            row.push(test);
        }
        Self { by_dims, places }
    }

    /// Where a test, or its mirror, lies in its row.
    pub fn place(&self, test: usize) -> usize {
        self.places[&(test & !1)]
    }
}

/// What relays are made from.
pub(super) struct Stock<'a> {
    pub arena: &'a Arena<'a>,
    pub primers: Rows,
    pub probes: Rows,
}

impl<'a> Stock<'a> {
    pub fn new(arena: &'a Arena<'a>) -> Self {
        Self {
            arena,
            primers: Rows::new(&arena.entrants, |test| Some(test.loudness.iter().sum())),
            probes: Rows::new(&arena.entrants, |test| test.may_probe.then_some(test.fragility)),
        }
    }

    pub fn dims(&self, test: usize) -> usize {
        self.arena.entrants[test].test.dims()
    }

    pub fn are_opposed(&self, test: usize, other: usize) -> bool {
        self.arena.entrants[test].direction != self.arena.entrants[other].direction
    }
}
