//! The native module of the Python package: the commands, over optimizers that live in Python.

mod batch;
#[cfg(unix)]
mod connection;
mod diagnosis;
mod driver;
mod failure;
mod network;
mod optimizer;
mod package;
mod registry;
mod run;

use std::ffi::OsString;
use std::path::PathBuf;

use optgauntlet::bindings::{self, Folder, FolderKind, Given, Request};
use optgauntlet::{Error, Registry};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList};

use crate::diagnosis::diagnose;
use crate::failure::{Stop, to_python};
use crate::optimizer::{default_suite, paths_on};
use crate::package::{PythonPackage, files_from, files_to};
use crate::registry::registry;

fn given(value: &Bound<PyAny>) -> PyResult<Given> {
    Ok(if value.is_instance_of::<PyBool>() {
        Given::Switch(value.extract()?)
    } else if value.is_instance_of::<PyInt>() {
        Given::Whole(value.extract()?)
    } else if value.is_instance_of::<PyFloat>() {
        Given::Number(value.extract()?)
    } else if let Ok(list) = value.cast::<PyList>() {
        Given::List(list.iter().map(|item| given(&item)).collect::<PyResult<_>>()?)
    } else {
        Given::Text(value.extract()?)
    })
}

/// Runs a command and saves the files that it was asked for. If it is interrupted, the host's
/// `partial` holds what there was.
#[pyfunction]
fn execute<'py>(
    py: Python<'py>,
    command: String,
    operands: Vec<OsString>,
    options: Bound<'py, PyDict>,
    host: Py<PyAny>,
    stop: Stop,
) -> PyResult<Bound<'py, PyAny>> {
    let options = options.iter().map(|(key, value)| Ok((key.extract()?, given(&value)?)));
    let request = Request { command, operands, options: options.collect::<PyResult<_>>()? };
    let package = PythonPackage { host, stop: stop.clone(), resolver: Default::default() };
    let finished = py.detach(|| bindings::execute(request, &package, stop.flag()));
    let pending = stop.raise_pending(py);
    let outcome = match finished {
        Ok(outcome) => outcome,
        Err(error) => return pending.and(Err(to_python(error))),
    };
    let fields = (outcome.json, outcome.text, files_to(py, &outcome.files)?, outcome.gate_failed);
    let fields = fields.into_pyobject(py)?.into_any();
    if !outcome.is_partial {
        return pending.map(|()| fields);
    }
    package.host.setattr(py, "partial", fields)?;
    pending.and(Err(to_python(Error::Interrupted)))
}

/// Runs a command as the `optgauntlet` program does, and returns its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>, host: Py<PyAny>) -> PyResult<u8> {
    let package = PythonPackage { host, stop: Stop::default(), resolver: Default::default() };
    let status = py.detach(|| bindings::main(arguments, &package));
    package.stop.raise_pending(py)?;
    Ok(status)
}

/// Writes files that the user named.
#[pyfunction]
fn save(files: Vec<(PathBuf, Vec<u8>)>) -> PyResult<()> {
    files.iter().try_for_each(|(path, contents)| bindings::write(path, contents)).map_err(to_python)
}

fn folder_kind(name: &str) -> PyResult<FolderKind> {
    name.parse().map_err(|_| PyValueError::new_err(name.to_owned()))
}

/// Fails now if a result of this kind could not be saved there later.
#[pyfunction]
fn claim_folder(kind: &str, path: PathBuf) -> PyResult<()> {
    folder_kind(kind)?.claim(&path).map_err(to_python)
}

/// Replaces the result of this kind in a folder, or else changes nothing.
#[pyfunction]
fn save_folder(py: Python, kind: &str, path: PathBuf, files: Bound<PyDict>) -> PyResult<()> {
    let folder = Folder::new(folder_kind(kind)?, &path, files_from(&files)?);
    py.detach(|| folder.save()).map_err(to_python)
}

/// The folder of each optimizer's report, or an error now if one could not be saved.
#[pyfunction]
fn claim_reports(
    out: PathBuf,
    side_by_side: Option<Vec<String>>,
    baseline: Option<PathBuf>,
) -> PyResult<Vec<PathBuf>> {
    let folders = match side_by_side {
        None => vec![out],
        Some(names) => {
            FolderKind::Comparison.claim(&out).map_err(to_python)?;
            let registry = Registry::default();
            let in_full = |name: String| registry.setup(&name).map_or(name, |rule| rule.name());
            bindings::folders_within(&out, &names.into_iter().map(in_full).collect::<Vec<_>>())
        }
    };
    for folder in &folders {
        bindings::claim_report(folder, baseline.as_deref()).map_err(to_python)?;
    }
    Ok(folders)
}

#[pyfunction]
fn place_of_report(wanted: PathBuf, is_partial: bool, failed_against: Option<PathBuf>) -> PathBuf {
    bindings::place_of_report(&wanted, is_partial, failed_against.as_deref())
}

/// The names of the setups that a name with lists and ranges stands for.
#[pyfunction]
fn sweep(py: Python, text: &str, resolve: Py<PyAny>) -> PyResult<Vec<String>> {
    let stop = Stop::default();
    let setups = registry(resolve, stop.clone()).sweep(text);
    stop.raise_pending(py)?;
    Ok(setups.map_err(to_python)?.iter().map(|setup| setup.name()).collect())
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
        Stop, claim_folder, claim_reports, default_suite, diagnose, execute, main, network_data,
        paths_on, place_of_report, save, save_folder, sweep,
    };

    #[cfg(unix)]
    #[pymodule_export]
    use super::connection::Connection;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
