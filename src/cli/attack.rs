use std::path::PathBuf;

use itertools::Itertools;

use super::networks::to_attack;
use super::search::SearchOrShocks;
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
  optgauntlet attack adam --pool networks
  optgauntlet attack rmsprop --tests 'cliff*' --links 3")]
pub(super) struct Arguments {
    /// NAME[:key=value,...]
    optimizer: String,
    #[command(flatten)]
    search: SearchOrShocks,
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
        let setup = context.registry.setup(&self.optimizer)?;
        check_min_score(self.min_score)?;
        self.out.as_deref().map(files::check_file).transpose()?;
        let (pool, options, names_failure) = self.search.resolved(context)?;
        let (gauntlet, setup) =
            (&context.gauntlet, to_attack(context, &self.optimizer, setup, &pool)?);
        options.announce(&setup, &pool)?;
        let attacks = match pool.rules().trains && !names_failure {
            true => gauntlet.attack_in_every_way(&setup, &pool, &options)?,
            false => vec![gauntlet.attack(&setup, &pool, &options)?],
        };

        let (attack, others) = (&attacks[0], &attacks[1..]);
        let mut output = Output::new(attack, attacks.iter().map(prose::attack).join("\n\n"));
        if !others.is_empty() {
            let findings = attacks.iter().flat_map(|attack| &attack.findings);
            output.json["findings"] = to_json(&findings.collect_vec());
            output.json["others"] =
                others.iter().map(|other| (other.failure.to_string(), to_json(other))).collect();
        }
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
            let gate = Gate::on_attack(gauntlet, &setup, attack, others, self.min_score)?;
            output.text += &format!("\n{}", prose::gate(&gate));
            (output.json["gate"], output.gate_failed) = (to_json(&gate), !gate.passed);
        }
        Ok(output)
    }
}
