//! Faster ways to evaluate a test, each of which gives the same bits as the plain way.

mod bounded;
mod gradient_only;
mod held;
mod noise_table;

pub(super) use bounded::{LOSS_BOUND, SLOPE_BOUND};
pub(super) use gradient_only::GradientOnly;
pub(super) use held::Stretch;
pub(crate) use held::{HELD_LANES, HeldLanes};
pub(crate) use noise_table::NoiseTable;
