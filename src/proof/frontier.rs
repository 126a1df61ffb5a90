//! How far one value can go with stability on quadratic bowls proved, and where that is refuted.

use serde::Serialize;

use super::file::Body;
use super::prove::curvatures_of;
use super::search::{search_stability, worst_growth};
use crate::Result;
use crate::adversary::{Frontier, Standing, verdict};
use crate::chain::{Failure, Pool};
use crate::numeric::enclosure::Enclosure;
use crate::numeric::text::rounded;
use crate::optimizer::Setup;
use crate::score::Gauntlet;

/// The edges are found to this many digits.
const DIGITS: usize = 3;
/// Growth is computed in floats, so less than this refutes nothing.
const CLEAR_GROWTH: f64 = 1.0 + 1e-9;

/// Stability on quadratic bowls under any switching, along one hyper-parameter.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct StabilityFrontier {
    /// The least and the greatest curvature.
    pub curvatures: [f64; 2],
    /// The largest value tried that is proved stable.
    pub proved: Option<f64>,
    /// The least value above that at which some switching grows without bound.
    pub refuted: Option<f64>,
    /// Every value tried, from the lowest.
    pub points: Vec<StabilityPoint>,
}

/// What is known of stability at one value.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct StabilityPoint {
    /// The value.
    pub value: f64,
    /// It has only passed if there is neither a proof nor a cycle that grows.
    #[serde(rename = "verdict", serialize_with = "verdict::write")]
    pub standing: Standing,
    /// What the worst cycle of two bowls multiplies the distance by, a step.
    pub growth: f64,
}

impl StabilityFrontier {
    /// The standing at a value, if it was tried.
    pub(crate) fn standing_at(&self, value: f64) -> Option<Standing> {
        self.points.iter().find(|point| point.value == value).map(|point| point.standing)
    }
}

/// Where the last proved point is, and the first refuted one after it.
fn edges(points: &[StabilityPoint]) -> [Option<usize>; 2] {
    let proved = points.iter().rposition(|point| point.standing == Standing::Proved);
    let mut above = proved.unwrap_or(0)..points.len();
    [proved, above.find(|&index| points[index].standing == Standing::Refuted)]
}

/// A value not yet tried that would move one of the edges towards the other.
fn next_value(points: &[StabilityPoint]) -> Option<f64> {
    let [proved, refuted] = edges(points);
    let pairs = [proved, refuted.and_then(|index| index.checked_sub(1))].into_iter().flatten();
    pairs.filter_map(|index| points.get(index..index + 2)).find_map(|pair| {
        let middle = rounded(pair[0].value.midpoint(pair[1].value), DIGITS);
        // From 0, halving would never end.
        (0.0 < pair[0].value && pair[0].value < middle && middle < pair[1].value).then_some(middle)
    })
}

impl Gauntlet {
    /// Tries to prove stability at each value of a frontier for resonance, and between them where
    /// the standing changes. None for another failure, a pool without a `quad_bowl`, or a rule that
    /// is not linear.
    pub(crate) fn stability_frontier(
        &self,
        setup: &Setup,
        pool: &Pool,
        frontier: &Frontier,
    ) -> Result<Option<StabilityFrontier>> {
        let curvatures = curvatures_of(pool).filter(|_| frontier.failure == Failure::Resonance);
        let Some(curvatures) = curvatures else { return Ok(None) };
        let visit = |value: f64| {
            self.workers().check_interrupt()?;
            self.stability_at(&setup.with_value(&frontier.key, value)?, value, curvatures)
        };
        let mut points = Vec::new();
        for point in &frontier.points {
            points.extend(visit(point.value)?);
        }
        while let Some(value) = next_value(&points)
            && let Some(point) = visit(value)?
        {
            points.insert(points.partition_point(|other| other.value < value), point);
        }
        let [proved, refuted] = edges(&points).map(|index| Some(points[index?].value));
        let curvatures = curvatures.into();
        Ok((!points.is_empty()).then_some(StabilityFrontier {
            curvatures,
            proved,
            refuted,
            points,
        }))
    }

    fn stability_at(
        &self,
        setup: &Setup,
        value: f64,
        curvatures: Enclosure,
    ) -> Result<Option<StabilityPoint>> {
        let Some(growth) = worst_growth(setup, curvatures) else { return Ok(None) };
        let standing = if growth > CLEAR_GROWTH {
            Standing::Refuted
        } else {
            let found = search_stability(setup, curvatures)?.map(Body::Stability);
            self.checked(setup, found)?.map_or(Standing::Passed, |_| Standing::Proved)
        };
        Ok(Some(StabilityPoint { value, standing, growth }))
    }
}
