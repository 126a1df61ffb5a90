//! What a search learns from one chain.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::chain::Replay;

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

impl Trial {
    pub(super) fn of(replay: &Replay, state_cell: u64) -> Self {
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

pub(super) fn digest(item: impl Hash) -> u64 {
    FxBuildHasher.hash_one(item)
}
