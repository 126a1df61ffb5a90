//! Runs each distinct scenario once.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::playback::{Ending, play, stepped_groups};
use super::scenario::Scenario;
use crate::optimizer::{Interface, Setup, Threading};
use crate::score::Gauntlet;
use crate::{Result, json};

/// How many numbers the remembered runs may hold.
const MOST_REMEMBERED: usize = 20_000_000;

pub(super) struct Harness<'a> {
    pub gauntlet: &'a Gauntlet,
    pub interface: Interface,
    setup: Setup,
    runs: RefCell<FxHashMap<String, Rc<Run>>>,
    remembered: Cell<usize>,
    /// How many scenarios and steps have been run.
    pub work: Cell<(usize, usize)>,
}

/// What an optimizer did on a scenario.
pub(super) struct Run {
    pub ending: Ending,
    /// For each tensor: after construction, and after each step that left every tensor finite.
    /// A transposed tensor is turned back.
    paths: Vec<Vec<Vec<f64>>>,
    /// The step that left a tensor non-finite, the tensor, and one of those numbers.
    pub non_finite: Option<(usize, usize, f64)>,
}

impl<'a> Harness<'a> {
    pub fn new(gauntlet: &'a Gauntlet, setup: &Setup) -> Result<Self> {
        Ok(Self {
            gauntlet,
            interface: setup.interface()?,
            setup: setup.clone(),
            runs: RefCell::default(),
            remembered: Cell::default(),
            work: Cell::default(),
        })
    }

    pub fn run(&self, scenario: &Scenario) -> Result<Rc<Run>> {
        Ok(self.run_all([scenario])?.swap_remove(0))
    }

    /// Runs them side by side, if the optimizer allows.
    pub fn run_all<'s>(
        &self,
        scenarios: impl IntoIterator<Item = &'s Scenario>,
    ) -> Result<Vec<Rc<Run>>> {
        self.gauntlet.workers().check_interrupt()?;
        let keyed =
            scenarios.into_iter().map(|scenario| (format!("{scenario:?}"), scenario)).collect_vec();
        let mut runs = self.runs.borrow_mut();
        if self.remembered.get() > MOST_REMEMBERED {
            runs.clear();
            self.remembered.set(0);
        }
        let missing =
            keyed.iter().filter(|(key, _)| !runs.contains_key(key)).unique_by(|(key, _)| key);
        // Scenarios that need the same compiled code stay together, so that it is compiled once.
        let jobs = missing.enumerate().into_group_map_by(|&(index, (_, scenario))| {
            let shapes = scenario.tensors.iter().map(|tensor| &tensor.shape).collect_vec();
            match self.interface.compiles {
                true => format!("{:?}", (scenario.dtype, &scenario.values, shapes)),
                false => index.to_string(),
            }
        });
        let jobs = jobs.into_values().sorted_by_key(|job| job[0].0).collect_vec();
        let Self { setup, interface: Interface { dtype, is_confined, .. }, .. } = self;
        let threading = if *is_confined { Threading::Caller } else { Threading::All };
        let done = self.gauntlet.workers().each(threading, &jobs, |job| {
            let run = |&(_, (key, scenario)): &(_, &(String, &Scenario))| {
                Ok((key.clone(), Run::new(scenario, play(setup, *dtype, scenario)?)))
            };
            job.iter().map(run).collect::<Result<Vec<_>>>()
        })?;
        for (key, run) in done.into_iter().flatten() {
            let numbers: usize = run.paths.iter().flatten().map(Vec::len).sum();
            self.remembered.update(|known| known + numbers);
            self.work.update(|(scenarios, steps)| (scenarios + 1, steps + run.steps()));
            runs.insert(key, Rc::new(run));
        }
        Ok(keyed.iter().map(|(key, _)| runs[key].clone()).collect())
    }

    /// Whether each of the optimizer's groups holds one of the tensors.
    pub fn stepped_groups(&self, scenario: &Scenario) -> Result<Vec<bool>> {
        stepped_groups(&self.setup, self.interface.dtype, scenario)
    }
}

/// How each scenario of a JSON list ends, as a text that is equal for runs that are alike.
#[doc(hidden)]
pub fn paths_on(setup: &Setup, scenarios: &str) -> Result<Vec<(String, Vec<f64>)>> {
    let (scenarios, dtype): (Vec<Scenario>, _) =
        (json::from_text(scenarios)?, setup.interface()?.dtype);
    let played = scenarios.iter().map(|scenario| {
        if !scenario.links.is_empty() {
            scenario.check()?;
        }
        let Ending { stop, state, path } = play(setup, dtype, scenario)?;
        let stop = stop.map(|stop| (stop.cause.kind.to_string(), stop.step));
        Ok((json::to_json(&(stop, state)).to_string(), path))
    });
    played.collect()
}

impl Run {
    fn new(scenario: &Scenario, mut ending: Ending) -> Self {
        let numbers = std::mem::take(&mut ending.path);
        let mut run =
            Self { ending, paths: vec![Vec::new(); scenario.tensors.len()], non_finite: None };
        for (step, mut row) in numbers.chunks_exact(scenario.size().max(1)).enumerate() {
            let tensors = scenario.tensors.iter().map(|tensor| {
                let (given, mut drawn) =
                    (row.split_off(..tensor.size()).unwrap_or_default(), vec![0.0; tensor.size()]);
                given
                    .iter()
                    .enumerate()
                    .for_each(|(place, &x)| drawn[tensor.drawn_index(place)] = x);
                drawn
            });
            let tensors = tensors.collect_vec();
            run.non_finite = tensors.iter().enumerate().find_map(|(tensor, numbers)| {
                Some((step, tensor, *numbers.iter().find(|x| !x.is_finite())?))
            });
            if run.non_finite.is_some() {
                break;
            }
            run.paths.iter_mut().zip(tensors).for_each(|(path, x)| path.push(x));
        }
        run
    }

    /// How many steps it completed with finite parameters.
    pub fn steps(&self) -> usize {
        self.paths[0].len().saturating_sub(1)
    }

    pub fn is_complete(&self) -> bool {
        self.ending.stop.is_none() && self.non_finite.is_none()
    }

    pub fn tensors(&self) -> std::ops::Range<usize> {
        0..self.paths.len()
    }

    /// A tensor after a step, or after construction for step 0.
    pub fn at(&self, tensor: usize, step: usize) -> &[f64] {
        &self.paths[tensor][step]
    }

    /// How far a tensor moved from one step's end to another's.
    pub fn moved(&self, tensor: usize, from: usize, to: usize) -> Vec<f64> {
        minus(self.at(tensor, to), self.at(tensor, from))
    }

    pub fn step(&self, tensor: usize, step: usize) -> Vec<f64> {
        self.moved(tensor, step - 1, step)
    }

    /// The most that any coordinate moved in one step, with the tensor and the step.
    pub fn largest_step(&self) -> (f64, usize, usize) {
        let steps = self.tensors().cartesian_product(1..=self.steps());
        let sizes = steps.map(|(tensor, step)| (largest(&self.step(tensor, step)), tensor, step));
        sizes.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }

    pub fn largest_parameter(&self) -> f64 {
        self.paths.iter().flatten().map(|x| largest(x)).fold(0.0, f64::max)
    }

    pub fn has_the_path_of(&self, other: &Self) -> bool {
        self.paths == other.paths
    }
}

pub(super) fn minus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(super) fn norm(numbers: &[f64]) -> f64 {
    dot(numbers, numbers).sqrt()
}

pub(super) fn largest(numbers: &[f64]) -> f64 {
    numbers.iter().fold(0.0, |largest, number| number.abs().max(largest))
}
