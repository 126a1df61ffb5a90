//! Whether a finding matters: is it this optimizer's own, and can ordinary gradients cause it?

use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Attack, AttackOptions, Counterexample};
use crate::Result;
use crate::chain::{Case, Chain, Failure, Judge, Pool};
use crate::engine::run_episodes;
use crate::landscape::Test;
use crate::numeric::statistics::mean;
use crate::numeric::text::rounded;
use crate::optimizer::{Setup, filtered};
use crate::score::Gauntlet;

/// The sizes of ordinary gradients, beside 0.
const ORDINARY: RangeInclusive<f64> = 1e-10..=1e6;
/// How many times the yardstick's harm counts as much more.
const MUCH: f64 = 3.0;
/// Step sizes are matched on this test, whose gradients are near 1 and whose runs stay bounded.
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
    let mut scales = chain.links.iter().filter(|_| chain.extreme).map(|link| link.test.scale());
    scales.any(|scale| scale != 0.0 && !ORDINARY.contains(&rounded(scale, 6)))
}

pub(super) fn largest_gradient(judge: &Judge, chain: &Chain) -> Result<f64> {
    let largest = Arc::new(Mutex::new(0.0_f64));
    let seen = largest.clone();
    let watched = filtered(judge.setup, String::new(), move |gradient| {
        let mut seen = seen.lock();
        *seen = gradient.iter().fold(*seen, |most, slope| most.max(slope.abs()));
    });
    run_episodes(&*watched, &[judge.episode(&Case::of(&chain.links))], judge.config())?;
    Ok(*largest.lock())
}

fn is_much_worse(failure: Failure, own: Option<f64>, theirs: Option<f64>) -> bool {
    let [own, theirs] = [own, theirs].map(|score| failure.margin(score.unwrap_or(f64::NAN)));
    failure.description().has_degrees && theirs < 0.0 && own < MUCH * theirs
}

impl Gauntlet {
    /// `yardstick` at the rate at which its steps are as long as those of `setup`.
    pub(crate) fn at_like_steps(&self, yardstick: &Setup, setup: &Setup) -> Result<Setup> {
        let (test, mut matched) = (Test::named(MATCHED_ON)?, yardstick.clone());
        let mean_step = |setup: &Setup| -> Result<f64> {
            let run = self.quietly().run(setup, &test, 0)?;
            Ok(mean(run.trajectory.iter().map(|moment| moment.step_size)))
        };
        let wanted = mean_step(setup)?;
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
        let hints: Vec<Chain> = attack.counterexamples().map(|found| found.chain.clone()).collect();
        let fails_alike = |found: &Counterexample| -> Result<bool> {
            let replay = gauntlet.replay(yardstick, &found.chain)?;
            Ok(replay.is_counterexample()
                && !is_much_worse(failure, found.score, Some(replay.score)))
        };
        let search = || -> Result<bool> {
            let usual = AttackOptions { failure, budget: None, effort: 1.0, ..options.clone() };
            let budget = attack.budget.min(usual.chains(pool, yardstick.abilities().pace));
            let same = AttackOptions {
                budget: Some(budget),
                hints: hints.clone(),
                explains: false,
                ..usual
            };
            let theirs = gauntlet.attack(yardstick, pool, &same)?;
            Ok(theirs.standing.fails()
                && !is_much_worse(failure, attack.worst_score, theirs.worst_score))
        };
        if attack.findings.iter().all(|finding| finding.kind_of_finding.is_some()) {
            return Ok(());
        }
        let is_shared = attack.worst.as_ref().map_or(Ok(false), fails_alike)? || search()?;
        let kind = if is_shared { KindOfFinding::Common } else { KindOfFinding::Weakness };
        for finding in &mut attack.findings {
            finding.kind_of_finding.get_or_insert(kind);
        }
        Ok(())
    }
}
