//! Carries errors between the two languages, and stops an analysis on Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use optgauntlet::{Error, Result, bindings};
use parking_lot::Mutex;
use pyo3::exceptions::{PyException, PyKeyboardInterrupt};
use pyo3::prelude::*;

pyo3::import_exception!(optgauntlet._errors, InputError);
pyo3::import_exception!(optgauntlet._errors, Breakdown);

/// Ends one command early, keeping the Python exception that asked for it.
#[pyclass(frozen, from_py_object, module = "optgauntlet._native")]
#[derive(Clone, Default)]
pub struct Stop {
    flag: Arc<AtomicBool>,
    pending: Arc<Mutex<Option<PyErr>>>,
}

#[pymethods]
impl Stop {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn set(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }
}

impl Stop {
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.flag.clone()
    }

    /// Calls into Python. An `Exception` is the optimizer's failure; anything else, such as
    /// `KeyboardInterrupt`, stops the command and is raised again when it returns.
    pub fn calling<T>(&self, call: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| call(py).map_err(|error| self.to_rust(py, error)))
    }

    pub fn raise_pending(&self, py: Python) -> PyResult<()> {
        let pending = self.pending.lock().take();
        pending.map_or_else(|| py.check_signals(), Err)
    }

    fn to_rust(&self, py: Python, error: PyErr) -> Error {
        if error.is_instance_of::<InputError>(py) {
            return Error::Invalid(error.value(py).to_string());
        }
        if let Some(breakdown) = breakdown(py, &error) {
            return Error::Broke(Box::new(breakdown));
        }
        let stopping = if error.is_instance_of::<PyException>(py) {
            match describe(py, error) {
                Ok(traceback) => return Error::Raised(traceback),
                Err(error) => error,
            }
        } else {
            error
        };
        self.set();
        *self.pending.lock() = Some(stopping);
        Error::Interrupted
    }
}

fn breakdown(py: Python, error: &PyErr) -> Option<bindings::Breakdown> {
    let fields = error.is_instance_of::<Breakdown>(py).then(|| error.value(py).getattr("args"))?;
    let (kind, message, place, deliberate): (String, _, _, _) = fields.ok()?.extract().ok()?;
    Some(bindings::Breakdown { kind: kind.parse().ok()?, message, place, deliberate })
}

fn describe(py: Python, error: PyErr) -> PyResult<String> {
    py.import("optgauntlet._errors")?.call_method1("describe", (error.into_value(py),))?.extract()
}

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        other => InputError::new_err(other.to_string()),
    }
}
