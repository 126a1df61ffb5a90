//! What the adversary does only on networks: its opening chains, and the repairs that it tries.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::changes::{CLIP, usual_changes};
use super::confirm::Seeds;
use super::space::{Gene, SearchSpace};
use super::{Attack, AttackOptions};
use crate::Result;
use crate::chain::{Chain, Controls, Failure, Judge, Pool, Replay};
use crate::optimizer::{Setup, clipped};
use crate::score::{Gauntlet, STANDARD_STEPS};

/// Enough to leave the start behind, and too few to have learnt much.
const STEPS_BEFORE_A_SHOCK: usize = 20;
/// Undisturbed training seldom fails, so a small budget goes to this many other phases first.
const RANK_OF_ORDINARY: usize = 3;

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

/// Each phase as the only disturbance, network by network: a shock for one step, at the start and a
/// little later, and any other phase for as long as it may last.
pub(super) fn opening(space: &SearchSpace) -> Vec<Vec<Gene>> {
    let gene = |test, steps: usize| Gene {
        test,
        steps: steps.min(space.max_steps),
        stream: 0,
        checkpoint: false,
    };
    let (mut chains, mut ordinary) = (Vec::new(), 0);
    for (test, usable) in space.usable.iter().enumerate().step_by(2) {
        ordinary = if usable.may_probe { test } else { ordinary };
        let probe = Gene { steps: STANDARD_STEPS, ..gene(ordinary, 1) };
        let early = gene(ordinary, STEPS_BEFORE_A_SHOCK);
        let own = match usable.test.phase().is_some_and(|phase| phase.is_shock()) {
            true => vec![vec![gene(test, 1), probe], vec![early, gene(test, 1), probe]],
            false if usable.may_probe && space.judge.setup.abilities().checkpoints => {
                let resumed = Gene { checkpoint: true, ..probe };
                [probe, resumed].map(|probe| vec![gene(test, usize::MAX), probe]).into()
            }
            false => vec![vec![gene(test, usize::MAX), probe]],
        };
        let rank = if usable.may_probe { RANK_OF_ORDINARY } else { (test - ordinary) / 2 };
        chains.extend(own.into_iter().map(|genes| (rank, genes)));
    }
    let ranked = chains.into_iter().sorted_by_key(|(rank, _)| *rank);
    ranked.map(|(_, genes)| genes).filter(|genes| space.allows(genes)).collect()
}

/// A shrunk chain only just fails, so nearly any change ends that. `chains` has the one that was
/// found too.
pub(super) fn try_repairs(
    judge: &Judge,
    chains: [&Chain; 2],
    lower_rate: Option<f64>,
) -> Result<Vec<TriedRepair>> {
    let mut changes = usual_changes(judge.setup, lower_rate);
    if judge.setup.value("clip").is_none() {
        changes
            .push((format!("clipping the gradient's norm to {CLIP}"), clipped(judge.setup, CLIP)));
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

impl Gauntlet {
    /// Searches the pool `networks` for each failure that it serves. The first that is found comes
    /// first.
    pub(crate) fn attack_in_every_way(
        &self,
        setup: &Setup,
        pool: &Pool,
        options: &AttackOptions,
    ) -> Result<Vec<Attack>> {
        let gauntlet = self.remembering_scores();
        let failures = pool.rules().failures.unwrap_or_default().iter();
        let attack = |&failure: &Failure| {
            gauntlet.attack(setup, pool, &AttackOptions { failure, ..options.clone() })
        };
        let mut attacks: Vec<Attack> = failures.map(attack).try_collect()?;
        Attack::put_first_failure_first(&mut attacks);
        Ok(attacks)
    }
}

impl AttackOptions {
    /// Tells each network of a pool about how many steps searches for all failures may take on it.
    pub(crate) fn announce(&self, setup: &Setup, pool: &Pool) -> Result<()> {
        // Half of the chains are long. Confirming, shrinking and repairing cost as much as 60 more.
        let runs = self.chains(pool, setup.abilities().pace) / 2 + 60;
        let networks = pool.networks();
        let steps = runs.saturating_mul(self.most_steps(pool.rules()) + 2 * STANDARD_STEPS);
        networks.iter().try_for_each(|network| network.model().announce(steps / networks.len()))
    }
}
