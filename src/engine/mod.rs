//! The stepping loop of unit tests, and the ways in which it is driven.

mod dispatch;
mod episode;
mod evaluator;
mod minimize;
mod segment_cache;
mod stepper;
pub mod stop;
mod trace;
mod watch;
mod workers;

pub(crate) use dispatch::run_episodes;
pub(crate) use episode::{
    Ending, Episode, Fate, LOSS_LIMIT, Leg, Limits, Outcome, RunConfig, Snapshot, Start, State,
};
pub use minimize::{Minimum, minimize};
pub(crate) use stepper::Engine;
pub use trace::Moment;
pub(crate) use trace::trace;
pub(crate) use workers::Workers;
