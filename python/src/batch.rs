//! A Python `Batch`. The engine asks lane by lane, and Python answers for all lanes at once.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use optgauntlet::{Batch, Error, Oracle, Result};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use scoped_tls_hkt::{ReborrowMut, scoped_thread_local};

use crate::failure::Stop;

// The engine lends its oracle for one step only, so Python cannot be given it as an object.
scoped_thread_local!(static mut STEP: for<'a> Step<'a>);

struct Step<'a> {
    oracle: &'a mut dyn Oracle,
    shape: (usize, usize),
}

impl<'a, 'b: 'a> ReborrowMut<'a> for Step<'b> {
    type Result = Step<'a>;

    fn reborrow_mut(&'a mut self) -> Step<'a> {
        Step { oracle: self.oracle, shape: self.shape }
    }
}

pub struct PythonBatch {
    batch: Py<PyAny>,
    shape: (usize, usize),
    has_eval_point: bool,
    stop: Stop,
    /// The points whose evaluation points are asked for.
    x: Vec<f64>,
    answers: Answers,
}

/// What Python has said since the state last changed.
#[derive(Default)]
struct Answers {
    eval_points: Option<Vec<f64>>,
    finite: Option<Vec<bool>>,
    state: Option<Vec<f64>>,
}

impl PythonBatch {
    pub fn new(batch: Py<PyAny>, shape: (usize, usize), has_eval_point: bool, stop: Stop) -> Self {
        let x = vec![0.0; shape.0 * shape.1];
        Self { batch, shape, has_eval_point, stop, x, answers: Answers::default() }
    }

    fn calling<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        self.stop.calling(|py| call(self.batch.bind(py)))
    }
}

impl Batch for PythonBatch {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()> {
        self.answers = Answers::default();
        self.x = self.calling(|batch| {
            let py = batch.py();
            let (x, gradient) = (array(py, x, self.shape)?, array(py, gradient, self.shape)?);
            let arguments = (x, gradient, wrap_pyfunction!(evaluate, py)?);
            numbers(&STEP.set(Step { oracle, shape: self.shape }, || {
                batch.call_method1("step", arguments)
            })?)
        })?;
        x.iter_mut().zip(&self.x).for_each(|(x, moved)| *x = *moved);
        Ok(())
    }

    fn scored_point(&mut self, lane: usize, point: &mut [f64]) -> Result<()> {
        if !self.has_eval_point {
            return Ok(());
        }
        for (known, given) in self.x[lane..].iter_mut().step_by(self.shape.1).zip(&*point) {
            if known.to_bits() != given.to_bits() {
                (*known, self.answers.eval_points) = (*given, None);
            }
        }
        let points = match self.answers.eval_points.take() {
            Some(points) => points,
            None => self.calling(|batch| {
                let x = array(batch.py(), &self.x, self.shape)?;
                numbers(&batch.call_method1("eval_points", (x,))?)
            })?,
        };
        copy_lane(self.answers.eval_points.insert(points), lane, self.shape.1, point);
        Ok(())
    }

    fn is_finite(&mut self, lane: usize) -> Result<bool> {
        let finite = match self.answers.finite.take() {
            Some(finite) => finite,
            None => self.calling(|batch| batch.call_method0("finite_lanes")?.extract())?,
        };
        Ok(self.answers.finite.insert(finite)[lane])
    }

    fn read(&mut self, lane: usize, state: &mut [f64]) -> Result<()> {
        let table = match self.answers.state.take() {
            Some(table) => table,
            None => self.calling(|batch| numbers(&batch.call_method0("state")?))?,
        };
        copy_lane(self.answers.state.insert(table), lane, self.shape.1, state);
        Ok(())
    }

    fn write(&mut self, _lane: usize, state: &[f64]) -> Result<()> {
        if self.shape.1 > 1 {
            return Err(Error::Invalid("only a lone run's state can be written".to_owned()));
        }
        self.answers = Answers::default();
        self.calling(|batch| batch.call_method1("write", (state,)).map(drop))
    }

    fn checkpoint(&mut self, lane: usize) -> Result<()> {
        self.answers = Answers::default();
        self.calling(|batch| batch.call_method1("checkpoint", (lane,)).map(drop))
    }
}

type LossesAndGradients<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray2<f64>>);

/// Each lane's loss sample and gradient at `points`, under the noise of the step being taken.
#[pyfunction]
fn evaluate<'py>(points: &Bound<'py, PyAny>) -> PyResult<LossesAndGradients<'py>> {
    if !STEP.is_set() {
        return Err(PyRuntimeError::new_err("a closure can only be called during its own step"));
    }
    let (py, points) = (points.py(), numbers(points)?);
    STEP.with(|Step { oracle, shape: (dims, lanes) }| {
        if points.len() != dims * lanes {
            return Err(PyValueError::new_err("the optimizer changed the size of its parameter"));
        }
        let (mut point, mut slope) = (vec![0.0; dims], vec![0.0; dims]);
        let mut gradients = vec![0.0; points.len()];
        let evaluate_lane = |lane: usize| {
            copy_lane(&points, lane, lanes, &mut point);
            let loss = oracle.evaluate(lane, &point, &mut slope);
            gradients[lane..].iter_mut().step_by(lanes).zip(&slope).for_each(|(to, x)| *to = *x);
            loss
        };
        let losses = PyArray1::from_iter(py, (0..lanes).map(evaluate_lane));
        Ok((losses, array(py, &gradients, (dims, lanes))?))
    })
}

fn copy_lane(table: &[f64], lane: usize, lanes: usize, column: &mut [f64]) {
    let own = table.iter().skip(lane).step_by(lanes);
    column.iter_mut().zip(own).for_each(|(to, number)| *to = *number);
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
    Ok(array.as_array().iter().copied().collect())
}
