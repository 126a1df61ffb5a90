//! The space's tests in orders that put like ones together.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::adversary::SearchSpace;
use crate::chain::Usable;

/// A row of tests for each dimension count, without mirrors.
pub(super) struct Rows {
    pub by_dims: FxHashMap<usize, Vec<usize>>,
    places: FxHashMap<usize, usize>,
}

impl Rows {
    fn new(usable: &[Usable], likeness: impl Fn(&Usable) -> Option<f64>) -> Self {
        let tests = (0..usable.len()).step_by(2);
        let ranked = tests.filter_map(|test| Some((test, likeness(&usable[test])?)));
        let (mut by_dims, mut places) = (FxHashMap::default(), FxHashMap::default());
        for (test, _) in ranked.sorted_by(|a, b| a.1.total_cmp(&b.1)) {
            let row: &mut Vec<usize> = by_dims.entry(usable[test].task.dims()).or_default();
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
    pub space: &'a SearchSpace<'a>,
    pub primers: Rows,
    pub probes: Rows,
}

impl<'a> Stock<'a> {
    pub fn new(space: &'a SearchSpace<'a>) -> Self {
        Self {
            space,
            primers: Rows::new(&space.usable, |test| Some(test.loudness.iter().sum())),
            probes: Rows::new(&space.usable, |test| test.may_probe.then_some(test.fragility)),
        }
    }

    pub fn dims(&self, test: usize) -> usize {
        self.space.usable[test].task.dims()
    }

    pub fn are_opposed(&self, test: usize, other: usize) -> bool {
        self.space.usable[test].direction != self.space.usable[other].direction
    }
}
