//! A certificate's attacks on one setup, pool by pool.

use indexmap::IndexMap;
use itertools::Itertools;

use super::plan::Plan;
use super::{CertifyOptions, PoolVerdict};
use crate::Result;
use crate::adversary::{Attack, AttackOptions, Frontier, FrontierOptions};
use crate::chain::{Chain, Failure, Pool};
use crate::optimizer::{Pace, Registry, Setup};
use crate::proof::ProofAttempt;
use crate::score::Gauntlet;

const EXTREME_FAILURES: [Failure; 3] = [Failure::Nonfinite, Failure::Spike, Failure::Blowup];

#[derive(Default)]
pub(super) struct Verdicts {
    pub pools: IndexMap<String, PoolVerdict>,
    pub loops: IndexMap<Failure, Attack>,
    pub stability: Option<ProofAttempt>,
    /// The setup's own, and Adam's.
    pub rates: Option<(Frontier, Frontier)>,
}

/// Each attack starts from the chains that the earlier ones found.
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
    /// The extreme pool shares no chains with the others, so it is attacked beside them.
    pub fn attack_all(&mut self, pools: &[Pool]) -> Result<Verdicts> {
        let (pace, crew) = (self.setup.abilities().pace, self.gauntlet.crew().clone());
        let mut aside = self.clone();
        if pace == Pace::Native {
            aside.gauntlet = aside.gauntlet.quietly();
        }
        let extreme = pools.iter().find(|pool| pool.is_extreme());
        let (verdicts, extreme) = crew.both(
            pace,
            || self.attack_scored(pools),
            || extreme.map(|pool| aside.attack_pool(pool, false)).transpose(),
        );
        let mut verdicts = verdicts?;
        verdicts.pools.extend(extreme?.map(|verdict| (verdict.relay.pool.clone(), verdict)));
        self.leads.append(&mut aside.leads);
        Ok(verdicts)
    }

    fn attack_scored(&mut self, pools: &[Pool]) -> Result<Verdicts> {
        let mut verdicts = Verdicts::default();
        for (index, pool) in pools.iter().filter(|pool| !pool.is_extreme()).enumerate() {
            let mut verdict = self.attack_pool(pool, index == 0)?;
            if index == 0 {
                for failure in [Failure::Resonance, Failure::WrongWay] {
                    verdicts.loops.insert(failure, self.attack(pool, failure, self.plan.loops)?);
                }
                verdicts.stability = self.prove_stability(pool)?;
                if self.options.rates && self.setup.values().iter().any(|(key, _)| key == "lr") {
                    verdicts.rates = Some(self.compare_rates(pool, &mut verdict)?);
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

    fn attack(&mut self, pool: &Pool, failure: Failure, effort: f64) -> Result<Attack> {
        let attack =
            self.gauntlet.attack(self.setup, pool, &self.options_for(pool, failure, effort))?;
        self.leads.extend(attack.leads.iter().cloned());
        Ok(attack)
    }

    fn attack_pool(&mut self, pool: &Pool, is_first: bool) -> Result<PoolVerdict> {
        if pool.is_extreme() {
            let mut attacks: Vec<Attack> = EXTREME_FAILURES
                .iter()
                .map(|&failure| self.attack(pool, failure, self.plan.extreme))
                .try_collect()?;
            let headline = attacks.remove(attacks.iter().position(Attack::is_refuted).unwrap_or(0));
            return Ok(PoolVerdict::new(headline, attacks));
        }
        let effort = if is_first { self.plan.first_pool } else { self.plan.later_pools };
        let relay = self.attack(pool, Failure::Divergence, effort)?;
        let (failures, effort) = if is_first { self.plan.other_failures } else { (&[][..], 0.0) };
        let others: Vec<Attack> =
            failures.iter().map(|&failure| self.attack(pool, failure, effort)).try_collect()?;
        Ok(PoolVerdict::new(relay, others))
    }

    /// Brings a verdict up to date with a counterexample that its search missed.
    pub fn attack_again(
        &mut self,
        pool: &Pool,
        missed: Chain,
        verdict: &mut PoolVerdict,
    ) -> Result<()> {
        self.leads.insert(0, missed);
        let relay = self.attack(pool, Failure::Divergence, self.plan.first_pool)?;
        *verdict = PoolVerdict::new(relay, std::mem::take(&mut verdict.others).into_values());
        Ok(())
    }

    fn rates(&self, setup: &Setup, pool: &Pool) -> Result<Frontier> {
        let attack = self.options_for(pool, Failure::Divergence, self.plan.rates);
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
        verdict: &mut PoolVerdict,
    ) -> Result<(Frontier, Frontier)> {
        let own = self.rates(self.setup, pool)?;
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
        let beside = if same { own.clone() } else { self.rates(&adam, pool)? };
        Ok((own, beside))
    }
}
