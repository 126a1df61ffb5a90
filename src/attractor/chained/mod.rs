//! The long run under chaining: relays of standard links, drawn uniformly from a pool.

mod cells;
mod drift;
mod graph;
mod growth;
mod long_run;
mod options;
mod readings;
mod scores;
mod shock;
mod verdict;
mod walks;

pub use graph::{StateCell, StateGraph};
pub use long_run::{Habit, LongRun};
pub use options::LongRunOptions;
pub use scores::{ScoreAtLink, Typical};
pub use shock::Shock;
