//! Decides whether a certificate is good enough to release on.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Certificate, CertifyOptions, StoredCertificate};
use crate::adversary::{Counterexample, Verdict};
use crate::chain::StandardPool;
use crate::landscape::Suite;
use crate::numeric::text::{brief, brief_score, counted};
use crate::optimizer::Setup;
use crate::score::Gauntlet;
use crate::{Result, to_json};

/// A score counts as worse once it is down by this share of its size.
const TOLERANCE: f64 = 0.05;

/// Whether the requirements and the baseline were met.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Gate {
    /// Whether there are no faults.
    pub passed: bool,
    /// Each requirement that was missed, and each thing that got worse.
    pub faults: Vec<String>,
    /// What got better, and what could not be compared.
    pub remarks: Vec<String>,
}

pub(super) fn judge(
    gauntlet: &Gauntlet,
    setup: &Setup,
    suite: &Suite,
    certificate: &Certificate,
    options: &CertifyOptions,
) -> Result<Option<Gate>> {
    if options.require.is_empty() && options.baseline.is_none() {
        return Ok(None);
    }
    let mut gate = Gate::default();
    let required: Vec<&str> = options
        .require
        .iter()
        .map(|name| StandardPool::named(name).map(|pool| pool.name))
        .try_collect()?;
    for (name, pool) in certificate.pools.iter().filter(|(name, _)| required.contains(&&name[..])) {
        if !pool.fails_alone.is_empty() {
            gate.faults.push(format!(
                "The {name} pool is refuted: it diverges alone on {}.",
                counted(pool.fails_alone.len(), "test")
            ));
        } else if pool.verdict == Some(Verdict::Refuted) {
            gate.faults
                .push(format!("The {name} pool is refuted by a relay ({}).", pool.relay.failure));
        }
        // The extreme pool has no scores, and an optimizer that stands still would pass it.
        if let Some(median) = pool
            .median_score
            .or(certificate.median_score)
            .filter(|&median| median < options.min_score)
        {
            gate.faults.push(format!(
                "Its median score is {}, under the {} that --min-score asks for.",
                brief(median),
                options.min_score
            ));
        }
    }
    if let Some(baseline) = &options.baseline {
        gate.replay_old(gauntlet, setup, suite, baseline)?;
        gate.compare_verdicts(certificate, baseline);
    }
    gate.passed = gate.faults.is_empty();
    Ok(Some(gate))
}

fn is_worse(now: f64, before: f64) -> bool {
    now < before && (before.is_infinite() || now < before - TOLERANCE * before.abs())
}

impl StoredCertificate {
    pub(crate) fn counterexamples(&self, suite: &Suite) -> Result<Vec<Counterexample>> {
        let stored = self.attacks().flat_map(|attack| {
            attack.findings.iter().map(|finding| &finding.counterexample).chain(&attack.worst)
        });
        let read = |text: String| {
            Counterexample::from_json(&text, suite)
                .map_err(|error| error.within("a counterexample in the baseline"))
        };
        stored.map(serde_json::Value::to_string).unique().map(read).collect()
    }
}

impl Gate {
    fn replay_old(
        &mut self,
        gauntlet: &Gauntlet,
        setup: &Setup,
        suite: &Suite,
        baseline: &StoredCertificate,
    ) -> Result<()> {
        let (old, mut mended) = (baseline.counterexamples(suite)?, 0);
        for Counterexample { chain, settings, score, .. } in &old {
            let replay = gauntlet.with_settings(*settings)?.replay(setup, chain)?;
            let (failure, before) = (chain.failure, score.unwrap_or(replay.score));
            mended += usize::from(!replay.failed);
            if replay.failed && is_worse(failure.margin(replay.score), failure.margin(before)) {
                let scores = format!(
                    "{} {}, from {}",
                    failure.measure(),
                    brief_score(replay.score),
                    brief_score(before)
                );
                self.faults.push(format!("An old {failure} got worse ({scores}): {chain}."));
            }
        }
        self.remarks.push(format!(
            "{mended} of the baseline's {} now pass.",
            counted(old.len(), "counterexample")
        ));
        Ok(())
    }

    fn compare_verdicts(&mut self, certificate: &Certificate, baseline: &StoredCertificate) {
        if baseline.suite != certificate.suite
            || baseline.settings != to_json(&certificate.settings)
        {
            self.remarks.push("The baseline has another suite or other settings, so only its counterexamples were compared.".to_owned());
            return;
        }
        for (name, pool) in &certificate.pools {
            let Some(old) = baseline.pools.get(name) else { continue };
            let known = |name: &str| old.fails_alone.iter().any(|old| old == name);
            let new = pool
                .relay
                .fails_alone
                .iter()
                .filter(|test| !known(test.name()) && !known(test.mirrored().name()))
                .collect_vec();
            if let Some(first) = new.first() {
                self.faults.push(format!(
                    "It now diverges alone on {} of the {name} pool, such as {first}.",
                    counted(new.len(), "more test")
                ));
            }
            if let Some((now, before)) = pool
                .median_score
                .zip(old.median_score)
                .filter(|&(now, before)| is_worse(now, before))
            {
                self.faults.push(format!(
                    "Its median score on the {name} pool fell from {} to {}.",
                    brief(before),
                    brief(now)
                ));
            }
        }
        for attack in certificate.attacks().filter(|attack| attack.is_refuted()) {
            let old = baseline
                .attacks()
                .find(|old| old.pool == attack.pool && old.failure == attack.failure);
            if old.is_some_and(|old| {
                matches!(old.verdict, Some(Verdict::Unrefuted | Verdict::Proved))
            }) {
                self.faults
                    .push(format!("A {} on the {} pool is new.", attack.failure, attack.pool));
            }
        }
    }
}
