//! A certificate's attacks on one setup, pool by pool.

use indexmap::IndexMap;

use super::plan::Plan;
use super::{CertifyOptions, PoolVerdict};
use crate::Result;
use crate::adversary::{Attack, AttackOptions, Frontier, FrontierOptions};
use crate::chain::{Chain, Failure, Kind, Pool};
use crate::optimizer::{Registry, Setup, Threading};
use crate::proof::ProofAttempt;
use crate::score::Gauntlet;

const EXTREME_FAILURES: [Failure; 3] = [Failure::Nonfinite, Failure::Spike, Failure::Blowup];

const LOOP_FAILURES: [Failure; 2] = [Failure::Resonance, Failure::WrongWay];

#[derive(Default)]
pub(super) struct Verdicts {
    pub pools: IndexMap<String, PoolVerdict>,
    pub loops: IndexMap<Failure, Attack>,
    pub stability: Option<ProofAttempt>,
    /// The setup's own, and Adam's.
    pub rates: Option<(Frontier, Frontier)>,
}

/// Each attack starts from the chains that earlier ones found for its failure.
#[derive(Clone)]
pub(super) struct Campaign<'a> {
    pub gauntlet: Gauntlet,
    pub setup: &'a Setup,
    pub plan: Plan,
    pub options: &'a CertifyOptions,
    pub leads: Vec<Chain>,
    /// What is left of it.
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
                aside.gauntlet.attack(aside.setup, pool, &aside.options_for(pool, failure, effort))
            });
        let (verdicts, attacks) = workers.both(
            threading,
            || self.attack_for_divergence(pools),
            || workers.each(threading, &searches, search),
        );
        let (mut verdicts, mut extreme) = (verdicts?, Vec::new());
        for ((pool, failure, _), attack) in searches.into_iter().zip(attacks?) {
            self.leads.extend(attack.leads.iter().cloned());
            match failure.kind() {
                _ if pool.is_extreme() => extreme.push(attack),
                Kind::Loop => drop(verdicts.loops.insert(failure, attack)),
                Kind::Relay => verdicts.pools[pool.name()].add_other(attack),
            }
        }
        if !extreme.is_empty() {
            let headline = extreme.remove(extreme.iter().position(Attack::is_refuted).unwrap_or(0));
            let mut verdict = PoolVerdict::new(headline);
            extreme.into_iter().for_each(|other| verdict.add_other(other));
            verdicts.pools.insert(verdict.relay.pool.clone(), verdict);
        }
        Ok(verdicts)
    }

    /// Every search but those for divergence, with its effort.
    fn searches<'p>(&self, pools: &'p [Pool]) -> Vec<(&'p Pool, Failure, f64)> {
        let Plan { other_failures, loops, extreme, .. } = self.plan;
        let on_pool = |(index, pool): (usize, &'p Pool)| {
            let kinds = match index {
                _ if pool.is_extreme() => vec![(&EXTREME_FAILURES[..], extreme)],
                0 => [other_failures]
                    .into_iter()
                    .chain(loops.map(|effort| (&LOOP_FAILURES[..], effort)))
                    .collect(),
                _ => Vec::new(),
            };
            kinds.into_iter().flat_map(move |(failures, effort)| {
                failures.iter().map(move |&failure| (pool, failure, effort))
            })
        };
        pools.iter().enumerate().flat_map(on_pool).collect()
    }

    fn attack_for_divergence(&mut self, pools: &[Pool]) -> Result<Verdicts> {
        let mut verdicts = Verdicts::default();
        for (index, pool) in pools.iter().filter(|pool| !pool.is_extreme()).enumerate() {
            let effort = if index == 0 { self.plan.first_pool } else { self.plan.later_pools };
            let mut verdict = self.verdict_on(pool, effort)?;
            if index == 0 {
                verdicts.stability = self.prove_stability(pool)?;
                let has_rate = self.setup.values().iter().any(|(key, _)| key == "lr");
                if let Some(effort) = self.plan.rates.filter(|_| self.options.rates && has_rate) {
                    verdicts.rates = Some(self.compare_rates(pool, effort, &mut verdict)?);
                }
            }
            self.prove_relays(pool, &mut verdict)?;
            verdicts.pools.insert(pool.name().to_owned(), verdict);
        }
        Ok(verdicts)
    }

    pub fn options_for(&self, pool: &Pool, failure: Failure, effort: f64) -> AttackOptions {
        let given = &self.options.attack;
        let (links, steps) = self.plan.extreme_size.filter(|_| pool.is_extreme()).unzip();
        let (links, max_steps) =
            (given.links.min(links.unwrap_or(usize::MAX)), given.max_steps.or(steps));
        let leads = self
            .leads
            .iter()
            .filter(|lead| lead.failure == failure && lead.extreme == pool.is_extreme());
        let hints = given.hints.iter().chain(leads).cloned().collect();
        AttackOptions { failure, effort, links, max_steps, hints, ..given.clone() }
    }

    fn verdict_on(&mut self, pool: &Pool, effort: f64) -> Result<PoolVerdict> {
        let options = self.options_for(pool, Failure::Divergence, effort);
        let attack = self.gauntlet.attack(self.setup, pool, &options)?;
        self.leads.extend(attack.leads.iter().cloned());
        Ok(PoolVerdict::new(attack))
    }

    /// Brings a verdict up to date with a counterexample that its search missed.
    pub fn attack_again(
        &mut self,
        pool: &Pool,
        missed: Chain,
        verdict: &mut PoolVerdict,
    ) -> Result<()> {
        self.leads.insert(0, missed);
        *verdict = self.verdict_on(pool, self.plan.first_pool)?;
        Ok(())
    }

    fn rates(&self, setup: &Setup, pool: &Pool, effort: f64) -> Result<Frontier> {
        let attack = self.options_for(pool, Failure::Divergence, effort);
        self.gauntlet.frontier(
            setup,
            pool,
            &FrontierOptions { attack, ..FrontierOptions::default() },
        )
    }

    /// The setup's safe rates and Adam's. A chain that breaks another rate may break its own, so
    /// `verdict` is brought up to date.
    fn compare_rates(
        &mut self,
        pool: &Pool,
        effort: f64,
        verdict: &mut PoolVerdict,
    ) -> Result<(Frontier, Frontier)> {
        let own = self.rates(self.setup, pool, effort)?;
        let rate =
            self.setup.values().into_iter().find(|(key, _)| key == "lr").map(|(_, rate)| rate);
        let missed = own
            .points
            .iter()
            .find(|point| Some(point.value) == rate)
            .and_then(|point| point.counterexample.as_ref());
        if let Some(counterexample) = missed.filter(|_| !verdict.relay.is_refuted()) {
            self.attack_again(pool, counterexample.chain.clone(), verdict)?;
        }
        let adam = Registry::default().setup("adam")?;
        let same = self.setup.as_rule().is_some()
            && self.setup.with_value("lr", 1e-3)?.identity() == adam.identity();
        let beside = if same { own.clone() } else { self.rates(&adam, pool, effort)? };
        Ok((own, beside))
    }
}
