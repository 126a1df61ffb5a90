//! The runs that go on from a checkpoint, and what each gives back.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::Result;

/// One way to train on from the checkpoint. By default nothing is changed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Arm {
    pub(crate) name: String,
    /// Whether the optimizer starts anew, at the same place in its schedule.
    pub(crate) fresh: bool,
    /// The parts that are taken from a new optimizer, which has seen `seen` without moving.
    pub(crate) replaced: Vec<String>,
    pub(crate) seen: Vec<usize>,
    /// A factor for the rate of each of the first steps.
    pub(crate) rates: Vec<f64>,
    pub(crate) clip: Option<f64>,
    pub(crate) values: IndexMap<String, f64>,
    /// The batches whose loss is taken, and on which the optimizer does not step.
    pub(crate) skipped: Vec<usize>,
}

/// What an arm measured. The tensors stay with their framework.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// Why the optimizer could not be changed in this way, if so.
    pub(crate) refusal: Option<String>,
    /// Each batch's loss before its step. None if it is not finite.
    pub(crate) losses: Vec<Option<f64>>,
    /// The gradient's norm on each batch that was skipped.
    pub(crate) norms: Vec<Option<f64>>,
    pub(crate) held_out: Option<f64>,
    /// After some numbers of steps: each tensor's distance from the checkpoint, as a root mean square.
    pub(crate) moves: Vec<(usize, IndexMap<String, Option<f64>>)>,
    /// The parts of the state that can be replaced: those with a number for each parameter or so,
    /// and then any scalars as one.
    pub(crate) parts: Vec<String>,
    pub(crate) scalars: Option<String>,
    /// The hyper-parameters that can be changed.
    pub(crate) values: IndexMap<String, f64>,
    pub(crate) notes: Vec<String>,
}

/// A user's model and optimizer, which each arm leaves as it found them.
pub trait Checkpoint {
    /// The first arm changes nothing, and settles the batches and the random draws of the others.
    fn train(&mut self, arm: &Arm) -> Result<Outcome>;
}

impl Arm {
    pub(super) fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// What is not finite counts as infinite.
pub(super) fn numbers(given: &[Option<f64>]) -> Vec<f64> {
    given.iter().map(|number| number.unwrap_or(f64::INFINITY)).collect()
}
