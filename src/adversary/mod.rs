//! The search for counterexamples, and what is done with those it finds.

mod archive;
mod attack;
mod breeder;
mod changes;
mod confirm;
mod counterexample;
mod finding;
mod frontier;
mod options;
mod peaks;
mod prefixes;
mod repairs;
mod sample;
mod search;
mod shrink;
mod space;
mod standing;
mod trial;
mod trials;
pub(crate) mod verdict;

pub use attack::Attack;
pub(crate) use breeder::Breeder;
pub(crate) use changes::{CLIP, clipping, shorter_memory, usual_changes};
pub use confirm::Confirmation;
pub use counterexample::Counterexample;
pub use finding::Finding;
pub use frontier::{Frontier, FrontierOptions, FrontierPoint, SafeRange};
pub(crate) use frontier::{SEEDS_AT_THE_TOP, best_of};
pub use options::{AttackOptions, Strategy};
pub use repairs::TriedRepair;
pub(crate) use search::worst_descendant;
pub(crate) use space::{Gene, SearchSpace};
pub use standing::{Scope, Standing};
pub(crate) use trials::Trials;
