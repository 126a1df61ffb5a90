//! The words that both analyses of the long run share.

use itertools::Itertools;

use crate::attractor::{Attractor, Behaviour, Interval, Reason};
use crate::numeric::text::brief;
use crate::report::prose::percent;

/// How many attractors a table or a picture shows.
pub(super) const MOST_SHOWN: usize = 12;

pub(super) fn behaviour(kind: Behaviour, period: Option<usize>) -> String {
    match (kind, period) {
        (Behaviour::Cycle, Some(period)) => format!("cycle of period {period}"),
        (Behaviour::Cycle, None) => "cycles at one place".to_owned(),
        (Behaviour::Stationary, _) => "steady fluctuation".to_owned(),
        _ => kind.to_string(),
    }
}

pub(super) fn label<Detail>(index: usize, attractor: &Attractor<Detail>) -> String {
    format!("{}. {}", index + 1, behaviour(attractor.kind, attractor.period))
}

/// A number and its interval, both as `show` writes them.
pub(super) fn estimate(
    number: Option<f64>,
    interval: Option<Interval>,
    show: fn(f64) -> String,
) -> String {
    let interval = interval.map(|Interval { low, high }| [low, high].map(show));
    let interval = interval.filter(|[low, high]| low != high);
    let brackets = interval.map(|[low, high]| format!("({low} to {high})"));
    number.map(show).into_iter().chain(brackets).join(" ")
}

pub(super) fn share<Detail>(attractor: &Attractor<Detail>) -> String {
    estimate(Some(attractor.share), Some(attractor.share_interval), percent)
}

/// The first few of some things.
pub(super) fn some(things: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let more = (things.len() > most).then(|| "…".to_owned());
    things.take(most).chain(more).join(", ")
}

pub(super) fn point(coordinates: &[f64]) -> String {
    match coordinates {
        &[x] => brief(x),
        _ => format!("({})", some(coordinates.iter().copied().map(brief), 3)),
    }
}

/// Why each group that is on no attractor is not. `longer` is the flag that lengthens the runs.
pub(super) fn doubts<Detail>(attractors: &[Attractor<Detail>], longer: &str) -> Vec<String> {
    // A certificate shows these too, and has flags of the same names.
    let longer = format!("run the command attractors with more {longer}");
    let doubt = |(index, attractor): (usize, &Attractor<Detail>)| {
        let moving = attractor.still_moving.join(", ");
        let why = match attractor.reason? {
            Reason::BlewUp => "the runs blow up".to_owned(),
            Reason::Raised => "the optimizer raises an error".to_owned(),
            Reason::RanAway => "the runs travel downhill with no minimum ahead".to_owned(),
            Reason::Drifts => format!("the state drifts without bound (changing: {moving})"),
            Reason::OutOfBudget if moving.is_empty() => {
                format!("the runs are too short or too few to show that they settle; {longer}")
            }
            Reason::OutOfBudget => {
                format!("the runs ended before they settled (changing: {moving}); {longer}")
            }
            Reason::Unstable => "the runs stay put, but nearby ones move away".to_owned(),
            Reason::Wanders => {
                format!("the runs neither settle nor head anywhere; {longer}")
            }
            Reason::Transient => "the runs are in states that other runs left".to_owned(),
            Reason::MovesWithGrid => format!("a finer grid gives another answer; {longer}"),
            Reason::MovesWithLength => {
                format!("runs half as long give another answer; {longer}")
            }
            Reason::HiddenState => "the optimizer's state cannot be read".to_owned(),
        };
        Some(format!("{}: {why}.", label(index, attractor)))
    };
    let unshown = attractors.len().checked_sub(MOST_SHOWN).filter(|&more| more > 0);
    let unshown = unshown.map(|more| format!("The JSON lists {more} more."));
    attractors.iter().enumerate().take(MOST_SHOWN).filter_map(doubt).chain(unshown).collect()
}
