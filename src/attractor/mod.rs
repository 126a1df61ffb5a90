//! Where an optimizer ends up in the long run, on one test and under chaining, and how rarely a
//! random relay fails on the way.
//!
//! These are the options and results of [`basins`](crate::Gauntlet::basins),
//! [`bifurcation`](crate::Gauntlet::bifurcation), [`long_run`](crate::Gauntlet::long_run) and
//! [`rarity`](crate::Gauntlet::rarity).

mod chained;
mod interval;
mod memory;
mod outcome;
mod rare;
mod single;

pub use chained::{
    Habit, LongRun, LongRunOptions, ScoreAtLink, Shock, StateCell, StateGraph, Typical,
};
pub use interval::Interval;
use memory::Memory;
pub use outcome::{Attractor, Behaviour, Reason};
pub use rare::{Method, Rarity};
pub(crate) use single::spans_decades;
pub use single::{
    Basins, BasinsOptions, Bifurcation, BifurcationOptions, Branch, Bursts, Change, Destination,
    Orbit,
};

use crate::optimizer::{Pace, Setup};

/// A compiled optimizer that is no rule, such as `cg`, gains nothing from vectors, so it gets fewer.
pub(crate) fn affordable_runs(setup: &Setup, usual: usize) -> usize {
    let is_scalar = setup.abilities().pace == Pace::Native && setup.as_rule().is_none();
    if is_scalar { (usual / 8).max(usual.min(4)) } else { usual }
}
