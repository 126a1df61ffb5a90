//! A Python `Subject` as the analyses see it.

use std::sync::Arc;

use optgauntlet::bindings::{self, Cost, Interface};
use optgauntlet::{
    Abilities, Batch, Driver, Dtype, Optimizer, Pace, Parameters, Part, Result, Setup, StateAccess,
    to_json,
};
use pyo3::prelude::*;

use crate::batch::PythonBatch;
use crate::driver::PythonDriver;
use crate::failure::{Stop, to_python};
use crate::run::PythonRun;

pub struct PythonOptimizer {
    subject: Py<PyAny>,
    name: String,
    /// Empty for a supervised subject, which runs only scenarios.
    profile: Profile,
    abilities: Abilities,
    stop: Stop,
}

#[derive(Default, FromPyObject)]
struct Profile {
    identity: String,
    values: Vec<(String, f64)>,
    facts: Vec<(String, String)>,
    max_lanes: usize,
    traits: Traits,
}

#[derive(Default, FromPyObject)]
struct Traits {
    position_free: bool,
    symmetric: bool,
    has_eval_point: bool,
    checkpoint_loses_state: bool,
}

#[derive(FromPyObject)]
struct PythonPart {
    name: String,
    width: usize,
    counter: bool,
}

/// The suite that a command uses for such an optimizer unless it is given one.
#[pyfunction]
pub fn default_suite(max_lanes: usize, operations: f64) -> &'static str {
    Pace::of(max_lanes, Cost::from(operations)).suite()
}

impl PythonOptimizer {
    pub fn setup(subject: &Bound<PyAny>, stop: &Stop) -> PyResult<Setup> {
        let member = |outer, inner| subject.getattr(outer)?.getattr(inner);
        let profile: Profile = match subject.getattr("is_supervised")?.extract()? {
            true => Profile::default(),
            false => subject.getattr("profile")?.extract()?,
        };
        let dtype: String = member("bare", "dtype")?.extract()?;
        let dtype: Dtype = dtype.parse().map_err(to_python)?;
        let operations: f64 = member("driving", "operations")?.extract()?;
        let mut abilities = Abilities::default();
        abilities.max_lanes = profile.max_lanes;
        abilities.pace = Pace::of(profile.max_lanes, Cost::from(operations));
        abilities.state = StateAccess::Writable;
        abilities.position_free = profile.traits.position_free;
        abilities.symmetric = profile.traits.symmetric;
        abilities.concurrent = member("workers", "are_shared")?.extract()?;
        abilities.checkpoints = profile.traits.checkpoint_loses_state;
        abilities.scheduled = subject.getattr("is_scheduled")?.extract()?;
        (abilities.largest_gradient, abilities.epsilon) = (dtype.largest(), dtype.epsilon());
        let (name, stop) = (subject.getattr("name")?.extract()?, stop.clone());
        Ok(Arc::new(Self { subject: subject.clone().unbind(), name, profile, abilities, stop }))
    }

    fn calling<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        self.stop.calling(|py| call(self.subject.bind(py)))
    }
}

impl Optimizer for PythonOptimizer {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn identity(&self) -> String {
        self.profile.identity.clone()
    }

    fn values(&self) -> Vec<(String, f64)> {
        self.profile.values.clone()
    }

    fn with_value(&self, key: &str, value: f64) -> Result<Setup> {
        self.calling(|subject| {
            Self::setup(&subject.call_method1("with_value", (key, value))?, &self.stop)
        })
    }

    fn abilities(&self) -> Abilities {
        self.abilities
    }

    fn parts(&self, dims: usize) -> Vec<Part> {
        let parts: Result<Vec<PythonPart>> =
            self.calling(|subject| subject.call_method1("parts", (dims,))?.extract());
        // Asking for parts cannot return an error. A batch will meet the same one, and reports it.
        let part = |PythonPart { name, width, counter }| Part { name, width, counter };
        parts.unwrap_or_default().into_iter().map(part).collect()
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        let run = self.calling(|subject| {
            PythonRun::new(subject.call_method1("batch", (dims, lanes))?, &self.stop)
        })?;
        Ok(Box::new(PythonBatch::new(run, dims, lanes, self.profile.traits.has_eval_point)))
    }

    fn build(&self, parameters: &Parameters, x: &mut [f64]) -> Option<Result<Box<dyn Driver>>> {
        let owner = parameters.owner.as_ref().and_then(|any| any.downcast_ref::<Py<PyAny>>());
        let given = (to_json(parameters).to_string(), owner);
        let run =
            self.calling(|subject| PythonRun::new(subject.call_method1("run", given)?, &self.stop));
        Some(run.and_then(|run| Ok(Box::new(PythonDriver::build(run, parameters, x)?) as _)))
    }

    fn interface(&self) -> Result<Interface> {
        let text: String = self.calling(|subject| subject.call_method0("interface")?.extract())?;
        bindings::from_json(&text)
    }

    fn facts(&self) -> Vec<(String, String)> {
        self.profile.facts.clone()
    }

    fn in_float64(&self) -> Option<Setup> {
        let twin = self.calling(|subject| {
            let twin = subject.call_method0("in_float64")?;
            (!twin.is_none()).then(|| Self::setup(&twin, &self.stop)).transpose()
        });
        twin.ok().flatten()
    }
}

/// For each scenario of a JSON list: how it ends, and the parameters after each step.
#[pyfunction]
pub fn paths_on(subject: &Bound<PyAny>, scenarios: &str) -> PyResult<Vec<(String, Vec<f64>)>> {
    let (py, stop) = (subject.py(), Stop::default());
    let setup = PythonOptimizer::setup(subject, &stop)?;
    let paths = py.detach(|| bindings::paths_on(&setup, scenarios));
    stop.raise_pending(py)?;
    paths.map_err(to_python)
}
