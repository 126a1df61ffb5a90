//! Steps many runs of a rule at once, as the lanes of vectors.

mod fused;
mod roots;
mod rule_batch;
mod tile;
mod timetable;

pub(crate) use fused::Fusion;
pub(super) use roots::takes_root;
pub(super) use rule_batch::{RuleBatch, RuleLanes};
pub(super) use timetable::Timetable;
