//! Decides whether a result is good enough to release on.

mod baseline;
mod margins;

use std::path::PathBuf;

use itertools::Itertools;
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
    /// What it covers, what got better, and what was not compared.
    pub remarks: Vec<String>,
    /// The file that the baseline was read from.
    #[serde(skip)]
    pub(super) baseline: Option<PathBuf>,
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
            let median = pool.relay.median_score.or(certificate.median_score);
            let others = certificate.attacks().filter(|attack| attack.pool == *name).skip(1);
            gate.require(&pool.relay, &others.collect_vec(), median, options.min_score);
        }
    }
    if let Some(measured) = &certificate.margins {
        gate.require_margins(measured, &options.at_least);
    }
    if options.require.is_empty() && options.baseline.is_none() {
        gate.remarks.push("Not covered: defects and pools, which --require gates on.".to_owned());
    } else {
        gate.judge_defects(certificate, options);
    }
    if let Some(old) = &options.baseline {
        gate.baseline = old.source.clone();
        gate.compare_margins(certificate, old, options);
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

    /// Requires of the searches of `attack` what `certify --require` does of a pool.
    pub(crate) fn on_attack(
        gauntlet: &Gauntlet,
        setup: &Setup,
        attack: &Attack,
        others: &[Attack],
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
        gate.require(attack, &others.iter().collect_vec(), Some(median), min_score);
        Ok(Self { passed: gate.faults.is_empty(), ..gate })
    }

    fn judge_defects(&mut self, certificate: &Certificate, options: &CertifyOptions) {
        let Some(check) = &certificate.check else {
            return match options.check {
                true => self.faults.push(
                    "Its code could not be checked; --no-check leaves defects out of the gate."
                        .to_owned(),
                ),
                false => self
                    .remarks
                    .push("Not covered: defects, since its code was not checked.".to_owned()),
            };
        };
        let before = options.baseline.as_ref().and_then(|old| old.check.as_ref());
        if options.baseline.is_some() && before.is_none() {
            self.remarks.push(
                "Not compared: defects, since the baseline's code was not checked.".to_owned(),
            );
        }
        self.remarks.extend(check.refusals());
        let was_tried = |law: &String| {
            let standing = before.and_then(|old| old.laws.get(law));
            standing.is_some_and(|&standing| standing != Standing::NotTried)
        };
        let untried = check.laws.iter().filter(|(_, standing)| **standing == Standing::NotTried);
        let lost = untried.map(|(law, _)| law.to_string()).filter(was_tried).join(", ");
        if !lost.is_empty() {
            self.remarks.push(format!("Not compared: laws that are no longer tried ({lost})."));
        }
        for defect in check.defects.iter().filter(|defect| defect.fails_check()) {
            let key = &defect.key;
            if before.is_some_and(|old| {
                !old.defects
                    .iter()
                    .flat_map(|old| old.also.iter().chain([&old.key]))
                    .any(|old| defect.keys().contains(old))
            }) {
                self.faults.push(format!("The defect {key} is new."));
            } else if defect.at_own_values && !options.require.is_empty() {
                self.faults.push(format!("Its code has the defect {key}; --expect accepts one."));
            } else {
                let why = match before {
                    Some(_) => "which the baseline has too",
                    None if defect.at_own_values => "which may be new",
                    None => "which is only at other values than yours",
                };
                self.remarks.push(format!("Not counted: the defect {key}, {why}."));
            }
        }
    }

    /// `attack` stands for the pool, and `others` are its searches for other failures.
    fn require(
        &mut self,
        attack: &Attack,
        others: &[&Attack],
        median_score: Option<f64>,
        min_score: f64,
    ) {
        let pool = &attack.pool;
        match attack.pool_standing() {
            Standing::FailsAlone => self.faults.push(format!(
                "The {pool} pool is refuted: it diverges alone on {}.",
                counted(attack.lone_failures().count(), "test")
            )),
            Standing::Refuted => self.faults.push(refuted(attack)),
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
        let found = others.iter().filter(|other| other.is_refuted());
        self.faults.extend(found.map(|other| refuted(other)));

        let all = [attack].into_iter().chain(others.iter().copied());
        let (untried, tried): (Vec<_>, Vec<_>) =
            all.partition(|each| each.standing == Standing::NotTried);
        let list = |attacks: &[&Attack]| attacks.iter().map(|each| each.failure).join(", ");
        if !tried.is_empty() {
            self.remarks.push(format!("On the {pool} pool it covers {}.", list(&tried)));
        }
        if !untried.is_empty() {
            let untried = list(&untried);
            self.remarks
                .push(format!("Not covered: {untried}, since no such chain could be tried."));
        }
    }
}

fn refuted(Attack { pool, failure, .. }: &Attack) -> String {
    format!("The {pool} pool is refuted by a {} ({failure}).", failure.kind())
}
