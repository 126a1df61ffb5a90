//! The picture of a frontier.

use super::chart::{Axis, Chart, Ink, figure};
use crate::Colour;
use crate::adversary::{Frontier, FrontierPoint, Standing};
use crate::chain::{Criterion, LoopCriterion, RelayCriterion};

/// The failure's own measure, or else the median score, against the value. Each value is marked by
/// how it fared.
pub(crate) fn frontier_chart(frontier: &Frontier) -> String {
    let values = || frontier.points.iter().map(|point| point.value);
    let spans_decades = values().all(|value| value > 0.0) && values().any(|value| value < 0.01);
    let axis = if spans_decades { Axis::log(&frontier.key) } else { Axis::linear(&frontier.key) };
    let measure = format!("worst {}", frontier.failure.measure());
    // Numbers far past the threshold would flatten the part that matters.
    let (height, threshold, [low, high]) = match frontier.failure.criterion() {
        Criterion::Relay(RelayCriterion::StepRatio { above })
        | Criterion::Loop(LoopCriterion::DistanceRatio { above }) => {
            (Axis::log(measure), Some(above), [above / 100.0, above * 100.0])
        }
        Criterion::Loop(LoopCriterion::ShareDownhill { below }) => {
            (Axis::linear(measure), Some(below), [-1.0, 1.0])
        }
        Criterion::Relay(RelayCriterion::Score { .. } | RelayCriterion::Finiteness)
        | Criterion::Course(_) => {
            (Axis::linear("median score (tuned SGD: 1)"), None, [-0.25, f64::MAX])
        }
    };
    let place = |point: &FrontierPoint| {
        let measured = if threshold.is_some() { point.worst_score } else { point.median_score };
        [point.value, measured.or(threshold).unwrap_or(0.0)]
    };
    let marks = |fares: fn(&FrontierPoint) -> bool| {
        frontier.points.iter().filter(move |point| fares(point)).map(place)
    };

    let title = format!(
        "{} on the {} pool",
        frontier.optimizer.split(':').next().unwrap_or_default(),
        frontier.pool
    );
    let searched = format!("Searches for {} at each {}", frontier.failure, frontier.key);
    let chart = Chart::new(searched, axis, height.capped(low, high));
    let chart = (threshold
        .into_iter()
        .fold(chart, |chart, at| chart.horizontal("threshold", Ink::Muted, at)))
    .line("", Ink::Text, frontier.points.iter().map(place))
    .points("none found", Ink::Colour(Colour::Green), marks(FrontierPoint::survives))
    .points(
        "found in a chain",
        Ink::Colour(Colour::Orange),
        marks(|point| point.standing == Standing::Refuted),
    )
    .points(
        "found without a chain",
        Ink::Colour(Colour::Red),
        marks(|point| point.standing == Standing::FailsAlone),
    );
    figure(&title, &[chart])
}
