//! A Python `Host`, as the commands see it.

use std::path::Path;
use std::sync::OnceLock;

use optgauntlet::bindings::{Defaults, Files, Package};
use optgauntlet::{Network, Registry, Result};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::failure::Stop;
use crate::network::PythonModel;
use crate::registry::registry;

pub struct PythonPackage {
    pub host: Py<PyAny>,
    pub stop: Stop,
    /// That of the command's arguments, once it has begun.
    pub resolver: OnceLock<Py<PyAny>>,
}

pub fn files_to<'py>(py: Python<'py>, files: &Files) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    files
        .iter()
        .try_for_each(|(name, contents)| dict.set_item(name, PyBytes::new(py, contents)))?;
    Ok(dict)
}

pub fn files_from(dict: &Bound<PyDict>) -> PyResult<Files> {
    dict.iter().map(|(name, contents)| Ok((name.extract()?, contents.extract()?))).collect()
}

impl PythonPackage {
    fn calling<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        self.stop.calling(|py| call(self.host.bind(py)))
    }
}

impl Package for PythonPackage {
    fn registry(&self, Defaults { dtype, layout, .. }: &Defaults) -> Result<Registry> {
        self.calling(|host| {
            let resolver = host.call_method1("begin", (dtype, layout))?;
            self.resolver.get_or_init(|| resolver.clone().unbind());
            Ok(registry(resolver.unbind(), self.stop.clone()))
        })
    }

    fn network(&self, name: &str) -> Result<Option<Network>> {
        let Some(resolver) = self.resolver.get() else { return Ok(None) };
        let model = self.stop.calling(|py| {
            let model = resolver.bind(py).call_method1("network", (name,))?;
            (!model.is_none()).then(|| PythonModel::new(model, &self.stop)).transpose()
        })?;
        model.map(Network::new).transpose()
    }

    fn variant(&self, optimizer: &str, defaults: &Defaults) -> Result<Option<(Registry, String)>> {
        let Defaults { dtype, layout, rate } = defaults;
        let variant: Option<(Py<PyAny>, String)> = self.calling(|host| {
            host.call_method1("variant", (optimizer, dtype, layout, rate))?.extract()
        })?;
        Ok(variant.map(|(resolver, name)| (registry(resolver, self.stop.clone()), name)))
    }

    fn script(&self, optimizer: &str, file: &Path) -> Result<String> {
        self.calling(|host| host.call_method1("script", (optimizer, file))?.extract())
    }

    fn scripts(&self, optimizer: &str, files: &Files) -> Result<Files> {
        self.calling(|host| {
            let scripts = host.call_method1("scripts", (optimizer, files_to(host.py(), files)?))?;
            files_from(scripts.cast()?)
        })
    }

    fn guard(&self, database: &Path, writes: bool) -> Result<()> {
        self.calling(|host| host.call_method1("guard", (database, writes)).map(drop))
    }
}
