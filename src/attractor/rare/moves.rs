//! Small random changes to a relay. Each is as likely as the change that undoes it, so relays that
//! were uniform among those past some level stay so when changes that fall short of it are refused.

use itertools::Itertools;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use rustc_hash::FxHashMap;

use crate::adversary::{Arena, Entrant, Gene};

/// Tests of one dimension count, without mirrors, in an order that puts like ones together.
struct Rows {
    by_dims: FxHashMap<usize, Vec<usize>>,
    /// Each test's place in its row.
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
}

/// Draws as u64, since `usize` would give other relays on other machines.
fn below(random: &mut Pcg64Mcg, count: usize) -> usize {
    random.random_range(0..count as u64) as usize
}

/// A place below `count`, within about an eighth of that from `from`. The ends are joined.
fn near(random: &mut Pcg64Mcg, from: usize, count: usize) -> usize {
    let stride = (1 + below(random, count.div_ceil(8))) % count;
    (from + if random.random() { stride } else { count - stride }) % count
}

pub(super) struct Mover<'a> {
    arena: &'a Arena<'a>,
    primers: Rows,
    probes: Rows,
    random: Pcg64Mcg,
}

impl<'a> Mover<'a> {
    pub fn new(arena: &'a Arena<'a>, random: Pcg64Mcg) -> Self {
        Self {
            arena,
            primers: Rows::new(&arena.entrants, |test| Some(test.loudness.iter().sum())),
            probes: Rows::new(&arena.entrants, |test| test.may_probe.then_some(test.fragility)),
            random,
        }
    }

    /// None if the relay stays as it is.
    pub fn propose(&mut self, relay: &[Gene]) -> Option<Vec<Gene>> {
        let mut genes = relay.to_vec();
        for _ in 0..=below(&mut self.random, 3) {
            self.change(&mut genes);
        }
        (genes != relay).then_some(genes)
    }

    fn change(&mut self, genes: &mut Vec<Gene>) {
        let (length, most_steps) = (genes.len(), self.arena.max_steps);
        let timed = length - usize::from(self.arena.has_standard_probe());
        let random = &mut self.random;
        let (link, timed) = (below(random, length), below(random, timed));
        match below(random, 10) {
            0 | 1 => genes[link] = self.with_other_test(genes[link], link + 1 == length, false),
            2 | 3 => genes[link] = self.with_other_test(genes[link], link + 1 == length, true),
            4 => genes[length - 1] = self.with_other_test(genes[length - 1], true, true),
            5 => genes[timed].steps = 1 + below(random, most_steps),
            6 => genes[timed].steps = 1 + near(random, genes[timed].steps - 1, most_steps),
            7 if length < *self.arena.links.end() => {
                let model = Gene { steps: 1 + below(random, most_steps), ..genes[link] };
                genes.insert(link, self.with_other_test(model, false, false));
            }
            8 if length > *self.arena.links.start() => {
                genes.remove(below(random, length - 1));
            }
            9 if link + 1 < length => genes[..=link].iter_mut().for_each(|gene| gene.test ^= 1),
            9 => genes[timed].stream = self.stream_for(genes[timed].test),
            _ => {}
        }
    }

    /// A test that is `alike` is near in its row and faces the same way. Any other is uniform.
    fn with_other_test(&mut self, gene: Gene, is_probe: bool, alike: bool) -> Gene {
        let (entrants, random) = (&self.arena.entrants, &mut self.random);
        let rows = if is_probe { &self.probes } else { &self.primers };
        let row = &rows.by_dims[&entrants[gene.test].test.dims()];
        let test = if alike {
            let test = row[near(random, rows.places[&(gene.test & !1)], row.len())];
            test + usize::from(entrants[test].direction != entrants[gene.test].direction)
        } else {
            row[below(random, row.len())] + below(random, 2)
        };
        Gene { test, stream: self.stream_for(test), ..gene }
    }

    fn stream_for(&mut self, test: usize) -> u64 {
        let noisy = self.arena.entrants[test].test.is_random();
        if noisy { self.random.random::<u32>().into() } else { 0 }
    }
}
