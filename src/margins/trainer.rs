//! Runs of one setup on one network, each on a schedule and through a chain of phases.

use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;

use super::schedule::Schedule;
use super::stress::{Course, Disturbance};
use crate::error::last_line;
use crate::network::Network;
use crate::optimizer::Setup;
use crate::score::Gauntlet;
use crate::training::{History, Start};
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Trainer<'a> {
    pub gauntlet: &'a Gauntlet,
    pub setup: Setup,
    pub network: Network,
    pub schedule: Schedule,
    pub seeds: usize,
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
        Self { gauntlet, setup, network, schedule, seeds, tally }
    }

    /// For the same optimizer at another rate.
    pub fn with(&self, setup: Setup) -> Self {
        Self { setup, ..self.clone() }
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
        self.run(&Course::undisturbed(&self.network), seed)
    }

    /// The share of the undisturbed fall in loss that a disturbed run keeps, or 0 if the loss rises.
    pub fn kept(&self, disturbance: &Disturbance, dose: f64, seed: usize) -> Result<f64> {
        let disturbed = self.run(&disturbance.at(&self.network, dose), seed)?;
        Ok((disturbed.last().fall / self.undisturbed_on(seed)?.last().fall).max(0.0))
    }

    /// Remembered, so that asking again costs nothing.
    fn run(&self, Course { phases, is_cold }: &Course, seed: usize) -> Result<History> {
        let Self { gauntlet, network, schedule, .. } = self;
        let setup = match schedule {
            Schedule::OwnWarmUp(_) if *is_cold => &self.setup.with_value("warmup", 0.0)?,
            _ => &self.setup,
        };
        let chain = phases.iter().map(|(phase, steps)| format!("{phase} x{steps}")).join(" > ");
        let key =
            format!("{} meets {chain} in run {seed}: {schedule:?} {is_cold}", setup.identity());
        let history = gauntlet.remembered(key, || {
            let steps = phases.iter().flat_map(|(phase, steps)| std::iter::repeat_n(phase, *steps));
            let factors = schedule.factors(network.steps(), *is_cold);
            let start = Start::new(gauntlet, network, seed as u64)?;
            let history = start.run(gauntlet, setup, |run| run.follow(steps.zip(factors)))?;
            self.count();
            Ok(history)
        })?;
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

    pub fn ensure_some_run_ended(&self) -> Result<()> {
        let errors: Option<Vec<_>> =
            self.undisturbed()?.into_iter().map(|run| run.raised).collect();
        errors.map_or(Ok(()), |errors| {
            let (name, error) = (self.setup.name(), last_line(&errors[0]));
            Err(Error::Invalid(format!("{name} raises in every run: {error}")))
        })
    }
}
