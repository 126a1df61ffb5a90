//! Counterexample files, which hold the chain itself and can be written by hand.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::chain::{Chain, Failure, Judge, Kind, Link, PoolRules, Replay, Task};
use crate::error::ensure;
use crate::landscape::{Piece, Shapes, Suite, TableTest, Test};
use crate::numeric::text;
use crate::optimizer::{Registry, Setup};
use crate::score::{STANDARD_STEPS, Settings};
use crate::{Result, files, json};

/// The fact that records the rate at which a network was trained.
const RATE: &str = "lr";

/// A chain, with the optimizer that it broke and all that is needed to run it again.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Counterexample {
    /// The setup's name. It is only ever looked up among registered optimizers.
    pub optimizer: Option<String>,
    /// The chain.
    pub chain: Chain,
    /// The settings that it was found under.
    pub settings: Settings,
    /// Its [`Replay::score`] when it was found.
    pub score: Option<f64>,
    /// Its [`Replay::control_score`] when it was found.
    pub control_score: Option<f64>,
    /// What happens and why.
    pub explanation: Option<String>,
    /// What else the result depends on, such as the number format.
    pub facts: IndexMap<String, String>,
}

/// A relay, a loop or a course on which an optimizer fails.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Counterexample")]
struct File {
    /// Always 1.
    #[serde(default, deserialize_with = "json::optional_format")]
    format: Option<u32>,
    /// Follows from the failure, if left out.
    kind: Option<Kind>,
    /// By default, divergence.
    failure: Option<Failure>,
    /// NAME[:key=value,...]
    optimizer: Option<String>,
    links: Vec<FileLink>,
    /// Whether it runs as in the extreme pool. If left out, it does so when that pool could hold it.
    #[serde(skip_serializing_if = "Option::is_none")]
    extreme: Option<bool>,
    /// The tables that the links' tests are defined by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tests: Vec<TableTest>,
    #[serde(default)]
    seed: u64,
    #[serde(default)]
    origin: f64,
    #[serde(default, deserialize_with = "json::optional_number")]
    diverged_below: Option<f64>,
    /// What was measured when it was found. A replay does not use it.
    #[serde(
        default,
        deserialize_with = "json::optional_number",
        skip_serializing_if = "Option::is_none"
    )]
    score: Option<f64>,
    /// The same for a fresh optimizer.
    #[serde(
        default,
        deserialize_with = "json::optional_number",
        skip_serializing_if = "Option::is_none"
    )]
    control_score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<String>,
    /// What else the result depends on, such as the number format.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    facts: IndexMap<String, String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Link")]
struct FileLink {
    /// SHAPES[:option,...], or network/NAME[:option,...] for a phase of training.
    test: String,
    /// By default, 100.
    #[serde(default, deserialize_with = "json::optional_count")]
    steps: Option<usize>,
    /// Keys the link's noise. By default its position, from 0. In a course, only the first link's
    /// counts, and picks the initial weights and all batches.
    stream: Option<u64>,
    /// Whether it begins by saving the optimizer and loading it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    checkpoint: bool,
}

impl Counterexample {
    pub(crate) fn new(judge: &Judge, chain: Chain, replay: &Replay) -> Self {
        let rate = judge.setup.value("lr").filter(|_| chain.network().is_some());
        let rate = rate.map(|rate| (RATE.to_owned(), text::exact(rate)));
        Self {
            optimizer: Some(judge.setup.name()),
            chain,
            settings: judge.gauntlet.settings(),
            score: Some(replay.score),
            control_score: replay.control_score,
            explanation: None,
            facts: judge.setup.facts().into_iter().chain(rate).collect(),
        }
    }

    pub(crate) fn explained(self, explanation: &str) -> Self {
        Self { explanation: Some(explanation.to_owned()), ..self }
    }

    /// Reads a file. Its tests may refer to its own tables, and to what `suite` defines.
    pub fn load(path: impl AsRef<Path>, suite: &Suite) -> Result<Self> {
        let path = path.as_ref();
        Self::from_json(&files::read_text(path)?, suite)
            .map_err(|error| error.within(path.display()))
    }

    /// Reads the text of a file.
    pub fn from_json(text: &str, suite: &Suite) -> Result<Self> {
        // Nothing that decides the result depends on letter case, and this keeps every position.
        let lowered = text.to_ascii_lowercase();
        json::check_format("counterexample", &lowered)?;
        let file: File = json::from_text(&lowered)?;
        let as_written = json::from_text::<File>(text).ok();

        let mut suite = suite.clone();
        file.tests
            .iter()
            .try_for_each(|table| Test::of_table(table).map(|test| suite.define(test)))?;
        crate::limits::LINKS.check(file.links.len())?;
        let link = |(link, position): (&FileLink, u64)| {
            let task = Task::named(&link.test, &suite)
                .map_err(|error| error.within(format!("link {}", position + 1)))?;
            let (steps, stream) =
                (link.steps.unwrap_or(STANDARD_STEPS), link.stream.unwrap_or(position));
            Ok(Link { task, steps, stream, checkpoint: link.checkpoint })
        };
        let links: Vec<Link> = file.links.iter().zip(0..).map(link).collect::<Result<_>>()?;

        ensure!(
            file.failure.is_some() || file.kind != Some(Kind::Loop),
            "a loop needs a `failure`: resonance or wrong-way"
        );
        let failure = file.failure.unwrap_or_default();
        ensure!(
            file.kind.is_none_or(|kind| kind == failure.kind()),
            "{failure} is shown by a {0}, so `kind` must be \"{0}\"",
            failure.kind()
        );
        let could_be_extreme = || {
            PoolRules::of_chain(true).serves(failure)
                && links.iter().all(|link| link.task.test().is_some_and(is_line_or_bowl))
        };
        let chain =
            Chain { extreme: file.extreme.unwrap_or_else(could_be_extreme), failure, links };
        ensure!(
            !chain.extreme || chain.network().is_none(),
            "a chain on a network cannot be `extreme`"
        );
        chain.check()?;

        let defaults = Settings::default();
        let settings = Settings {
            seed: file.seed,
            origin: file.origin,
            diverged_below: file.diverged_below.unwrap_or(defaults.diverged_below),
            ..defaults
        };
        let File { optimizer, score, control_score, explanation, facts, .. } =
            as_written.unwrap_or(file);
        Ok(Self { optimizer, chain, settings, score, control_score, explanation, facts })
    }

    /// The registered optimizer that the file names.
    pub fn setup(&self, registry: &Registry) -> Result<Setup> {
        registry.named_in_file(self.optimizer.as_deref(), "--optimizer")
    }

    /// `setup` at the rate that a chain on a network was found at, since the search chooses one.
    pub(crate) fn at_its_rate(&self, setup: &Setup) -> Result<Setup> {
        let rate = self.facts.get(RATE).filter(|_| self.chain.network().is_some());
        match (rate.map(|rate| text::parse(RATE, rate)).transpose()?, setup.value("lr")) {
            (Some(rate), Some(own)) if rate != own => setup.with_value("lr", rate),
            _ => Ok(setup.clone()),
        }
    }
}

fn is_line_or_bowl(test: &Test) -> bool {
    let plain = matches!(&test.recipe().shapes, Shapes::Pieces(dimensions) if matches!(dimensions.concat()[..], [Piece::Line | Piece::QuadBowl]));
    plain && !test.is_random()
}

impl Serialize for Counterexample {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Chain { failure, links, extreme } = &self.chain;
        let link = |link: &Link| FileLink {
            test: link.name(),
            steps: Some(link.steps),
            stream: Some(link.stream),
            checkpoint: link.checkpoint,
        };
        let file = File {
            format: Some(1),
            kind: Some(failure.kind()),
            failure: Some(*failure),
            optimizer: self.optimizer.clone(),
            links: links.iter().map(link).collect(),
            extreme: (PoolRules::of_chain(true).serves(*failure) && self.chain.network().is_none())
                .then_some(*extreme),
            tests: links
                .iter()
                .filter_map(|link| link.task.test()?.table())
                .unique_by(|table| &table.name)
                .cloned()
                .collect(),
            seed: self.settings.seed,
            origin: self.settings.origin,
            diverged_below: Some(self.settings.diverged_below),
            score: self.score,
            control_score: self.control_score,
            explanation: self.explanation.clone(),
            facts: self.facts.clone(),
        };
        file.serialize(out)
    }
}

impl JsonSchema for Counterexample {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        File::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        File::json_schema(generator)
    }
}
