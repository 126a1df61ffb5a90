//! Runs the long relays, and keeps the score and the state at the end of each link.

use std::ops::Range;

use itertools::Itertools;

use super::readings::Readings;
use crate::Result;
use crate::attractor::Reason;
use crate::engine::{Episode, Fate, Leg, Outcome, run_episodes};
use crate::landscape::Test;
use crate::numeric::sampler::Key;
use crate::optimizer::{Pace, Setup};
use crate::score::{Gauntlet, STANDARD_STEPS};

/// Roughly how many numbers the snapshots of relays that run together may hold.
const MOST_HELD: usize = 4_000_000;

/// The relays of one setup on tests of one dimension count.
pub(super) struct Relays<'a> {
    pub gauntlet: &'a Gauntlet,
    pub setup: &'a Setup,
    /// Each with its reference, and followed by its mirror.
    pub tests: Vec<(Test, f64)>,
    pub readings: Readings,
}

/// One relay.
pub(super) struct Walk {
    /// One for each link that ran.
    pub scores: Vec<f64>,
    /// Why its last link ended it, if it did.
    pub escape: Option<Reason>,
    readings: Vec<f64>,
    width: usize,
}

impl Walk {
    /// How many links it came through.
    pub fn links(&self) -> usize {
        self.scores.len() - usize::from(self.escape.is_some())
    }

    pub fn readings_after(&self, link: usize) -> &[f64] {
        &self.readings[link * self.width..][..self.width]
    }

    /// One reading, after each of some links.
    pub fn series(&self, reading: usize, links: Range<usize>) -> impl Iterator<Item = f64> + Clone {
        links.map(move |link| self.readings[link * self.width + reading])
    }
}

impl Relays<'_> {
    pub fn dims(&self) -> usize {
        self.tests[0].0.dims()
    }

    fn draw(&self, run: u64, link: u64) -> &(Test, f64) {
        let key = Key::new(self.gauntlet.settings().seed).named("relays").child(run).child(link);
        &self.tests[(key.bits() % self.tests.len() as u64) as usize]
    }

    /// A run's links are the same however many there are, so a longer run extends a shorter one.
    pub fn legs(&self, run: u64, links: Range<u64>) -> impl Iterator<Item = Leg<'_>> {
        let seed = self.gauntlet.settings().seed;
        links.map(move |link| Leg::new(&self.draw(run, link).0, STANDARD_STEPS, (seed, run, link)))
    }

    pub fn walk(&self, runs: usize, links: usize) -> Result<Vec<Walk>> {
        let (setup, dims) = (&**self.setup, self.dims());
        let config = self.gauntlet.config(setup).with_snapshots(setup, dims);
        let held = links * (32 + 2 * dims + self.readings.memory.width);
        let together = match setup.abilities().pace {
            Pace::Native | Pace::Batched => runs.div_ceil((runs * held).div_ceil(MOST_HELD)),
            Pace::OneByOne | Pace::Heavy => 1,
        };
        let mut walks = Vec::with_capacity(runs);
        for chunk in (0..runs as u64).collect_vec().chunks(together) {
            self.gauntlet.report("Running long relays", walks.len(), runs);
            let episode = |&run: &u64| Episode::fresh(self.legs(run, 0..links as u64).collect());
            let outcomes = run_episodes(setup, &chunk.iter().map(episode).collect_vec(), config)?;
            walks.extend(chunk.iter().zip(outcomes).map(|(&run, outcome)| self.keep(run, outcome)));
        }
        Ok(walks)
    }

    fn keep(&self, run: u64, outcome: Outcome) -> Walk {
        let endings = outcome.endings.iter().zip(0..);
        let cause = if outcome.raised.is_some() { Reason::Raised } else { Reason::BlewUp };
        let readings = outcome.snapshots.iter();
        Walk {
            scores: endings.map(|(end, link)| end.progress / self.draw(run, link).1).collect(),
            escape: (outcome.last().fate == Fate::BlewUp).then_some(cause),
            readings: readings.flat_map(|at| self.readings.take(&at.state, &at.scored)).collect(),
            width: self.readings.count(),
        }
    }
}
