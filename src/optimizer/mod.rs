//! Optimizers: the seam that analyses see, the rules behind it, and their names.

mod batch_driver;
mod cg;
mod driver;
mod filtered;
mod grid;
mod interface;
mod lanes;
mod lifted;
mod parameters;
mod practice;
mod registry;
mod rule;
mod rule_setup;
mod rules;
pub mod schedule;
mod seam;
mod stages;
mod values;

pub use driver::{Driver, Event};
pub(crate) use filtered::{clipped, filtered};
pub use interface::{Cost, Interface};
pub(crate) use interface::{Keyword, KeywordKind};
pub(crate) use lanes::Fusion;
pub(crate) use lifted::Lifted;
pub(crate) use parameters::Usage;
pub use parameters::{Dtype, Options, Parameters, Setting, Tensor};
pub(crate) use practice::Practice;
pub use registry::Registry;
pub use rule::{Rule, State, Step};
#[doc(hidden)]
pub use rule_setup::RuleSetup;
pub use seam::{Abilities, Batch, Optimizer, Oracle, Pace, Part, Setup, StateAccess};
pub(crate) use seam::{Threading, drive};
pub use values::Value;
pub(crate) use values::{assignments, parse_number};
