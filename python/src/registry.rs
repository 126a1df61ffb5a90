//! The registry in which names may stand for optimizers and networks in Python.

use std::sync::Arc;

use optgauntlet::{Network, Registry};
use pyo3::prelude::*;

use crate::failure::Stop;
use crate::network::PythonModel;
use crate::optimizer::PythonOptimizer;

pub fn registry(resolve: Py<PyAny>, stop: Stop) -> Registry {
    let mut registry = Registry::default();
    let resolve = Arc::new(resolve);
    let (resolve_network, stop_network) = (resolve.clone(), stop.clone());
    registry.resolve_networks_with(move |text| {
        let resolved = stop_network.calling(|py| {
            let model = resolve_network.bind(py).call_method1("network", (text,))?;
            (!model.is_none()).then(|| PythonModel::new(model, &stop_network)).transpose()
        });
        resolved.transpose().map(|model| model.and_then(Network::new))
    });
    registry.resolve_others_with(move |text, is_supervised| {
        let resolved = stop.calling(|py| {
            let subject = resolve.bind(py).call1((text, is_supervised))?;
            (!subject.is_none()).then(|| PythonOptimizer::setup(&subject, &stop)).transpose()
        });
        resolved.transpose()
    });
    registry
}
