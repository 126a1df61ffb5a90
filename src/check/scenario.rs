//! A scenario: a model's tensors, and links that prescribe their gradients, with events between.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::optimizer::{Dtype, Event, Interface, Options, Practice, Setting};
use crate::{Error, Result, limits};

/// The usual size of parameters that do not start at 0.
pub(super) const START: f64 = 0.1;
/// With more, the square that noise is drawn from would not be exact.
const MOST_STREAMS: usize = 64;
const MOST_STEPS: usize = 5_000;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Tensors, and the gradients and events that an optimizer meets on them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scenario {
    /// By default, the optimizer's own number format.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dtype: Option<Dtype>,
    /// Given to the constructor, on top of the user's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Options,
    /// Each parameter group's own values. If there are none, the tensors are given as one list.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: Vec<Options>,
    pub tensors: Vec<Tensor>,
    pub links: Vec<Link>,
    /// Whether each gradient is written into the memory of the last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reuse_grad: bool,
    /// Whether an optax transformation runs without jit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub eager: bool,
    /// Whether a torch class gets a generator of parameters, though it was found to need a list.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generator: bool,
    /// What else the training loop does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub practice: Option<Practice>,
    /// The further values of the optimizer that a checkpoint is loaded into.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resumed_with: Options,
    /// Seeds the global random generators.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seed: u64,
    /// The relative size of a disturbance of every number, which shows what rounding can do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub jitter: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Tensor {
    pub shape: Vec<usize>,
    /// By default a name within a block, such as `blocks.0.mlp.weight`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Keys its noise.
    #[serde(default)]
    pub stream: usize,
    /// The size of the noise that it starts at.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: usize,
    /// Whether it is kept in bfloat16, whatever the scenario's format.
    #[serde(default, skip_serializing_if = "is_default")]
    pub narrow: bool,
    /// Whether its memory is not contiguous.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strided: bool,
    /// Whether its numbers are drawn for the reversed shape, and then transposed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transposed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ScenarioLink")]
#[serde(deny_unknown_fields)]
pub(super) struct Link {
    /// What happens before its first step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub events: Vec<Event>,
    pub steps: usize,
    /// One for each tensor.
    pub gradients: Vec<Gradient>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Gradient {
    pub pattern: Pattern,
    #[serde(default = "one")]
    pub scale: f64,
}

fn one() -> f64 {
    1.0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Pattern {
    Noise,
    Constant,
    Zero,
    /// Every other row is 0.
    ZeroRows,
    RankOne,
    /// Each row has a gradient on one step in eight, as in an embedding.
    RareRows,
    /// Neighbouring numbers differ in size by up to a million times.
    MixedScales,
    Absent,
    /// The gradient of a quadratic bowl, which alone depends on the parameters.
    Bowl,
}

impl Pattern {
    pub const fn times(self, scale: f64) -> Gradient {
        Gradient { pattern: self, scale }
    }
}

impl From<Pattern> for Gradient {
    fn from(pattern: Pattern) -> Self {
        pattern.times(1.0)
    }
}

impl Tensor {
    /// Its name as the scenario's tensor number `index`. Exported scripts repeat this.
    pub fn name_at(&self, index: usize) -> String {
        let layer = match self.shape.len() {
            ..2 => "norm.bias",
            2 => "mlp.weight",
            _ => "conv.weight",
        };
        self.name.clone().unwrap_or_else(|| format!("blocks.{index}.{layer}"))
    }

    pub fn size(&self) -> usize {
        self.shape.iter().fold(1, |size, &length| size.saturating_mul(length))
    }
}

impl Scenario {
    /// These shapes, away from 0, with no links yet.
    pub fn on(shapes: &[&[usize]]) -> Self {
        let tensor = |(stream, shape): (usize, &&[usize])| Tensor {
            shape: shape.to_vec(),
            stream,
            start: START,
            ..Tensor::default()
        };
        Self { tensors: shapes.iter().enumerate().map(tensor).collect(), ..Self::default() }
    }

    /// With one more link, in which every tensor gets this kind of gradient.
    pub fn then(self, steps: usize, gradient: impl Into<Gradient>) -> Self {
        let gradient = gradient.into();
        self.then_each(steps, |_| gradient)
    }

    pub fn then_each(mut self, steps: usize, gradient: impl Fn(usize) -> Gradient) -> Self {
        let gradients = (0..self.tensors.len()).map(gradient).collect();
        self.links.push(Link { events: Vec::new(), steps, gradients });
        self
    }

    /// With one more link of noise, which begins with `event`.
    pub fn after(self, event: Event, steps: usize) -> Self {
        self.then(steps, Pattern::Noise).edited(|scenario| {
            scenario.links.last_mut().into_iter().for_each(|link| link.events.push(event.clone()));
        })
    }

    pub fn edited(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    pub fn starting_at(self, start: f64) -> Self {
        self.with_tensors(|tensor| tensor.start = start)
    }

    pub fn with_values(&self, values: &Options) -> Self {
        self.clone().edited(|scenario| scenario.values.extend(values.clone()))
    }

    pub fn with_value(&self, name: &str, value: Setting) -> Self {
        self.with_values(&Options::from([(name.to_owned(), value)]))
    }

    pub fn with_tensors(&self, edit: impl Fn(&mut Tensor)) -> Self {
        self.clone().edited(|scenario| scenario.tensors.iter_mut().for_each(edit))
    }

    pub fn narrowed(&self) -> Self {
        self.with_tensors(|tensor| tensor.narrow = true)
    }

    pub fn without_practice(&self) -> Self {
        Self { practice: None, ..self.clone() }
    }

    /// Whether it uses bfloat16, though the user did not ask for that.
    pub fn has_other_format(&self) -> bool {
        self.practice == Some(Practice::DefaultBfloat16)
            || self.tensors.iter().any(|own| own.narrow)
    }

    pub fn with_gradients(&self, edit: impl Fn(&mut Gradient)) -> Self {
        self.clone().edited(|scenario| {
            scenario.links.iter_mut().flat_map(|link| &mut link.gradients).for_each(edit)
        })
    }

    pub fn without_events(&self, dropped: impl Fn(&Event) -> bool) -> Self {
        self.clone().edited(|scenario| {
            scenario.links.iter_mut().for_each(|link| link.events.retain(|event| !dropped(event)));
        })
    }

    /// With the tensors at these positions alone.
    pub fn keeping(&self, kept: impl Fn(usize) -> bool) -> Self {
        fn keep<T>(items: &mut Vec<T>, kept: impl Fn(usize) -> bool) {
            let mut positions = 0..;
            items.retain(|_| positions.next().is_some_and(&kept));
        }
        self.clone().edited(|scenario| {
            keep(&mut scenario.tensors, &kept);
            scenario.links.iter_mut().for_each(|link| keep(&mut link.gradients, &kept));
        })
    }

    pub fn cut_after(&self, steps: usize) -> Self {
        let (mut cut, mut left) = (self.clone(), steps);
        cut.links.retain_mut(|link| {
            link.steps = link.steps.min(left);
            left -= link.steps;
            link.steps > 0
        });
        cut
    }

    pub fn steps(&self) -> usize {
        self.links.iter().fold(0, |steps, link| link.steps.saturating_add(steps))
    }

    /// How many numbers all its tensors hold.
    pub fn size(&self) -> usize {
        self.tensors.iter().fold(0, |size, tensor| tensor.size().saturating_add(size))
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> + Clone {
        self.links.iter().flat_map(|link| &link.events)
    }

    pub fn gradients(&self) -> impl Iterator<Item = &Gradient> {
        self.links.iter().flat_map(|link| &link.gradients)
    }

    /// For each link, whether the tensor has no gradient.
    pub fn absences(&self, tensor: usize) -> impl Iterator<Item = bool> {
        self.links.iter().map(move |link| link.gradients[tensor].pattern == Pattern::Absent)
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.tensors.is_empty(), "a scenario needs a tensor");
        ensure!(!self.links.is_empty(), "a scenario needs a link");
        ensure!(
            self.steps() <= MOST_STEPS,
            "a scenario may have {MOST_STEPS} steps, not {}",
            self.steps()
        );
        limits::SCENARIO_NUMBERS
            .check(self.size().max(self.tensors.len()).saturating_mul(self.steps()))?;
        for (number, tensor) in (1..).zip(&self.tensors) {
            ensure!(
                tensor.stream < MOST_STREAMS,
                "tensor {number}'s stream must be under {MOST_STREAMS}"
            );
            ensure!(
                tensor.group < self.groups.len().max(1),
                "tensor {number} is in a group that `groups` lacks"
            );
            ensure!(
                !tensor.transposed || tensor.shape.len() == 2,
                "tensor {number} is transposed, so it must be a matrix"
            );
        }
        let names = self.tensors.iter().enumerate().map(|(index, own)| own.name_at(index) + ".");
        let names = names.sorted().collect_vec();
        ensure!(
            names.array_windows().all(|[name, next]| !next.starts_with(name)),
            "no tensor's name may repeat another's, or lie within it"
        );
        for group in 0..self.groups.len() {
            ensure!(
                self.tensors.iter().any(|tensor| tensor.group == group),
                "group {group} has no tensor"
            );
        }
        let is_added = |link: &&Link| link.events.contains(&Event::AddGroup);
        let added = self.events().filter(|event| **event == Event::AddGroup).count();
        ensure!(
            added == 0 || (added == 1 && self.groups.len() > 1),
            "`add_group` may come once, and needs two groups"
        );
        for (number, link) in (1..).zip(&self.links) {
            ensure!(link.steps > 0, "link {number} has no steps");
            ensure!(
                link.gradients.len() == self.tensors.len(),
                "link {number} needs one gradient for each tensor"
            );
            ensure!(
                link.gradients.iter().all(|gradient| gradient.scale.is_normal()),
                "link {number} has a scale of 0; use the pattern `zero`"
            );
        }
        for link in self.links.iter().take_while(|link| added > 0 && !is_added(link)) {
            let mut held_back = self
                .tensors
                .iter()
                .zip(&link.gradients)
                .filter(|(tensor, _)| tensor.group + 1 == self.groups.len());
            ensure!(
                held_back.all(|(_, gradient)| gradient.pattern == Pattern::Absent),
                "a group's gradients must be `absent` until it is added"
            );
        }
        Ok(())
    }
}

impl Interface {
    /// Refuses a scenario that was made for an optimizer with other options, or of another framework.
    pub(super) fn check_can_run(&self, scenario: &Scenario) -> Result<()> {
        let set = scenario.events().filter_map(|event| match event {
            Event::Set { name, .. } => Some(name),
            _ => None,
        });
        let in_groups = scenario.groups.iter().flat_map(|group| group.keys());
        for name in scenario
            .values
            .keys()
            .chain(scenario.resumed_with.keys())
            .chain(in_groups)
            .chain(set.clone())
        {
            if self.option(name).is_none() {
                let known = self.options.iter().map(|option| &option.name);
                return Err(Error::unknown(format!("value of {}", self.name), name, known));
            }
        }
        let has_absent = scenario.gradients().any(|gradient| gradient.pattern == Pattern::Absent);
        let needs = [
            (!scenario.groups.is_empty(), self.can.groups, "parameter groups"),
            (scenario.events().contains(&Event::Checkpoint), self.can.checkpoint, "a checkpoint"),
            (scenario.events().contains(&Event::AddGroup), self.can.add_group, "an added group"),
            (set.count() > 0, self.can.set, "values set between steps"),
            (has_absent, self.can.absent, "absent gradients"),
            (scenario.tensors.iter().any(|own| own.narrow), self.can.formats, "bfloat16 tensors"),
            (
                scenario.practice.is_some(),
                scenario.practice.is_some_and(|own| self.practices.contains(&own)),
                scenario.practice.map_or("", Practice::words),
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
}
