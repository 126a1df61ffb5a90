//! The names of the laws. Each has a file in `laws/` that says all else about it.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::error::parse_variant;
use crate::{Error, Result};

/// What right code does. The six before `Like` are habits, at which it may raise unless they are
/// claimed. The last five are traits, which are laws only if they are claimed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the manual states each law")]
pub enum Law {
    Runs,
    Descends,
    Bounded,
    Resumes,
    Paths,
    Maximize,
    Groups,
    Absent,
    Memory,
    Options,
    Precision,
    Validates,
    TensorRate,
    Copying,
    LossScaling,
    Wrapping,
    Sharding,
    Compiling,
    Like,
    ScaleInvariant,
    DecoupledDecay,
    IndependentTensors,
    CommutesWithTransposing,
    CommutesWithFlattening,
}

/// Whether an optimizer works with something that many training programs do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Habit {
    /// It moves as it does without.
    Works,
    /// It raises.
    NotSupported,
    /// It silently moves otherwise, which is a defect.
    Differs,
    /// It does not apply, it is slow and was not asked for, or the optimizer broke down first.
    NotTried,
}

impl Law {
    pub(crate) fn is_habit(self) -> bool {
        (Self::TensorRate..Self::Like).contains(&self)
    }

    /// Whether it is a habit that takes too long to be tried unasked.
    pub(crate) fn is_slow(self) -> bool {
        matches!(self, Self::Sharding | Self::Compiling)
    }

    /// Whether it holds only of optimizers that claim it.
    pub(crate) fn is_trait(self) -> bool {
        self > Self::Like
    }

    /// A trait or a habit, by its name.
    pub(crate) fn claimed(name: &str) -> Result<Self> {
        let all = Self::VARIANTS.iter().filter(|law| law.is_trait() || law.is_habit());
        let law = name.parse().ok().filter(|law| all.clone().any(|own| own == law));
        law.ok_or_else(|| Error::unknown("trait or habit", name, all.map(|&law| <&str>::from(law))))
    }
}

impl FromStr for Law {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        parse_variant("law", &name.replace('-', "_"))
    }
}
