//! One run, recorded step by step.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Engine, Episode, Outcome, RunConfig};
use crate::optimizer::Optimizer;
use crate::{Error, Result, limits};

/// A run after one of its steps.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Moment {
    /// How many steps have been taken.
    pub step: usize,
    /// The point that is scored, in the test's own coordinates.
    pub x: Vec<f64>,
    /// The noise-free loss there.
    pub loss: f64,
    /// The Euclidean length of the step.
    pub step_size: f64,
    /// The optimizer's state, laid out as its parts say. Empty if it is hidden.
    pub state: Vec<f64>,
    /// In a chain, which link took the step.
    #[serde(skip)]
    pub link: usize,
}

/// Runs an episode of one lane, from step 0 until it ends or the optimizer raises an error.
pub(crate) fn trace(
    optimizer: &dyn Optimizer,
    episode: &Episode,
    config: RunConfig,
) -> Result<(Vec<Moment>, Outcome)> {
    let dims = episode.legs[0].test.dims();
    let config = RunConfig { watch_motion: true, ..config }.with_snapshots(optimizer, dims);
    let width = config.snapshot_width.unwrap_or(0);
    limits::TRACED_NUMBERS.check(episode.steps().saturating_mul(dims + width))?;

    let episodes = [episode];
    let mut engine = Engine::new(optimizer.batch(dims, 1)?, &episodes, config)?;
    let mut moments = Vec::new();
    let mut record = || loop {
        let ((x, loss), step_size) = (engine.scored_in_test(0)?, engine.step_length(0));
        let state = engine.state(0, width)?.into_vec();
        moments.push(Moment {
            step: moments.len(),
            x,
            loss,
            step_size,
            state,
            link: engine.leg(0),
        });
        if !engine.step()? {
            return Ok(());
        }
    };
    let outcome = match record() {
        Ok(()) => engine.into_outcomes().swap_remove(0),
        Err(Error::Raised(message)) => engine.into_raised(message),
        Err(error) => return Err(error),
    };
    Ok((moments, outcome))
}
