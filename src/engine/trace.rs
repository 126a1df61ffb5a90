//! One run, recorded step by step.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Engine, Episode, Outcome, RunConfig, batch_on, parts_on};
use crate::landscape::Test;
use crate::numeric::Real;
use crate::optimizer::{Optimizer, Part};
use crate::{Error, Result, limits};

const MOMENTS_IN_A_PHASE: usize = 50;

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
///
/// A network is too large to record whole. It gets a few moments in each phase, without `x`, with the
/// longest step since the last moment, and with the root mean square of each part of the state.
pub(crate) fn trace(
    optimizer: &dyn Optimizer,
    episode: &Episode,
    config: RunConfig,
) -> Result<(Vec<Moment>, Outcome)> {
    let test = episode.legs[0].test;
    let config = RunConfig { watch_motion: true, ..config }.with_snapshots_on(optimizer, test);
    let width = config.snapshot_width.unwrap_or(0);
    let condensed_parts = test.phase().map(|_| parts_on(optimizer, test));
    if condensed_parts.is_none() {
        limits::TRACED_NUMBERS.check(episode.steps().saturating_mul(test.dims() + width))?;
    }

    let episodes = [episode];
    let mut engine = Engine::new(batch_on(optimizer, test, 1)?, &episodes, config)?;
    let (mut moments, mut step, mut step_size) = (Vec::new(), 0, 0.0);
    let mut record = || loop {
        let link = engine.leg(0);
        let stride = episode.legs[link].steps.div_ceil(MOMENTS_IN_A_PHASE);
        if condensed_parts.is_none() || step % stride == 0 {
            let (mut x, loss) = engine.scored_in_test(0)?;
            let mut state = engine.state(0, width)?.into_vec();
            if let Some(parts) = &condensed_parts {
                (x, state) = (Vec::new(), root_mean_squares(&state, parts));
            }
            moments.push(Moment { step, x, loss, step_size, state, link });
            step_size = 0.0;
        }
        if !engine.step()? {
            return Ok(());
        }
        (step, step_size) = (step + 1, Real::max(engine.step_length(0), step_size));
    };
    let outcome = match record() {
        Ok(()) => engine.into_outcomes().swap_remove(0),
        Err(Error::Raised(message)) => engine.into_raised(message),
        Err(error) => return Err(error),
    };
    Ok((moments, outcome))
}

fn root_mean_squares(mut state: &[f64], parts: &[Part]) -> Vec<f64> {
    let each = parts.iter().map_while(|part| state.split_off(..part.width));
    each.map(|own| (own.iter().map(|x| x * x).sum::<f64>() / own.len() as f64).sqrt()).collect()
}

/// How the state is laid out in the moments of a trace.
pub(crate) fn traced_parts(optimizer: &dyn Optimizer, test: &Test) -> Vec<Part> {
    let width = |part: &Part| if test.phase().is_some() { 1 } else { part.width };
    parts_on(optimizer, test).into_iter().map(|part| Part { width: width(&part), ..part }).collect()
}
