//! Whether the state or the score is still changing as the relays double in length.

use itertools::Itertools;

use super::cells::Scale;
use super::walks::Walk;
use crate::attractor::interval::Mean;

/// Changes from one doubling to the next that are too small to count, in decades and in score.
const SLIGHT_DECADES: f64 = 0.01;
const SLIGHT_SCORE: f64 = 0.005;
/// A score that is itself slight drifts if it changes by this share of its size.
const SLIGHT_SHARE: f64 = 0.1;
/// Decades a doubling at which a part grows like the fourth root of the step count.
const POWER_LAW: f64 = 0.075;
/// The same for the square root, at which a random walk grows.
const RANDOM_WALK: f64 = 2.0 * POWER_LAW;

pub(super) struct Drift {
    /// The names of all that still changes.
    pub parts: Vec<String>,
    /// The readings that grow as fast as a power of the step count.
    pub growing: Vec<usize>,
}

/// The changes over the last doubling but one, and over the last. Each walk is compared with
/// itself, so that the runs' independence gives the error of the change.
fn changes(walks: &[&Walk], value: impl Fn(&Walk, usize) -> f64) -> [Mean; 2] {
    let levels = |walk: &&Walk| {
        let links = walk.links();
        [8, 4, 2].map(|part| {
            Mean::of((links / part..2 * links / part).map(|link| value(walk, link))).value
        })
    };
    let levels = walks.iter().map(levels).collect_vec();
    [0, 1].map(|from| Mean::of(levels.iter().map(|level| level[from + 1] - level[from])))
}

/// The [`changes`] in a reading's size, in decades.
fn growth(walks: &[&Walk], reading: usize, scale: &Scale) -> [Mean; 2] {
    changes(walks, |walk, link| scale.decades(walk.readings_after(link)[reading]).abs())
}

/// Whether the walks are long and many enough to show that no reading grows like a random walk.
pub(super) fn rules_out_growth(walks: &[&Walk], scales: &[Scale]) -> bool {
    scales.iter().enumerate().all(|(reading, scale)| {
        let [_, last] = growth(walks, reading, scale);
        last.interval().is_some_and(|interval| interval.high < RANDOM_WALK)
    })
}

/// None if nothing clearly changes. The walks must not have escaped.
pub(super) fn drift(walks: &[&Walk], scales: &[Scale], names: &[String]) -> Option<Drift> {
    let links = walks.first()?.links();
    let (mut parts, mut growing) = (Vec::new(), Vec::new());
    for (reading, (scale, name)) in scales.iter().zip(names).enumerate() {
        let [earlier, last] = growth(walks, reading, scale);
        if last.clearly_exceeds(SLIGHT_DECADES) {
            parts.push(name.clone());
            if last.value > POWER_LAW && last.value > 0.7 * earlier.value {
                growing.push(reading);
            }
        }
    }
    // A schedule changes the score through the step count alone.
    let [_, score] = changes(walks, |walk, link| walk.scores[link].clamp(-1.0, 2.0));
    let late = walks.iter().flat_map(|walk| &walk.scores[links / 2..]);
    let size = Mean::of(late.map(|score| score.abs())).value;
    if score.clearly_exceeds(SLIGHT_SCORE.min(SLIGHT_SHARE * size)) {
        parts.push("score".to_owned());
    }
    (!parts.is_empty()).then_some(Drift { parts, growing })
}
