use std::path::PathBuf;

use super::{Context, Output};
use crate::certificate::is_in_python;
use crate::check::{DEFECTS_FOLDER, Reference};
use crate::report::check::in_full;
use crate::report::{Folder, FolderKind};
use crate::{CheckOptions, Defect, Law, Result};

/// Find out in seconds whether an optimizer's code is right
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet check adamw
  optgauntlet check my_package.MyAdam --like adam --out found
  optgauntlet check my_package.Muon --claims commutes_with_flattening --expect 'runs/scalar'
  optgauntlet check my_package.Lion --snapshot lion.json --update

Exits 1 on a defect that was not expected, or a change since the snapshot.")]
pub(super) struct Arguments {
    /// NAME[:key=value,...]
    optimizer: String,
    /// An optimizer that it should follow. That takes over its values, except those given here
    #[arg(long, value_name = "OPT")]
    like: Option<String>,
    /// A trait that it should have: scale_invariant, decoupled_decay, independent_tensors, commutes_with_transposing or commutes_with_flattening; or a habit that it should work with: tensor_rate, copying, loss_scaling, wrapping, sharding or compiling
    #[arg(long, value_name = "TRAIT", value_delimiter = ',', value_parser = Law::claimed)]
    claims: Vec<Law>,
    /// Try the habits sharding and compiling too, without claiming them
    #[arg(long)]
    slow_habits: bool,
    /// Accept the defect with this key; * is a wildcard
    #[arg(long, value_name = "KEY")]
    expect: Vec<String>,
    /// Compare its moves with those in this file
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,
    /// Write the snapshot instead
    #[arg(long, requires = "snapshot")]
    update: bool,
    #[arg(long, requires = "snapshot", hide = true)]
    snapshot_only: bool,
    /// How many random scenarios follow the fixed ones [default: 16, or 8 for a slow optimizer]
    #[arg(long, value_name = "N")]
    budget: Option<usize>,
    /// Save the result and each defect's file here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// The keys of the values that the name of a `like` gives.
pub(super) fn pinned(name: &str) -> Vec<String> {
    let given = name.split_once(':').map_or("", |(_, values)| values).split(',');
    given.filter_map(|pair| Some(pair.split_once('=')?.0.trim().to_ascii_lowercase())).collect()
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let Self { claims, slow_habits, expect, snapshot, update, snapshot_only, budget, .. } =
            self;
        let options = CheckOptions {
            like: None,
            claims,
            slow_habits,
            expect,
            budget,
            snapshot,
            update,
            snapshot_only,
        };
        let setup = context.registry.supervised(&self.optimizer)?;
        let reference = |name| {
            context.registry.supervised(name).map(|setup| Reference { setup, pinned: pinned(name) })
        };
        let like = self.like.as_deref().map(reference).transpose()?;
        self.out.as_deref().map(|out| FolderKind::Check.claim(out)).transpose()?;
        let check = context.gauntlet.check_beside(&setup, like.as_ref(), &options)?;

        let mut output = Output {
            gate_failed: !check.passed,
            kept: check.files(),
            ..Output::new(&check, in_full(&check))
        };
        match self.out {
            Some(folder) => {
                let place = folder.join(if check.defects.is_empty() {
                    "check.json"
                } else {
                    DEFECTS_FOLDER
                });
                output.text += &format!("\n\nWrote {}", place.display());
                output.folders.push(Folder {
                    scripts_of: is_in_python(&check.facts).then_some(check.optimizer),
                    ..Folder::new(FolderKind::Check, &folder, output.kept.clone())
                });
            }
            None if !context.returns_files() && check.defects.iter().any(Defect::fails_check) => {
                output.text += "\n\nTo save what shows each defect, add --out DIR. To accept one, add --expect KEY.";
            }
            None => {}
        }
        Ok(output)
    }
}
