//! A broken law, and the file that replays it.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assertion::{Assertion, Evidence, Judgement, Violation};
use super::features::Feature;
use super::harness::Harness;
use super::law::Law;
use super::laws::{self, resumes, runs};
use super::reference::Reference;
use super::scenario::Scenario;
use super::subject::Subject;
use super::values::Role;
use crate::error::ensure;
use crate::optimizer::{Event, Keyword, Setup};
use crate::score::Gauntlet;
use crate::{Result, files, json};

pub(crate) const DEFECTS_FOLDER: &str = "defects";
const KIND: &str = "scenario";
/// A defect that needs more steps than this has `long-run` in its key.
const SHORT_RUN: usize = 64;

/// A law that the optimizer's code breaks.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Defect {
    /// The law.
    pub law: Law,
    /// The law and what the defect needs, which stays the same from run to run.
    pub key: String,
    /// The keys of other ways to meet the same cause. `expect` takes any of them.
    pub also: Vec<String>,
    /// What was done, what was expected and what happened.
    pub summary: String,
    /// Whether it occurs at the user's own values, or only at others.
    pub at_own_values: bool,
    /// Whether it is in the framework's own code, on a path that the user did not choose. Such a
    /// defect fails no check.
    pub in_framework: bool,
    /// Whether the user has accepted it, by its key.
    pub expected: bool,
    /// The scenario, shrunk, as in its file.
    pub counterexample: DefectFile,
}

/// A scenario on which an optimizer breaks a law.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DefectFile {
    /// Always 1.
    #[serde(default, deserialize_with = "json::optional_format")]
    format: Option<u32>,
    /// Always "scenario".
    kind: String,
    law: Law,
    /// Which of the law's demands it breaks.
    relation: String,
    /// The option, path or other optimizer that the demand is about.
    #[serde(default)]
    aspect: String,
    #[serde(default)]
    key: String,
    /// NAME[:key=value,...]. It is only ever looked up among registered optimizers.
    pub(crate) optimizer: Option<String>,
    /// The optimizer that it was to follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) like: Option<String>,
    /// The values of `like` that were not taken over from the optimizer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) pinned: Vec<String>,
    #[serde(default)]
    facts: IndexMap<String, String>,
    #[serde(default)]
    summary: String,
    scenario: Scenario,
    /// The scenario that it is compared with. Scripts read this; a replay derives it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    twin: Option<Scenario>,
    evidence: Option<Evidence>,
}

impl Assertion {
    /// Its first word says which demand is broken, and the others what else that needs.
    fn key(&self, subject: &Subject) -> String {
        let Self { relation, aspect, scenario } = self;
        let head = relation.head.replace("{}", aspect);
        let is_implied = |feature: &Feature| match feature {
            Feature::Value(name, _) if name == aspect => true,
            other => (relation.implies)(other) || other.to_string() == head,
        };
        let mut needs = scenario.features(subject.plain());
        needs.retain(|feature| !is_implied(feature));
        let long = (scenario.steps() > SHORT_RUN).then(|| "long-run".to_owned());
        // What is not shrunk has features that say nothing.
        let needs =
            needs.iter().map(Feature::to_string).chain(long).filter(|_| !relation.is_whole());
        let words =
            [head.clone()].into_iter().filter(|head| !head.is_empty()).chain(needs).join("+");
        format!("{}/{}", relation.law, if words.is_empty() { "always" } else { &words })
    }
}

impl Defect {
    pub(super) fn new(subject: &Subject, assertion: &Assertion, violation: &Violation) -> Self {
        let scenario = &assertion.scenario;
        let needs_checkpoint = scenario.events().contains(&Event::Checkpoint);
        let assertion = &match assertion.relation.law {
            Law::Runs if needs_checkpoint => resumes::FAILS.on(scenario.clone()),
            _ => assertion.clone(),
        };
        let law = assertion.relation.law;
        let (key, summary) = (assertion.key(subject), assertion.summary(violation));
        let like = subject.reference.as_ref().filter(|_| law == Law::Like);
        let counterexample = DefectFile {
            format: Some(1),
            kind: KIND.to_owned(),
            law,
            relation: assertion.relation.name.to_owned(),
            aspect: assertion.aspect.clone(),
            key: key.clone(),
            optimizer: Some(subject.interface().name.clone()),
            like: like.map(|like| like.harness.interface.name.clone()),
            pinned: like.map(|like| like.pinned.clone()).unwrap_or_default(),
            facts: subject.interface().facts.clone(),
            summary: summary.clone(),
            scenario: scenario.clone(),
            twin: assertion.own_twin(subject),
            evidence: Some(violation.evidence.clone()),
        };
        // An option that is ignored is ignored at the user's value too.
        let interface = subject.interface();
        let at_own_values = (interface.are_own(&scenario.values) || assertion.relation.is_whole())
            && !scenario.has_other_format();
        let is_unchosen = |path: &Keyword| {
            let value = scenario.values.get(&path.name);
            value.is_some_and(|&value| !interface.are_own(&[(path.name.clone(), value)].into()))
        };
        let in_framework = interface.is_stock && interface.with_role(Role::Path).any(is_unchosen);
        Self {
            law,
            key,
            also: Vec::new(),
            summary,
            at_own_values,
            in_framework,
            expected: false,
            counterexample,
        }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &String> {
        [&self.key].into_iter().chain(&self.also)
    }

    pub(crate) fn fails_check(&self) -> bool {
        !self.expected && !self.in_framework
    }

    pub(super) fn needs_empty_tensor(&self) -> bool {
        self.counterexample.scenario.tensors.iter().any(|tensor| tensor.size() == 0)
    }

    /// Its file's name, within a report's folder.
    pub(crate) fn file_name(&self) -> String {
        defect_file_name(&self.key)
    }
}

pub(crate) fn defect_file_name(key: &str) -> String {
    format!("{DEFECTS_FOLDER}/{}.json", files::safe_name(key))
}

impl DefectFile {
    /// Reads a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_json(&files::read_text(path)?).map_err(|error| error.within(path.display()))
    }

    /// Reads the text of a file.
    pub fn from_json(text: &str) -> Result<Self> {
        json::check_format("scenario", text)?;
        let file: Self = json::from_text(text)?;
        ensure!(
            file.kind.trim().eq_ignore_ascii_case(KIND),
            "`kind` must be \"{KIND}\", not \"{}\"",
            file.kind
        );
        laws::relation(&file.relation)?;
        file.scenario.check()?;
        Ok(file)
    }

    /// Writes it, in one step.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write(path.as_ref(), json::to_text(self))
    }

    pub(crate) fn law(&self) -> Law {
        self.law
    }

    /// Whether the run raises, hangs or exits.
    pub(super) fn stops(&self) -> bool {
        matches!(self.evidence, Some(Evidence::Runs { stop: Some(_), .. }))
    }

    pub(crate) fn key(&self) -> &str {
        &self.key
    }

    /// The optimizer's name, whether it breaks the law, and a sentence.
    pub(crate) fn replay(
        &self,
        gauntlet: &Gauntlet,
        setup: &Setup,
        like: Option<&Reference>,
    ) -> Result<(String, bool, String)> {
        let harness = Harness::new(gauntlet, setup)?;
        let (name, scenario) = (harness.interface.name.clone(), &self.scenario);
        harness.interface.check_can_run(scenario)?;
        let subject = Subject::on_shapes(harness, Vec::new(), Some(scenario))?.following(like)?;
        let assertion = laws::relation(&self.relation)?.about(&self.aspect, scenario.clone());
        ensure!(
            assertion.relation.law != Law::Like || like.is_some(),
            "give the optimizer that it should follow with --like"
        );
        let expectation = assertion.relation.expectation.replace("{}", &self.aspect);
        // A run that breaks down before the point of the scenario has not been mended.
        let stops = runs::RUNS.on(scenario.clone());
        Ok(match (assertion.judge(&subject)?, stops.judge(&subject)?) {
            (Judgement::Broken(violation), _) => (name, true, assertion.summary(&violation)),
            (_, Judgement::Broken(violation)) => (name, true, stops.summary(&violation)),
            (Judgement::Holds, _) => (
                name,
                false,
                format!("{}, it should {expectation}, and it does.", scenario.words()),
            ),
            (Judgement::Inconclusive, _) => {
                (name, false, format!("{}, the law could not be tried on it.", scenario.words()))
            }
        })
    }
}
