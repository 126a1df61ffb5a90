//! Plain minimisation.

use std::sync::Arc;

use super::stop::{Iterate, Reason, StopRule};
use super::{Engine, Episode, Leg, RunConfig, Workers};
use crate::Result;
use crate::error::ensure;
use crate::landscape::{Landscape, Test};
use crate::optimizer::Setup;
use crate::optimizer::schedule::Schedule;

/// Where [`minimize`] ended, and why.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Minimum {
    /// The last point.
    pub x: Vec<f64>,
    /// The loss there.
    pub loss: f64,
    /// How many steps were taken.
    pub steps: usize,
    /// Why it stopped.
    pub reason: Reason,
}

/// Minimises `function` from `start`, with no limit on how far the loss may rise or fall.
///
/// The schedule's first rate replaces the optimizer's `lr`, and each later move is scaled by how
/// the rate has changed since. An optimizer with no `lr` has its moves scaled by the rate itself.
///
/// ```
/// use optgauntlet::{Registry, minimize, schedule, stop};
///
/// let bowl = (|x: &[f64]| (x[0] - 3.0).powi(2), |x: &[f64], g: &mut [f64]| g[0] = 2.0 * (x[0] - 3.0));
/// let sgd = Registry::default().setup("sgd")?;
/// let until = (stop::when_moves_within(1e-9), stop::after_steps(1000));
/// let minimum = minimize(bowl, &[0.0], &sgd, schedule::fixed(0.1), until)?;
/// assert_eq!(minimum.reason, stop::Reason::Converged);
/// assert!((minimum.x[0] - 3.0).abs() < 1e-7);
/// # Ok::<(), optgauntlet::Error>(())
/// ```
pub fn minimize(
    function: impl Landscape + 'static,
    start: &[f64],
    optimizer: &Setup,
    mut schedule: impl Schedule,
    mut stop: impl StopRule,
) -> Result<Minimum> {
    let test = Test::of_code("function".to_owned(), start, Arc::new(function))?;
    let mut rate_after = |steps| {
        let rate = schedule.rate(steps);
        ensure!(
            rate >= 0.0 && rate.is_finite(),
            "the schedule gave the rate {rate} after {steps} steps; it must be finite, and 0 or more"
        );
        Ok(rate)
    };
    let first_rate = rate_after(0)?;
    let (optimizer, own_rate) = if optimizer.values().iter().any(|(key, _)| key == "lr") {
        let own_rate = if first_rate > 0.0 { first_rate } else { 1.0 };
        (optimizer.with_value("lr", own_rate)?, own_rate)
    } else {
        (optimizer.clone(), 1.0)
    };

    let episode = Episode::fresh(vec![Leg::new(&test, usize::MAX, (0, 0, 0))]);
    let (episodes, workers) = ([&episode], Workers::default());
    let config = RunConfig::standard(&*optimizer, &workers).unlimited();
    let mut engine = Engine::new(optimizer.batch(start.len(), 1)?, &episodes, config)?;
    let (mut steps, mut largest_move) = (0, f64::INFINITY);
    loop {
        let (x, loss) = engine.scored_in_test(0)?;
        let sound = !loss.is_nan() && engine.state_is_finite(0)?;
        let verdict = if sound {
            stop.check(&Iterate { steps, x: &x, loss, largest_move })
        } else {
            Some(Reason::NonFinite)
        };
        let before = engine.parameters().to_vec();
        if verdict.is_some() || !engine.step()? {
            return Ok(Minimum { x, loss, steps, reason: verdict.unwrap_or(Reason::NonFinite) });
        }
        let factor = if steps == 0 { first_rate } else { rate_after(steps)? } / own_rate;
        (steps, largest_move) = (steps + 1, 0.0);
        for (x, before) in engine.parameters().iter_mut().zip(before) {
            if factor != 1.0 {
                *x = before + factor * (*x - before);
            }
            largest_move = (*x - before).abs().max(largest_move);
        }
    }
}
