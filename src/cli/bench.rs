use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use super::output::table;
use super::{Context, Output};
use crate::numeric::text::counted;
use crate::report::{ColourMap, Folder, FolderKind, Palette, Rerun, ties};
use crate::store::Ranking;
use crate::{Colour, ColourCounts, Error, Result, Settings, Setup, limits};

pub(super) const FOLDER: &str = "optgauntlet-bench";
pub(super) const DATABASE: &str = "experiments.db";

const EXAMPLES: &str = "\
Examples:
  optgauntlet bench                                   The paper's grid
  optgauntlet bench --paper adam:lr=1e-5..1e-1        The same with rows for Adam
  optgauntlet bench lion:lr=1e-4..1@2,beta1=0.5/0.9   Two rates a decade, by two betas
  optgauntlet bench --shard 3/8 --db shard-3.db       One job of eight";

/// Score many setups on many tests, and draw the colour maps
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// NAME[:key=values,...], where values are A/B/C or LOW..HIGH [default: the paper's grid]
    optimizers: Vec<String>,
    /// A file of such sweeps, one a line
    #[arg(long, value_name = "FILE")]
    sweep: Vec<PathBuf>,
    /// Run the paper's grid as well
    #[arg(long)]
    paper: bool,
    /// Only tests that match, with * and ? as wildcards
    #[arg(long, value_name = "PATTERN")]
    tests: Vec<String>,
    /// Runs of each test
    #[arg(long, default_value_t = Settings::default().runs, value_name = "N")]
    runs: usize,
    /// Steps of each run
    #[arg(long, default_value_t = Settings::default().steps, value_name = "N")]
    steps: usize,
    /// The database, whose results are reused [default: DIR/experiments.db]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Where to write the maps, figures and tables
    #[arg(long, default_value = FOLDER, value_name = "DIR")]
    out: PathBuf,
    /// Run part I of N, counting from 1, and draw no maps
    #[arg(long, value_name = "I/N")]
    shard: Option<String>,
    /// The colours of the PNG and SVG maps
    #[arg(long, value_enum, default_value_t)]
    palette: Palette,
    /// Experiments that the caller has just computed and merged into the database, which count as
    /// new. The Python package does so with an executor.
    #[arg(long, hide = true, default_value_t = 0, value_name = "N")]
    already_computed: usize,
    /// Run nothing, and say whether the database lacks anything.
    #[arg(long, hide = true)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Summary {
    setups: usize,
    tests: usize,
    experiments: usize,
    computed: usize,
    colours: ColourCounts,
    unscorable_tests: usize,
    settings: Settings,
    optimizers: Vec<Ranking>,
    database: String,
}

/// How many tests to skip, and the stride.
fn parse_shard(text: &str) -> Result<(usize, usize)> {
    let numbers = text.split('/').map(|number| number.trim().parse::<usize>().ok()).collect_tuple();
    match numbers {
        Some((Some(part), Some(parts))) if (1..=parts).contains(&part) => Ok((part - 1, parts)),
        _ => Err(Error::Invalid(format!(
            "--shard takes I/N with I from 1 to N, as in 3/8, not `{text}`"
        ))),
    }
}

impl Arguments {
    fn setups(&self, Context { registry, .. }: &Context) -> Result<Vec<Setup>> {
        let is_default = self.optimizers.is_empty() && self.sweep.is_empty();
        let sweeps = itertools::chain!(
            (self.paper || is_default).then(|| registry.paper_grid()),
            self.sweep.iter().map(|path| registry.sweep_file(path)),
            self.optimizers.iter().map(|text| registry.sweep(text)),
        );
        let mut setups = Vec::new();
        for sweep in sweeps {
            setups.extend(sweep?);
            limits::SETUPS.check(setups.len())?;
        }
        Ok(setups)
    }

    pub fn execute(self, context: &Context) -> Result<Output> {
        let (runs, steps) = (self.runs, self.steps);
        let gauntlet = context.gauntlet.with_settings(Settings {
            runs,
            steps,
            ..context.gauntlet.settings()
        })?;
        let (skipped, stride) = self.shard.as_deref().map_or(Ok((0, 1)), parse_shard)?;
        let setups = self.setups(context)?;
        let slowest = setups.iter().max_by_key(|setup| setup.abilities().pace);
        let suite = slowest.map_or_else(|| context.suite(), |setup| context.suite_for(setup))?;
        let tests =
            if self.tests.is_empty() { suite.tests() } else { suite.matching(&self.tests)? };
        let tests = tests.into_iter().skip(skipped).step_by(stride).collect_vec();
        if self.shard.is_none() {
            FolderKind::Benchmark.claim(&self.out)?;
        }
        let path = self.db.unwrap_or_else(|| self.out.join(DATABASE));
        let mut database = context.database(&path, true)?;
        if self.dry_run {
            let lacks = gauntlet.lacks(&mut database, &setups, &tests)?;
            let plan = serde_json::json!({
                "lacks": lacks,
                "database": path.to_string_lossy(),
                "suite": suite.name(),
            });
            return Ok(Output::new(&plan, String::new()));
        }
        let benchmark = gauntlet.bench(&mut database, &setups, &tests)?;

        let summary = Summary {
            setups: benchmark.setups.len(),
            tests: benchmark.tests.len(),
            experiments: benchmark.setups.len() * benchmark.tests.len(),
            computed: benchmark.computed.saturating_add(self.already_computed),
            colours: benchmark.colours(),
            unscorable_tests: benchmark
                .references
                .iter()
                .filter(|tuned| !tuned.is_scorable())
                .count(),
            settings: benchmark.settings,
            optimizers: benchmark.rankings(),
            database: path.display().to_string(),
        };
        let mut output = Output::new(&summary, summary.text());
        if self.shard.is_none() {
            let map = ColourMap::new(&benchmark, &gauntlet.row_scores(&benchmark, &setups)?);
            let suite = context.suite_argument.map(|suite| suite.to_string_lossy());
            let mut kinds = vec![
                ("Map", map.pictures(self.palette)?),
                ("Figure", Vec::from_iter(map.rate_figure(&setups))),
                ("Table", map.family_tables(&summary.optimizers)?),
            ];
            let beside = kinds.iter().flat_map(|(_, files)| files).map(|(name, _)| &name[..]);
            let rerun = Rerun { suite: suite.as_deref() };
            let page = map.page(&setups, &summary.optimizers, &rerun, beside.collect())?;
            kinds.insert(0, ("Map", vec![("index.html".to_owned(), page.into_bytes())]));
            for (kind, files) in &kinds {
                for (name, _) in files {
                    output.text += &format!("\n{kind}: {}", self.out.join(name).display());
                }
            }
            let files = kinds.into_iter().flat_map(|(_, files)| files).collect();
            output.folders.push(Folder::new(FolderKind::Benchmark, &self.out, files));
        }
        Ok(output)
    }
}

impl Summary {
    fn text(&self) -> String {
        let percent = |share: f64| format!("{:5.1}%", 100.0 * share);
        let colours = Colour::ALL.map(|colour| {
            let share = self.colours.of(colour) as f64 / self.colours.total().max(1) as f64;
            vec![colour.to_string(), percent(share), colour.meaning().to_owned()]
        });
        let rankings = self.optimizers.iter().map(|ranking| {
            let sensitivity = ranking.sensitivity.map(percent).unwrap_or_default();
            vec![
                ranking.best_setup.clone(),
                percent(ranking.best_share),
                sensitivity,
                ties(ranking),
            ]
        });
        let header =
            ["best setup", "green or blue", "sensitivity to tuning"].map(String::from).to_vec();
        format!(
            "{} on {} ({} unscorable): {}, {} of them new.\n\n{}\n{}\nDatabase: {}",
            counted(self.setups, "setup"),
            counted(self.tests, "test"),
            self.unscorable_tests,
            counted(self.experiments, "experiment"),
            indicatif::HumanCount(self.computed as u64),
            table(colours),
            table([header].into_iter().chain(rankings)),
            self.database,
        )
    }
}
