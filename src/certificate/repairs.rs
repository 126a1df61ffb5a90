//! The usual repairs, and what each mends, breaks and costs.

use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::Certificate;
use super::campaign::Campaign;
use crate::Result;
use crate::adversary::{Attack, AttackOptions, Counterexample, TriedRepair, usual_changes};
use crate::chain::{Failure, Pool};
use crate::numeric::text::{exact, rounded};
use crate::optimizer::{Pace, Setup};

/// One changed value, attacked afresh for every failure. Failures are named as in "stall (mild)".
/// On networks, it meets only the chains that were found. All of it holds for the one setup named.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Repair {
    /// The change, as `key=value`. One that was tried on networks at another rate than the setup's
    /// own ends in ` at lr=RATE`.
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
    /// What comes between a change and the rate that it was tried at.
    pub(crate) const AT_RATE: &str = " at lr=";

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
    // Long links are dear in Python, so there they are run only for a failure that matters.
    let is_worth_long_links = |attack: &Attack| {
        attack.standing.fails() && (!attack.is_excused() || campaign.options.requires(&attack.pool))
    };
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
                .filter(|attack| {
                    is_native || pool.rules().has_scores || is_worth_long_links(attack)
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
        .collect())
}

/// Adds what each change does to the findings on networks, and puts the most useful changes first.
pub(super) fn with_networks(mut repairs: Vec<Repair>, certificate: &Certificate) -> Vec<Repair> {
    let rate = certificate.other_rate_in_training();
    for attack in certificate.attacks() {
        let tried = || attack.findings.iter().flat_map(|finding| &finding.repairs);
        for TriedRepair { change, optimizer, .. } in tried().unique_by(|tried| &tried.change) {
            let mends = tried().all(|other| other.change != *change || other.mends);
            let change = match rate.filter(|_| !change.starts_with("lr=")) {
                Some(rate) => format!("{change}{}{}", Repair::AT_RATE, exact(rate)),
                None => change.clone(),
            };
            let known = repairs.iter().position(|repair| repair.change == change);
            let place = known.unwrap_or_else(|| {
                repairs.push(Repair { change, optimizer: optimizer.clone(), ..Repair::default() });
                repairs.len() - 1
            });
            let repair = &mut repairs[place];
            if mends { &mut repair.mends } else { &mut repair.remains }
                .push(Repair::name_of(attack));
            repair.survives = !repair.mends.is_empty() && repair.side_effects.is_empty();
        }
    }
    repairs.sort_by_key(|repair| (!repair.survives, repair.mends.is_empty()));
    repairs
}
