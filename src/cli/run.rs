use std::path::PathBuf;

use itertools::Itertools;

use super::output::table;
use super::{Context, Output};
use crate::numeric::text::{brief, exact, rounded};
use crate::report::run_picture;
use crate::{Result, Run, Settings, files};

/// Print one run of an optimizer on a test
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  optgauntlet run adam:lr=0.1 cliff:noise=gauss_add_normal --steps 20"
)]
pub(super) struct Arguments {
    /// NAME[:key=value,...]
    optimizer: String,
    /// SHAPES[:option,...]
    test: String,
    /// How many steps to take
    #[arg(long, default_value_t = Settings::default().steps, value_name = "N")]
    steps: usize,
    /// Which of the test's runs to print, from 0
    #[arg(long, default_value_t = 0, value_name = "N")]
    run: u64,
    /// Print the run that ends worst, of the first --runs
    #[arg(long, conflicts_with = "run")]
    worst: bool,
    /// How many runs the reference is the median of
    #[arg(long, default_value_t = Settings::default().runs, value_name = "N")]
    runs: usize,
    /// Draw the run over its test, as an SVG file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let (setup, test) =
            (context.registry.setup(&self.optimizer)?, context.names().test(&self.test)?);
        let gauntlet = context.gauntlet.with_settings(Settings {
            steps: self.steps,
            runs: self.runs,
            ..context.gauntlet.settings()
        })?;
        self.out.as_deref().map_or(Ok(()), files::check_svg)?;
        let mut run = gauntlet.run(&setup, &test, self.run)?;
        for number in (1..self.runs as u64).filter(|_| self.worst) {
            let other = gauntlet.run(&setup, &test, number)?;
            run = std::cmp::min_by(run, other, |a, b| a.progress.total_cmp(&b.progress));
        }
        let files = Vec::from_iter(self.out.map(|path| (path, run_picture(&run).into_bytes())));
        Ok(Output { files, ..output(run) })
    }
}

pub(super) fn output(mut run: Run) -> Output {
    let number = |number: f64| exact(rounded(number, 6));
    let rows = run.trajectory.iter().map(|moment| {
        vec![
            moment.step.to_string(),
            number(moment.loss),
            moment.x.iter().copied().map(number).join(" "),
        ]
    });
    let header = ["step", "loss", "x"].map(String::from).to_vec();
    let text = format!(
        "{}\n{} on {}: progress {}, {}.{}",
        table([header].into_iter().chain(rows)),
        run.optimizer,
        run.test,
        brief(run.progress),
        run.score.map_or("unscorable".to_owned(), |score| format!("score {}", brief(score))),
        run.stopped.as_ref().map(|why| format!(" It ended early: {why}.")).unwrap_or_default(),
    );
    let trajectory = Some(std::mem::take(&mut run.trajectory));
    let mut output = Output::new(&run, text);
    output.json.as_object_mut().and_then(|fields| fields.remove("trajectory"));
    Output { trajectory, ..output }
}
