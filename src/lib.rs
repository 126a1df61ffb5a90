//! Crash-tests stochastic gradient optimizers.

mod error;
mod files;
mod json;
mod limits;

mod numeric;

mod landscape;

mod optimizer;

mod engine;

mod score;

mod chain;

mod adversary;

mod certificate;

mod store;

mod report;

pub mod cli;

pub use adversary::{
    Attack, AttackOptions, Confirmation, Counterexample, Finding, Frontier, FrontierOptions,
    FrontierPoint, SafeRange, Strategy, Verdict,
};
pub use certificate::{Certificate, CertifyOptions, Gate, PoolVerdict, Repair, StoredCertificate};
pub use chain::{Chain, Failure, Kind, Link, Pool, Replay};
pub use engine::{Minimum, Moment, minimize, stop};
pub use error::{Error, Result};
pub use json::to_json;
pub use landscape::{Draws, Landscape, Suite, Test, gradient_error};
pub use numeric::{Rate, Real};
pub use optimizer::{
    Abilities, Batch, Listing, Optimizer, Oracle, Pace, Part, Registry, Rule, Setup, State,
    StateAccess, Step, Value, schedule,
};
pub use score::{Colour, ColourCounts, Gauntlet, Reference, Run, Score, Settings};
pub use store::{Benchmark, Database, Query, Ranking, Row};
