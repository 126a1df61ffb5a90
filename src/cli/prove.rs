use std::path::PathBuf;

use super::search::PoolChoice;
use super::{Context, Output};
use crate::report::proof;
use crate::{Failure, ProofOptions, Result, files};

/// Prove that no chain of any length breaks an optimizer
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet prove rmsprop:lr=0.001 --out proof.json
  optgauntlet prove adagrad:lr=0.01 --tests 'quad_bowl' --tests 'abs'
  optgauntlet prove momentum:lr=0.01,momentum=0.5 --find resonance --curvatures 0.2,20

Where there is no proof it says why, and the adversary searches from there.")]
pub(super) struct Arguments {
    /// NAME[:key=value,...]
    optimizer: String,
    #[command(flatten)]
    pool: PoolChoice,
    /// divergence, blowup, nonfinite or stall; or resonance, for stability on quadratic bowls [default: divergence]
    #[arg(long, value_name = "FAILURE")]
    find: Option<Failure>,
    /// The most steps in a primer
    #[arg(long, default_value_t = ProofOptions::default().max_steps, value_name = "N")]
    max_steps: usize,
    /// For resonance, the range of curvatures [default: that of the pool's quad_bowls]
    #[arg(long, value_name = "LEAST,GREATEST", value_parser = range, allow_hyphen_values = true)]
    curvatures: Option<[f64; 2]>,
    /// About how many steps on intervals the search may take
    #[arg(long, default_value_t = ProofOptions::default().budget, value_name = "N")]
    budget: usize,
    /// Save the proof here, if there is one
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

fn range(text: &str) -> Result<[f64; 2], &'static str> {
    let numbers: Option<Vec<f64>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    numbers.and_then(|numbers| numbers.try_into().ok()).ok_or("give two numbers, as in 0.2,20")
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setup = context.registry.setup(&self.optimizer)?;
        let options = ProofOptions {
            failure: self.pool.failure_or_default(self.find),
            max_steps: self.max_steps,
            curvatures: self.curvatures,
            budget: self.budget,
            ..ProofOptions::default()
        };
        options.check(self.pool.rules())?;
        self.out.as_deref().map(files::check_file).transpose()?;
        let attempt = context.gauntlet.prove(&setup, &self.pool.pool(context)?, &options)?;

        let mut output = Output::new(&attempt, proof::attempt(&attempt));
        match (self.out, &attempt.proof) {
            (Some(path), Some(proof)) => {
                output.text += &format!("\nSaved to {}.", path.display());
                output.files.push((path, proof.to_json().into()));
            }
            (Some(path), None) => {
                output.text += &format!("\nNothing was saved to {}.", path.display())
            }
            (None, _) => {}
        }
        Ok(output)
    }
}
