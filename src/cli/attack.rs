use std::path::PathBuf;

use super::search::Search;
use super::{Context, Output};
use crate::report::prose;
use crate::{Result, files, json};

/// Search for a chain of tests that breaks an optimizer
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet attack adam --out adam.json
  optgauntlet attack momentum:lr=0.01 --find resonance
  optgauntlet attack adam --pool extreme --find spike
  optgauntlet attack rmsprop --tests 'cliff*' --links 3")]
pub(super) struct Arguments {
    /// NAME[:key=value,...]
    optimizer: String,
    #[command(flatten)]
    search: Search,
    /// Save the shrunk counterexample here, if there is one
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let (setup, options) = (context.registry.setup(&self.optimizer)?, self.search.options()?);
        self.out.as_deref().map(files::check_file).transpose()?;
        let attack = context.gauntlet.attack(&setup, &self.search.pool.pool(context)?, &options)?;

        let mut output = Output::new(&attack, prose::attack(&attack));
        match (self.out, &attack.counterexample) {
            (Some(path), Some(counterexample)) => {
                output.text += &format!("\nSaved to {}.", path.display());
                output.files.push((path, json::to_text(counterexample).into()));
            }
            (Some(path), None) => {
                output.text += &format!("\nNothing was saved to {}.", path.display())
            }
            (None, _) => {}
        }
        Ok(output)
    }
}
