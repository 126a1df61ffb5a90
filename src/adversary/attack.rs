//! One search from start to finish.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::finding::{self, Established, establish};
use super::sample::Sample;
use super::search::Search;
use super::shrink::with_few_links;
use super::space::SearchSpace;
use super::{AttackOptions, Counterexample, Finding, Scope, Standing, Strategy, verdict};
use crate::Result;
use crate::chain::{Chain, Failure, Judge, Pool, Task};
use crate::numeric::Rate;
use crate::optimizer::Setup;
use crate::score::Gauntlet;

/// The result of a search for one failure on one pool.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Attack {
    /// The setup's name.
    pub optimizer: String,
    /// The pool's name.
    pub pool: String,
    /// What was looked for.
    pub failure: Failure,
    /// What chains alone showed. None are tried if the tests that are left make no chain.
    #[serde(rename = "verdict", serialize_with = "verdict::write")]
    #[schemars(with = "Option<verdict::Verdict>")]
    pub chains: Standing,
    /// What was shown, by the chains and by the tests alone.
    pub standing: Standing,
    /// What that covers.
    pub scope: Scope,
    /// Whether every chain within the scope was tried.
    pub exhaustive: bool,
    /// How chains were chosen.
    pub strategy: Strategy,
    /// How many chains could be tried.
    pub budget: usize,
    /// Chains tried up to the first failure, or else all.
    pub evaluations: usize,
    /// The score, or the failure's own measure, of the worst chain whose control passes.
    pub worst_score: Option<f64>,
    /// Tests that fail without any chain, and were left out of the search.
    pub fails_alone: Vec<Task>,
    /// Probes that fail without any chain from where a chain left the parameters or the schedule.
    pub fails_alone_elsewhere: Vec<Task>,
    /// How many of the pool's tests were used, each also mirrored.
    pub tests_used: usize,
    /// The median over the pool of a fresh optimizer's scores.
    pub median_score: Option<f64>,
    /// How often a chain drawn uniformly fails while its control does not.
    pub random_failures: Option<Rate>,
    /// The first finding's shrunk chain.
    pub counterexample: Option<Counterexample>,
    /// The worst counterexample, as it was found.
    pub worst: Option<Counterexample>,
    /// The steps that the probe of `worst` needs in all to heal, if it was seen to.
    pub worst_steps_to_recover: Option<usize>,
    /// One for each mechanism.
    pub findings: Vec<Finding>,
    /// The chains that came nearest to failing, or failed worst.
    #[serde(skip)]
    pub(crate) leads: Vec<Chain>,
}

impl Attack {
    /// Whether a counterexample was found.
    pub fn is_refuted(&self) -> bool {
        self.chains == Standing::Refuted
    }

    pub(crate) fn tried_chains(&self) -> bool {
        self.chains != Standing::NotTried
    }

    /// Of the searches of one pool, the first speaks for the pool.
    pub(crate) fn put_first_failure_first(attacks: &mut [Self]) {
        if let Some(first) = attacks.iter().position(|attack| attack.standing.fails()) {
            attacks[..=first].rotate_right(1);
        }
    }

    /// The shrunk ones, and then the worst.
    pub(crate) fn counterexamples(&self) -> impl Iterator<Item = &Counterexample> {
        self.findings.iter().map(|finding| &finding.counterexample).chain(&self.worst)
    }

    /// The tests that fail without any chain, from their start or from elsewhere.
    pub(crate) fn lone_failures(&self) -> impl Iterator<Item = &Task> {
        self.fails_alone.iter().chain(&self.fails_alone_elsewhere)
    }

    /// The standing of the whole pool, against which any test that fails alone counts.
    pub(crate) fn pool_standing(&self) -> Standing {
        self.chains.with_lone_failures(self.lone_failures().count())
    }

    pub(crate) fn narrowing(&self) -> Option<String> {
        self.scope.narrowing(&self.pool, self.failure, self.standing)
    }

    pub(crate) fn conclude(&mut self, chains: Standing) {
        self.chains = chains;
        self.standing = Standing::of(self.failure, chains, self.lone_failures().count());
    }
}

impl Gauntlet {
    /// Searches a pool for chains on which a setup fails.
    pub fn attack(&self, setup: &Setup, pool: &Pool, options: &AttackOptions) -> Result<Attack> {
        self.require_standard_runs()?;
        options.check(pool.rules())?;
        let gauntlet = &self.remembering_runs();
        let AttackOptions { failure, needs_harm, .. } = *options;
        let judge = Judge { gauntlet, setup, failure, rules: pool.rules(), needs_harm };
        let budget = options.chains(pool, judge.optimizers_pace());
        let space = SearchSpace::new(judge, pool, options)?;
        let mut attack = Attack {
            optimizer: setup.name(),
            pool: pool.name().to_owned(),
            failure: options.failure,
            chains: Standing::NotTried,
            standing: Standing::NotTried,
            scope: Scope::new(setup, pool, self.settings(), options),
            exhaustive: false,
            strategy: options.strategy,
            budget,
            evaluations: 0,
            worst_score: None,
            fails_alone: space.fails_alone.clone(),
            fails_alone_elsewhere: Vec::new(),
            tests_used: space.usable.len() / 2,
            median_score: space.median_score,
            random_failures: None,
            counterexample: None,
            worst: None,
            worst_steps_to_recover: None,
            findings: Vec::new(),
            leads: Vec::new(),
        };
        if space.is_open()
            && (!options.stop_at_first
                || space.fails_alone.is_empty()
                || !options.failure.description().includes_lone_divergence)
        {
            attack.search(&space, options)?;
        }
        attack.scope.tests_left_out = attack.fails_alone.len();
        attack.conclude(attack.chains);
        Ok(attack)
    }

    /// Searches the pool `networks` for each failure that it serves. The first that is found comes
    /// first.
    pub(crate) fn attack_in_every_way(
        &self,
        setup: &Setup,
        pool: &Pool,
        options: &AttackOptions,
    ) -> Result<Vec<Attack>> {
        let gauntlet = self.remembering_runs();
        let failures = pool.rules().failures.unwrap_or_default().iter();
        let attack = |&failure: &Failure| {
            gauntlet.attack(setup, pool, &AttackOptions { failure, ..options.clone() })
        };
        let mut attacks: Vec<Attack> = failures.map(attack).try_collect()?;
        Attack::put_first_failure_first(&mut attacks);
        Ok(attacks)
    }
}

/// The first of the first few chains that holds, with its place.
fn first_established(judge: &Judge, chains: &[Chain]) -> Result<Option<(usize, Established)>> {
    let tried = chains.iter().take(8).enumerate().map(|(rank, chain)| {
        Ok(establish(judge, chain.clone())?.map(|established| (rank, established)))
    });
    tried.flatten_ok().next().transpose()
}

impl Attack {
    fn search(&mut self, space: &SearchSpace, options: &AttackOptions) -> Result<()> {
        let (judge, mut search) = (&space.judge, Search::new(space, options, self.budget));
        search.run()?;
        let has_answer = options.stop_at_first && search.tried < search.budget;
        let mut sample =
            if has_answer { Sample::default() } else { Sample::draw(space, options, self.budget)? };
        let entries = search.counterexamples.entries.iter();
        let mut found = entries.map(|entry| space.chain(&entry.genes)).collect_vec();
        let mut worst = first_established(judge, &found)?;
        if worst.is_none() {
            found = [&mut sample.typical, &mut sample.noisy].map(std::mem::take).concat();
            worst = first_established(judge, &found)?;
        }
        if let Some((rank, worst)) = worst {
            self.worst = Some(Counterexample::new(judge, worst.chain.clone(), &worst.replay));
            if !options.stop_at_first {
                judge.gauntlet.report("Shrinking and explaining", search.tried, search.tried);
                self.worst_steps_to_recover =
                    finding::recovery(judge, &worst.chain, &worst.replay)?.0;
                let short = with_few_links(space, options, &worst, self.budget)?;
                let chains = [short.as_slice(), &found[rank..]].concat();
                self.findings =
                    finding::distinct(space, &worst, &chains, &sample.typical, options)?;
            }
        }
        self.counterexample = self
            .findings
            .first()
            .map(|finding| &finding.counterexample)
            .or(self.worst.as_ref())
            .cloned();
        self.chains = match self.worst {
            _ if search.tried == 0 => Standing::NotTried,
            Some(_) => Standing::Refuted,
            None => Standing::Passed,
        };
        (self.budget, self.exhaustive) = (search.budget, search.exhaustive);
        let first_failure =
            search.first_failure.or(sample.first_failure.map(|at| search.tried + at));
        self.evaluations = first_failure.filter(|_| self.is_refuted()).unwrap_or(search.tried);
        self.scope.chains = search.tried.max(self.evaluations);
        self.random_failures = sample.rate;

        let found_scores = self.counterexamples().filter_map(|found| found.score);
        let worst_found =
            found_scores.min_by(|&a, &b| self.failure.margin(a).total_cmp(&self.failure.margin(b)));
        self.worst_score = worst_found.or(search.worst);
        self.fails_alone_elsewhere =
            search.fails_elsewhere.iter().map(|&test| space.usable[test].task.clone()).collect();
        let nearest = search
            .archive
            .entries
            .iter()
            .unique_by(|entry| entry.probe())
            .map(|entry| space.chain(&entry.genes));
        self.leads = self
            .worst
            .iter()
            .chain(&self.counterexample)
            .map(|found| found.chain.clone())
            .chain(nearest.take(4))
            .collect();
        Ok(())
    }
}
