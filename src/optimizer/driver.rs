//! The seam for tensors: one optimizer on one model, used as a training loop uses it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Oracle, Setting};
use crate::{Error, Result};

/// An optimizer that [`Optimizer::build`](super::Optimizer::build) has built on a model's tensors.
///
/// `x` holds the numbers of all tensors. The caller may change it between calls.
pub trait Driver {
    /// Moves `x` by one step. A tensor that the loss did not use has no gradient.
    fn step(
        &mut self,
        x: &mut [f64],
        gradients: &[Option<&[f64]>],
        oracle: &mut dyn Oracle,
    ) -> Result<()>;

    /// Does what a training loop does between two steps, and returns whether it can.
    /// `check` sends only the events that [`Abilities`](super::Abilities) promises.
    fn apply(&mut self, _x: &mut [f64], _event: &Event) -> Result<bool> {
        Ok(false)
    }

    /// Before the first step, moves its schedule on by `steps` and leaves its other state fresh.
    fn skip_schedule(&mut self, _steps: usize) -> Result<()> {
        Ok(())
    }

    /// Turns a copy of the parameters into the point that is validated, if the two differ.
    fn scored_point(&mut self, _x: &mut [f64]) -> Result<()> {
        Ok(())
    }

    /// Each part of the state by name, with the numbers of all tensors that have the part.
    fn state(&mut self) -> Result<IndexMap<String, Vec<f64>>> {
        Ok(IndexMap::new())
    }

    /// Replaces one part of the state, given as [`state`](Self::state) gives it.
    fn replace(&mut self, _part: &str, _numbers: &[f64]) -> Result<()> {
        Err(Error::Invalid("this optimizer's state cannot be written".to_owned()))
    }

    /// Whether the state is free of NaN and infinities, apart from those that it began with.
    fn is_finite(&mut self) -> Result<bool> {
        Ok(self.state()?.values().flatten().all(|number| number.is_finite()))
    }

    /// Whether each of the groups that the optimizer made for itself holds a tensor.
    #[doc(hidden)]
    fn stepped_groups(&mut self) -> Result<Vec<bool>> {
        Ok(Vec::new())
    }
}

/// What a training loop does to its optimizer between two steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Event {
    /// The state is saved, and loaded into a new optimizer.
    Checkpoint,
    /// A value is set in every group, as a scheduler does.
    Set {
        /// Which value.
        name: String,
        /// What it becomes.
        value: Setting,
    },
    /// The last group, which was held back, is added.
    AddGroup,
    /// Later steps are taken at a multiple of the rate that they would have had.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    ScaleRate {
        /// The multiple, which replaces any earlier one.
        factor: f64,
    },
}
