//! Tells a noisy chain's harm from its luck, by running it on other draws.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;
use crate::chain::{Case, Controls, Judge, Link, Replay};
use crate::numeric::Rate;

/// Sets of draws that never overlap, nor meet the runs that tests are scored on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Seeds {
    /// A few, for ranking chains.
    Retest,
    /// For deciding during the search and while shrinking, with room to spare.
    Search,
    /// For the confirmation that is reported, and for nothing else.
    Unseen,
}

impl Seeds {
    pub fn count(self) -> usize {
        if self == Self::Retest { 16 } else { 200 }
    }

    fn cases(self, links: &[Link]) -> impl Iterator<Item = Case<'_>> {
        let first = (self as u64 + 1) << 32;
        (first..).take(self.count()).map(move |run| Case { run, ..Case::of(links) })
    }
}

/// How often a noisy chain and its control fail on draws that the search never saw.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Confirmation {
    /// The chain's failures.
    pub chain: Rate,
    /// The control's failures on the same draws.
    pub control: Rate,
}

impl Confirmation {
    /// Whether the chain's interval lies wholly above the control's.
    pub fn holds(&self) -> bool {
        self.chain.low > self.control.high
    }
}

pub(super) fn confirm(judge: &Judge, links: &[Link], seeds: Seeds) -> Result<Confirmation> {
    Ok(confirm_each(judge, &[links], seeds)?[0])
}

pub(super) fn confirm_each(
    judge: &Judge,
    chains: &[&[Link]],
    seeds: Seeds,
) -> Result<Vec<Confirmation>> {
    let cases = chains.iter().flat_map(|links| seeds.cases(links)).collect_vec();
    let confidence = if seeds == Seeds::Unseen { 0.99 } else { 0.9999 };
    let summary = |replays: &[Replay]| {
        let rate = |happened: fn(&&Replay) -> bool| {
            Rate::new(replays.iter().filter(happened).count(), replays.len(), confidence)
        };
        Confirmation {
            chain: rate(|replay| replay.failed),
            control: rate(|replay| replay.control_failed),
        }
    };
    Ok(judge.judge(&cases, Controls::Always)?.chunks(seeds.count()).map(summary).collect())
}

pub(super) struct Retest {
    /// The lower quartile, with no credit for harm that the control suffers too.
    pub margin: f64,
    /// The score on the draw that gave that margin.
    pub score: f64,
    pub is_promising: bool,
}

pub(super) fn retest(judge: &Judge, chains: &[Vec<Link>]) -> Result<Vec<Retest>> {
    let cases = chains.iter().flat_map(|links| Seeds::Retest.cases(links)).collect_vec();
    let summary = |replays: &[Replay]| {
        let own_margin = |replay: &Replay| match replay.control_failed {
            true => f64::INFINITY,
            false => replay.margin - replay.control_score.unwrap_or(0.0).clamp(f64::MIN, 0.0),
        };
        let ranked =
            replays.iter().sorted_by(|a, b| own_margin(a).total_cmp(&own_margin(b))).collect_vec();
        let quartile = ranked[replays.len() / 4 - 1];
        let excess: i32 = replays
            .iter()
            .map(|replay| i32::from(replay.failed) - i32::from(replay.control_failed))
            .sum();
        Retest { margin: own_margin(quartile), score: quartile.score, is_promising: excess >= 3 }
    };
    Ok(judge.judge(&cases, Controls::Always)?.chunks(Seeds::Retest.count()).map(summary).collect())
}
