//! The searches for proofs. Nothing here is trusted: the checker has the last word.

mod cases;
mod closure;
mod leads;
mod polygon;
mod relays;

pub(super) use polygon::{bowls, search_stability, worst_growth};
pub(super) use relays::search_relays;

use crate::Result;
use crate::chain::Chain;
use crate::score::Gauntlet;

/// Why there is no proof.
pub(crate) struct Obstacle {
    /// Follows "because".
    pub reason: String,
    /// Chains that lead towards where the proof failed.
    pub leads: Vec<Chain>,
}

impl From<String> for Obstacle {
    fn from(reason: String) -> Self {
        Self { reason, leads: Vec::new() }
    }
}

/// The outcome of a search that ran to its end.
pub(crate) type Found<T> = std::result::Result<T, Obstacle>;

/// Work, counted in steps of the rule on intervals.
pub(super) struct Budget<'a> {
    gauntlet: &'a Gauntlet,
    size: usize,
    pub spent: usize,
}

impl<'a> Budget<'a> {
    pub fn new(gauntlet: &'a Gauntlet, size: usize) -> Self {
        Self { gauntlet, size, spent: 0 }
    }

    fn left(&self) -> usize {
        self.size.saturating_sub(self.spent)
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.spent += work;
        self.gauntlet.report("Searching for a proof", self.spent.min(self.size), self.size);
        self.gauntlet.workers().check_interrupt()
    }
}
