//! The checker. A proof is sound if this folder and `cell.rs` are; nothing here uses the search.

mod invariant;
mod probe;
mod relays;
mod stability;

pub(super) use invariant::{Invariant, clock_of, halves, is_covered};
pub(super) use probe::{Outcome, Probe};
pub(super) use relays::{Brief, check_relays, pool_label, sides};
pub(super) use stability::{Dynamics, Matrix, check_stability, cross};
