use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use super::output::table;
use super::search::PoolChoice;
use super::{Context, Output};
use crate::attractor::{Basins, BasinsOptions, Bifurcation, BifurcationOptions, LongRunOptions};
use crate::numeric::text::parse;
use crate::report::attractors::{GRAPH_FILE, Section, dot, page};
use crate::report::{Folder, FolderKind};
use crate::{Error, Result, Setup};

const EXAMPLES: &str = "\
Examples:
  optgauntlet attractors rmsprop                            Under chaining, on the mild pool
  optgauntlet attractors adagrad:lr=0.1 --out long-run      With pictures and the state graph
  optgauntlet attractors adam --on quad_bowl                On one test, from many starts
  optgauntlet attractors momentum --on quad_bowl --vary lr  Where it loses stability";

/// Find where an optimizer's state ends up, and what it then scores
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// NAME[:key=value,...]
    optimizer: String,
    /// Write attractors.html here, and under chaining graph.dot
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Under chaining")]
    pool: PoolChoice,
    #[command(flatten)]
    relays: Relays,
    #[command(flatten)]
    one_test: OneTest,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Under chaining")]
struct Relays {
    /// How many relays to run [default: 96, or fewer in more dimensions]
    #[arg(long, value_name = "N")]
    runs: Option<usize>,
    /// How many links each has [default: 2000, or fewer in more dimensions or for a slow optimizer]
    #[arg(long, value_name = "N")]
    links: Option<usize>,
    /// Use the pool's tests of this many dimensions [default: its commonest number]
    #[arg(long, value_name = "N")]
    dims: Option<usize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "On one test")]
#[group(requires = "on", conflicts_with_all = ["pool", "tests", "runs", "links", "dims"])]
struct OneTest {
    /// Follow the optimizer on this test alone
    #[arg(long, value_name = "TEST")]
    on: Option<String>,
    /// How many starts to scatter [default: 256, or fewer under noise or in more dimensions]
    #[arg(long, value_name = "N")]
    starts: Option<usize>,
    /// The range of their coordinates [default: the test's features and a margin]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, value_name = "LOW,HIGH")]
    region: Vec<f64>,
    /// Start here, in place of scattered starts; may be repeated
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["starts", "region"], value_name = "X[,Y...]")]
    at: Vec<String>,
    /// How many steps a run gets to settle [default: 262144, or fewer in more dimensions]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Also find where the behaviour changes with this hyper-parameter
    #[arg(long, value_name = "KEY")]
    vary: Option<String>,
    /// Its range [default: 0 to 0.99 for a fraction, or else 1e-4 to 10]
    #[arg(
        long,
        value_delimiter = ',',
        allow_hyphen_values = true,
        requires = "vary",
        value_name = "LOW,HIGH"
    )]
    between: Vec<f64>,
    /// Its values, in place of a range
    #[arg(
        long,
        value_delimiter = ',',
        allow_hyphen_values = true,
        requires = "vary",
        conflicts_with = "between",
        value_name = "X,..."
    )]
    values: Vec<f64>,
}

#[derive(Serialize)]
struct OnOneTest {
    #[serde(flatten)]
    basins: Basins,
    bifurcation: Option<Bifurcation>,
}

fn pair(flag: &str, numbers: &[f64]) -> Result<Option<[f64; 2]>> {
    match *numbers {
        [] => Ok(None),
        [low, high] => Ok(Some([low, high])),
        _ => Err(Error::Invalid(format!("{flag} takes two numbers, as in {flag} 0.1,2"))),
    }
}

impl OneTest {
    fn follow(&self, context: &Context, setup: &Setup, test: &str) -> Result<OnOneTest> {
        let test = context.names().test(test)?;
        let point = |text: &String| text.split(',').map(|x| parse("--at", x)).try_collect();
        let runs = BasinsOptions {
            starts: self.starts,
            region: pair("--region", &self.region)?,
            at: self.at.iter().map(point).try_collect()?,
            steps: self.steps,
        };
        let between = pair("--between", &self.between)?;
        let bifurcation = self.vary.clone().map(|key| {
            let (values, runs) = (self.values.clone(), runs.clone());
            let options = BifurcationOptions { key, between, values, runs };
            context.gauntlet.bifurcation(setup, &test, &options)
        });
        let bifurcation = bifurcation.transpose()?;
        Ok(OnOneTest { basins: context.gauntlet.basins(setup, &test, &runs)?, bifurcation })
    }
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setup = context.registry.setup(&self.optimizer)?;
        let Relays { runs, links, dims } = self.relays;
        let options = LongRunOptions { runs, links, dims };
        options.check()?;
        self.out.as_deref().map(|out| FolderKind::Attractors.claim(out)).transpose()?;

        let (mut output, sections, graph) = if let Some(test) = &self.one_test.on {
            let found = self.one_test.follow(context, &setup, test)?;
            let sections = Section::on_one_test(&found.basins, found.bifurcation.as_ref());
            (Output::new(&found, setup.name()), sections, None)
        } else {
            let found = context.gauntlet.long_run(&setup, &self.pool.pool(context)?, &options)?;
            let sections = vec![Section::under_chaining(&found, &[])];
            (Output::new(&found, setup.name()), sections, Some(dot(&found)))
        };
        for Section { title, opening, rows, lines, .. } in &sections {
            let opening = opening.iter().map(|line| format!("{line}\n")).join("");
            let rows = table(rows.iter().cloned());
            output.text += &format!("\n\n{title}\n{opening}{rows}{}", lines.join("\n"));
        }
        if let Some(folder) = self.out {
            const PAGE: &str = "attractors.html";
            output.text += &format!("\n\nWrote {}", folder.join(PAGE).display());
            let seed = context.gauntlet.settings().seed;
            let mut files = vec![(PAGE.to_owned(), page(&setup.name(), seed, &sections)?.into())];
            files.extend(graph.map(|graph| (GRAPH_FILE.to_owned(), graph.into())));
            output.folders.push(Folder::new(FolderKind::Attractors, &folder, files));
        }
        Ok(output)
    }
}
