//! What carries out scenarios, and what it reports.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;

use super::native;
use super::scenario::{Event, Pattern, Scenario, Setting};
use crate::error::ensure;
use crate::optimizer::{ForeignRunner, Registry, Setup};
use crate::{Error, Result, json};

#[derive(Clone)]
pub(crate) enum Runner {
    Native(Setup),
    Foreign(Arc<dyn ForeignRunner>),
}

/// What is known of an optimizer before any scenario.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Description {
    pub name: String,
    pub dtype: String,
    pub facts: IndexMap<String, String>,
    pub options: Vec<Keyword>,
    pub can: Capabilities,
    /// Whether it includes a scheduler, which owns the rate.
    pub scheduled: bool,
    /// Whether it asks for the loss, or for gradients at other points.
    pub evaluates_loss: bool,
    /// Whether it may take all tensors for one vector, on which a large one could cost hours.
    #[serde(default)]
    pub joins_tensors: bool,
    /// Whether its steps are costly, so that it gets fewer scenarios.
    pub heavy: bool,
    /// Whether they are so costly that it gets no long runs and no large tensors either.
    pub very_heavy: bool,
    /// Whether each new set of values and shapes costs a compilation.
    pub compiles: bool,
}

/// One of an optimizer's options.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Keyword {
    pub name: String,
    pub kind: KeywordKind,
    /// The user's, or else the default. None where that is Python's `None`.
    pub value: Option<Setting>,
    /// The words that a choice may be.
    #[serde(default)]
    pub choices: Vec<Setting>,
    pub in_constructor: bool,
    /// Whether every parameter group holds it.
    pub in_groups: bool,
    /// Whether its name is known to appear nowhere in the optimizer's class but the constructor.
    #[serde(default)]
    pub unmentioned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum KeywordKind {
    Switch,
    Count,
    Number,
    /// One of a few words.
    Choice,
}

/// Which parts of a scenario mean something in the optimizer's framework.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(super) struct Capabilities {
    pub checkpoint: bool,
    pub groups: bool,
    pub set: bool,
    pub add_group: bool,
    pub absent: bool,
    pub strides: bool,
    pub reuse_grad: bool,
    pub eager: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Ending {
    pub stop: Option<Stop>,
    /// The sum of the absolute values of each part of the state.
    pub state: IndexMap<String, Sum>,
    /// Whether each of the optimizer's groups holds a tensor.
    pub stepped_groups: Vec<bool>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub(super) struct Sum(#[serde(deserialize_with = "json::number")] pub f64);

/// How a scenario ended early.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Stop {
    pub kind: StopKind,
    /// From 1, or 0 in the constructor.
    pub step: usize,
    pub during: Phase,
    pub message: String,
    /// The line of the optimizer's own code.
    pub place: Option<String>,
    /// Whether that line is a `raise` or an `assert`.
    pub deliberate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum StopKind {
    Raised,
    Hung,
    Died,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Phase {
    Build,
    Step,
    Scheduler,
    Checkpoint,
    Event,
}

impl Runner {
    pub fn of(setup: &Setup) -> Result<Self> {
        Ok(setup
            .foreign_runner()
            .transpose()?
            .map_or_else(|| Self::Native(setup.clone()), Self::Foreign))
    }

    pub fn named(registry: &Registry, text: &str) -> Result<Self> {
        match registry.foreign_runner(text) {
            Some(foreign) => foreign.map(Self::Foreign),
            None => Self::of(&registry.setup(text)?),
        }
    }

    pub(super) fn describe(&self) -> Result<Description> {
        match self {
            Self::Native(setup) => Ok(native::describe(setup)),
            Self::Foreign(foreign) => json::from_text(&foreign.describe()?),
        }
    }

    /// Each scenario's ending, and the parameters after construction and after each step.
    pub(super) fn run(
        &self,
        scenarios: &[&Scenario],
        workers: usize,
    ) -> Result<Vec<(Ending, Vec<f64>)>> {
        match self {
            Self::Native(setup) => {
                scenarios.iter().map(|scenario| native::run(setup, scenario)).collect()
            }
            Self::Foreign(foreign) => {
                let jobs = scenarios
                    .iter()
                    .map(|scenario| (json::to_json(scenario).to_string(), scenario.numbers()));
                let answers = foreign.run(jobs.collect_vec(), workers)?;
                ensure!(answers.len() == scenarios.len(), "the runner lost a scenario");
                answers
                    .into_iter()
                    .map(|(ending, path)| Ok((json::from_text(&ending)?, path)))
                    .collect()
            }
        }
    }
}

impl Description {
    pub fn option(&self, name: &str) -> Option<&Keyword> {
        self.options.iter().find(|option| option.name == name)
    }

    /// Refuses a scenario that was made for an optimizer with other options, or of another framework.
    pub fn check_can_run(&self, scenario: &Scenario) -> Result<()> {
        let set = scenario.events().filter_map(|event| match event {
            Event::Set { name, .. } => Some(name),
            Event::Checkpoint | Event::AddGroup => None,
        });
        for name in scenario
            .values
            .keys()
            .chain(scenario.groups.iter().flat_map(|group| group.keys()))
            .chain(set.clone())
        {
            if self.option(name).is_none() {
                return Err(Error::unknown(
                    format!("value of {}", self.name),
                    name,
                    self.options.iter().map(|option| &option.name),
                ));
            }
        }
        let needs = [
            (!scenario.groups.is_empty(), self.can.groups, "parameter groups"),
            (scenario.events().contains(&Event::Checkpoint), self.can.checkpoint, "a checkpoint"),
            (scenario.events().contains(&Event::AddGroup), self.can.add_group, "an added group"),
            (set.count() > 0, self.can.set, "values set between steps"),
            (
                scenario.gradients().any(|gradient| gradient.pattern == Pattern::Absent),
                self.can.absent,
                "absent gradients",
            ),
        ];
        for (is_needed, can, what) in needs {
            ensure!(
                can || !is_needed,
                "the scenario needs {what}, which {} cannot have",
                self.name
            );
        }
        Ok(())
    }

    /// The gap between 1 and the next number in its format, and the largest number.
    pub fn number_format(&self) -> (f64, f64) {
        match &self.dtype[..] {
            "float16" => (1.0 / 1024.0, 65_504.0),
            "bfloat16" => (1.0 / 128.0, f32::MAX.into()),
            "float32" => (f32::EPSILON.into(), f32::MAX.into()),
            _ => (f64::EPSILON, f64::MAX),
        }
    }
}
