//! Whether a finding matters: is it this optimizer's own, and can ordinary gradients cause it?

use std::ops::RangeInclusive;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Attack, AttackOptions, Counterexample};
use crate::Result;
use crate::chain::{Chain, Failure, Judge, Pool};
use crate::landscape::Test;
use crate::numeric::statistics::mean;
use crate::numeric::text::rounded;
use crate::optimizer::Setup;
use crate::score::{Gauntlet, Run};

/// The sizes of ordinary gradients, beside 0.
const ORDINARY: RangeInclusive<f64> = 1e-10..=1e6;
/// How many times the yardstick's harm counts as much more.
const MUCH: f64 = 3.0;
/// Step sizes are matched on this test, whose gradients are near 1.
const MATCHED_ON: &str = "quad_bowl:noise=gauss_add_normal";

/// How much a finding matters, the most first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum KindOfFinding {
    /// The code breaks a law of `check`.
    Defect,
    /// The same search does not break the yardstick, or harms it much less.
    Weakness,
    /// The yardstick fails in the same way.
    Common,
    /// It needs gradients above 1e6 or below 1e-10, whatever else it is.
    Exotic,
}

/// A run that diverges meets huge gradients anywhere, so only the tests' own scales count.
pub(super) fn is_exotic(chain: &Chain) -> bool {
    chain.links.iter().filter_map(|link| link.task.test()).any(|test| !is_ordinary(test))
}

fn is_ordinary(test: &Test) -> bool {
    test.scale() == 0.0 || ORDINARY.contains(&rounded(test.scale(), 6))
}

fn is_much_worse(failure: Failure, own: Option<f64>, theirs: Option<f64>) -> bool {
    let [own, theirs] = [own, theirs].map(|score| failure.margin(score.unwrap_or(f64::NAN)));
    failure.description().has_degrees && theirs < 0.0 && own < MUCH * theirs
}

impl Gauntlet {
    /// `yardstick` at the rate at which its steps are as long as those of `setup`.
    pub(crate) fn at_like_steps(&self, yardstick: &Setup, setup: &Setup) -> Result<Setup> {
        let (test, mut matched) = (Test::named(MATCHED_ON)?, yardstick.clone());
        let own = self.quietly().run(setup, &test, 0)?;
        // The later steps of a run that diverges say nothing about its rate.
        let steps = if own.progress > 0.0 { usize::MAX } else { 1 };
        let size = |run: &Run| {
            mean(run.trajectory.iter().skip(1).take(steps).map(|moment| moment.step_size))
        };
        let mean_step = |setup: &Setup| self.quietly().run(setup, &test, 0).map(|run| size(&run));
        let wanted = size(&own);
        // Steps are not quite in proportion to the rate.
        for _ in 0..3 {
            let Some(own) = matched.value("lr") else { break };
            let rate = rounded(own * wanted / mean_step(&matched)?, 2);
            if !rate.is_normal() || rate == own {
                break;
            }
            matched = matched.with_value("lr", rate)?;
        }
        Ok(matched)
    }

    /// Tells the weaknesses among the findings of `attack` from those that `yardstick` shares.
    /// `options` are those of that search.
    pub(crate) fn triage(
        &self,
        attack: &mut Attack,
        yardstick: &Setup,
        pool: &Pool,
        options: &AttackOptions,
    ) -> Result<()> {
        let (gauntlet, failure) = (self.quietly(), attack.failure);
        if attack.findings.iter().all(|finding| finding.kind_of_finding.is_some()) {
            return Ok(());
        }
        // A failure at exotic gradients must not excuse one at ordinary ones.
        let found = attack.counterexamples().filter(|found| !is_exotic(&found.chain)).collect_vec();
        let margin = |found: &Counterexample| failure.margin(found.score.unwrap_or(f64::NAN));
        let Some(worst) = found.iter().min_by(|a, b| margin(a).total_cmp(&margin(b))) else {
            return Ok(());
        };
        let is_alike = |theirs| !is_much_worse(failure, worst.score, theirs);

        let judge = Judge::of(&gauntlet, yardstick, &worst.chain);
        let judge = Judge { needs_harm: options.needs_harm, ..judge };
        let replay = judge.judge_one(&worst.chain.links)?;
        let is_shared = if replay.is_counterexample() && is_alike(Some(replay.score)) {
            Some(true)
        } else {
            let usual = AttackOptions { failure, budget: None, effort: 1.0, ..options.clone() };
            let budget = Some(attack.budget.min(usual.chains(pool, yardstick.abilities().pace)));
            let hints = found.iter().map(|found| found.chain.clone()).collect();
            let same = AttackOptions { budget, hints, explains: false, ..usual };
            let theirs = gauntlet.attack(yardstick, &pool.retaining(is_ordinary), &same)?;
            theirs.tried_chains().then(|| theirs.is_refuted() && is_alike(theirs.worst_score))
        };
        let kind = is_shared
            .map(|shared| if shared { KindOfFinding::Common } else { KindOfFinding::Weakness });
        for finding in &mut attack.findings {
            finding.kind_of_finding = finding.kind_of_finding.or(kind);
        }
        Ok(())
    }
}
