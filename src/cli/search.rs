//! The options that choose a pool and a search, which several commands share.

use super::Context;
use super::networks::NetworkChoice;
use crate::chain::{PoolRules, StandardPool};
use crate::error::ensure;
use crate::{AttackOptions, Failure, Pool, Result, Strategy};

#[derive(clap::Args)]
pub(super) struct PoolChoice {
    /// mild, noisy, full, extreme or networks [default: mild, or full with --tests or a suite file]
    #[arg(long)]
    pool: Option<String>,
    /// Draw the pool only from tests that match, with * and ? as wildcards
    #[arg(long, value_name = "PATTERN")]
    tests: Vec<String>,
    /// The largest gradient on the extreme pool [default: 1e30]
    #[arg(long, value_name = "X")]
    max_scale: Option<f64>,
}

impl PoolChoice {
    pub fn pool(&self, context: &Context) -> Result<Pool> {
        let own_tests = !self.tests.is_empty()
            || context.chosen_suite.as_ref().is_some_and(|suite| !suite.is_built_in());
        let default = if own_tests { "full" } else { "mild" };
        let standard = StandardPool::named(self.pool.as_deref().unwrap_or(default))?;
        let name = standard.name;
        ensure!(
            !standard.has_own_tests() || self.tests.is_empty(),
            "the {name} pool has its own tests, so it takes no --tests"
        );
        let suite = context.suite()?;
        let suite = if self.tests.is_empty() { suite } else { suite.filtered(&self.tests)? };
        ensure!(
            self.max_scale.is_none() || standard.rules.marks_extreme,
            "--max-scale is for --pool extreme"
        );
        let pool = context.gauntlet.pool(name, &suite)?.up_to_scale(self.max_scale)?;
        ensure!(
            !pool.tasks().is_empty(),
            "none of these tests is scorable and fits the {name} pool; try other tests, or --pool full"
        );
        Ok(pool)
    }

    pub fn failure_or_default(&self, given: Option<Failure>) -> Failure {
        given.unwrap_or(self.rules().default_failure())
    }

    /// Known before the pool is made, so that bad options are refused at once.
    pub fn rules(&self) -> &'static PoolRules {
        let named = self.pool.as_deref().and_then(|name| StandardPool::named(name).ok());
        named.unwrap_or(&StandardPool::ALL[0]).rules
    }
}

#[derive(clap::Args)]
pub(super) struct SearchSize {
    /// The most links in a chain, the probe included
    #[arg(long, default_value_t = AttackOptions::default().links, value_name = "N")]
    links: usize,
    /// The most steps in a primer [default: 100, 10000 on the extreme pool, 2000 on networks]
    #[arg(long, value_name = "N")]
    max_steps: Option<usize>,
    /// How many chains each search tries [default: by the failure and the optimizer's speed]
    #[arg(long, value_name = "N")]
    budget: Option<usize>,
}

impl SearchSize {
    pub fn options(&self) -> AttackOptions {
        AttackOptions {
            links: self.links,
            max_steps: self.max_steps,
            budget: self.budget,
            ..AttackOptions::default()
        }
    }
}

#[derive(clap::Args)]
pub(super) struct Search {
    #[command(flatten)]
    pub pool: PoolChoice,
    /// divergence, blowup, nonfinite, stall, spike, resonance or wrong-way [default: divergence, or nonfinite on the extreme pool; attack looks for four on networks]
    #[arg(long, value_name = "FAILURE")]
    find: Option<Failure>,
    #[command(flatten)]
    size: SearchSize,
    /// guided, or random as a baseline
    #[arg(long, default_value = "guided")]
    strategy: Strategy,
}

/// A search that may be on networks.
#[derive(clap::Args)]
pub(super) struct SearchOrShocks {
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    networks: NetworkChoice,
}

impl SearchOrShocks {
    /// The pool and the options, and whether they name a failure.
    pub fn resolved(mut self, context: &Context) -> Result<(Pool, AttackOptions, bool)> {
        if self.networks.is_given() {
            self.search.pool.pool.get_or_insert_with(|| "networks".to_owned());
        }
        let (options, mut pool) = (self.search.options()?, self.search.pool.pool(context)?);
        if self.networks.is_given() {
            ensure!(pool.rules().trains, "--network is for --pool networks, not {}", pool.name());
            pool = Pool::of_networks(&self.networks.given(context)?)?;
        }
        Ok((pool, options, self.search.find.is_some()))
    }
}

impl Search {
    pub fn options(&self) -> Result<AttackOptions> {
        let failure = self.pool.failure_or_default(self.find);
        let options = AttackOptions { failure, strategy: self.strategy, ..self.size.options() };
        options.check(self.pool.rules())?;
        Ok(options)
    }
}
