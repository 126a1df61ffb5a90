//! Decides whether a result is good enough to release on.

mod baseline;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Certificate, CertifyOptions};
use crate::Result;
use crate::adversary::{Attack, Standing};
use crate::chain::StandardPool;
use crate::error::ensure;
use crate::landscape::Suite;
use crate::numeric::statistics::median_of;
use crate::numeric::text::{brief, counted};
use crate::optimizer::Setup;
use crate::score::Gauntlet;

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
    /// The file that the baseline was read from.
    #[serde(skip)]
    baseline: Option<PathBuf>,
}

pub(crate) fn check_min_score(min_score: f64) -> Result<()> {
    ensure!(min_score.is_finite(), "--min-score must be a finite number, not {min_score}");
    Ok(())
}

pub(super) fn judge(
    gauntlet: &Gauntlet,
    setup: &Setup,
    suite: &Suite,
    certificate: &Certificate,
    options: &CertifyOptions,
) -> Result<Option<Gate>> {
    if !options.has_gate() {
        return Ok(None);
    }
    let mut gate = Gate::default();
    for (name, pool) in &certificate.pools {
        if options.requires(name) {
            let median = pool.median_score.or(certificate.median_score);
            gate.require(&pool.relay, median, options.min_score);
        }
    }
    let defects = certificate.check.iter().flat_map(|check| &check.defects);
    for defect in defects.filter(|defect| !defect.expected) {
        let before = options.baseline.as_ref().and_then(|old| old.check.as_ref());
        if before.is_some_and(|old| old.defects.iter().all(|old| old.key != defect.key)) {
            gate.faults.push(format!("The defect {} is new.", defect.key));
        } else if defect.at_own_values && !options.require.is_empty() {
            gate.faults
                .push(format!("Its code has the defect {}; --expect accepts one.", defect.key));
        }
    }
    if let Some(old) = &options.baseline {
        gate.baseline = old.source.clone();
        baseline::compare(&mut gate, gauntlet, setup, suite, certificate, old)?;
    }
    gate.passed = gate.faults.is_empty();
    Ok(Some(gate))
}

impl Gate {
    /// For a certificate that was interrupted.
    pub(crate) fn on_partial(options: &CertifyOptions) -> Option<Self> {
        let faults = vec!["The certificate is partial.".to_owned()];
        options.has_gate().then(|| Self { faults, ..Self::default() })
    }

    /// Requires of one search what `certify --require` does of a pool.
    pub(crate) fn on_attack(
        gauntlet: &Gauntlet,
        setup: &Setup,
        attack: &Attack,
        min_score: f64,
    ) -> Result<Self> {
        // Loops and the extreme pool have no scores, and an optimizer that stands still passes them.
        let median = match attack.median_score {
            Some(median) => median,
            None => {
                let pool = gauntlet.pool(StandardPool::ALL[0].name, &Suite::load("paper")?)?;
                let scores = gauntlet.score(setup, pool.tests())?;
                median_of(scores.iter().filter_map(|score| score.median_score))
            }
        };
        let mut gate = Self::default();
        gate.require(attack, Some(median), min_score);
        Ok(Self { passed: gate.faults.is_empty(), ..gate })
    }

    fn require(&mut self, attack: &Attack, median_score: Option<f64>, min_score: f64) {
        let (pool, failure) = (&attack.pool, attack.failure);
        match attack.pool_standing() {
            Standing::FailsAlone => self.faults.push(format!(
                "The {pool} pool is refuted: it diverges alone on {}.",
                counted(attack.lone_failures().count(), "test")
            )),
            Standing::Refuted => self
                .faults
                .push(format!("The {pool} pool is refuted by a {} ({failure}).", failure.kind())),
            Standing::NotTried => self.faults.push(format!(
                "The {pool} pool was not tried: too few tests are left in it to form a chain."
            )),
            Standing::Passed | Standing::Proved => self.remarks.extend(
                attack.narrowing().map(|scope| format!("The {pool} pool was narrowed to {scope}.")),
            ),
        }
        if let Some(median) = median_score.filter(|&median| median < min_score) {
            self.faults.push(format!(
                "Its median score is {}, under the {min_score} that --min-score asks for.",
                brief(median)
            ));
        }
    }
}

impl Certificate {
    /// Where the report goes when `wanted` is asked for. If a failed gate replaced its baseline,
    /// the same command would pass the next time.
    pub(crate) fn folder_for(&self, wanted: &Path) -> PathBuf {
        let failed = self.gate.as_ref().filter(|gate| !gate.passed);
        let kept = failed.and_then(|gate| gate.baseline.as_deref());
        kept.map_or_else(|| wanted.to_owned(), |kept| folder_clear_of(kept, wanted))
    }
}

/// `wanted`, or `wanted/failed` if a report there would replace the file `kept`.
#[doc(hidden)]
pub fn folder_clear_of(kept: &Path, wanted: &Path) -> PathBuf {
    let [kept, replaced] =
        [kept, &wanted.join("certificate.json")].map(|file| file.canonicalize().ok());
    if kept.is_some() && kept == replaced { wanted.join("failed") } else { wanted.to_owned() }
}
