//! Runs each distinct scenario once.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::runner::{Description, Ending, Runner};
use super::scenario::Scenario;
use crate::Result;
use crate::score::Gauntlet;

/// How many numbers the remembered runs may hold.
const MOST_REMEMBERED: usize = 20_000_000;

pub(super) struct Harness<'a> {
    pub gauntlet: &'a Gauntlet,
    pub description: Description,
    runner: Runner,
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
    pub fn new(gauntlet: &'a Gauntlet, runner: &Runner) -> Result<Self> {
        Ok(Self {
            gauntlet,
            description: runner.describe()?,
            runner: runner.clone(),
            runs: RefCell::default(),
            remembered: Cell::default(),
            work: Cell::default(),
        })
    }

    pub fn run(&self, scenario: &Scenario) -> Result<Rc<Run>> {
        Ok(self.run_all([scenario])?.swap_remove(0))
    }

    /// Runs them side by side, if the runner can.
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
        let (keys, missing): (Vec<_>, Vec<_>) = missing.cloned().unzip();
        if !missing.is_empty() {
            let answers = self.runner.run(&missing, self.gauntlet.workers().threads())?;
            for (key, scenario, (ending, path)) in itertools::izip!(keys, missing, answers) {
                let run = Run::new(scenario, ending, &path);
                self.remembered.update(|numbers| numbers + path.len());
                self.work.update(|(scenarios, steps)| (scenarios + 1, steps + run.steps()));
                runs.insert(key, Rc::new(run));
            }
        }
        Ok(keyed.iter().map(|(key, _)| runs[key].clone()).collect())
    }
}

impl Run {
    fn new(scenario: &Scenario, ending: Ending, numbers: &[f64]) -> Self {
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
