//! The optimizer that a certificate's findings are set against.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::campaign::Campaign;
use super::{Certificate, CertifyOptions};
use crate::Result;
use crate::chain::{Pool, Task};
use crate::optimizer::{Registry, Setup};

/// The yardstick of a certificate's findings.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Against {
    /// What the report calls it.
    pub name: String,
    /// Its setup on the unit tests, at the rate at which its steps are as long.
    pub optimizer: String,
    /// For each pool with tests on which the certified setup diverges alone, how many of them it
    /// diverges on too.
    pub also_fails_alone: IndexMap<String, usize>,
}

impl CertifyOptions {
    pub(super) fn yardstick(&self) -> Result<Setup> {
        self.against.clone().map_or_else(|| Registry::default().setup("adamw"), Ok)
    }
}

/// Triages the findings on unit tests.
pub(super) fn compare(
    campaign: &Campaign,
    pools: &[Pool],
    certificate: &mut Certificate,
) -> Result<Against> {
    let (gauntlet, given) = (&campaign.gauntlet, &campaign.options.against);
    let yardstick = gauntlet.at_like_steps(&campaign.options.yardstick()?, campaign.setup)?;
    let mut also_fails_alone = IndexMap::new();
    for (name, pool) in pools.iter().filter_map(|pool| certificate.pools.get_key_value(pool.name()))
    {
        if pool.standing == crate::Standing::FailsAlone {
            let tests: Vec<_> =
                pool.relay.lone_failures().filter_map(Task::test).cloned().collect();
            let scores = gauntlet.score(&yardstick, &tests)?;
            also_fails_alone
                .insert(name.clone(), scores.iter().filter(|score| score.diverges()).count());
        }
    }
    let on_pools = certificate.pools.values_mut();
    let on_pools =
        on_pools.flat_map(|pool| [&mut pool.relay].into_iter().chain(pool.others.values_mut()));
    for attack in on_pools.chain(certificate.loops.values_mut()) {
        if let Some(pool) = pools.iter().find(|pool| pool.name() == attack.pool) {
            let options = campaign.options_for(pool, attack.failure, 1.0);
            gauntlet.triage(attack, &yardstick, pool, &options)?;
        }
    }
    let name = given.as_ref().map_or("AdamW".to_owned(), |given| given.name());
    Ok(Against { name, optimizer: yardstick.name(), also_fails_alone })
}
