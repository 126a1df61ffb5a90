use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::json;

use super::output::table;
use super::{Context, Output, bench, run};
use crate::error::ensure;
use crate::numeric::text::{brief, counted, exact};
use crate::report::rows_csv;
use crate::{Colour, Error, Query, Result, Row, Settings, limits, to_json};

const EXAMPLES: &str = "\
A filter may be given several times, and then any of its values passes. Patterns take * and ? as
wildcards. Here --seed, --diverged-below and --origin are filters too.

Examples:
  optgauntlet query --optimizer rprop --shape 'cliff*' --colour red
  optgauntlet query --value lr=1e-3..1e-1 --dimension 10 --csv > ten.csv
  optgauntlet query --optimizer sgd:lr=0.1 --tests quad_bowl --rerun";

/// Read experiments from a benchmark's database
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The database
    #[arg(long, default_value_os_t = Path::new(bench::FOLDER).join(bench::DATABASE), value_name = "FILE")]
    db: PathBuf,
    /// An optimizer (adam), a setup (adam:lr=1e-3) or a pattern ('ada*')
    #[arg(long, value_name = "PATTERN")]
    optimizer: Vec<String>,
    /// A hyper-parameter's value (lr=0.01) or range (lr=1e-4..1e-2)
    #[arg(long, value_name = "KEY=VALUE")]
    value: Vec<String>,
    /// A test's whole name
    #[arg(long, value_name = "PATTERN")]
    tests: Vec<String>,
    /// A test's name up to its colon
    #[arg(long, value_name = "PATTERN")]
    shape: Vec<String>,
    /// A noise, such as noiseless or gauss_add_low
    #[arg(long, value_name = "PATTERN")]
    noise: Vec<String>,
    /// A scale, such as normal or steep
    #[arg(long, allow_negative_numbers = true, value_name = "PATTERN")]
    scale: Vec<String>,
    /// A number of dimensions
    #[arg(long, value_name = "PATTERN")]
    dimension: Vec<String>,
    /// none, offset, scale or noise
    #[arg(long, value_name = "PATTERN")]
    drift: Vec<String>,
    /// red, violet, orange, yellow, green, blue or unscorable
    #[arg(long, alias = "color", value_name = "PATTERN")]
    colour: Vec<String>,
    /// Only results with this many runs
    #[arg(long, value_name = "N")]
    runs: Option<usize>,
    /// Only results with this many steps
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// At most this many rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print CSV
    #[arg(long, conflicts_with_all = ["json", "rerun"])]
    csv: bool,
    /// Print the trajectory of this row of the table
    #[arg(long, num_args = 0..=1, default_missing_value = "1", conflicts_with = "limit", value_name = "ROW")]
    rerun: Option<usize>,
    /// Which of that row's runs, from 0
    #[arg(long, default_value_t = 0, requires = "rerun", value_name = "N")]
    run: usize,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let database = context.database(&self.db, false)?;
        let query = Query {
            optimizers: self.optimizer,
            values: self.value,
            tests: self.tests,
            shapes: self.shape,
            noises: self.noise,
            scales: self.scale,
            dimensions: self.dimension,
            drifts: self.drift,
            colours: self.colour,
            runs: self.runs,
            steps: self.steps,
            seed: context.given.seed,
            diverged_below: context.given.diverged_below,
            origin: context.given.origin,
            limit: self.rerun.or(self.limit),
        };
        if self.csv {
            let (text, count) = rows_csv(&database, &query)?;
            return Ok(Output::new(&json!({ "count": count }), text));
        }
        let (mut rows, mut count) = (Vec::new(), 0);
        database.each_row(&query, |row| {
            count += 1;
            if self.rerun.map_or(count <= limits::PRINTED_ROWS.most, |wanted| count == wanted) {
                rows.push(row);
            }
            context.gauntlet.workers().check_interrupt()
        })?;
        if let Some(wanted) = self.rerun {
            ensure!(wanted > 0, "--rerun counts rows from 1");
            ensure!(
                count == wanted,
                "cannot rerun row {wanted}: the filters choose {}",
                counted(count, "row")
            );
            let run =
                context.gauntlet.rerun(&rows[0], self.run, context.registry, &context.names())?;
            return Ok(run::output(run));
        }
        let advise = |error| Error::Invalid(format!("{error}; add filters, --limit or --csv"));
        limits::PRINTED_ROWS.check(count).map_err(advise)?;
        let mut output = Output::new(&json!({ "count": count }), text(&rows));
        output.json["rows"] = rows.into_iter().map(|row| to_json(&row)).collect();
        Ok(output)
    }
}

/// Has a column for the settings only where they differ.
fn text(rows: &[Row]) -> String {
    let spelt = |Settings { seed, runs, steps, diverged_below, origin }: Settings| {
        let (below, origin) = (exact(diverged_below), exact(origin));
        format!("seed={seed},runs={runs},steps={steps},diverged_below={below},origin={origin}")
    };
    let shared = rows.iter().map(|row| row.settings).all_equal_value().ok();
    let width = if shared.is_some() { 7 } else { 8 };
    let header = [
        "row",
        "optimizer",
        "test",
        "colour",
        "median_score",
        "reference",
        "reference_lr",
        "settings",
    ];
    let lines = rows.iter().zip(1..).map(|(row, number): (&Row, usize)| {
        let cells = [
            number.to_string(),
            row.optimizer.clone(),
            row.test.clone(),
            row.colour.map_or("unscorable", Colour::name).to_owned(),
            row.median_score.map(brief).unwrap_or_default(),
            brief(row.reference.progress),
            brief(row.reference.lr),
            spelt(row.settings),
        ];
        cells.into_iter().take(width).collect()
    });
    match rows {
        [] => "No stored experiment passes the filters.".to_owned(),
        _ => format!(
            "{}\n{}{}",
            table([header.map(String::from)[..width].to_vec()].into_iter().chain(lines)),
            counted(rows.len(), "row"),
            shared.map(|settings| format!(", with {}", spelt(settings))).unwrap_or_default(),
        ),
    }
}
