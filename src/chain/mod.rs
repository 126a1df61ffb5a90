//! Relays and loops: the failures that they can show, how they are judged, and their pools.

mod failure;
mod judge;
mod link;
mod loops;
mod phases;
mod pool;
mod relays;

pub(crate) use failure::{Criterion, LoopCriterion, RelayCriterion};
pub use failure::{Failure, Kind};
pub use judge::Replay;
pub(crate) use judge::{Case, Controls, Judge};
pub use link::{Chain, Link, Task};
pub(crate) use loops::{LOOP_STEPS, fits_loop, is_loop_family};
pub use pool::Pool;
pub(crate) use pool::{PoolRules, StandardPool};
