//! A model in Python, as a network.

use std::any::Any;
use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use optgauntlet::bindings::LiveModel;
use optgauntlet::{Dtype, Error, Minibatch, Model, Result};
use pyo3::prelude::*;

use crate::failure::Stop;

#[derive(Clone)]
pub struct PythonModel {
    /// A `LoadedNetwork`.
    network: Arc<Py<PyAny>>,
    layout: Arc<Layout>,
    stop: Stop,
}

#[derive(FromPyObject)]
struct Layout {
    name: String,
    tensors: Vec<(String, Vec<usize>)>,
    dtypes: Vec<String>,
    steps: usize,
}

/// The Python model of one run.
struct RunModel {
    maker: PythonModel,
    model: Arc<Py<PyAny>>,
}

type Vector<'py> = PyReadonlyArray1<'py, f64>;

impl PythonModel {
    pub fn new(network: Bound<PyAny>, stop: &Stop) -> PyResult<Self> {
        let layout = Arc::new(network.extract()?);
        Ok(Self { layout, network: Arc::new(network.unbind()), stop: stop.clone() })
    }

    /// What the model raises is bad input, and never the optimizer's failure.
    fn calling<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        self.stop.calling(|py| call(self.network.bind(py))).map_err(|error| match error {
            Error::Raised(traceback) => {
                Error::Invalid(format!("the network `{}` raised:\n{traceback}", self.name()))
            }
            other => other,
        })
    }

    fn make(&self, seed: u64) -> Result<(Box<dyn LiveModel>, Vec<f64>)> {
        self.calling(|network| {
            let model = network.call_method1("make", (seed,))?;
            let start = model.getattr("start")?.extract::<Vector>()?.as_array().to_vec();
            Ok((self.of_run(model), start))
        })
    }

    fn of_run(&self, model: Bound<PyAny>) -> Box<dyn LiveModel> {
        Box::new(RunModel { maker: self.clone(), model: Arc::new(model.unbind()) })
    }
}

impl Model for PythonModel {
    fn name(&self) -> String {
        self.layout.name.clone()
    }

    fn tensors(&self) -> Vec<(String, Vec<usize>)> {
        self.layout.tensors.clone()
    }

    fn dtype(&self, tensor: usize) -> Dtype {
        match &self.layout.dtypes[tensor][..] {
            "float32" => Dtype::Float32,
            "bfloat16" => Dtype::Bfloat16,
            "float16" => Dtype::Float16,
            _ => Dtype::Float64,
        }
    }

    fn steps(&self) -> usize {
        self.layout.steps
    }

    fn live(&self, seed: u64) -> Option<Result<(Box<dyn LiveModel>, Vec<f64>)>> {
        Some(self.make(seed))
    }

    fn start(&self, seed: u64) -> Result<Vec<f64>> {
        Ok(self.make(seed)?.1)
    }

    fn gradient(&self, x: &[f64], batch: Minibatch, gradient: &mut [f64]) -> Result<f64> {
        self.make(0)?.0.gradient(&mut x.to_vec(), batch, 1.0, gradient, &mut [])
    }

    fn held_out_loss(&self, x: &[f64]) -> Result<f64> {
        self.make(0)?.0.held_out_loss(x)
    }

    fn is_native(&self) -> bool {
        false
    }

    fn announce(&self, steps: usize) -> Result<()> {
        self.calling(|network| network.call_method1("announce", (steps,)).map(drop))
    }
}

impl LiveModel for RunModel {
    fn gradient(
        &mut self,
        x: &mut [f64],
        batch: Minibatch,
        scale: f64,
        gradient: &mut [f64],
        is_used: &mut [bool],
    ) -> Result<f64> {
        self.maker.calling(|network| {
            let given = (&*self.model, PyArray1::from_slice(network.py(), x), batch.seed, scale);
            let (loss, slopes, used, moved): (f64, Vector, Vec<bool>, Option<Vector>) =
                network.call_method1("gradient_of", given)?.extract()?;
            gradient.copy_from_slice(slopes.as_slice()?);
            is_used.iter_mut().zip(used).for_each(|(to, used)| *to = used);
            if let Some(moved) = moved {
                x.copy_from_slice(moved.as_slice()?);
            }
            Ok(loss)
        })
    }

    fn held_out_loss(&mut self, x: &[f64]) -> Result<f64> {
        self.maker.calling(|network| {
            let given = (&*self.model, PyArray1::from_slice(network.py(), x));
            network.call_method1("held_out_loss_of", given)?.extract()
        })
    }

    fn copy(&self) -> Result<Box<dyn LiveModel>> {
        let copy = |network: &Bound<PyAny>| {
            Ok(self.maker.of_run(self.model.bind(network.py()).call_method0("copy")?))
        };
        self.maker.calling(copy)
    }

    fn owner(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(self.model.clone())
    }
}
