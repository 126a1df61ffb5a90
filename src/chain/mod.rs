//! Relays and loops: the failures that they can show, how they are judged, and their pools.

mod failure;
mod judge;
mod link;
mod loops;
mod pool;
mod relays;

pub use failure::{Failure, Kind};
pub(crate) use failure::{STALL_CONTROL, STALLED_BELOW};
pub use judge::Replay;
pub(crate) use judge::{Case, Controls, Judge};
pub use link::{Chain, Link};
pub(crate) use loops::{fits_loop, is_loop_family};
pub use pool::Pool;
pub(crate) use pool::{EXTREME_STEPS, milder_than};
