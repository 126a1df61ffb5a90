//! Whether the state or the score is still changing as the relays double in length.

use itertools::Itertools;

use super::cells::Scale;
use super::walks::Walk;
use crate::attractor::Reason;
use crate::attractor::interval::Mean;

/// Changes from one doubling to the next that are too small to count, in decades and in score.
const SLIGHT_DECADES: f64 = 0.01;
const SLIGHT_SCORE: f64 = 0.005;
/// A score that is itself slight drifts if it changes by this share of its size.
const SLIGHT_SHARE: f64 = 0.1;
/// Decades a doubling at which a part grows like the fourth root of the step count.
const POWER_LAW: f64 = 0.075;

pub(super) struct Drift {
    pub reason: Reason,
    pub parts: Vec<String>,
}

/// Compares each walk with itself, so that the runs' independence gives the error of the change.
pub(super) fn drift(walks: &[&Walk], scales: &[Scale], names: &[String]) -> Option<Drift> {
    let links = walks.first()?.links();
    // The changes over the last doubling but one, and over the last.
    let changes = |value: &dyn Fn(&Walk, usize) -> f64| {
        let levels = |walk: &&Walk| {
            [8, 4, 2].map(|part| {
                Mean::of((links / part..2 * links / part).map(|link| value(walk, link))).value
            })
        };
        let levels = walks.iter().map(levels).collect_vec();
        [0, 1].map(|from| Mean::of(levels.iter().map(|level| level[from + 1] - level[from])))
    };
    let (mut parts, mut unbounded) = (Vec::new(), false);
    for (reading, (scale, name)) in scales.iter().zip(names).enumerate() {
        let [earlier, last] =
            changes(&|walk, link| scale.decades(walk.readings_after(link)[reading]).abs());
        if last.clearly_exceeds(SLIGHT_DECADES) {
            parts.push(name.clone());
            unbounded |= last.value > POWER_LAW && last.value > 0.7 * earlier.value;
        }
    }
    // A schedule changes the score through the step count alone.
    let [_, score] = changes(&|walk, link| walk.scores[link].clamp(-1.0, 2.0));
    let late = walks.iter().flat_map(|walk| &walk.scores[links / 2..]);
    let size = Mean::of(late.map(|score| score.abs())).value;
    if score.clearly_exceeds(SLIGHT_SCORE.min(SLIGHT_SHARE * size)) {
        parts.push("score".to_owned());
    }
    let reason = if unbounded { Reason::Drifts } else { Reason::OutOfBudget };
    (!parts.is_empty()).then_some(Drift { reason, parts })
}
