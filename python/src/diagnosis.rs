//! Lets the library plan arms for a checkpoint that lives in Python.

use optgauntlet::bindings::{self, Arm, ArmOutcome, Checkpoint};
use optgauntlet::{Error, Result, to_json};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::failure::to_python;
use crate::package::files_to;

struct Live<'py> {
    train: Bound<'py, PyAny>,
    raised: Option<PyErr>,
}

impl Checkpoint for Live<'_> {
    fn train(&mut self, arm: &Arm) -> Result<ArmOutcome> {
        let answer = self.train.call1((to_json(arm).to_string(),));
        let answer: String = answer.and_then(|text| text.extract()).map_err(|error| {
            self.raised = Some(error);
            Error::Interrupted
        })?;
        bindings::from_json(&answer)
    }
}

/// `train` takes an arm and returns its outcome, both as JSON. Gives the JSON, the text and the files.
#[pyfunction]
pub fn diagnose(train: Bound<PyAny>) -> PyResult<(String, String, Bound<PyDict>)> {
    let mut live = Live { train, raised: None };
    let outcome = bindings::diagnose(&mut live);
    let outcome =
        outcome.map_err(|error| live.raised.take().unwrap_or_else(|| to_python(error)))?;
    Ok((outcome.json, outcome.text, files_to(live.train.py(), &outcome.files)?))
}
