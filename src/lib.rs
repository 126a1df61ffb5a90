//! Crash-tests stochastic gradient optimizers.
//!
//! A [`Registry`] turns names into setups, and a [`Gauntlet`] runs every analysis on them. Add an
//! optimizer of your own by implementing [`Rule`], or [`Optimizer`] if its coordinates interact.
//!
//! ```no_run
//! use optgauntlet::{CertifyOptions, Gauntlet, Registry};
//!
//! let adam = Registry::default().setup("adam:lr=1e-3")?;
//! Gauntlet::default().certify(&adam, &CertifyOptions::default())?.save("report")?;
//! # Ok::<(), optgauntlet::Error>(())
//! ```

mod error;
mod files;
mod json;
mod limits;
mod shrinking;

mod numeric;

mod network;

mod landscape;

mod optimizer;

mod budgets;

mod engine;

mod score;

mod training;

mod margins;

mod chain;

mod adversary;

pub mod attractor;

mod proof;

mod check;

mod diagnosis;

mod certificate;

mod store;

mod report;

pub mod cli;

#[doc(hidden)]
pub mod bindings;

pub use adversary::{
    Attack, AttackOptions, Confirmation, Counterexample, Finding, Frontier, FrontierOptions,
    FrontierPoint, SafeRange, Scope, Standing, Strategy, TriedRepair,
};
pub use certificate::{Certificate, CertifyOptions, Gate, PoolVerdict, Repair, StoredCertificate};
pub use chain::{Chain, Failure, Kind, Link, Losses, Pool, Replay, Task};
pub use check::{
    Check, CheckOptions, Defect, DefectFile, Habit, Law, NearestRule, ScaleRange, Traits,
};
pub use engine::{Minimum, Moment, minimize, stop};
pub use error::{Error, Result};
pub use json::to_json;
pub use landscape::{Draws, Landscape, Suite, Test, gradient_error};
pub use margins::{
    Carrier, ComparedMargins, Margin, MarginOptions, MarginPoint, MarginRepair, Margins,
    Scheduling, Stress, Weakest,
};
pub use network::{Minibatch, Model, Network, Phase};
pub use numeric::{Rate, Real};
pub use optimizer::{
    Abilities, Batch, Driver, Dtype, Event, Optimizer, Options, Oracle, Pace, Parameters, Part,
    Registry, Rule, Setting, Setup, State, StateAccess, Step, Tensor, Value, schedule,
};
pub use proof::{Proof, ProofAttempt, ProofOptions, Verification};
pub use score::{Colour, ColourCounts, Gauntlet, Reference, Run, Score, Settings};
pub use store::{Benchmark, Database, Query, Row};
pub use training::{
    AdamwTraining, GoodRates, NetworkTraining, RateLoss, RateScore, TrainOptions, Training,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryManual;
