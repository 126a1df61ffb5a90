//! The only stepping loop, and the ways in which it is driven.

mod course;
mod crew;
mod cruise;
mod dispatch;
mod field;
mod minimize;
mod stepper;
pub mod stop;
mod trace;
mod watch;

pub(crate) use course::{
    Course, Ending, Fate, LOSS_LIMIT, Leg, Limits, Outcome, Snapshot, Start, State, Terms,
};
pub(crate) use crew::Crew;
pub(crate) use dispatch::run_courses;
pub use minimize::{Minimum, minimize};
pub(crate) use stepper::Engine;
pub use trace::Moment;
pub(crate) use trace::trace;
