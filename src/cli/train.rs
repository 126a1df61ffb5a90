use itertools::Itertools;

use super::networks::NetworkChoice;
use super::output::table;
use super::side_by_side::SideBySide;
use super::{Context, Output};
use crate::report::FolderKind;
use crate::report::training::{
    comparison_rows, document, files, network_rows, rate_rows, sentences,
};
use crate::{Result, TrainOptions, Training};

/// Train small real networks at many rates, beside tuned AdamW
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet train lion
  optgauntlet train adam momentum lion --out compared
  optgauntlet train torch.optim.Muon --network transformer --rates 0.003,0.01,0.03")]
pub(super) struct Arguments {
    #[command(flatten)]
    given: SideBySide,
    #[command(flatten)]
    networks: NetworkChoice,
    /// The rates to try [default: two in each decade from 1e-5 to 10, and its own]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, value_name = "X,...")]
    rates: Vec<f64>,
    /// Runs at each rate [default: 5, or fewer for a slow optimizer or network]
    #[arg(long, value_name = "N")]
    seeds: Option<usize>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setups = self.given.setups(context, FolderKind::Training)?;
        let networks = self.networks.given(context)?;
        // Optimizers side by side meet the same seeds, and so one yardstick.
        let fewest =
            setups.iter().map(|setup| setup.abilities().pace.on_networks(&networks).seeds).min();
        let options = TrainOptions {
            networks,
            rates: self.rates,
            seeds: self.seeds.or(fewest),
            ..TrainOptions::default()
        };
        let gauntlet = context.gauntlet.remembering_scores();
        let trainings: Vec<Training> =
            setups.iter().map(|setup| gauntlet.train(setup, &options)).try_collect()?;

        let text = match &trainings[..] {
            [training] => format!(
                "{}\n{}\n\n{}\nFinal held-out loss by rate:\n{}",
                training.optimizer,
                sentences(training).join("\n"),
                table(network_rows(training)),
                table(rate_rows(training))
            ),
            several => {
                let each = several
                    .iter()
                    .map(|own| format!("\n{}\n{}", own.optimizer, table(network_rows(own))));
                format!("{}{}", table(comparison_rows(several)), each.format(""))
            }
        };
        self.given.output(FolderKind::Training, document(&trainings), text, || files(&trainings))
    }
}
