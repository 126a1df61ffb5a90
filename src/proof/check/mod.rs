//! The checker. Nothing here uses the search. It trusts `cell.rs`, intervals and symbols, lifted
//! rules, test enclosures, and the engine's references and fresh scores.

mod invariant;
mod probe;
mod relays;
mod stability;

pub(super) use invariant::{Invariant, clock_of, halves, is_covered};
pub(super) use probe::{Outcome, Probe};
pub(super) use relays::{Brief, check_relays, pool_label, sides};
pub(super) use stability::{Dynamics, Matrix, check_stability, cross};
