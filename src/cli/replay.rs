use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;

use super::{Context, Output};
use crate::chain::Criterion;
use crate::error::ensure;
use crate::report::prose;
use crate::{Counterexample, Failure, Replay, Result, Setup, Suite};

/// Run a counterexample again, or all those in a folder
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet replay adam.json
  optgauntlet replay optgauntlet-adam/counterexamples --optimizer adam:beta2=0.95

A file's own seed, origin and threshold are used unless the options give others.")]
pub(super) struct Arguments {
    /// A counterexample's file, or a folder of them
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// Run this optimizer in place of the one that the file names
    #[arg(long, value_name = "OPT")]
    optimizer: Option<String>,
}

#[derive(Serialize)]
struct Replayed {
    file: String,
    optimizer: String,
    failure: Failure,
    /// What is measured, and where failing begins.
    criterion: Criterion,
    /// The score under which the probe fails, if its score decides.
    least_score: Option<f64>,
    #[serde(flatten)]
    replay: Replay,
    /// Whether the score has the bits that the file records, if it records any for this setup.
    same_as_recorded: Option<bool>,
}

#[derive(Serialize)]
struct Folder {
    /// Whether any chain fails.
    failed: bool,
    replays: Vec<Replayed>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setup =
            self.optimizer.as_deref().map(|name| context.registry.setup(name)).transpose()?;
        let names = context.names();
        if !self.path.is_dir() {
            let (replayed, text) = replay(context, &names, setup.as_ref(), &self.path)?;
            return Ok(Output::new(&replayed, text));
        }
        let paths = Counterexample::files_in(&self.path)?;
        ensure!(
            !paths.is_empty(),
            "{} holds no counterexamples (.json files)",
            self.path.display()
        );
        let results = paths.iter().map(|path| replay(context, &names, setup.as_ref(), path));
        let (replays, texts): (Vec<Replayed>, Vec<String>) = results.collect::<Result<_>>()?;
        let failing = replays.iter().filter(|replayed| replayed.replay.failed).count();
        let blocks = replays
            .iter()
            .zip(texts)
            .map(|(replayed, text)| format!("{}\n{text}", replayed.file))
            .join("\n\n");
        let text = format!("{blocks}\n\n{failing} of {} fail.", replays.len());
        Ok(Output::new(&Folder { failed: failing > 0, replays }, text))
    }
}

fn replay(
    context: &Context,
    names: &Suite,
    setup: Option<&Setup>,
    path: &Path,
) -> Result<(Replayed, String)> {
    let counterexample = Counterexample::load(path, names)?;
    let in_file = |error: crate::Error| error.within(path.display());
    let setup = setup
        .cloned()
        .map_or_else(|| counterexample.setup(context.registry), Ok)
        .map_err(in_file)?;
    let settings = context.given.over(counterexample.settings);
    let gauntlet = context.gauntlet.with_settings(settings).map_err(in_file)?;
    let replay = gauntlet.replay(&setup, &counterexample.chain).map_err(in_file)?;

    let as_found =
        counterexample.optimizer == Some(setup.name()) && settings == counterexample.settings;
    let same_as_recorded =
        counterexample.score.filter(|_| as_found).map(|score| score == replay.score);
    let text = prose::replay(&setup.name(), &counterexample.chain, &replay);
    let (file, failure) = (path.display().to_string(), counterexample.chain.failure);
    Ok((
        Replayed {
            file,
            optimizer: setup.name(),
            failure,
            criterion: failure.criterion(),
            least_score: failure.least_score(&settings),
            replay,
            same_as_recorded,
        },
        text,
    ))
}
