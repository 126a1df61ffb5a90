//! The picture of a frontier.

use super::chart::{Axis, Chart, Ink};
use crate::Colour;
use crate::adversary::{Frontier, FrontierPoint, Standing};

/// Median score against the value, with each value marked by how it fared.
pub(crate) fn frontier_chart(frontier: &Frontier) -> String {
    let values = || frontier.points.iter().map(|point| point.value);
    let spans_decades = values().all(|value| value > 0.0) && values().any(|value| value < 0.01);
    let axis = if spans_decades { Axis::log(&frontier.key) } else { Axis::linear(&frontier.key) };
    // Scores far below zero would flatten the part that matters.
    let place = |point: &FrontierPoint| [point.value, point.median_score.unwrap_or(0.0).max(-0.25)];
    let marks = |fares: fn(&FrontierPoint) -> bool| {
        frontier.points.iter().filter(move |point| fares(point)).map(place)
    };

    let title = format!(
        "{} on the {} pool",
        frontier.optimizer.split(':').next().unwrap_or_default(),
        frontier.pool
    );
    Chart::new(title, axis, Axis::linear("median score (tuned SGD is 1)"))
        .line("", Ink::Text, frontier.points.iter().map(place))
        .points("unrefuted", Ink::Colour(Colour::Green), marks(FrontierPoint::survives))
        .points(
            "a chain breaks it",
            Ink::Colour(Colour::Orange),
            marks(|point| point.standing == Standing::Refuted),
        )
        .points(
            "fails alone",
            Ink::Colour(Colour::Red),
            marks(|point| point.standing == Standing::FailsAlone),
        )
        .to_string()
}
