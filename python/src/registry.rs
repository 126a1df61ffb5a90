//! The registry in which names may stand for optimizers and networks in Python.

use std::sync::Arc;

use optgauntlet::{Network, Registry};
use pyo3::prelude::*;

use crate::failure::Stop;
use crate::network::PythonModel;
use crate::optimizer::PythonOptimizer;
use crate::runner::PythonRunner;

pub fn registry(resolve: Py<PyAny>, stop: Stop) -> Registry {
    let mut registry = Registry::default();
    let resolve = Arc::new(resolve);
    let (resolve_runner, stop_runner) = (resolve.clone(), stop.clone());
    registry.resolve_runners_with(move |text| {
        let resolved = stop_runner.calling(|py| {
            let runner = resolve_runner.bind(py).call_method1("runner", (text,))?;
            Ok((!runner.is_none()).then(|| PythonRunner::shared(runner, &stop_runner)))
        });
        resolved.transpose()
    });
    let (resolve_network, stop_network) = (resolve.clone(), stop.clone());
    registry.resolve_networks_with(move |text| {
        let resolved = stop_network.calling(|py| {
            let model = resolve_network.bind(py).call_method1("network", (text,))?;
            (!model.is_none()).then(|| PythonModel::new(model, &stop_network)).transpose()
        });
        resolved.transpose().map(|model| model.and_then(Network::new))
    });
    registry.resolve_others_with(move |text| {
        let resolved = stop.calling(|py| {
            let subject = resolve.bind(py).call1((text,))?;
            (!subject.is_none()).then(|| PythonOptimizer::setup(&subject, &stop)).transpose()
        });
        resolved.transpose()
    });
    registry
}
