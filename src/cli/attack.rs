use std::path::PathBuf;

use super::search::Search;
use super::{Context, Output};
use crate::certificate::check_min_score;
use crate::report::prose;
use crate::{CertifyOptions, Gate, Result, files, json, to_json};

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
    /// Exit 1 unless chains were tried, nothing failed, and the median score reaches --min-score
    #[arg(long)]
    require: bool,
    /// The least median score that --require accepts
    #[arg(long, default_value_t = CertifyOptions::default().min_score, allow_hyphen_values = true, requires = "require", value_name = "SCORE")]
    min_score: f64,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let (setup, options) = (context.registry.setup(&self.optimizer)?, self.search.options()?);
        check_min_score(self.min_score)?;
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
        if self.require {
            let gate = Gate::on_attack(&context.gauntlet, &setup, &attack, self.min_score)?;
            output.text += &format!("\n{}", prose::gate(&gate));
            (output.json["gate"], output.gate_failed) = (to_json(&gate), !gate.passed);
        }
        Ok(output)
    }
}
