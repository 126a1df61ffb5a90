//! A model in Python, as a network.

use numpy::{PyArray1, PyReadonlyArray1};
use optgauntlet::{Error, Minibatch, Model, Result};
use pyo3::prelude::*;

use crate::failure::Stop;

pub struct PythonModel {
    model: Py<PyAny>,
    description: Description,
    stop: Stop,
}

#[derive(FromPyObject)]
struct Description {
    name: String,
    tensors: Vec<(String, Vec<usize>)>,
    steps: usize,
}

impl PythonModel {
    pub fn new(model: Bound<PyAny>, stop: &Stop) -> PyResult<Self> {
        Ok(Self { description: model.extract()?, model: model.unbind(), stop: stop.clone() })
    }

    /// What the model raises is bad input, and never the optimizer's failure.
    fn calling<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        self.stop.calling(|py| call(self.model.bind(py))).map_err(|error| match error {
            Error::Raised(traceback) => {
                Error::Invalid(format!("the network `{}` raised:\n{traceback}", self.name()))
            }
            other => other,
        })
    }
}

impl Model for PythonModel {
    fn name(&self) -> String {
        self.description.name.clone()
    }

    fn tensors(&self) -> Vec<(String, Vec<usize>)> {
        self.description.tensors.clone()
    }

    fn steps(&self) -> usize {
        self.description.steps
    }

    fn start(&self, seed: u64) -> Result<Vec<f64>> {
        self.calling(|model| {
            let start: PyReadonlyArray1<f64> = model.call_method1("start", (seed,))?.extract()?;
            Ok(start.as_array().to_vec())
        })
    }

    fn gradient(&self, x: &[f64], batch: Minibatch, gradient: &mut [f64]) -> Result<f64> {
        self.calling(|model| {
            let arguments = (PyArray1::from_slice(model.py(), x), batch.seed);
            let (loss, slopes): (f64, PyReadonlyArray1<f64>) =
                model.call_method1("gradient", arguments)?.extract()?;
            gradient.iter_mut().zip(slopes.as_array()).for_each(|(to, slope)| *to = *slope);
            Ok(loss)
        })
    }

    fn held_out_loss(&self, x: &[f64]) -> Result<f64> {
        self.calling(|model| {
            model.call_method1("held_out_loss", (PyArray1::from_slice(model.py(), x),))?.extract()
        })
    }

    fn is_native(&self) -> bool {
        false
    }

    fn announce(&self, steps: usize) -> Result<()> {
        self.calling(|model| model.call_method1("announce", (steps,)).map(drop))
    }
}
