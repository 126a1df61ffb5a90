//! Optimizers: the seam that analyses see, the rules behind it, and their names.

mod cg;
mod filtered;
mod grid;
mod lanes;
mod lifted;
mod registry;
mod rule;
mod rule_setup;
mod rules;
pub mod schedule;
mod seam;
mod stages;
mod values;

pub(crate) use filtered::{clipped, filtered};
pub(crate) use lanes::Fusion;
pub(crate) use lifted::Lifted;
pub use registry::{Listing, Registry};
pub use rule::{Rule, State, Step};
#[doc(hidden)]
pub use rule_setup::RuleSetup;
pub(crate) use seam::Threading;
pub use seam::{
    Abilities, Batch, ForeignRunner, Optimizer, Oracle, Pace, Part, Setup, StateAccess,
};
pub use values::Value;
pub(crate) use values::{assignments, parse_number};
