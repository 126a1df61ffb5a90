//! The native module of the Python package: the command line, over optimizers that live in Python.

mod batch;
#[cfg(unix)]
mod connection;
mod failure;
mod local;
mod network;
mod optimizer;
mod registry;
mod runner;

use std::ffi::OsString;
use std::path::PathBuf;

use optgauntlet::{bindings, cli};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::failure::Stop;
use crate::optimizer::default_suite;
use crate::registry::registry;

/// What a command has to show and to save.
#[pyclass(frozen, get_all, module = "optgauntlet._native")]
struct Output {
    json: String,
    text: String,
    files: Vec<(PathBuf, Py<PyBytes>)>,
    gate_failed: bool,
}

/// Runs a command without printing or saving. `resolve` turns names that are not built in into
/// subjects.
#[pyfunction]
fn execute(
    py: Python,
    arguments: Vec<OsString>,
    resolve: Py<PyAny>,
    stop: Stop,
) -> PyResult<Output> {
    let registry = registry(resolve, stop.clone());
    let finished = py.detach(|| cli::execute(arguments, &registry, stop.flag()));
    stop.raise_pending(py)?;
    let output = finished.map_err(failure::to_python)?;
    let file = |(path, contents): (PathBuf, Vec<u8>)| (path, PyBytes::new(py, &contents).unbind());
    Ok(Output {
        json: output.json.to_string(),
        text: output.text,
        files: output.files.into_iter().map(file).collect(),
        gate_failed: output.gate_failed,
    })
}

/// Runs a command as the `optgauntlet` program does, and returns its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>, resolve: Py<PyAny>) -> PyResult<u8> {
    let stop = Stop::default();
    let registry = registry(resolve, stop.clone());
    let status = py.detach(|| cli::main(arguments, &registry));
    stop.raise_pending(py)?;
    Ok(status)
}

/// Writes files as the command does.
#[pyfunction]
fn save(files: Vec<(PathBuf, Vec<u8>)>) -> PyResult<()> {
    let mut output = cli::Output::default();
    output.files = files;
    output.save().map_err(failure::to_python)
}

/// Where a report that failed its gate goes, so that it does not replace its baseline.
#[pyfunction]
fn folder_clear_of(baseline: PathBuf, wanted: PathBuf) -> PathBuf {
    bindings::folder_clear_of(&baseline, &wanted)
}

/// The names of the setups that a name with lists and ranges stands for.
#[pyfunction]
fn sweep(py: Python, text: &str, resolve: Py<PyAny>) -> PyResult<Vec<String>> {
    let stop = Stop::default();
    let setups = registry(resolve, stop.clone()).sweep(text);
    stop.raise_pending(py)?;
    Ok(setups.map_err(failure::to_python)?.iter().map(|setup| setup.name()).collect())
}

/// A data file of the built-in networks.
#[pyfunction]
fn network_data(file: &str) -> Option<&'static [u8]> {
    bindings::network_data(file)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Output, Stop, default_suite, execute, folder_clear_of, main, network_data, save, sweep,
    };

    #[cfg(unix)]
    #[pymodule_export]
    use super::connection::Connection;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
