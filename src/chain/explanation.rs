//! Finds which part of the state carries a failure, by mending one part at a time.

use itertools::{Itertools, izip};

use super::Replay;
use crate::Result;
use crate::optimizer::Part;

pub(crate) struct Explanation {
    /// A few words, which findings with the same cause share.
    pub mechanism: String,
    /// The parts whose reset ends the failure, the most telling first.
    pub carriers: Vec<String>,
    /// For a course, the share of the harm that each of them carries.
    pub shares: Vec<f64>,
    pub text: String,
}

impl Explanation {
    pub(super) fn plain(mechanism: &str, text: String) -> Self {
        Self { mechanism: mechanism.to_owned(), carriers: Vec::new(), shares: Vec::new(), text }
    }

    pub(super) fn carried(behaviour: &str, cured: &[(&Suspect, Replay)], text: String) -> Self {
        let carriers = cured.iter().map(|(suspect, _)| suspect.name.clone()).collect_vec();
        let mechanism = format!("{behaviour}, carried by the {}", carriers[0]);
        Self { mechanism, carriers, shares: Vec::new(), text }
    }
}

/// Places in the state that are reset together.
pub(super) struct Suspect {
    pub name: String,
    pub indices: Vec<usize>,
    counter: bool,
}

impl Suspect {
    pub fn each(parts: Vec<Part>) -> Vec<Self> {
        let mut next = 0;
        let suspect = |part: Part| {
            let first = next;
            next += part.width;
            Self { name: part.name, indices: (first..next).collect(), counter: part.counter }
        };
        parts.into_iter().map(suspect).collect()
    }

    /// Each part that remembers gradients, and then all the counters as one.
    pub fn with_counters_as_one(parts: Vec<Self>) -> Vec<Self> {
        let (counters, mut suspects): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| part.counter);
        let indices = counters.into_iter().flat_map(|counter| counter.indices).collect();
        suspects.push(Self { name: "step count".to_owned(), indices, counter: true });
        suspects.retain(|suspect| !suspect.indices.is_empty());
        suspects
    }
}

/// The suspects whose reset ends the failure, the most telling first, each with the replay after
/// that. `replay_after` runs the chain once for each list of places to reset.
pub(super) fn carriers<'a>(
    replay: &Replay,
    suspects: &'a [Suspect],
    replay_after: impl FnOnce(&[&Vec<usize>]) -> Result<Vec<Replay>>,
) -> Result<Vec<(&'a Suspect, Replay)>> {
    let resets = || suspects.iter().map(|suspect| &suspect.indices);
    let all_but = |kept: usize| {
        let others =
            suspects.iter().enumerate().filter(|(at, other)| *at != kept && !other.counter);
        others.flat_map(|(_, other)| other.indices.clone()).collect_vec()
    };
    let kept_alone = (0..suspects.len()).map(all_but).collect_vec();
    // With few parts many of these are the same, or reset nothing. The counters' rank is fixed.
    let others = suspects.iter().zip(&kept_alone).filter(|(suspect, _)| !suspect.counter);
    let distinct = resets().chain(others.map(|(_, reset)| reset));
    let distinct = distinct.filter(|reset| !reset.is_empty()).unique().collect_vec();
    let replays = replay_after(&distinct)?;
    let after = |reset: &Vec<usize>| {
        distinct.iter().position(|&other| other == reset).map_or(replay, |index| &replays[index])
    };

    // A reset can end a failure by luck, so a part that also causes it unaided ranks first.
    let cured = izip!(suspects, resets().map(after), kept_alone.iter().map(after))
        .filter(|(_, without, _)| !without.failed && without.raised.is_none())
        .sorted_by(|a, b| {
            (a.0.counter, !a.2.failed)
                .cmp(&(b.0.counter, !b.2.failed))
                .then(a.2.margin.total_cmp(&b.2.margin))
        });
    Ok(cured.map(|(suspect, without, _)| (suspect, without.clone())).collect())
}
