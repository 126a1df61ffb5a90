//! What the Python package needs besides the public API. No promise covers it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use indexmap::IndexMap;

use crate::Result;
pub use crate::certificate::{folders_within, place_of_report};
pub use crate::check::{Snapshot, paths_on};
pub use crate::cli::certify::claim_report;
pub use crate::cli::package::{Defaults, Package};
pub use crate::cli::request::{Given, Request};
use crate::cli::{self, Caller, Host};
use crate::diagnosis::Diagnosis;
pub use crate::diagnosis::{Arm, Checkpoint, Outcome as ArmOutcome};
pub use crate::error::{Breakdown, BreakdownKind};
pub use crate::json::from_text as from_json;
pub use crate::network::{LiveModel, network_data};
pub use crate::optimizer::{Cost, Interface};
pub use crate::report::{Files, Folder, FolderKind};

/// What came of a request.
pub struct Outcome {
    /// What `--json` prints.
    pub json: String,
    /// What is printed otherwise.
    pub text: String,
    /// Those of a check or a report, without scripts.
    pub files: Files,
    /// Whether the command would exit 1.
    pub gate_failed: bool,
    /// Whether this is only what there was when it was interrupted.
    pub is_partial: bool,
}

/// Runs a command, and saves the files that it was asked for. Setting `interrupt` ends it.
pub fn execute(
    request: Request,
    package: &dyn Package,
    interrupt: Arc<AtomicBool>,
) -> Result<Outcome> {
    let (host, caller) = (Host::Python(package), Caller::Library(interrupt));
    let output = cli::carry_out(&request.matches()?, host, caller)?.whole();
    Ok(Outcome {
        json: output.json.to_string(),
        text: output.text,
        files: output.kept,
        gate_failed: output.gate_failed,
        is_partial: output.is_partial,
    })
}

/// Trains the arms of `diagnose`. It saves nothing.
pub fn diagnose(checkpoint: &mut dyn Checkpoint) -> Result<Outcome> {
    let diagnosis = Diagnosis::of(checkpoint)?;
    Ok(Outcome {
        json: crate::to_json(&diagnosis).to_string(),
        text: diagnosis.lines().join("\n"),
        files: diagnosis.files()?,
        gate_failed: false,
        is_partial: false,
    })
}

/// Runs the `optgauntlet` program, and returns its exit status.
pub fn main(arguments: Vec<OsString>, package: &dyn Package) -> u8 {
    cli::program(arguments, Host::Python(package))
}

/// Replaces a file that the user named, in one step.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    crate::files::write(path, contents)
}
