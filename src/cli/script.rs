use std::path::PathBuf;

use serde_json::json;

use super::networks::NetworkChoice;
use super::package::is_dotted;
use super::replay::Replayer;
use super::{Context, Output};
use crate::error::ensure;
use crate::{Error, Result};

/// Print a counterexample or a defect as a Python script that stands alone
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  optgauntlet script found/defects/runs-empty.json --optimizer my_package.MyAdam > bug.py

It needs the Python package. The number format and the rate are those that `replay` would use.")]
pub(super) struct Arguments {
    /// A counterexample's or a defect's file
    file: PathBuf,
    /// The import path of an optimizer in Python
    #[arg(long, value_name = "OPT")]
    optimizer: String,
    #[command(flatten)]
    networks: NetworkChoice,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let Self { file, optimizer, networks } = &self;
        let package = context.package.ok_or_else(|| {
            Error::Invalid(
                "scripts need the Python package, and this program was built without it; install that with pip, and run its `optgauntlet script`".to_owned(),
            )
        })?;
        ensure!(
            is_dotted(optimizer),
            "`{optimizer}` is built in; scripts are for optimizers written in Python"
        );
        // The replay refuses a bad file. Its verdict is not used, so any `like` will do.
        let given = Some(&optimizer[..]);
        let (_, defaults) = Replayer::new(context, given, given, networks).file(file)?;
        let variant = package.variant(optimizer, &defaults)?;
        let script = package.script(variant.as_ref().map_or(optimizer, |(_, name)| name), file)?;
        Ok(Output::new(&json!({ "script": script }), script))
    }
}
