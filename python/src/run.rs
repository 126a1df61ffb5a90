//! Reaches a run in Python, whether it is in this process or in a worker.

use bytemuck::cast_slice;
use optgauntlet::{Error, Result};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};
use scoped_tls_hkt::{ReborrowMut, scoped_thread_local};

use crate::failure::Stop;

/// Gives the losses at some points, followed by the gradients.
pub type Evaluate<'a> = &'a mut dyn FnMut(&[u8]) -> Vec<u8>;
/// A text, and numbers as bytes.
pub type Reply = (String, Vec<u8>);

// The engine lends its oracle for one step only, so Python cannot be given it as an object.
scoped_thread_local!(static mut STEP: for<'a> Step<'a>);

struct Step<'a>(Evaluate<'a>);

impl<'a, 'b: 'a> ReborrowMut<'a> for Step<'b> {
    type Result = Step<'a>;

    fn reborrow_mut(&'a mut self) -> Step<'a> {
        Step(self.0)
    }
}

#[pyfunction]
fn evaluate<'py>(py: Python<'py>, points: &[u8]) -> PyResult<Bound<'py, PyByteArray>> {
    if !STEP.is_set() {
        return Err(PyRuntimeError::new_err("a closure can only be called during its own step"));
    }
    Ok(PyByteArray::new(py, &STEP.with(|Step(evaluate)| evaluate(points))))
}

pub struct PythonRun {
    object: Py<PyAny>,
    place: Place,
    stop: Stop,
}

enum Place {
    /// With `messages.answer` and [`evaluate`].
    Here([Py<PyAny>; 2]),
    #[cfg(unix)]
    Worker(Address),
}

#[cfg(unix)]
#[derive(FromPyObject)]
struct Address {
    connection: Py<crate::connection::Connection>,
    number: i64,
    limit: f64,
}

impl PythonRun {
    pub fn new(object: Bound<PyAny>, stop: &Stop) -> PyResult<Self> {
        let (py, stop) = (object.py(), stop.clone());
        #[cfg(unix)]
        if object.hasattr("connection")? {
            let place = Place::Worker(object.extract()?);
            return Ok(Self { object: object.unbind(), place, stop });
        }
        let answer = py.import("optgauntlet._workers.messages")?.getattr("answer")?;
        let functions = [answer, wrap_pyfunction!(evaluate, py)?.into_any()].map(Bound::unbind);
        Ok(Self { object: object.unbind(), place: Place::Here(functions), stop })
    }

    /// `request` is a method's name, and after a space any argument.
    pub fn ask(&self, request: &str, numbers: &[&[f64]]) -> Result<(String, Vec<f64>)> {
        self.ask_with(request, numbers, |_| Vec::new())
    }

    pub fn ask_with(
        &self,
        request: &str,
        numbers: &[&[f64]],
        mut evaluate: impl FnMut(&[f64]) -> Vec<f64>,
    ) -> Result<(String, Vec<f64>)> {
        let evaluate = &mut |points: &[u8]| cast_slice(&evaluate(&from_bytes(points))).to_vec();
        let body: Vec<&[u8]> = numbers.iter().map(|part| cast_slice(part)).collect();
        let (text, body) = self.call(request, &body, evaluate)?;
        Ok((text, from_bytes(&body)))
    }

    fn call(&self, request: &str, body: &[&[u8]], evaluate: Evaluate) -> Result<Reply> {
        match &self.place {
            Place::Here([answer, oracle]) => self.stop.calling(|py| {
                let arguments =
                    (&self.object, request, PyByteArray::new(py, &body.concat()), oracle);
                let reply = STEP.set(Step(evaluate), || answer.bind(py).call1(arguments))?;
                let (text, body): (String, Bound<PyBytes>) = reply.extract()?;
                Ok((text, body.as_bytes().to_vec()))
            }),
            #[cfg(unix)]
            Place::Worker(Address { connection, number, limit }) => {
                connection.get().call((*number, *limit), request, body, evaluate).or_else(|other| {
                    self.stop.calling(|py| {
                        self.object.call_method1(py, "fail", (other.for_python()?,))
                    })?;
                    Err(Error::Interrupted)
                })
            }
        }
    }
}

impl Drop for PythonRun {
    fn drop(&mut self) {
        if !matches!(self.place, Place::Here(_)) {
            // `stop` keeps whatever must end the command.
            let _ = self.stop.calling(|py| self.object.call_method0(py, "close"));
        }
    }
}

fn from_bytes(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect()
}
