//! A Python `Runner`, which carries out the scenarios of `check`.

use std::sync::Arc;

use optgauntlet::{ForeignRunner, Result};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::batch::{bytes, numbers};
use crate::failure::Stop;

pub struct PythonRunner {
    runner: Py<PyAny>,
    stop: Stop,
}

impl PythonRunner {
    pub fn shared(runner: Bound<PyAny>, stop: &Stop) -> Arc<dyn ForeignRunner> {
        Arc::new(Self { runner: runner.unbind(), stop: stop.clone() })
    }
}

impl ForeignRunner for PythonRunner {
    fn describe(&self) -> Result<String> {
        self.stop.calling(|py| self.runner.bind(py).call_method0("describe")?.extract())
    }

    fn run(
        &self,
        jobs: Vec<(String, Vec<f64>)>,
        workers: usize,
    ) -> Result<Vec<(String, Vec<f64>)>> {
        self.stop.calling(|py| {
            let job = |(scenario, numbers): (String, Vec<f64>)| {
                (scenario, PyBytes::new(py, &bytes(&[&numbers])))
            };
            let jobs: Vec<_> = jobs.into_iter().map(job).collect();
            let answers: Vec<(String, Bound<PyBytes>)> =
                self.runner.bind(py).call_method1("run", (jobs, workers))?.extract()?;
            Ok(answers
                .into_iter()
                .map(|(ending, path)| (ending, numbers(path.as_bytes())))
                .collect())
        })
    }
}
