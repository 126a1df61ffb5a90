//! Tells a noisy chain's harm from its luck, by running it on other draws.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;
use crate::chain::{Case, Controls, Judge, Link, Replay, Seeds};
use crate::numeric::Rate;

/// Fewer runs than this give no useful interval at the confidence that a search needs.
const FEWEST_FOR_AN_INTERVAL: usize = 32;

impl Seeds {
    pub(super) fn count(self, judge: &Judge, links: &[Link]) -> usize {
        judge.rules.domain.runs(judge, links, self).count()
    }

    pub(super) fn cases<'a>(
        self,
        judge: &Judge,
        links: &'a [Link],
    ) -> impl Iterator<Item = Case<'a>> + use<'a> {
        judge.rules.domain.runs(judge, links, self).map(move |run| Case { run, ..Case::of(links) })
    }

    /// Each chain's replays.
    fn judge(self, judge: &Judge, chains: &[&[Link]]) -> Result<Vec<Vec<Replay>>> {
        let cases = chains.iter().flat_map(|links| self.cases(judge, links)).collect_vec();
        let mut replays = judge.judge(&cases, Controls::Always)?.into_iter();
        Ok(chains
            .iter()
            .map(|links| replays.by_ref().take(self.count(judge, links)).collect())
            .collect())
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
    pub(crate) fn holds(&self) -> bool {
        self.chain.low > self.control.high
    }

    fn of(replays: &[Replay], confidence: f64) -> Self {
        let rate = |happened: fn(&&Replay) -> bool| {
            Rate::new(replays.iter().filter(happened).count(), replays.len(), confidence)
        };
        Self { chain: rate(|replay| replay.failed), control: rate(|replay| replay.control_failed) }
    }
}

pub(super) fn confirm(judge: &Judge, links: &[Link]) -> Result<Confirmation> {
    Ok(Confirmation::of(&Seeds::Unseen.judge(judge, &[links])?[0], 0.99))
}

/// Whether each chain fails so often on the search's seeds that unseen ones should confirm it.
pub(super) fn would_hold(judge: &Judge, chains: &[&[Link]]) -> Result<Vec<bool>> {
    let holds = |replays: &Vec<Replay>| match replays.len() < FEWEST_FOR_AN_INTERVAL {
        true => {
            8 * replays.iter().filter(|replay| replay.is_counterexample()).count()
                >= 7 * replays.len()
        }
        false => Confirmation::of(replays, 0.9999).holds(),
    };
    Ok(Seeds::Search.judge(judge, chains)?.iter().map(holds).collect())
}

pub(super) struct Retest {
    /// The lower quartile, with no credit for harm that the control suffers too.
    pub margin: f64,
    /// The score on the draw that gave that margin.
    pub score: f64,
    pub is_promising: bool,
}

pub(super) fn retest(judge: &Judge, chains: &[Vec<Link>]) -> Result<Vec<Retest>> {
    let summary = |replays: &Vec<Replay>| {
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
    let chains = chains.iter().map(|links| &links[..]).collect_vec();
    Ok(Seeds::Retest.judge(judge, &chains)?.iter().map(summary).collect())
}
