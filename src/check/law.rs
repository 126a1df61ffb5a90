//! The names of the laws. Each has a file in `laws/` that says all else about it.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::error::parse_variant;
use crate::{Error, Result};

/// What right code does. The last five are traits, which are laws only if they are claimed.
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
    Like,
    ScaleInvariant,
    DecoupledDecay,
    IndependentTensors,
    CommutesWithTransposing,
    CommutesWithFlattening,
}

impl Law {
    /// Whether it holds only of optimizers that claim it.
    pub(crate) fn is_trait(self) -> bool {
        self > Self::Like
    }

    /// A trait, by its name.
    pub(crate) fn claimed(name: &str) -> Result<Self> {
        let traits = Self::VARIANTS.iter().filter(|law| law.is_trait());
        let law = name.parse().ok().filter(|law: &Self| law.is_trait());
        law.ok_or_else(|| Error::unknown("trait", name, traits.map(|&law| <&str>::from(law))))
    }
}

impl FromStr for Law {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        parse_variant("law", &name.replace('-', "_"))
    }
}
