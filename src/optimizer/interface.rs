//! What is known of an optimizer before it is built: its options, and what it can be given.

use indexmap::IndexMap;
use serde::Deserialize;
use strum::VariantArray;

use super::{Dtype, Optimizer, Pace, Practice, Setting, Threading};

#[doc(hidden)]
#[derive(Clone, Debug, Deserialize)]
pub struct Interface {
    pub(crate) name: String,
    pub(crate) dtype: Dtype,
    pub(crate) facts: IndexMap<String, String>,
    pub(crate) options: Vec<Keyword>,
    pub(crate) can: Capabilities,
    #[serde(default)]
    pub(crate) practices: Vec<Practice>,
    /// Whether its step is its framework's own code.
    #[serde(default)]
    pub(crate) is_stock: bool,
    /// Whether it includes a scheduler, which owns the rate.
    pub(crate) scheduled: bool,
    /// Whether it asks for the loss, or for gradients at other points.
    pub(crate) evaluates_loss: bool,
    /// Whether it may take all tensors for one vector, on which a large one could cost hours.
    #[serde(default)]
    pub(crate) joins_tensors: bool,
    #[serde(rename = "operations")]
    pub(crate) cost: Cost,
    /// Whether each new set of values and shapes costs a compilation.
    pub(crate) compiles: bool,
    /// Whether only the caller's thread may drive it.
    #[serde(default)]
    pub(crate) is_confined: bool,
}

/// How much work a step on one tensor is.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "f64")]
pub enum Cost {
    Light,
    Heavy,
    VeryHeavy,
}

/// From the number of tensor operations. Most optimizers do 25 to 120, and L-BFGS 1,800.
impl From<f64> for Cost {
    fn from(operations: f64) -> Self {
        match operations {
            ..=150.0 => Self::Light,
            ..=750.0 => Self::Heavy,
            _ => Self::VeryHeavy,
        }
    }
}

impl Pace {
    /// Of an optimizer whose steps are calls into another language.
    #[doc(hidden)]
    pub fn of(max_lanes: usize, cost: Cost) -> Self {
        match max_lanes {
            2.. => Self::Batched,
            _ if cost > Cost::Light => Self::Heavy,
            _ => Self::OneByOne,
        }
    }
}

/// One of an optimizer's options.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Keyword {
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
    /// Whether a checkpoint holds it, so that loading one replaces it.
    #[serde(default)]
    pub is_stored: bool,
    /// Whether its docs say that it must be above 0.
    #[serde(default)]
    pub is_positive: bool,
    /// Whether vectors have an option of their own in its place, such as `lr_1d`.
    #[serde(default)]
    pub spares_vectors: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KeywordKind {
    Switch,
    Count,
    Number,
    /// One of a few words.
    Choice,
}

/// Which parts of a scenario mean something to the optimizer.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Capabilities {
    pub checkpoint: bool,
    pub groups: bool,
    pub set: bool,
    pub add_group: bool,
    pub absent: bool,
    pub strides: bool,
    pub reuse_grad: bool,
    pub eager: bool,
    /// Whether each tensor may have a number format of its own.
    pub formats: bool,
    /// Whether every parameter group has a rate, though they may differ.
    pub group_rates: bool,
    /// Whether it is a class that gets a list, since it fails on a generator.
    pub generator: bool,
}

impl Interface {
    /// Of an optimizer written in Rust.
    pub(super) fn of(optimizer: &(impl Optimizer + ?Sized)) -> Self {
        let option = |(name, value): (String, f64)| {
            let takes = |value| optimizer.with_value(&name, value).is_ok();
            let (kind, value) = match takes(0.0) && takes(1.0) && !takes(0.5) && !takes(2.0) {
                true => (KeywordKind::Switch, Setting::Switch(value == 1.0)),
                false => (KeywordKind::Number, Setting::Number(value)),
            };
            Keyword {
                name,
                kind,
                value: Some(value),
                choices: Vec::new(),
                in_constructor: true,
                in_groups: true,
                unmentioned: false,
                is_stored: false,
                is_positive: false,
                spares_vectors: false,
            }
        };
        let abilities = optimizer.abilities();
        let dtype = Dtype::VARIANTS.iter().find(|dtype| dtype.epsilon() == abilities.epsilon);
        Self {
            name: optimizer.name(),
            dtype: dtype.copied().unwrap_or_default(),
            facts: optimizer.facts().into_iter().collect(),
            options: optimizer.values().into_iter().map(option).collect(),
            can: Capabilities {
                checkpoint: abilities.moves_state() || abilities.checkpoints,
                set: abilities.moves_state() || abilities.groups,
                groups: abilities.groups,
                add_group: abilities.groups && abilities.absent_gradients,
                absent: abilities.absent_gradients,
                ..Capabilities::default()
            },
            practices: Vec::new(),
            is_stock: false,
            scheduled: false,
            evaluates_loss: false,
            joins_tensors: !abilities.groups && !abilities.absent_gradients,
            cost: if abilities.pace == Pace::Heavy { Cost::Heavy } else { Cost::Light },
            compiles: false,
            is_confined: abilities.threading() == Threading::Caller,
        }
    }

    pub(crate) fn option(&self, name: &str) -> Option<&Keyword> {
        self.options.iter().find(|option| option.name == name)
    }

    /// Whether it takes a learning rate, and has another than this.
    pub(crate) fn has_other_rate(&self, rate: Option<f64>) -> bool {
        self.option("lr").is_some_and(|own| own.value.map(Setting::number) != rate)
    }

    /// Whether its steps are so costly that it gets fewer scenarios.
    pub(crate) fn is_heavy(&self) -> bool {
        self.cost >= Cost::Heavy
    }

    /// Whether it gets no long runs and no large tensors either.
    pub(crate) fn is_very_heavy(&self) -> bool {
        self.cost == Cost::VeryHeavy
    }
}
