//! Runs the analyses in turn.

use indexmap::IndexMap;
use itertools::Itertools;

use super::campaign::{Campaign, Verdicts};

use super::settling::Settling;
use super::{
    Certificate, Draft, Stage, StoredCertificate, evidence, gate, networks, repairs, settling,
};

use crate::adversary::AttackOptions;
use crate::chain::{Pool, PoolRules, StandardPool};
use crate::check::CheckOptions;
use crate::error::ensure;
use crate::landscape::Suite;
use crate::network::Network;
use crate::numeric::statistics::median_of;
use crate::optimizer::{Pace, Setup};
use crate::score::{Gauntlet, Score};
use crate::{Error, Result, Stress};

/// What to certify on, and what to require.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CertifyOptions {
    /// The tests to score and to draw pools from. By default `paper`, or less for a slow optimizer.
    pub suite: Option<Suite>,
    /// The pools to attack. If none is named, all five are, or fewer for a slow optimizer.
    /// Loops and repairs use the first.
    pub pools: Vec<String>,
    /// The size of every search. A small budget also shrinks the other analyses. Its `failure` is not used.
    pub attack: AttackOptions,
    /// The largest gradient on the extreme pool, if less than 1e30.
    pub max_scale: Option<f64>,
    /// The yardstick of its margins. By default AdamW.
    pub against: Option<Setup>,
    /// Whether to train networks and measure margins. If not, only `pools` and the gate ask for them.
    pub training: bool,
    /// The networks to train and to attack, of which the first has the margins. If empty, built-in ones.
    pub networks: Vec<Network>,
    /// Whether to try repairs.
    pub repairs: bool,
    /// About how many steps on intervals the search for proofs may take. With 0, none is tried.
    pub proof_budget: usize,
    /// Whether to find the attractors, and how rare a rare failure is.
    pub attractors: bool,
    /// Whether to check its code too.
    pub check: bool,
    /// The keys of defects that are accepted.
    pub expect: Vec<String>,
    /// Pools that must not be refuted, for the gate to pass.
    pub require: Vec<String>,
    /// The least median score on each required pool.
    pub min_score: f64,
    /// The least margins, for the gate to pass.
    pub at_least: IndexMap<Stress, f64>,
    /// An earlier certificate. The gate fails if anything is worse than in it.
    pub baseline: Option<StoredCertificate>,
    /// The identities of the setups whose rates the user chose, which margins keep on their network.
    pub(crate) given_rates: Vec<String>,
}

impl Default for CertifyOptions {
    fn default() -> Self {
        Self {
            suite: None,
            pools: Vec::new(),
            attack: AttackOptions::default(),
            max_scale: None,
            against: None,
            training: true,
            networks: Vec::new(),
            repairs: true,
            attractors: true,
            check: true,
            expect: Vec::new(),
            proof_budget: 20_000_000,
            require: Vec::new(),
            min_score: 0.1,
            at_least: IndexMap::new(),
            baseline: None,
            given_rates: Vec::new(),
        }
    }
}

impl CertifyOptions {
    /// The given budget over the usual one on the first pool, if it is less. The work that is not
    /// counted in chains shrinks with it.
    pub(super) fn share(&self, pace: Pace) -> f64 {
        let budgets = pace.budgets();
        let usual = budgets.search.relays as f64 * budgets.certificate.first_pool;
        self.attack.budget.map_or(1.0, |chains| (chains as f64 / usual).min(1.0))
    }

    pub(super) fn is_brief(&self, pace: Pace) -> bool {
        self.share(pace) < 0.5
    }

    /// A baseline of the suite that `bench` would use can only be compared on that.
    fn usual_suite(&self, pace: Pace) -> &'static str {
        match self.baseline.as_ref().is_some_and(|old| old.suite == pace.suite()) {
            true => pace.suite(),
            false => pace.budgets().certificate.suites[usize::from(self.is_brief(pace))],
        }
    }

    pub(super) fn has_gate(&self) -> bool {
        !self.require.is_empty() || !self.at_least.is_empty() || self.baseline.is_some()
    }

    pub(super) fn requires(&self, pool: &str) -> bool {
        self.require.iter().any(|given| given.trim().eq_ignore_ascii_case(pool))
    }

    /// The pools to attack, the required ones included, from the mildest.
    pub(crate) fn checked_pools(&self, pace: Pace) -> Result<Vec<&'static StandardPool>> {
        gate::check_min_score(self.min_score)?;
        for (stress, dose) in &self.at_least {
            ensure!(
                (1.0..f64::INFINITY).contains(dose),
                "--at-least needs a finite dose of 1 or more for {stress}, not {dose}"
            );
        }
        ensure!(
            self.baseline.as_ref().is_none_or(|baseline| !baseline.partial),
            "the baseline is a partial certificate; make it again, without interrupting it"
        );
        let named = self.pools.iter().chain(&self.require);
        let named: Vec<&str> =
            named.map(|name| StandardPool::named(name).map(|pool| pool.name)).try_collect()?;
        let is_chosen = |pool: &&StandardPool| {
            let is_usual = pace <= pool.certified_up_to && (self.training || !pool.rules.trains);
            named.contains(&pool.name) || (self.pools.is_empty() && is_usual)
        };
        let pools = StandardPool::ALL.iter().filter(is_chosen).collect_vec();
        for rules in pools.iter().map(|pool| pool.rules).filter(|rules| !rules.trains) {
            for &failure in rules.failures.unwrap_or(&[rules.default_failure()]) {
                AttackOptions { failure, ..self.attack.clone() }.check(rules)?;
            }
        }
        Ok(pools)
    }
}

impl Gauntlet {
    /// Scores a setup, attacks it in every way, and looks for repairs.
    pub fn certify(&self, setup: &Setup, options: &CertifyOptions) -> Result<Certificate> {
        self.certify_in(&Draft::default(), setup, options)
    }

    /// Enters each result in `draft` as it comes.
    pub(crate) fn certify_in(
        &self,
        draft: &Draft,
        setup: &Setup,
        options: &CertifyOptions,
    ) -> Result<Certificate> {
        self.require_standard_runs()?;
        let pace = setup.abilities().pace;
        let mut chosen = options.checked_pools(pace)?;
        let shocks = chosen.pop_if(|pool| pool.rules.trains).is_some();
        let suite_or = |name: &str| options.suite.clone().map_or_else(|| Suite::load(name), Ok);
        let mut suite = suite_or(options.usual_suite(pace))?;
        options.networks.iter().for_each(|network| suite.define_network(network.clone()));
        let mut campaign = Campaign {
            gauntlet: self.remembering_scores(),
            setup,
            budget: &pace.budgets().certificate,
            options,
            draft,
            leads: Vec::new(),
            proof_budget: options.proof_budget,
        };
        let mut notes = Vec::from_iter(campaign.budget.note.map(String::from));

        if options.is_brief(pace) {
            let cut = "The budget is small, so the check of the code, the training and the study of attractors were cut short, and margins were left out unless --at-least or --baseline needs them.";
            notes.push(cut.to_owned());
        }

        let mut pools = Vec::new();
        for &StandardPool { name, is_small, .. } in chosen {
            let pool = match is_small && pace >= Pace::OneByOne {
                true => self.pool(name, &suite_or("paper")?)?,
                false => self.pool(name, &suite)?,
            };
            let pool = pool.up_to_scale(options.max_scale)?;

            ensure!(
                !options.requires(name) || !pool.tests().is_empty(),
                "no test of the suite `{}` fits the {name} pool, so it cannot be required",
                suite.name()
            );
            match pool.tests().is_empty() {
                true => notes.push(format!("No test of this suite fits the {name} pool.")),
                false => pools.push(pool),
            }
        }
        // In Python they cost much, and a report with margins advises by those.
        let repairs =
            options.repairs && (pace == Pace::Native || options.stresses(setup).is_empty());
        let studied = pools.first().filter(|pool| options.attractors && pool.rules().has_scores);
        let on_networks = PoolRules::NETWORKS.failures.into_iter().flatten().filter(|_| shocks);
        let stages = itertools::chain!(
            options.check.then_some(Stage::Check),
            options.training.then_some(Stage::Training),
            (!options.stresses(setup).is_empty()).then_some(Stage::Margins),
            [Stage::Scores],
            campaign.stages(&pools),
            on_networks.map(|&failure| Stage::Search("networks".to_owned(), failure)),
            repairs.then_some(Stage::Repairs),
            studied.map(|_| Stage::Attractors),
        );
        let mut certificate = Certificate::blank(self, setup, &suite, notes);
        certificate.trains_own_networks =
            !options.networks.is_empty() && !options.networks.iter().any(Network::is_built_in);
        draft.begin(certificate.clone(), stages.collect());

        let check_options = CheckOptions {
            expect: options.expect.clone(),
            budget: options.is_brief(pace).then_some(0),
            ..CheckOptions::default()
        };
        certificate.check =
            match options.check.then(|| self.check(setup, &check_options)).transpose() {
                // An optimizer that cannot be given a model's tensors can still be scored and attacked.
                Err(Error::Invalid(why)) => {
                    certificate.notes.push(format!("Its code was not checked: {why}."));
                    None
                }
                checked => checked?,
            };
        draft.record(Stage::Check, |so_far| so_far.clone_from(&certificate));
        certificate.set_scores(campaign.gauntlet.score(setup, &suite.tests())?);
        draft.record(Stage::Scores, |so_far| so_far.clone_from(&certificate));

        let aside = campaign.gauntlet.clone();
        let (on_networks, verdicts) = self.workers().both(
            setup.abilities().threading_on(&options.networks),
            || networks::study(&aside, setup, options, draft, shocks),
            || campaign.attack_all(&pools),
        );
        let (on_networks, Verdicts { pools: mut verdicts, loops, stability }) =
            (on_networks?, verdicts?);
        verdicts.extend(on_networks.verdict.map(|verdict| (verdict.relay.pool.clone(), verdict)));
        certificate.notes.extend(on_networks.note);
        (certificate.pools, certificate.loops) = (verdicts, loops);
        (certificate.training, certificate.stability) = (on_networks.training, stability);
        certificate.margins = on_networks.margins;
        draft.update(&certificate);

        let repair = || -> Result<_> {
            let tried = repairs.then(|| repairs::try_repairs(&campaign, &pools, &certificate));
            let repairs = tried.transpose()?.unwrap_or_default();
            draft.record(Stage::Repairs, |so_far| so_far.repairs.clone_from(&repairs));
            Ok(repairs)
        };
        let study = |pool: &Pool| -> Result<Settling> {
            let settling = settling::study(&campaign, pool, &certificate.pools[0].relay)?;
            draft.record(Stage::Attractors, |so_far| settling.clone().enter_in(so_far));
            Ok(settling)
        };
        let (repairs, settling) =
            self.workers().both(setup.abilities().threading(), repair, || studied.map(study));
        certificate.repairs = repairs?;
        if let Some(settling) = settling.transpose()? {
            settling.enter_in(&mut certificate);
        }
        certificate.evidence = evidence::gather(self, setup, &certificate)?;
        certificate.weakest_curves = evidence::weakest_curves(self, setup, &certificate)?;
        certificate.gate = gate::judge(self, setup, &suite, &certificate, options)?;
        Ok(certificate)
    }
}

impl Certificate {
    fn blank(gauntlet: &Gauntlet, setup: &Setup, suite: &Suite, notes: Vec<String>) -> Self {
        Self {
            format: 1,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            optimizer: setup.name(),
            identity: setup.identity(),
            facts: setup.facts().into_iter().collect(),
            settings: gauntlet.settings(),
            suite: suite.name().to_owned(),
            partial: false,
            unfinished: Vec::new(),
            notes,
            check: None,
            training: None,
            margins: None,
            colours: Default::default(),
            median_score: None,
            pools: Default::default(),
            loops: Default::default(),
            stability: None,
            long_run: None,
            basins: None,
            bifurcation: None,
            repairs: Vec::new(),
            gate: None,
            scores: Vec::new(),
            evidence: Vec::new(),
            weakest_curves: Vec::new(),
            trains_own_networks: false,
        }
    }

    fn set_scores(&mut self, scores: Vec<Score>) {
        let medians = scores.iter().filter_map(|score| score.median_score).collect_vec();
        self.colours = scores.iter().filter_map(|score| score.colour).collect();
        self.median_score = (!medians.is_empty()).then(|| median_of(medians));
        self.scores = scores;
    }
}
