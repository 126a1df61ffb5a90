//! Runs the analyses in turn.

use indexmap::IndexMap;
use itertools::Itertools;

use super::plan::Plan;
use super::{Certificate, PoolVerdict, StoredCertificate, evidence, gate, repairs, settling};
use crate::Result;
use crate::adversary::{Attack, AttackOptions, Frontier, FrontierOptions};
use crate::chain::{Chain, Failure, Pool};
use crate::error::ensure;
use crate::landscape::Suite;
use crate::numeric::statistics::median_of;
use crate::optimizer::{Pace, Registry, Setup};
use crate::score::Gauntlet;

const EXTREME_FAILURES: [Failure; 3] = [Failure::Nonfinite, Failure::Spike, Failure::Blowup];

/// What to certify on, and what to require.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CertifyOptions {
    /// The tests to score and to draw pools from. By default `paper`, or `quick` for a slow optimizer.
    pub suite: Option<Suite>,
    /// The pools to attack, by default all four. Rates, loops and repairs use the first.
    pub pools: Vec<String>,
    /// The size of every search. Its `failure` is not used.
    pub attack: AttackOptions,
    /// Whether to find the safe learning rates.
    pub rates: bool,
    /// Whether to try cures.
    pub repairs: bool,
    /// About how many steps on intervals the search for proofs may take. With 0, none is tried.
    pub proof_budget: usize,
    /// Whether to find the attractors, and how rare a rare failure is.
    pub attractors: bool,
    /// Pools that must not be refuted, for the gate to pass.
    pub require: Vec<String>,
    /// The least median score on each required pool.
    pub min_score: f64,
    /// An earlier certificate. The gate fails if anything is worse than in it.
    pub baseline: Option<StoredCertificate>,
}

impl Default for CertifyOptions {
    fn default() -> Self {
        Self {
            suite: None,
            pools: Pool::NAMES.map(String::from).to_vec(),
            attack: AttackOptions::default(),
            rates: true,
            repairs: true,
            attractors: true,
            proof_budget: 20_000_000,
            require: Vec::new(),
            min_score: 0.1,
            baseline: None,
        }
    }
}

impl CertifyOptions {
    /// The pools to attack, the required ones included, from the mildest.
    pub(crate) fn checked_pools(&self) -> Result<Vec<&'static str>> {
        ensure!(
            self.min_score.is_finite(),
            "--min-score must be a finite number, not {}",
            self.min_score
        );
        AttackOptions { failure: Failure::Divergence, ..self.attack.clone() }.check(false)?;
        let given: Vec<&str> = self
            .pools
            .iter()
            .chain(&self.require)
            .map(|name| Pool::standard_name(name))
            .try_collect()?;
        if given.contains(&"extreme") {
            AttackOptions { failure: Failure::Spike, ..self.attack.clone() }.check(true)?;
        }
        Ok(Pool::NAMES.into_iter().filter(|name| given.contains(name)).collect())
    }
}

/// The attacks on one setup, each of which starts from the chains that the earlier ones found.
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

impl Gauntlet {
    /// Scores a setup, attacks it in every way, and looks for cures.
    pub fn certify(&self, setup: &Setup, options: &CertifyOptions) -> Result<Certificate> {
        self.require_standard_runs()?;
        let (names, pace) = (options.checked_pools()?, setup.abilities().pace);
        let paper = || options.suite.clone().map_or_else(|| Suite::load("paper"), Ok);
        let suite = if pace == Pace::OneByOne && options.suite.is_none() {
            Suite::load("quick")?
        } else {
            paper()?
        };
        let mut campaign = Campaign {
            gauntlet: self.remembering_scores(),
            setup,
            plan: Plan::at(pace),
            options,
            leads: Vec::new(),
            proof_budget: options.proof_budget,
        };
        let mut notes = Vec::from_iter(campaign.plan.note.map(String::from));

        let mut pools = Vec::new();
        for name in names {
            // The mild pool is small enough for any optimizer to meet all of it.
            let pool = if name == "mild" && pace == Pace::OneByOne {
                self.pool(name, &paper()?)?
            } else {
                self.pool(name, &suite)?
            };
            let required =
                options.require.iter().any(|given| given.trim().eq_ignore_ascii_case(name));
            ensure!(
                !required || !pool.tests().is_empty(),
                "no test of the suite `{}` fits the {name} pool, so it cannot be required",
                suite.name()
            );
            match pool.tests().is_empty() {
                true => notes.push(format!("No test of this suite fits the {name} pool.")),
                false => pools.push(pool),
            }
        }
        let scores = campaign.gauntlet.score(setup, &suite.tests())?;
        let medians = scores.iter().filter_map(|score| score.median_score).collect_vec();

        let (mut verdicts, mut loops, mut rates) = (IndexMap::new(), IndexMap::new(), None);
        let mut stability = None;
        for (index, pool) in pools.iter().enumerate() {
            let mut verdict = campaign.attack_pool(pool, index == 0)?;
            if index == 0 && !pool.is_extreme() {
                for failure in [Failure::Resonance, Failure::WrongWay] {
                    loops.insert(failure, campaign.attack(pool, failure, campaign.plan.loops)?);
                }
                stability = campaign.prove_stability(pool)?;
                match setup.values().iter().any(|(key, _)| key == "lr") {
                    _ if !options.rates => {}
                    true => rates = Some(campaign.compare_rates(pool, &mut verdict)?),
                    false => notes.push(
                        "It has no value named lr that can be varied, so no safe rates are given."
                            .to_owned(),
                    ),
                }
            }
            campaign.prove_relays(pool, &mut verdict)?;
            verdicts.insert(pool.name().to_owned(), verdict);
        }

        let (rates, adam_rates) = rates.unzip();
        let mut certificate = Certificate {
            format: 1,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            optimizer: setup.name(),
            facts: setup.facts().into_iter().collect(),
            settings: self.settings(),
            suite: suite.name().to_owned(),
            notes,
            colours: scores.iter().filter_map(|score| score.colour).collect(),
            median_score: (!medians.is_empty()).then(|| median_of(medians)),
            rates,
            adam_rates,
            pools: verdicts,
            loops,
            stability,
            attractors: Vec::new(),
            long_run: None,
            basins: None,
            bifurcation: None,
            repairs: Vec::new(),
            gate: None,
            scores,
            evidence: Vec::new(),
        };
        if options.repairs {
            certificate.repairs = repairs::try_cures(&campaign, &pools, &certificate)?;
        }
        if let Some(pool) = pools.first().filter(|pool| options.attractors && !pool.is_extreme()) {
            settling::add(&campaign, pool, &mut certificate)?;
        }
        certificate.evidence = evidence::gather(self, setup, &certificate)?;
        certificate.gate = gate::judge(self, setup, &suite, &certificate, options)?;
        Ok(certificate)
    }
}
