//! Runs of one setup on one network, each on a schedule and through a chain of phases.

use std::sync::Arc;

use parking_lot::Mutex;

use super::stress::Disturbance;
use crate::chain::Link;
use crate::chain::course::{CourseRunner, Schedule, course, share_kept};
use crate::error::last_line;
use crate::network::{Network, Phase};
use crate::optimizer::{Setup, clipped};
use crate::score::Gauntlet;
use crate::training::{History, LIKELY_GRID, WIDEST_GRID, grid_rate};
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Trainer<'a> {
    pub gauntlet: &'a Gauntlet,
    pub setup: Setup,
    pub network: Network,
    pub schedule: Schedule,
    pub seeds: usize,
    /// The norm to which the training loop clips gradients, if it does.
    clip: Option<f64>,
    tally: Arc<Mutex<Tally>>,
}

/// Of the runs at all rates.
struct Tally {
    task: String,
    expected: usize,
    done: usize,
    errors: Vec<String>,
}

impl<'a> Trainer<'a> {
    pub fn new(
        gauntlet: &'a Gauntlet,
        setup: &Setup,
        network: Network,
        schedule: Schedule,
        seeds: usize,
        expected_runs: usize,
    ) -> Self {
        let task = format!("Measuring the margins of {}", setup.name());
        let tally = Tally { task, expected: expected_runs, done: 0, errors: Vec::new() };
        let (setup, tally) = (setup.clone(), Arc::new(Mutex::new(tally)));
        Self { gauntlet, setup, network, schedule, seeds, clip: None, tally }
    }

    /// For the same optimizer at another rate.
    pub fn with(&self, setup: Setup) -> Self {
        Self { setup, ..self.clone() }
    }

    /// Reports its runs as another task.
    pub fn for_task(&self, task: String, expected: usize) -> Self {
        let tally = Tally { task, expected, done: 0, errors: Vec::new() };
        Self { tally: Arc::new(Mutex::new(tally)), ..self.clone() }
    }

    pub fn clipping_to(&self, norm: f64) -> Self {
        Self { clip: Some(norm), ..self.clone() }
    }

    /// The setup's, with any clipping.
    pub fn name(&self) -> String {
        self.clip.map_or_else(|| self.setup.name(), |norm| clipped(&self.setup, norm).name())
    }

    /// Does every job, in parallel if the optimizer and the network allow it.
    pub fn each<J: Sync, R: Send>(
        &self,
        jobs: &[J],
        work: impl Fn(&J) -> Result<R> + Sync + Send,
    ) -> Result<Vec<R>> {
        self.gauntlet.workers().each(
            self.setup.abilities().threading_on([&self.network]),
            jobs,
            work,
        )
    }

    pub fn each_seed<R: Send>(
        &self,
        work: impl Fn(usize) -> Result<R> + Sync + Send,
    ) -> Result<Vec<R>> {
        self.each(&Vec::from_iter(0..self.seeds), |&seed| work(seed))
    }

    pub fn undisturbed(&self) -> Result<Vec<History>> {
        self.each_seed(|seed| self.undisturbed_on(seed))
    }

    pub fn undisturbed_on(&self, seed: usize) -> Result<History> {
        self.run(&course([(Phase::ordinary(&self.network), self.network.steps())], seed as u64))
    }

    /// The share of the undisturbed fall in loss that a disturbed run keeps, or 0 if the loss rises.
    pub fn kept(&self, disturbance: &Disturbance, dose: f64, seed: usize) -> Result<f64> {
        let disturbed = self.run(&disturbance.at(&self.network, dose, seed))?;
        Ok(share_kept(&disturbed, &self.undisturbed_on(seed)?))
    }

    fn run(&self, links: &[Link]) -> Result<History> {
        let Self { gauntlet, setup, schedule, .. } = self;
        let runner = CourseRunner {
            gauntlet,
            setup,
            schedule,
            clip: self.clip,
            after_run: &|| self.count(),
        };
        let (history, _) = runner.history(links)?;
        self.tally.lock().errors.extend(history.raised.clone());
        Ok(history)
    }

    fn count(&self) {
        let mut tally = self.tally.lock();
        tally.done += 1;
        self.gauntlet.report(&tally.task, tally.done, tally.expected.max(tally.done + 1));
    }

    /// The last line of an error that some run raised, chosen so that threads do not matter.
    pub fn raised(&self) -> Option<String> {
        self.tally.lock().errors.iter().map(|error| last_line(error).to_owned()).min()
    }

    /// Refuses a setup that raises on every seed.
    pub fn ensure_some_run_ends(&self) -> Result<()> {
        self.ensure_some_ends(self.undisturbed()?.into_iter().map(Ok))
    }

    /// Refuses one that raises at a usual rate, a tiny one and its own, before many more are tried.
    pub fn ensure_some_rate_ends(&self) -> Result<()> {
        let at = |place| self.setup.with_value("lr", grid_rate(place)).ok();
        let setups = [*LIKELY_GRID.start(), *WIDEST_GRID.start()].into_iter().filter_map(at);
        let setups = setups.chain([self.setup.clone()]);
        self.ensure_some_ends(setups.map(|setup| self.with(setup).undisturbed_on(0)))
    }

    fn ensure_some_ends(&self, runs: impl Iterator<Item = Result<History>>) -> Result<()> {
        let mut error = String::new();
        for run in runs {
            let Some(raised) = run?.raised else { return Ok(()) };
            error = raised;
        }
        let (name, error) = (self.setup.name(), last_line(&error));
        Err(Error::Invalid(format!("{name} raises in every run: {error}")))
    }
}
