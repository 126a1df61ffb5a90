//! A certificate's attacks on one setup, pool by pool.

use indexmap::IndexMap;

use strum::VariantArray;

use super::{CertifyOptions, Draft, PoolVerdict, Stage};
use crate::Result;
use crate::adversary::{Attack, AttackOptions};
use crate::budgets::CertificateBudget;
use crate::chain::{Chain, Failure, Kind, Pool, is_loop_family};
use crate::optimizer::{Setup, Threading};
use crate::proof::ProofAttempt;
use crate::score::Gauntlet;

#[derive(Default)]
pub(super) struct Verdicts {
    pub pools: IndexMap<String, PoolVerdict>,
    pub loops: IndexMap<Failure, Attack>,
    pub stability: Option<ProofAttempt>,
}

/// Each attack starts from the chains that earlier ones found for its failure.
#[derive(Clone)]
pub(super) struct Campaign<'a> {
    pub gauntlet: Gauntlet,
    pub setup: &'a Setup,
    pub budget: &'static CertificateBudget,
    pub options: &'a CertifyOptions,
    pub draft: &'a Draft,
    pub leads: Vec<Chain>,
    /// What is left of the budget for proofs.
    pub proof_budget: usize,
}

impl Campaign<'_> {
    /// Searches for different failures share no chains, so they run side by side.
    pub fn attack_all(&mut self, pools: &[Pool]) -> Result<Verdicts> {
        let (threading, searches) = (self.setup.abilities().threading(), self.searches(pools));
        let mut aside = self.clone();
        if threading == Threading::All {
            aside.gauntlet = aside.gauntlet.quietly();
        }
        let (workers, search) =
            (aside.gauntlet.workers(), |&(pool, failure, effort): &(&Pool, _, _)| {
                aside.search(pool, failure, effort)
            });
        let (verdicts, attacks) = workers.both(
            threading,
            || self.attack_for_divergence(pools),
            || workers.each(threading, &searches, search),
        );
        let (mut verdicts, mut unscored) = (verdicts?, Vec::new());
        for ((pool, failure, _), attack) in searches.into_iter().zip(attacks?) {
            self.leads.extend(attack.leads.iter().cloned());
            match failure.kind() {
                _ if !pool.rules().has_scores => unscored.push(attack),
                Kind::Loop => drop(verdicts.loops.insert(failure, attack)),
                Kind::Relay | Kind::Course => {
                    drop(verdicts.pools[pool.name()].others.insert(failure, attack))
                }
            }
        }
        if !unscored.is_empty() {
            Attack::put_first_failure_first(&mut unscored);
            let verdict = PoolVerdict::of_all(unscored);
            verdicts.pools.insert(verdict.relay.pool.clone(), verdict);
        }
        verdicts.extend_proofs(pools)?;
        Ok(verdicts)
    }

    fn search(&self, pool: &Pool, failure: Failure, effort: f64) -> Result<Attack> {
        let stride = if failure.kind() == Kind::Loop { self.budget.thinning } else { 1 };
        let pool = &pool.thinned(stride, |test| is_loop_family(failure, test));
        let attack =
            self.gauntlet.attack(self.setup, pool, &self.options_for(pool, failure, effort))?;
        self.draft.record_search(&attack);
        Ok(attack)
    }

    /// What `attack_all` will do.
    pub fn stages(&self, pools: &[Pool]) -> Vec<Stage> {
        let scored = pools.iter().filter(|pool| pool.rules().has_scores);
        let others = self.searches(pools).into_iter().map(|(pool, failure, _)| (pool, failure));
        let searches = scored.map(|pool| (pool, Failure::Divergence)).chain(others);
        searches.map(|(pool, failure)| Stage::Search(pool.name().to_owned(), failure)).collect()
    }

    /// Every search but those for divergence, with its effort.
    fn searches<'p>(&self, pools: &'p [Pool]) -> Vec<(&'p Pool, Failure, f64)> {
        let pace = self.setup.abilities().pace;
        let on_first_pool = Failure::VARIANTS.iter().filter(|&&failure| {
            failure != Failure::Divergence
                && failure.kind() != Kind::Course
                && pace <= failure.description().certified_up_to
        });
        let mut searches = Vec::new();
        for (index, pool) in pools.iter().enumerate() {
            if let Some(failures) = pool.rules().failures {
                searches.extend(
                    failures.iter().map(|&failure| (pool, failure, self.budget.long_links)),
                );
            } else if index == 0 {
                searches.extend(on_first_pool.clone().map(|&failure| match failure.kind() {
                    Kind::Relay | Kind::Course => (pool, failure, self.budget.other_failures),
                    Kind::Loop => (pool, failure, self.budget.loops),
                }));
            }
        }
        searches
    }

    fn attack_for_divergence(&mut self, pools: &[Pool]) -> Result<Verdicts> {
        let mut verdicts = Verdicts::default();
        for (index, pool) in pools.iter().filter(|pool| pool.rules().has_scores).enumerate() {
            let effort = if index == 0 { self.budget.first_pool } else { self.budget.later_pools };
            let mut verdict = self.verdict_on(pool, effort)?;
            if index == 0 {
                verdicts.stability = self.prove_stability(pool)?;
            }
            self.prove_relays(pool, &mut verdict)?;
            verdicts.pools.insert(pool.name().to_owned(), verdict);
        }
        Ok(verdicts)
    }

    pub fn options_for(&self, pool: &Pool, failure: Failure, effort: f64) -> AttackOptions {
        let given = &self.options.attack;
        let (links, steps) =
            self.budget.long_chain_size.filter(|_| pool.rules().has_long_links()).unzip();
        let (links, max_steps) =
            (given.links.min(links.unwrap_or(usize::MAX)), given.max_steps.or(steps));
        let leads = self
            .leads
            .iter()
            .filter(|lead| lead.failure == failure && lead.extreme == pool.rules().marks_extreme);
        let hints = given.hints.iter().chain(leads).cloned().collect();
        let shrinking_calls = self.budget.shrinking_calls;
        AttackOptions { failure, effort, links, max_steps, hints, shrinking_calls, ..given.clone() }
    }

    fn verdict_on(&mut self, pool: &Pool, effort: f64) -> Result<PoolVerdict> {
        let attack = self.search(pool, Failure::Divergence, effort)?;
        self.leads.extend(attack.leads.iter().cloned());
        Ok(PoolVerdict::new(attack))
    }

    /// Brings a verdict up to date with a failure that its search missed.
    pub fn attack_again(
        &mut self,
        pool: &Pool,
        missed: Vec<Chain>,
        verdict: &mut PoolVerdict,
    ) -> Result<()> {
        self.leads.splice(..0, missed);
        *verdict = self.verdict_on(pool, self.budget.first_pool)?;
        Ok(())
    }
}
