//! Proofs that no chain of any length fails: the searches for them, their files and their checker.

mod cell;
mod check;
mod file;
mod frontier;
mod prove;
mod search;
#[cfg(test)]
mod tests;
mod verify;

pub use file::Proof;
pub(crate) use frontier::StabilityFrontier;
pub use prove::{ProofAttempt, ProofOptions};
pub use verify::Verification;
