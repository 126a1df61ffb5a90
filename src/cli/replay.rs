use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::networks::NetworkChoice;
use super::package::{Defaults, is_dotted};
use super::{Context, Output, check};
use crate::chain::Criterion;
use crate::check::{DEFECTS_FOLDER, Reference};
use crate::error::ensure;
use crate::numeric::text;
use crate::report::prose;
use crate::{Counterexample, DefectFile, Failure, Law, Registry, Replay, Result, Setup, files};

/// Run a counterexample or a defect again, or all those in a folder
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet replay adam.json
  optgauntlet replay optgauntlet-adam/counterexamples --optimizer adam:beta2=0.95

A file's own seed, origin, threshold, number format and rate are used unless you give others. On
unit tests, an optimizer of another name keeps its own rate.")]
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

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let (optimizer, like) = (self.optimizer.as_deref(), self.like.as_deref());
        let replayer = Replayer::new(context, optimizer, like, &self.networks);
        if !self.path.is_dir() {
            return Ok(replayer.file(&self.path)?.0);
        }
        let paths = findings_in(&self.path)?;
        let outputs: Vec<Output> =
            paths.iter().map(|path| replayer.file(path).map(|(output, _)| output)).try_collect()?;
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
}

/// The files in a result's subfolders, or else in the folder itself.
fn findings_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let result =
        [("certificate.json", "report"), ("check.json", "check"), ("margins.json", "result")]
            .into_iter()
            .find_map(|(file, result)| folder.join(file).is_file().then_some(result));
    let inner = ["counterexamples", DEFECTS_FOLDER].map(|name| folder.join(name));
    let mut folders = inner.into_iter().filter(|inner| inner.is_dir()).collect_vec();
    if folders.is_empty() && result.is_none() {
        folders.push(folder.to_owned());
    }
    let paths: Vec<PathBuf> =
        folders.iter().map(|folder| files::json_files_in(folder)).flatten_ok().try_collect()?;
    let held = match result {
        Some(result) => format!("a {result} with no defect or counterexample"),
        None => "no counterexamples (.json files)".to_owned(),
    };
    ensure!(!paths.is_empty(), "{} holds {held}, so there is nothing to replay", folder.display());
    Ok(paths)
}

/// What one of our other files is, and what to do instead.
fn other_kind(fields: &Value) -> Option<&'static str> {
    let has = |name: &str| fields.get(name).is_some();
    match () {
        _ if has("links") || has("scenario") => None,
        _ if has("laws") => Some("the result of a check; give its folder"),
        _ if has("pools") => Some("a certificate; give its folder"),
        _ if has("optimizers") && has("against") => {
            Some("the result of `margins`; give its folder")
        }
        _ if has("moves") => Some("a snapshot; give it to `check --snapshot`"),
        _ if has("checksum") => Some("a proof; give it to `verify`"),
        _ => None,
    }
}

/// What `NAME[:key=value,...]` gives for one of these keys.
fn value_in<'a>(name: &'a str, keys: &[&str]) -> Option<&'a str> {
    let pairs = name.split_once(':')?.1.split(',').filter_map(|pair| pair.split_once('='));
    let mut named =
        pairs.filter(|(own, _)| keys.iter().any(|key| own.trim().eq_ignore_ascii_case(key)));
    named.next().map(|(_, value)| value.trim())
}

fn rate_in(name: &str) -> Option<&str> {
    value_in(name, &["lr", "learning_rate"])
}

/// Whether they are one optimizer's names, but for its values and its module.
fn are_namesakes(first: &str, second: &str) -> bool {
    let short = |name: &str| {
        let path = name.split(':').next().unwrap_or_default();
        path.rsplit('.').next().unwrap_or_default().trim().to_ascii_lowercase()
    };
    short(first) == short(second)
}

/// Runs files as they were found, apart from what the user has given.
pub(super) struct Replayer<'a> {
    context: &'a Context<'a>,
    optimizer: Option<&'a str>,
    like: Option<&'a str>,
    networks: &'a NetworkChoice,
    /// By name, so that each is made once.
    setups: RefCell<HashMap<String, Setup>>,
}

impl<'a> Replayer<'a> {
    pub fn new(
        context: &'a Context<'a>,
        optimizer: Option<&'a str>,
        like: Option<&'a str>,
        networks: &'a NetworkChoice,
    ) -> Self {
        Self { context, optimizer, like, networks, setups: RefCell::default() }
    }

    /// The result, and what was taken from the file.
    pub fn file(&self, path: &Path) -> Result<(Output, Defaults)> {
        let text = files::read_text(path)?;
        let fields: Value = serde_json::from_str(&text.to_ascii_lowercase()).unwrap_or_default();
        let other = other_kind(&fields);
        ensure!(other.is_none(), "cannot replay {}: it is {}", path.display(), other.unwrap_or(""));

        let found_on = fields["optimizer"].as_str().unwrap_or_default();
        let is_same = self.optimizer.is_none_or(|given| are_namesakes(given, found_on));
        let dtype = fields["facts"]["dtype"].as_str().or(value_in(found_on, &["dtype"]));
        let defaults = Defaults {
            dtype: dtype.map(|dtype| dtype.trim().to_owned()),
            layout: value_in(found_on, &["layout"]).filter(|_| is_same).map(String::from),
            rate: rate_in(found_on).and_then(|rate| rate.parse().ok()),
        };
        let is_defect = fields["kind"].as_str().map(str::trim) == Some("scenario")
            || fields.get("scenario").is_some();
        let (mut output, taken) = match is_defect {
            true => {
                let file = DefectFile::load(path)?;
                self.defect(&file, path, defaults).map_err(|error| error.within(path.display()))?
            }
            false => self.chain(path, defaults, is_same)?,
        };
        let is_built_in = self.optimizer.is_some_and(|given| !is_dotted(given));
        if let Some(dtype) = dtype.filter(|&dtype| is_built_in && dtype != "float64") {
            output.text +=
                &format!("\nIt was found in {dtype}, and a built-in rule runs in float64.");
        }
        Ok((output, taken))
    }

    /// The name of the user's optimizer with these defaults, and a registry that knows it.
    fn variant(&self, given: &str, defaults: &Defaults) -> Result<(Registry, String)> {
        let package = self.context.package.map(|package| package.variant(given, defaults));
        Ok(package.transpose()?.flatten().unwrap_or_else(|| {
            let joint = if given.contains(':') { ',' } else { ':' };
            let rate = defaults.rate.map(|rate| format!("{joint}lr={rate}")).unwrap_or_default();
            (self.context.registry.clone(), format!("{given}{rate}"))
        }))
    }

    fn defect(
        &self,
        file: &DefectFile,
        path: &Path,
        found: Defaults,
    ) -> Result<(Output, Defaults)> {
        let Context { registry, gauntlet, .. } = self.context;
        let named = |name: Option<&str>, flag| registry.named_in_file(name, flag);
        let given = |given, defaults: &Defaults| {
            self.variant(given, defaults).and_then(|(registry, name)| registry.supervised(&name))
        };
        let mut taken = Defaults { rate: None, ..found.clone() };
        let setup = match self.optimizer {
            None => named(file.optimizer.as_deref(), "--optimizer")?,
            Some(name) => {
                let setup = given(name, &taken)?;
                // A law holds at any rate, so every optimizer takes the file's.
                if found.rate.is_some()
                    && rate_in(name).is_none()
                    && setup.interface()?.has_other_rate(found.rate)
                {
                    taken = found;
                    given(name, &taken)?
                } else {
                    setup
                }
            }
        };
        let like = match (self.like, &file.like) {
            (_, None) if file.law() != Law::Like => None,
            (Some(text), _) => {
                let format = Defaults { dtype: taken.dtype.clone(), ..Defaults::default() };
                let setup = given(text, &format)?;
                Some(Reference { setup, pinned: check::pinned(text) })
            }
            (None, Some(name)) => {
                Some(Reference { setup: named(Some(name), "--like")?, pinned: file.pinned.clone() })
            }
            (None, None) => None,
        };
        let (optimizer, failed, summary) = file.replay(gauntlet, &setup, like.as_ref())?;
        let (law, key) = (file.law(), file.key());
        let verdict = if failed { "breaks" } else { "does not break" };
        let text = format!("{optimizer} {verdict} the law `{law}` here.\n{summary}");
        let file = path.display().to_string();
        let replayed = ReplayedDefect { file, optimizer, law, key, failed, summary: &summary };
        Ok((Output::new(&replayed, text), taken))
    }

    fn setup(&self, given: &str, defaults: &Defaults) -> Result<Setup> {
        let (registry, name) = self.variant(given, defaults)?;
        if let Some(known) = self.setups.borrow().get(&name) {
            return Ok(known.clone());
        }
        let setup = registry.setup(&name)?;
        self.setups.borrow_mut().insert(name, setup.clone());
        Ok(setup)
    }

    fn chain(&self, path: &Path, found: Defaults, is_same: bool) -> Result<(Output, Defaults)> {
        let context = self.context;
        let format = Defaults { rate: None, ..found };
        let given = self.optimizer.map(|name| self.setup(name, &format)).transpose()?;
        let mut names = context.names();
        self.networks.given(context)?.into_iter().for_each(|network| names.define_network(network));
        let counterexample = Counterexample::load(path, &names)?;
        let in_file = |error: crate::Error| error.within(path.display());

        let given =
            given.map_or_else(|| counterexample.setup(context.registry), Ok).map_err(in_file)?;
        // A built-in rule's own name always has a rate.
        let keeps_rate = self.optimizer.is_some_and(|name| {
            rate_in(name).is_some() || is_dotted(name) && rate_in(&given.name()).is_some()
        });
        let other_rate = |setup: &Setup| {
            found
                .rate
                .filter(|&rate| !keeps_rate && setup.value("lr").is_some_and(|own| own != rate))
        };
        let trains = counterexample.chain.rules().trains;
        let setup = match other_rate(&given).filter(|_| is_same || trains) {
            Some(rate) => given.with_value("lr", rate).map_err(in_file)?,
            None => given.clone(),
        };
        let setup =
            if keeps_rate { setup } else { counterexample.at_its_rate(&setup).map_err(in_file)? };

        let settings = context.given.over(counterexample.settings);
        let gauntlet = context.gauntlet.with_settings(settings).map_err(in_file)?;
        let replay = gauntlet.replay(&setup, &counterexample.chain).map_err(in_file)?;
        let mut text = prose::replay(&setup.name(), &counterexample.chain, &replay);
        if let Some(rate) = other_rate(&setup).filter(|_| !trains) {
            text += &format!("\nIt was found on another optimizer, at lr={}.", text::exact(rate));
        }
        let as_found =
            counterexample.optimizer == Some(setup.name()) && settings == counterexample.settings;
        let failure = counterexample.chain.failure;
        let replayed = Replayed {
            file: path.display().to_string(),
            optimizer: setup.name(),
            failure,
            criterion: failure.criterion(),
            least_score: failure.least_score(&settings),
            same_as_recorded: counterexample
                .score
                .filter(|_| as_found)
                .map(|score| score == replay.score),
            replay,
        };
        let rate = setup.value("lr").filter(|&rate| Some(rate) != given.value("lr"));
        Ok((Output::new(&replayed, text), Defaults { rate, ..format }))
    }
}
