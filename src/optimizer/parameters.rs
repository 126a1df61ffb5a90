//! What an optimizer is built on: a model's named tensors, in groups.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use arrayvec::ArrayString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Practice;
use crate::error::parse_variant;
use crate::numeric::text::exact;
use crate::{Error, Result};

/// An optimizer's values, by name.
pub type Options = BTreeMap<String, Setting>;

/// The value of one of an optimizer's options.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, a short word, true or false")]
pub enum Setting {
    /// On or off.
    Switch(bool),
    /// A whole number.
    Count(i64),
    /// Any number.
    Number(f64),
    /// One of a few words.
    Choice(#[schemars(with = "String")] ArrayString<40>),
}

impl Setting {
    /// As [`Optimizer::with_value`](super::Optimizer::with_value) takes it. A word is NaN.
    pub fn number(self) -> f64 {
        match self {
            Self::Switch(on) => f64::from(on),
            Self::Count(count) => count as f64,
            Self::Number(number) => number,
            Self::Choice(_) => f64::NAN,
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(on) => on.fmt(out),
            Self::Choice(word) => out.pad(word),
            Self::Count(_) | Self::Number(_) => out.pad(&exact(self.number())),
        }
    }
}

/// A number format.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names are the formats' own")]
pub enum Dtype {
    #[default]
    Float64,
    Float32,
    Bfloat16,
    Float16,
}

impl FromStr for Dtype {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        parse_variant("dtype", name)
    }
}

impl Dtype {
    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Float64 => f64::EPSILON,
            Self::Float32 => f32::EPSILON.into(),
            Self::Bfloat16 => 1.0 / 128.0,
            Self::Float16 => 1.0 / 1024.0,
        }
    }

    /// The largest finite number.
    pub fn largest(self) -> f64 {
        match self {
            Self::Float64 => f64::MAX,
            Self::Float32 => f32::MAX.into(),
            Self::Bfloat16 => f32::from_bits(0x7f7f_0000).into(),
            Self::Float16 => 65_504.0,
        }
    }
}

/// One of a model's trainable tensors.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tensor {
    /// As the model calls it, such as `blocks.0.norm.bias`.
    pub name: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The format that it is kept in. Its numbers are passed as `f64` all the same.
    pub dtype: Dtype,
    /// Its place in [`Parameters::groups`].
    pub group: usize,
    /// Whether its memory is not contiguous, in a framework where that shows.
    pub strided: bool,
}

impl Tensor {
    /// A contiguous tensor in the first group.
    pub fn new(name: impl Into<String>, shape: &[usize], dtype: Dtype) -> Self {
        Self { name: name.into(), shape: shape.to_vec(), dtype, group: 0, strided: false }
    }

    /// How many numbers it holds.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }
}

/// A model's tensors, as an optimizer is given them.
///
/// The numbers of all tensors lie in one slice, tensor after tensor and each row by row.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Parameters {
    /// In the model's order.
    pub tensors: Vec<Tensor>,
    /// Given to the constructor, on top of the setup's own values.
    pub options: Options,
    /// Each group's own values. If there are none, the tensors are given as one list.
    pub groups: Vec<Options>,
    /// Whether the last group waits for [`Event::AddGroup`](super::Event::AddGroup).
    pub holds_back_last_group: bool,
    /// Seeds whatever random numbers the optimizer draws.
    pub seed: u64,
    /// How a framework is used, where it offers a choice.
    #[doc(hidden)]
    pub usage: Usage,
    /// The live model that owns the tensors, for an optimizer of the same framework to train in place.
    #[doc(hidden)]
    #[serde(skip)]
    pub owner: Option<Arc<dyn Any + Send + Sync>>,
}

#[doc(hidden)]
#[derive(Clone, Debug, Default, Serialize)]
pub struct Usage {
    /// Whether the run is a scenario of `check`, in which a hang or a crash is a result. Its
    /// tensors are given exactly as they are, where training reshapes those that are refused.
    pub is_scenario: bool,
    /// Whether each gradient is written into the memory of the last.
    pub reuse_grad: bool,
    /// Whether an optax transformation runs without jit.
    pub eager: bool,
    /// Whether a torch class gets a generator, though it was found to need a list.
    pub generator: bool,
    pub practice: Option<Practice>,
    /// The further values of the optimizer that a checkpoint is loaded into.
    pub resumed_with: Options,
}

impl Parameters {
    /// These tensors, in one list.
    pub fn new(tensors: Vec<Tensor>) -> Self {
        Self { tensors, ..Self::default() }
    }

    /// Where each tensor's numbers lie.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let ranges = self.tensors.iter().scan(0, |end, tensor| {
            let first = std::mem::replace(end, *end + tensor.size());
            Some(first..*end)
        });
        ranges.collect()
    }
}
