use std::path::PathBuf;

use super::{Context, Output};
use crate::Result;
use crate::report::proof;

/// Check a proof, and exit with 1 if it is wrong or was altered
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  optgauntlet verify proof.json

The file's own tests, threshold and origin are used, whatever the options give.")]
pub(super) struct Arguments {
    /// A file that `prove` or `certify` wrote
    #[arg(value_name = "FILE")]
    path: PathBuf,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let verification = context.gauntlet.verify(&self.path, context.registry)?;
        let output = Output::new(&verification, proof::verification(&verification));
        Ok(Output { gate_failed: !verification.valid, ..output })
    }
}
