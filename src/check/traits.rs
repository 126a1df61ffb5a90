//! What is measured of an optimizer and not judged.

use schemars::JsonSchema;
use serde::Serialize;

use super::difference::Tolerance;
use super::harness::{Harness, largest, minus, norm};
use super::law::Law;
use super::laws::bounded::{SAME_SIZE, step_at_scale};
use super::reference::Like;
use super::subject::Subject;
use crate::Result;
use crate::numeric::text::{power_of_ten, rounded};
use crate::optimizer::Registry;

/// What kind of optimizer it is. None where that could not be told.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Traits {
    /// The scales of gradients, around 1, over which its step keeps its size within a factor of 3.
    pub scale_range: Option<ScaleRange>,
    /// Whether its moves stay the same when every gradient is 1,000 times as large.
    pub scale_invariant: Option<bool>,
    /// The most that a coordinate moves on a first gradient of about 1, over the rate.
    pub first_step_over_rate: Option<f64>,
    /// Whether weight decay shrinks the parameters directly, and not through the gradient.
    pub decoupled_decay: Option<bool>,
    /// Whether one tensor's moves are free of another's gradients.
    pub independent_tensors: Option<bool>,
    /// Whether a transposed matrix gets the transposed moves.
    pub commutes_with_transposing: Option<bool>,
    /// Whether a convolution kernel moves as its flattened matrix does.
    pub commutes_with_flattening: Option<bool>,
    /// Whether it draws random numbers.
    pub random: bool,
    /// The built-in rule whose moves are most like its own, at the values that they share. None if no
    /// rule is near.
    pub nearest_rule: Option<NearestRule>,
}

/// A range of gradients' sizes.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ScaleRange {
    /// The smallest.
    pub low: f64,
    /// The largest.
    pub high: f64,
}

/// The built-in rule that an optimizer is most like.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct NearestRule {
    /// Its name.
    pub name: String,
    /// The first step on which their moves differ. None if they agree throughout a short run.
    pub departs_at: Option<usize>,
}

/// A rule is near if its moves are off by at most this share in all.
const NEAR: f64 = 0.25;

impl Traits {
    pub(super) fn of(subject: &Subject) -> Result<Self> {
        if subject.shapes.is_empty() {
            return Ok(Self::default());
        }
        let tour = subject.run(&subject.tour(subject.core()))?;
        let rate = subject
            .interface()
            .option("lr")
            .map(|rate| rate.number())
            .filter(|&rate| rate > 0.0 && tour.steps() > 0);
        Ok(Self {
            scale_range: scale_range(subject)?,
            scale_invariant: Law::ScaleInvariant.definition().holds(subject)?,
            first_step_over_rate: rate.map(|rate| rounded(largest(&tour.step(0, 1)) / rate, 3)),
            decoupled_decay: Law::DecoupledDecay.definition().holds(subject)?,
            independent_tensors: Law::IndependentTensors.definition().holds(subject)?,
            commutes_with_transposing: Law::CommutesWithTransposing.definition().holds(subject)?,
            commutes_with_flattening: Law::CommutesWithFlattening.definition().holds(subject)?,
            random: subject.is_random,
            nearest_rule: nearest_rule(subject)?,
        })
    }
}

fn scale_range(subject: &Subject) -> Result<Option<ScaleRange>> {
    let Some(usual) = step_at_scale(subject, 1.0)?.filter(|&usual| usual > 0.0) else {
        return Ok(None);
    };
    let (large, tiny) = subject.scales();
    let edge = |direction: i32| -> Result<f64> {
        let mut edge = 1.0;
        for scale in (1..)
            .map(|decades| power_of_ten(direction * decades))
            .take_while(|scale| (tiny / 100.0..=large).contains(scale))
        {
            if !step_at_scale(subject, scale)?
                .is_some_and(|step| (usual / SAME_SIZE..=usual * SAME_SIZE).contains(&step))
            {
                break;
            }
            edge = scale;
        }
        Ok(edge)
    };
    let (low, high) = (edge(-1)?, edge(1)?);
    Ok((low < high).then_some(ScaleRange { low, high }))
}

/// The rule that it follows longest, and of those the one that stays closest.
fn nearest_rule(subject: &Subject) -> Result<Option<NearestRule>> {
    let (registry, tour) = (Registry::default(), subject.tour(subject.core()));
    let (own, mut ranked) = (subject.run(&tour)?, Vec::new());
    let tolerance = Tolerance::up_to_rounding(subject.epsilon());
    for listing in registry.listings() {
        let harness = Harness::new(subject.harness.gauntlet, &registry.setup(&listing.name)?)?;
        let like = Like::new(subject.interface(), harness, &[]);
        let Some(twin) = like.twin(subject.interface(), &tour) else { continue };
        let other = like.harness.run(&twin)?;
        if own.is_complete() && other.is_complete() {
            let departs_at = tolerance
                .first_parting([&own, &other], &Vec::from_iter(own.tensors()), &[])
                .map(|parting| parting.step);
            let gap: f64 = (1..=own.steps())
                .map(|step| norm(&minus(&own.step(0, step), &other.step(0, step))))
                .sum();
            let travel: f64 = (1..=own.steps()).map(|step| norm(&own.step(0, step))).sum();
            if gap > NEAR * travel {
                continue;
            }
            ranked.push((
                departs_at.unwrap_or(usize::MAX),
                gap,
                NearestRule { name: listing.name, departs_at },
            ));
        }
    }
    Ok(ranked
        .into_iter()
        .min_by(|a, b| b.0.cmp(&a.0).then(a.1.total_cmp(&b.1)))
        .map(|(_, _, rule)| rule))
}
