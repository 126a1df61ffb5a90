//! The registry in which names may stand for optimizers in Python.

use optgauntlet::Registry;
use pyo3::prelude::*;

use crate::failure::Stop;
use crate::optimizer::PythonOptimizer;

pub fn registry(resolve: Py<PyAny>, stop: Stop) -> Registry {
    let mut registry = Registry::default();
    registry.resolve_others_with(move |text, is_supervised| {
        let resolved = stop.calling(|py| {
            let subject = resolve.bind(py).call1((text, is_supervised))?;
            (!subject.is_none()).then(|| PythonOptimizer::setup(&subject, &stop)).transpose()
        });
        resolved.transpose()
    });
    registry
}
