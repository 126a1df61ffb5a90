//! Finds what has got worse since an earlier certificate.

use itertools::Itertools;

use super::Gate;
use crate::adversary::{Attack, Counterexample, Finding, Scope};
use crate::certificate::stored::StoredAttack;
use crate::certificate::{Certificate, StoredCertificate};
use crate::chain::{Judge, Task};
use crate::landscape::Suite;
use crate::numeric::text::{brief, brief_score, counted};
use crate::optimizer::{Registry, Setup};
use crate::score::Gauntlet;
use crate::{Result, to_json};

/// A score counts as worse once it is down by this share of its size.
const TOLERANCE: f64 = 0.05;

/// The new certificate beside the old one.
struct Baseline<'a> {
    gauntlet: &'a Gauntlet,
    setup: &'a Setup,
    suite: &'a Suite,
    new: &'a Certificate,
    old: &'a StoredCertificate,
}

pub(super) fn compare(
    gate: &mut Gate,
    gauntlet: &Gauntlet,
    setup: &Setup,
    suite: &Suite,
    new: &Certificate,
    old: &StoredCertificate,
) -> Result<()> {
    let baseline = Baseline { gauntlet, setup, suite, new, old };
    baseline.replay_old(gate)?;
    let pools = baseline.shared_pools(gate);
    baseline.compare_scores(gate, &pools);
    baseline.compare_findings(gate, &pools)?;
    if old.training.is_some() {
        gate.remarks.push("Not compared: the score in training.".to_owned());
    }
    Ok(())
}

/// Scores on other tests say nothing of each other.
fn has_other_tests(new: &Attack, old: &StoredAttack) -> bool {
    let differs = |old: &Scope| (&old.suite, old.tests) != (&new.scope.suite, new.scope.tests);
    new.scope.suite.is_some() && old.scope.as_ref().is_some_and(differs)
}

fn is_worse(now: f64, before: f64) -> bool {
    now < before && (before.is_infinite() || now < before - TOLERANCE * before.abs())
}

impl Baseline<'_> {
    fn read(&self, stored: &serde_json::Value) -> Result<Counterexample> {
        Counterexample::from_json(&stored.to_string(), self.suite)
            .map_err(|error| error.within("a counterexample in the baseline"))
    }

    fn old_counterexamples(&self) -> Result<Vec<Counterexample>> {
        let stored = self.old.attacks().flat_map(|attack| {
            attack.findings.iter().map(|finding| &finding.counterexample).chain(&attack.worst)
        });
        stored.unique().map(|stored| self.read(stored)).collect()
    }

    fn replay(&self, setup: &Setup, found: &Counterexample) -> Result<crate::Replay> {
        let (gauntlet, setup) =
            (self.gauntlet.with_settings(found.settings)?, found.at_its_rate(setup)?);
        gauntlet.require_standard_runs()?;
        Judge { needs_harm: true, ..Judge::of(&gauntlet, &setup, &found.chain) }
            .judge_one(&found.chain.links)
    }

    fn replay_old(&self, gate: &mut Gate) -> Result<()> {
        let (old, mut mended) = (self.old_counterexamples()?, 0);
        for found in &old {
            let replay = self.replay(self.setup, found)?;
            let (failure, before) = (found.chain.failure, found.score.unwrap_or(replay.score));
            mended += usize::from(!replay.failed);
            if replay.failed && is_worse(failure.margin(replay.score), failure.margin(before)) {
                gate.faults.push(format!(
                    "An old {failure} got worse ({} {}, from {}): {}.",
                    failure.measure(),
                    brief_score(replay.score),
                    brief_score(before),
                    found.chain
                ));
            }
        }
        if !old.is_empty() {
            let all = counted(old.len(), "counterexample");
            gate.remarks.push(format!("{mended} of the baseline's {all} now pass."));
        }
        Ok(())
    }

    /// Each way in which the baseline was run and judged otherwise.
    fn other_settings(&self) -> Vec<String> {
        let (new, old) = (self.new, self.old);
        let settings = to_json(&new.settings);
        let other = settings.as_object().into_iter().flatten();
        let other = other.filter(|(name, now)| old.settings[name] != **now);
        let suite =
            (old.suite != new.suite).then(|| format!("suite {}, not {}", old.suite, new.suite));
        other
            .map(|(name, now)| format!("{name} {}, not {now}", old.settings[name]))
            .chain(suite)
            .collect()
    }

    /// The pools that can be compared. The gate names the others, and fails if there is none.
    fn shared_pools(&self, gate: &mut Gate) -> Vec<&str> {
        let settings = self.other_settings();
        if !settings.is_empty() {
            gate.faults.push(format!(
                "No pool could be compared, since the baseline has {}. Certify as it was, or make it again.",
                settings.join(" and ")
            ));
            return Vec::new();
        }
        let mut shared = Vec::new();
        for name in self.new.pools.keys().chain(self.old.pools.keys()).unique() {
            let why = match (self.new.pools.get(name), self.old.pools.get(name)) {
                (None, _) => "only the baseline has",
                (_, None) => "the baseline lacks",
                (Some(new), Some(old)) if has_other_tests(&new.relay, &old.relay) => {
                    "has other tests in the baseline"
                }
                _ => {
                    shared.push(&name[..]);
                    continue;
                }
            };
            gate.remarks.push(format!("Not compared: the {name} pool, which {why}."));
        }
        if shared.is_empty() {
            gate.faults.push(
                "No pool could be compared with the baseline. Certify on one that it has, with the same tests.".to_owned(),
            );
        }
        shared
    }

    fn compare_scores(&self, gate: &mut Gate, pools: &[&str]) {
        for (name, pool) in self.new.pools.iter().filter(|(name, _)| pools.contains(&&name[..])) {
            let Some(old) = self.old.pools.get(name) else { continue };
            let known = |task: &Task| old.relay.lone_failures().contains(&task.to_string());
            let failing = pool.relay.fails_alone.iter();
            let new = failing.filter(|test| !known(test) && !known(&test.mirrored())).collect_vec();
            if let Some(first) = new.first() {
                gate.faults.push(format!(
                    "It now diverges alone on {} of the {name} pool, such as {first}.",
                    counted(new.len(), "more test")
                ));
            }
            let medians = pool.relay.median_score.zip(old.relay.median_score);
            if let Some((now, before)) = medians.filter(|&(now, before)| is_worse(now, before)) {
                gate.faults.push(format!(
                    "Its median score on the {name} pool fell from {} to {}.",
                    brief(before),
                    brief(now)
                ));
            }
        }
    }

    fn counterpart(&self, attack: &Attack) -> Option<&StoredAttack> {
        self.old.attacks().find(|old| old.pool == attack.pool && old.failure == attack.failure)
    }

    /// Names the failures whose searches are compared, and those that only one of the two tried.
    fn tell_scope(&self, gate: &mut Gate, pool: &str) {
        let new = self.new.attacks().filter(|new| new.pool == pool && new.tried_chains());
        let old = self.old.attacks().filter(|old| old.pool == pool && old.tried_chains());
        let (new, old) = (new.collect_vec(), old.collect_vec());
        let (mut both, mut smaller, mut one) = (Vec::new(), Vec::new(), Vec::new());
        let failures = new.iter().map(|new| new.failure).chain(old.iter().map(|old| old.failure));
        for failure in failures.unique() {
            let new = new.iter().find(|new| new.failure == failure);
            let Some((new, old)) = new.zip(old.iter().find(|old| old.failure == failure)) else {
                one.push(failure);
                continue;
            };
            both.push(failure);
            let (now, before) = (&new.scope, self.old.scope_of(old));
            if now.links < before.links
                || now.max_steps < before.max_steps
                || new.budget < old.budget
            {
                smaller.push(failure);
            }
        }
        let kinds = [
            (both, "Compared", ""),
            (smaller, "Searched less than in the baseline", ""),
            (one, "Not compared", ", which only one of the two tried"),
        ];
        for (failures, what, why) in kinds.iter().filter(|(failures, ..)| !failures.is_empty()) {
            gate.remarks
                .push(format!("{what}: {} on the {pool} pool{why}.", failures.iter().format(", ")));
        }
    }

    fn compare_findings(&self, gate: &mut Gate, pools: &[&str]) -> Result<()> {
        if pools.is_empty() {
            return Ok(());
        }
        pools.iter().for_each(|pool| self.tell_scope(gate, pool));
        let predecessor = self.predecessor()?;
        for attack in self.new.attacks().filter(|attack| pools.contains(&&attack.pool[..])) {
            let Some(old) = self.counterpart(attack).filter(|old| old.tried_chains()) else {
                continue;
            };
            for finding in &attack.findings {
                let Some(news) = self.news_in(finding, old)? else { continue };
                let what = format!(
                    "{} on the {} pool ({})",
                    attack.failure, attack.pool, finding.mechanism
                );
                let before =
                    predecessor.as_ref().map(|setup| self.replay(setup, &finding.counterexample));
                if before.transpose()?.is_some_and(|replay| replay.is_counterexample()) {
                    gate.remarks.push(format!(
                        "The baseline's search missed a {what} that its optimizer has too."
                    ));
                } else {
                    gate.faults.push(format!("A {what} {news}: {}.", finding.counterexample.chain));
                }
            }
        }
        Ok(())
    }

    /// How a finding goes beyond those of the old search, if it does.
    fn news_in(&self, finding: &Finding, old: &StoredAttack) -> Result<Option<&'static str>> {
        if old.findings.is_empty() {
            return Ok(Some("is new"));
        }
        let scale = finding.counterexample.chain.extremity()?;
        let (mut alike, mut was_hidden) = (Vec::new(), true);
        for earlier in &old.findings {
            let found = self.read(&earlier.counterexample)?;
            let old_scale = found.chain.extremity()?;
            alike.extend((earlier.mechanism == finding.mechanism).then_some(old_scale));
            // A search reports the mildest failure, so mending it can uncover a more extreme one.
            was_hidden =
                was_hidden && old_scale < scale && !self.replay(self.setup, &found)?.failed;
        }
        Ok(match alike.into_iter().min() {
            Some(old_scale) => (scale < old_scale).then_some("now comes at a milder scale"),
            None => (!was_hidden).then_some("is new"),
        })
    }

    /// The baseline's own optimizer, if it is built in or is the present one unchanged.
    fn predecessor(&self) -> Result<Option<Setup>> {
        let built_in = Registry::default().registered(&self.old.optimizer).ok();
        let built_in = built_in.filter(|_| self.old.facts.is_empty());
        let Some(setup) = built_in.or_else(|| self.seems_unchanged().then(|| self.setup.clone()))
        else {
            return Ok(None);
        };
        for found in self.old_counterexamples()? {
            if Some(self.replay(&setup, &found)?.score) != found.score {
                return Ok(None);
            }
        }
        Ok(Some(setup))
    }

    /// An identity need not cover the code. But the same search finds the same chains, so if the
    /// search is the same, a new finding shows that the optimizer is not.
    fn seems_unchanged(&self) -> bool {
        let (new, old) = (self.new, self.old);
        let is_as_large = |attack: &Attack| {
            self.counterpart(attack).is_some_and(|old| {
                let (now, before) = (&attack.scope, self.old.scope_of(old));
                (before.links, before.max_steps, old.budget)
                    == (now.links, now.max_steps, attack.budget)
            })
        };
        let same_search = old.identity.is_some()
            && old.version == new.version
            && old.rates.is_none()
            && old.attacks().count() == new.attacks().count()
            && new.attacks().all(is_as_large);
        let same_scores = new.pools.iter().all(|(name, pool)| {
            old.pools.get(name).is_none_or(|old| old.relay.median_score == pool.relay.median_score)
        });
        let same_identity = old.identity.as_ref().is_none_or(|identity| *identity == new.identity);
        old.optimizer == new.optimizer && same_identity && same_scores && !same_search
    }
}
