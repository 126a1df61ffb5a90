use std::path::PathBuf;

use itertools::Itertools;

use super::networks::{NetworkChoice, names_rate};
use super::output::table;
use super::{Context, Output};
use crate::error::ensure;
use crate::report::margins::{
    advice, document, explanation, files, less_to_lose, repair_rows, rows, sentences, setting,
};
use crate::report::{Folder, FolderKind};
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
    /// NAME[:key=value,...]; several are compared side by side
    #[arg(required = true)]
    optimizers: Vec<String>,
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
    /// Save a page, a figure, tables and the JSON here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setups: Vec<Setup> =
            self.optimizers.iter().map(|name| context.registry.setup(name)).try_collect()?;
        let against = self.against.as_ref().map(|name| context.registry.setup(name)).transpose()?;
        self.out.as_deref().map(|out| FolderKind::Margins.claim(out)).transpose()?;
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
            explains_all: self.out.is_some(),
            repairs: true,
        };
        let gauntlet = context.gauntlet.remembering_runs();
        let measure = |(text, setup): (&String, &Setup)| {
            let keeps_rate = keeps_rate(text, setup);
            gauntlet.margins(setup, &MarginOptions { keeps_rate, ..options.clone() })
        };
        let all: Vec<ComparedMargins> =
            self.optimizers.iter().zip(&setups).map(measure).try_collect()?;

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
        let mut output = Output { json: document(&all), text, ..Output::default() };
        if let Some(folder) = self.out {
            output.folders.push(Folder::new(FolderKind::Margins, &folder, files(&all)?));
            output.text += &format!("\nWrote {}", folder.join("margins.html").display());
        }
        Ok(output)
    }
}
