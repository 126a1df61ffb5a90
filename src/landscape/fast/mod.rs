//! Faster ways to evaluate a test, each of which gives the same bits as the plain way.

mod gentle;
mod glide;
mod held;
mod tape;

pub(super) use gentle::{GENTLE_LOSS, GENTLE_SLOPE};
pub(super) use glide::Glide;
pub(super) use held::Stretch;
pub(crate) use held::{HELD_LANES, HeldLanes};
pub(crate) use tape::Tape;
