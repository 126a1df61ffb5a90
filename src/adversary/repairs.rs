//! The usual repairs, tried on the chains of a finding.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::changes::{CLIP, clipping, usual_changes};
use crate::Result;
use crate::chain::{Chain, Controls, Judge, Replay, Seeds};
use crate::optimizer::{Setup, clipped};

/// One change to the optimizer, tried on a finding's chains.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TriedRepair {
    /// The change, mostly as `key=value`.
    pub change: String,
    /// The changed setup's name.
    pub optimizer: String,
    /// Whether the chain passes on every seed tried, both shrunk and as it was found.
    pub mends: bool,
}

/// A shrunk chain only just fails, so nearly any change ends that. `chains` has the one that was
/// found too.
pub(super) fn try_repairs(judge: &Judge, chains: [&Chain; 2]) -> Result<Vec<TriedRepair>> {
    let mut changes = usual_changes(judge.setup, None);
    if judge.setup.value("clip").is_none() {
        changes.push((clipping(), clipped(judge.setup, CLIP)));
    }
    let is_harmed =
        |replay: &Replay| replay.failed || judge.fails_at(replay.score) || replay.raised.is_some();
    let tried = |(change, setup): &(String, Setup)| {
        let repaired = Judge { setup, ..*judge };
        let cases =
            chains.iter().flat_map(|chain| Seeds::Retest.cases(judge, &chain.links)).collect_vec();
        let mut mends = true;
        for case in &cases {
            mends = mends && !repaired.judge(&[*case], Controls::Always)?.iter().any(is_harmed);
        }
        Ok(TriedRepair { change: change.clone(), optimizer: setup.name(), mends })
    };
    let threading = judge.setup.abilities().threading_on(chains[0].links[0].network());
    judge.gauntlet.workers().each(threading, &changes, tried)
}
