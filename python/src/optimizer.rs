//! A Python `Subject` as the analyses see it.

use std::sync::Arc;

use optgauntlet::{
    Abilities, Batch, Error, ForeignRunner, Optimizer, Pace, Part, Result, Setup, StateAccess,
};
use pyo3::prelude::*;

use crate::batch::{PythonBatch, Transport};
use crate::failure::Stop;
use crate::local::Local;
use crate::runner::PythonRunner;

pub struct PythonOptimizer {
    subject: Py<PyAny>,
    description: Description,
    stop: Stop,
}

#[derive(FromPyObject)]
struct Description {
    name: String,
    identity: String,
    values: Vec<(String, f64)>,
    facts: Vec<(String, String)>,
    max_lanes: usize,
    largest_gradient: f64,
    epsilon: f64,
    traits: Traits,
    concurrent: bool,
}

#[derive(FromPyObject)]
struct Traits {
    position_free: bool,
    symmetric: bool,
    has_eval_point: bool,
    checkpoint_loses_state: bool,
    heavy: bool,
}

#[derive(FromPyObject)]
struct PythonPart {
    name: String,
    width: usize,
    counter: bool,
}

fn pace(max_lanes: usize, traits: &Traits) -> Pace {
    match max_lanes {
        2.. => Pace::Batched,
        _ if traits.heavy => Pace::Heavy,
        _ => Pace::OneByOne,
    }
}

/// The suite that a command uses for these subjects unless it is given one: that of the slowest.
#[pyfunction]
pub fn default_suite(subjects: Vec<Bound<PyAny>>) -> PyResult<&'static str> {
    let mut slowest = Pace::Native;
    for subject in subjects {
        let max_lanes = subject.getattr("max_lanes")?.extract()?;
        slowest = slowest.max(pace(max_lanes, &subject.getattr("traits")?.extract()?));
    }
    Ok(slowest.suite())
}

impl PythonOptimizer {
    pub fn setup(subject: &Bound<PyAny>, stop: &Stop) -> PyResult<Setup> {
        let description = subject.getattr("description")?.extract()?;
        Ok(Arc::new(Self { subject: subject.clone().unbind(), description, stop: stop.clone() }))
    }

    fn calling<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        self.stop.calling(|py| call(self.subject.bind(py)))
    }

    fn parts_from(
        &self,
        ask: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Vec<Part> {
        let parts: Result<Vec<PythonPart>> = self.calling(|subject| ask(subject)?.extract());
        // Asking for parts cannot return an error. A batch will meet the same one, and reports it.
        let part = |PythonPart { name, width, counter }| Part { name, width, counter };
        parts.unwrap_or_default().into_iter().map(part).collect()
    }

    fn batch_from(
        &self,
        shape: (usize, usize),
        make: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Result<Box<dyn Batch>> {
        let stop = self.stop.clone();
        let transport = self.calling(|subject| -> PyResult<Box<dyn Transport>> {
            let batch = make(subject)?;
            #[cfg(unix)]
            if batch.hasattr("connection")? {
                let (address, handle) = (batch.extract()?, batch.unbind());
                return Ok(Box::new(crate::connection::Remote { address, handle, stop }));
            }
            Ok(Box::new(Local { batch: batch.unbind(), shape, stop }))
        })?;
        Ok(Box::new(PythonBatch::new(transport, shape, self.description.traits.has_eval_point)))
    }
}

impl Optimizer for PythonOptimizer {
    fn name(&self) -> String {
        self.description.name.clone()
    }

    fn identity(&self) -> String {
        self.description.identity.clone()
    }

    fn values(&self) -> Vec<(String, f64)> {
        self.description.values.clone()
    }

    fn with_value(&self, key: &str, value: f64) -> Result<Setup> {
        self.calling(|subject| {
            Self::setup(&subject.call_method1("with_value", (key, value))?, &self.stop)
        })
    }

    fn abilities(&self) -> Abilities {
        let Description { max_lanes, largest_gradient, epsilon, ref traits, .. } = self.description;
        let mut abilities = Abilities::default();
        abilities.max_lanes = max_lanes;
        abilities.pace = pace(max_lanes, traits);
        abilities.state = StateAccess::Writable;
        abilities.position_free = traits.position_free;
        abilities.symmetric = traits.symmetric;
        abilities.concurrent = self.description.concurrent;
        abilities.checkpoints = traits.checkpoint_loses_state;
        abilities.largest_gradient = largest_gradient;
        abilities.epsilon = epsilon;
        abilities
    }

    fn parts(&self, dims: usize) -> Vec<Part> {
        self.parts_from(|subject| subject.call_method1("parts", (dims,)))
    }

    fn parts_for(&self, shapes: &[Vec<usize>]) -> Vec<Part> {
        self.parts_from(|subject| subject.call_method1("parts_for", (shapes,)))
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        self.batch_from((dims, lanes), |subject| subject.call_method1("batch", (dims, lanes)))
    }

    fn batch_for(&self, shapes: &[Vec<usize>], lanes: usize) -> Result<Box<dyn Batch>> {
        if lanes != 1 {
            return Err(Error::Invalid("a Python optimizer steps one model at a time".to_owned()));
        }
        let size = shapes.iter().map(|shape| shape.iter().product::<usize>()).sum();
        self.batch_from((size, 1), |subject| subject.call_method1("batch_for", (shapes,)))
    }

    fn foreign_runner(&self) -> Option<Result<Arc<dyn ForeignRunner>>> {
        Some(self.calling(|subject| {
            Ok(PythonRunner::shared(subject.call_method0("runner")?, &self.stop))
        }))
    }

    fn facts(&self) -> Vec<(String, String)> {
        self.description.facts.clone()
    }

    fn in_float64(&self) -> Option<Setup> {
        let twin = self.calling(|subject| {
            let twin = subject.call_method0("in_float64")?;
            (!twin.is_none()).then(|| Self::setup(&twin, &self.stop)).transpose()
        });
        twin.ok().flatten()
    }
}
