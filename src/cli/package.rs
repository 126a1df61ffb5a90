//! What the Python package adds to the commands.

use std::path::Path;

use crate::report::Files;
use crate::{Network, Registry, Result};

/// How to run an optimizer in Python, where its own name does not say.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Defaults {
    /// The number format of an optimizer in Python [default: float32, or that of the file]
    #[arg(long, global = true, value_name = "FORMAT", value_parser = ["float64", "float32", "bfloat16", "float16"])]
    pub dtype: Option<String>,
    /// The shape of its parameters on a unit test [default: the first that it accepts]
    #[arg(long, global = true, value_name = "SHAPE", value_parser = ["vector", "matrix", "muon"])]
    pub layout: Option<String>,
    /// Its learning rate.
    #[arg(skip)]
    pub rate: Option<f64>,
}

/// The Python package. Names are the user's own arguments, never read from a file.
pub trait Package: Sync {
    /// The registry in which names may stand for optimizers in Python.
    fn registry(&self, defaults: &Defaults) -> Result<Registry>;

    /// The user's own network of this name, if there is one. Asked only after `registry`.
    fn network(&self, name: &str) -> Result<Option<Network>>;

    /// The name of `optimizer` with these defaults, and a registry that knows it. None if it is
    /// not in Python.
    fn variant(&self, optimizer: &str, defaults: &Defaults) -> Result<Option<(Registry, String)>>;

    /// The script of the counterexample or defect in `file`.
    fn script(&self, optimizer: &str, file: &Path) -> Result<String>;

    /// A script for each counterexample and defect among `files`.
    fn scripts(&self, optimizer: &str, files: &Files) -> Result<Files>;

    /// Keeps Python's own SQLite away from a database until the command ends.
    fn guard(&self, database: &Path, writes: bool) -> Result<()>;
}

/// Whether the name is an import path. No registered optimizer has a dot in its name.
pub(super) fn is_dotted(optimizer: &str) -> bool {
    optimizer.split(':').next().is_some_and(|name| name.contains('.'))
}
