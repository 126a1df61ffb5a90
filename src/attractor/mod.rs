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
pub use single::{
    Basins, BasinsOptions, Bifurcation, BifurcationOptions, Branch, Bursts, Change, Destination,
    Orbit,
};
