//! Chains of unit tests or of phases of training: the failures that they can show, how they are
//! judged and explained, and their pools.

mod domain;
mod explanation;
mod failure;
mod judge;
mod link;
mod phases;
mod pool;
mod task;
mod unit_tests;

pub(crate) use domain::{Seeds, Tactics, Usable};
pub(crate) use failure::{Criterion, LoopCriterion, RelayCriterion};
pub use failure::{Failure, Kind};
pub(crate) use judge::{Case, Controls, Judge};
pub use judge::{Losses, Replay};
pub use link::{Chain, Link};
pub(crate) use phases::course;
pub use pool::Pool;
pub(crate) use pool::{PoolRules, StandardPool};
pub use task::Task;
pub(crate) use unit_tests::{LOOP_STEPS, fits_loop, is_loop_family};
