//! Calls a Python `Batch` in this process.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use optgauntlet::Result;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use scoped_tls_hkt::{ReborrowMut, scoped_thread_local};

use crate::batch::{Evaluate, Method, Transport};
use crate::failure::Stop;

// The engine lends its oracle for one step only, so Python cannot be given it as an object.
scoped_thread_local!(static mut STEP: for<'a> Step<'a>);

struct Step<'a> {
    evaluate: Evaluate<'a>,
    shape: (usize, usize),
}

impl<'a, 'b: 'a> ReborrowMut<'a> for Step<'b> {
    type Result = Step<'a>;

    fn reborrow_mut(&'a mut self) -> Step<'a> {
        Step { evaluate: self.evaluate, shape: self.shape }
    }
}

pub struct Local {
    pub batch: Py<PyAny>,
    pub shape: (usize, usize),
    pub stop: Stop,
}

impl Transport for Local {
    fn call(
        &self,
        method: Method,
        [first, second]: [&[f64]; 2],
        evaluate: Evaluate,
    ) -> Result<Vec<f64>> {
        self.stop.calling(|py| {
            let (batch, points) = (self.batch.bind(py), |points| array(py, points, self.shape));
            let answer = match method {
                Method::Step => {
                    let arguments =
                        (points(first)?, points(second)?, wrap_pyfunction!(oracle, py)?);
                    let step = Step { evaluate, shape: self.shape };
                    STEP.set(step, || batch.call_method1("step", arguments))
                }
                Method::EvalPoints => batch.call_method1("eval_points", (points(first)?,)),
                Method::FiniteLanes => batch.call_method0("finite_lanes"),
                Method::State => batch.call_method0("state"),
                Method::Write => batch.call_method1("write", (first,)),
                Method::SetRateFactor => batch.call_method1("set_rate_factor", (first[0],)),
                Method::Checkpoint => batch.call_method1("checkpoint", (first[0] as usize,)),
            }?;
            if answer.is_none() { Ok(Vec::new()) } else { numbers(&answer) }
        })
    }
}

type LossesAndGradients<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray2<f64>>);

/// Each lane's loss sample and gradient at `points`, under the noise of the step being taken.
#[pyfunction]
fn oracle<'py>(points: &Bound<'py, PyAny>) -> PyResult<LossesAndGradients<'py>> {
    if !STEP.is_set() {
        return Err(PyRuntimeError::new_err("a closure can only be called during its own step"));
    }
    let (py, points) = (points.py(), numbers(points)?);
    STEP.with(|Step { evaluate, shape: (dims, lanes) }| {
        if points.len() != dims * lanes {
            return Err(PyValueError::new_err("the optimizer changed the size of its parameter"));
        }
        let answers = evaluate(&points);
        let (losses, gradients) = answers.split_at(lanes);
        Ok((PyArray1::from_slice(py, losses), array(py, gradients, (dims, lanes))?))
    })
}

fn array<'py>(
    py: Python<'py>,
    numbers: &[f64],
    shape: (usize, usize),
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    PyArray1::from_slice(py, numbers).reshape(shape)
}

fn numbers(array: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    let array: PyReadonlyArray2<f64> = array.extract()?;
    Ok(array.as_array().as_standard_layout().into_owned().into_raw_vec_and_offset().0)
}
