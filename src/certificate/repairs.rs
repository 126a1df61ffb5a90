//! The usual repairs, and what each mends, breaks and costs.

use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::Certificate;
use super::campaign::Campaign;
use crate::Result;
use crate::adversary::{Attack, AttackOptions, Counterexample, usual_changes};
use crate::chain::{Failure, Pool};
use crate::numeric::text::rounded;
use crate::optimizer::{Pace, Setup};

/// One changed value, attacked afresh for every failure. Failures are named as in "stall (mild)".
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Repair {
    /// The change, as `key=value`.
    pub change: String,
    /// The changed setup's name.
    pub optimizer: String,
    /// Whether it mends something and no side effect was found.
    pub survives: bool,
    /// Failures of the original that the search did not find here.
    pub mends: Vec<String>,
    /// Failures of the original that it shares, or that could not be tried on it.
    pub remains: Vec<String>,
    /// Failures that were not found in the original.
    pub side_effects: Vec<String>,
    /// Its median score on the first pool.
    pub median_score: Option<f64>,
    /// The original's median score minus that.
    pub cost: Option<f64>,
    /// How many chains were tried on it.
    pub chains_tried: usize,
    /// The chains that show the side effects, not shrunk.
    pub counterexamples: Vec<Counterexample>,
}

impl Repair {
    /// What its lists call the failure of a search.
    pub(crate) fn name_of(attack: &Attack) -> String {
        format!("{} ({})", attack.failure, attack.pool)
    }

    /// `attacks` are the searches of `originals` again, on the changed setup.
    fn new(change: String, repaired: &Setup, originals: &[&Attack], attacks: &[Attack]) -> Self {
        let pairs = || originals.iter().copied().zip(attacks);
        let named = |chosen: fn(&Attack, &Attack) -> bool| {
            let chosen = pairs().filter(|(before, after)| chosen(before, after));
            chosen.map(|(before, _)| Self::name_of(before)).collect_vec()
        };
        let mends = named(|before, after| before.standing.fails() && after.standing.passes());
        let side_effects =
            named(|before, after| !before.standing.fails() && after.standing.fails());
        let median_score = attacks[0].median_score;
        Self {
            change,
            optimizer: repaired.name(),
            survives: !mends.is_empty() && side_effects.is_empty(),
            mends,
            remains: named(|before, after| before.standing.fails() && !after.standing.passes()),
            side_effects,
            median_score,
            cost: originals[0].median_score.zip(median_score).map(|(before, after)| before - after),
            chains_tried: attacks.iter().map(|attack| attack.scope.chains).sum(),
            counterexamples: pairs()
                .filter(|(before, _)| !before.standing.fails())
                .filter_map(|(_, after)| after.counterexample.clone())
                .collect(),
        }
    }
}

/// A lower rate that trains well or, if no network was trained, a tenth of its own.
fn lower_rate(setup: &Setup, certificate: &Certificate) -> Option<f64> {
    let own = setup.value("lr")?;
    let untrained = Some(rounded(own / 10.0, 6));
    certificate.training.as_ref().map_or(untrained, |training| training.lower_than(own))
}

/// Repeats the searches of the first pool and of the extreme one.
pub(super) fn try_repairs(
    campaign: &Campaign,
    pools: &[Pool],
    certificate: &Certificate,
) -> Result<Vec<Repair>> {
    let is_native = campaign.setup.abilities().pace == Pace::Native;
    let chosen = pools
        .iter()
        .enumerate()
        .filter(|(index, pool)| *index == 0 || !pool.rules().has_scores)
        .map(|(_, pool)| pool);
    let checks = chosen
        .flat_map(|pool| {
            certificate
                .attacks()
                .filter(|attack| attack.pool == pool.name())
                // Long links are dear in Python, so there they are run only for the gate.
                .filter(|attack| {
                    is_native || pool.rules().has_scores || campaign.options.requires(&attack.pool)
                })
                .map(move |attack| (pool, attack))
        })
        .collect_vec();
    let Some(effort) = campaign
        .budget
        .repairs
        .filter(|_| checks.iter().any(|(_, attack)| attack.standing.fails()))
    else {
        return Ok(Vec::new());
    };

    let candidates = usual_changes(campaign.setup, lower_rate(campaign.setup, certificate));
    let searches = candidates.iter().cartesian_product(&checks).collect_vec();
    let (done, threading) = (AtomicUsize::new(0), campaign.setup.abilities().threading());
    // Searches that run side by side would each score the pool before any had remembered it.
    campaign.gauntlet.workers().each(threading, &candidates, |(_, repaired)| {
        let scored = pools.iter().take(1).filter(|pool| pool.rules().has_scores);
        scored
            .map(|pool| campaign.gauntlet.quietly().score_both_ways(repaired, pool.tests()))
            .collect::<Result<Vec<_>>>()
    })?;
    let attacks = campaign.gauntlet.workers().each(
        threading,
        &searches,
        |((_, repaired), (pool, original))| {
            campaign.gauntlet.report(
                "Trying repairs",
                done.fetch_add(1, Ordering::Relaxed),
                searches.len(),
            );
            let share = match original.failure {
                // The verdict that a repair is chosen by gets the most work.
                Failure::Divergence => 4.0,
                _ if pool.rules().has_long_links() => 0.5,
                _ => 1.0,
            };
            let options = campaign.options_for(pool, original.failure, effort * share);
            let options = AttackOptions { stop_at_first: true, ..options };
            campaign.gauntlet.quietly().attack(repaired, pool, &options)
        },
    )?;

    let originals = checks.iter().map(|(_, original)| *original).collect_vec();
    let repairs = candidates.into_iter().zip(attacks.chunks(checks.len()));
    Ok(repairs
        .map(|((change, repaired), attacks)| Repair::new(change, &repaired, &originals, attacks))
        .sorted_by_key(|repair| (!repair.survives, repair.mends.is_empty()))
        .collect())
}
