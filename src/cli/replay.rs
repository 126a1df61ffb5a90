use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::networks::{NetworkChoice, names_rate};
use super::{Context, Output, check};
use crate::chain::Criterion;
use crate::check::{DEFECTS_FOLDER, Reference, Runner};
use crate::error::ensure;
use crate::report::prose;
use crate::{Counterexample, DefectFile, Failure, Law, Replay, Result, Setup, Suite, files};

/// Run a counterexample or a defect again, or all those in a folder
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet replay adam.json
  optgauntlet replay optgauntlet-adam/counterexamples --optimizer adam:beta2=0.95

A file's own seed, origin and threshold are used unless the options give others. So is its rate
on a network, unless --optimizer gives one.")]
pub(super) struct Arguments {
    /// A counterexample's file, or a folder of them
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// Run this optimizer in place of the one that the file names
    #[arg(long, value_name = "OPT")]
    optimizer: Option<String>,
    /// For a defect of the law `like`: the optimizer to follow, in place of the one that the file names
    #[arg(long, value_name = "OPT")]
    like: Option<String>,
    #[command(flatten)]
    networks: NetworkChoice,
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
struct ReplayedDefect<'a> {
    file: String,
    optimizer: String,
    law: Law,
    key: &'a str,
    failed: bool,
    summary: &'a str,
}

/// The optimizer that `--optimizer` names, made on first use in the form that a file needs.
#[derive(Default)]
struct Given {
    setup: Option<Setup>,
    runner: Option<Runner>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let mut given = Given::default();
        if !self.path.is_dir() {
            return self.replay(context, &mut given, &self.path);
        }
        let paths = files::json_files_in(&self.path, &["counterexamples", DEFECTS_FOLDER])?;
        ensure!(
            !paths.is_empty(),
            "{} holds no counterexamples (.json files)",
            self.path.display()
        );
        let outputs: Vec<Output> =
            paths.iter().map(|path| self.replay(context, &mut given, path)).try_collect()?;
        let failing = outputs.iter().filter(|output| output.json["failed"] == true).count();
        let blocks = paths
            .iter()
            .zip(&outputs)
            .map(|(path, output)| format!("{}\n{}", path.display(), output.text));
        let text = format!("{}\n\n{failing} of {} fail.", blocks.format("\n\n"), outputs.len());
        let replays = outputs.into_iter().map(|output| output.json).collect_vec();
        Ok(Output {
            json: json!({ "failed": failing > 0, "replays": replays }),
            text,
            ..Output::default()
        })
    }

    fn replay(&self, context: &Context, given: &mut Given, path: &Path) -> Result<Output> {
        let name = self.optimizer.as_deref();
        if DefectFile::is_one(&files::read_text(path)?) {
            if let (None, Some(name)) = (&given.runner, name) {
                given.runner = Some(Runner::named(context.registry, name)?);
            }
            let file = DefectFile::load(path)?;
            let replayed = self.replay_defect(context, given.runner.as_ref(), &file, path);
            return replayed.map_err(|error| error.within(path.display()));
        }
        if let (None, Some(name)) = (&given.setup, name) {
            given.setup = Some(context.registry.setup(name)?);
        }
        let mut names = context.names();
        self.networks.given(context)?.into_iter().for_each(|network| names.define_network(network));
        let (replayed, text) = replay(context, &names, name.zip(given.setup.as_ref()), path)?;
        Ok(Output::new(&replayed, text))
    }

    fn replay_defect(
        &self,
        context: &Context,
        given: Option<&Runner>,
        file: &DefectFile,
        path: &Path,
    ) -> Result<Output> {
        let named =
            |name: Option<&str>, flag| Runner::of(&context.registry.named_in_file(name, flag)?);
        let runner =
            given.cloned().map_or_else(|| named(file.optimizer.as_deref(), "--optimizer"), Ok)?;
        let like = match (&self.like, &file.like) {
            (Some(text), _) => Some(check::reference(context, text)?),
            (None, Some(name)) => Some(Reference {
                runner: named(Some(name), "--like")?,
                pinned: file.pinned.clone(),
            }),
            (None, None) => None,
        };
        let (optimizer, failed, summary) =
            file.replay(&context.gauntlet, &runner, like.as_ref())?;
        let text = format!(
            "{optimizer} {} the law `{}` here.\n{summary}",
            if failed { "breaks" } else { "does not break" },
            file.law()
        );
        let (law, key) = (file.law(), file.key());
        Ok(Output::new(
            &ReplayedDefect {
                file: path.display().to_string(),
                optimizer,
                law,
                key,
                failed,
                summary: &summary,
            },
            text,
        ))
    }
}

fn replay(
    context: &Context,
    names: &Suite,
    given: Option<(&str, &Setup)>,
    path: &Path,
) -> Result<(Replayed, String)> {
    let counterexample = Counterexample::load(path, names)?;
    let in_file = |error: crate::Error| error.within(path.display());
    let setup = match given {
        Some((text, setup)) if names_rate(text, setup) => Ok(setup.clone()),
        Some((_, setup)) => counterexample.at_its_rate(setup),
        None => counterexample.setup(context.registry),
    };
    let setup = setup.map_err(in_file)?;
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
