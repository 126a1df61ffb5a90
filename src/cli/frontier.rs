use std::path::PathBuf;

use super::networks::to_attack;
use super::output::table;
use super::search::SearchOrShocks;
use super::{Context, Output};
use crate::numeric::text::{brief, exact};
use crate::report::{frontier_chart, proof, prose};
use crate::{FrontierOptions, Result, files, to_json};

/// Find the largest value of a hyper-parameter at which no test or chain fails
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet frontier adam --vary lr --out adam-rates.svg
  optgauntlet frontier momentum:lr=0.01 --vary momentum --find resonance")]
pub(super) struct Arguments {
    /// NAME[:key=value,...]
    optimizer: String,
    /// The hyper-parameter
    #[arg(long, default_value = "lr", value_name = "KEY")]
    vary: String,
    /// The values to try [default: a wide grid, refined at both frontiers]
    #[arg(long, value_delimiter = ',', value_name = "X,...")]
    values: Vec<f64>,
    #[command(flatten)]
    search: SearchOrShocks,
    /// Save a plot here, as SVG
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setup = context.registry.setup(&self.optimizer)?;
        self.out.as_deref().map(files::check_svg).transpose()?;
        let (pool, attack, _) = self.search.resolved(context)?;
        let setup = match self.vary.trim().eq_ignore_ascii_case("lr") {
            true => setup,
            false => to_attack(context, &self.optimizer, setup, &pool)?,
        };
        attack.announce(&setup, &pool)?;
        let options = FrontierOptions {
            key: self.vary,
            values: self.values,
            attack,
            ..FrontierOptions::default()
        };
        let frontier = context.gauntlet.frontier(&setup, &pool, &options)?;
        let stability = context.gauntlet.stability_frontier(&setup, &pool, &frontier)?;

        let number = |number: Option<f64>| number.map(brief).unwrap_or_default();
        let header = [
            frontier.key.as_str(),
            "median score",
            "tests failing alone",
            "chains",
            &format!("worst {}", frontier.failure.measure()),
            if stability.is_some() { "stable on quadratic bowls" } else { "" },
        ]
        .map(String::from);
        let rows = frontier.points.iter().map(|point| {
            let stable = stability.as_ref().and_then(|all| all.standing_at(point.value));
            vec![
                exact(point.value),
                number(point.median_score),
                point.fails_alone.to_string(),
                point.standing.plain().to_owned(),
                number(point.worst_score),
                stable.map(|standing| standing.word().to_owned()).unwrap_or_default(),
            ]
        });
        let text = format!(
            "{}\n{}{}",
            table([header.to_vec()].into_iter().chain(rows)),
            prose::frontier(&frontier),
            stability.as_ref().map(|all| proof::stability(&frontier.key, all)).unwrap_or_default()
        );
        let mut output = Output::new(&frontier, text);
        output.json["stability"] = to_json(&stability);
        output.files.extend(self.out.map(|path| (path, frontier_chart(&frontier).into())));
        Ok(output)
    }
}
