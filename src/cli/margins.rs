use itertools::Itertools;

use super::networks::{NetworkChoice, names_rate};
use super::output::table;
use super::side_by_side::SideBySide;
use super::{Context, Output};
use crate::error::ensure;
use crate::report::FolderKind;
use crate::report::margins::{
    advice, document, explanation, files, less_to_lose, repair_rows, rows, sentences, setting,
};
use crate::{ComparedMargins, MarginOptions, Result, Setup, Stress};

/// Measure how hard training must be disturbed before an optimizer loses by it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet margins adamw:beta2=0.95,clip=1
  optgauntlet margins lion --stress spike,rate --against adam
  optgauntlet margins torch.optim.AdamW torch.optim.AdamW:beta2=0.95 --out compared")]
#[command(mut_arg("network", |flag| flag.help(
    "A built-in network, or in Python the import path of a Network [default: language_model]"
)))]
pub(super) struct Arguments {
    #[command(flatten)]
    given: SideBySide,
    /// How to disturb the runs, by a dose d [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    stress: Vec<Stress>,
    #[command(flatten)]
    network: NetworkChoice,
    /// The yardstick for strengths and weaknesses [default: adamw]
    #[arg(long, value_name = "OPTIMIZER")]
    against: Option<String>,
    /// Runs at each dose [default: 3]
    #[arg(long, value_name = "N")]
    seeds: Option<usize>,
    /// Do not try clipping and the betas
    #[arg(long)]
    no_repairs: bool,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setups = self.given.setups(context, FolderKind::Margins)?;
        let against = self.against.as_ref().map(|name| context.registry.setup(name)).transpose()?;
        let mut networks = self.network.given(context)?;
        ensure!(networks.len() < 2, "margins are measured on one network at a time");
        // A rate that was meant for another model says nothing on a built-in one.
        let is_own = networks.iter().any(|network| !network.is_built_in());
        let keeps_rate = |text: &str, setup: &Setup| is_own && names_rate(text, setup);
        let options = MarginOptions {
            stresses: self.stress,
            network: networks.pop(),
            seeds: self.seeds,
            keeps_rate: false,
            against_keeps_rate: (self.against.zip(against.as_ref()))
                .is_some_and(|(text, setup)| keeps_rate(&text, setup)),
            against,
            explains: true,
            explains_all: self.given.out.is_some(),
            repairs: !self.no_repairs,
        };
        let gauntlet = context.gauntlet.remembering_runs();
        let measure = |(text, setup): (&String, &Setup)| {
            let keeps_rate = keeps_rate(text, setup);
            gauntlet.margins(setup, &MarginOptions { keeps_rate, ..options.clone() })
        };
        let all: Vec<ComparedMargins> =
            self.given.optimizers.iter().zip(&setups).map(measure).try_collect()?;

        let findings = all
            .iter()
            .map(|own| sentences(own).into_iter().chain(less_to_lose(own)).join("\n"))
            .join("\n\n");
        let mut text = format!("{findings}\n\n{}\n{}\n", table(rows(&all)), setting(&all[0].own));
        for each in &all {
            let lines = explanation(each).into_iter().chain(advice(each)).join("\n");
            if !lines.is_empty() {
                text += &format!("\n{lines}\n{}", table(repair_rows(each)));
            }
        }
        self.given.output(FolderKind::Margins, document(&all), text, || files(&all))
    }
}
