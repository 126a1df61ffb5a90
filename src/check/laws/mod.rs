//! The laws, one to a file.

pub(super) mod absent;
pub(super) mod bounded;
pub(super) mod claims;
pub(super) mod descends;
pub(super) mod groups;
pub(super) mod like;
pub(super) mod maximize;
pub(super) mod memory;
pub(super) mod options;
pub(super) mod paths;
pub(super) mod precision;
pub(super) mod resumes;
pub(super) mod runs;

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use super::assertion::{Assertion, Relation};
use super::fixed::Scenarios;
use super::subject::Subject;
use crate::error::parse_variant;
use crate::{Error, Result};

/// What right code does. The last five are traits, which are laws only if they are claimed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[derive(Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Law {
    /// Nothing raises, and nothing turns non-finite.
    Runs,
    /// It lowers the loss of a bowl of each shape, at its own rate or a lower one.
    Descends,
    /// If its steps do not grow with the gradient, none is 100 times its usual one.
    Bounded,
    /// After a checkpoint it moves as it would have without.
    Resumes,
    /// Its foreach, fused, jitted and plain steps agree.
    Paths,
    /// Maximizing with -g moves as minimizing with g.
    Maximize,
    /// Each group's own values are obeyed, also when they change between steps.
    Groups,
    /// A parameter that has had no gradient stays where it is.
    Absent,
    /// Neither strides nor the reuse of a gradient's memory change the moves.
    Memory,
    /// Each option that should change the moves does so.
    Options,
    /// The summed move follows float64's as far as rounding allows.
    Precision,
    /// It follows the optimizer that it is said to be like.
    Like,
    /// Its moves stay the same when every gradient is 1,000 times as large.
    ScaleInvariant,
    /// Weight decay shrinks the parameters directly, and not through the gradient.
    DecoupledDecay,
    /// One tensor's moves do not depend on another's gradients.
    IndependentTensors,
    /// A transposed matrix gets the transposed moves.
    CommutesWithTransposing,
    /// A convolution kernel moves as its flattened matrix does.
    CommutesWithFlattening,
}

/// What a law demands of an optimizer.
pub(super) enum Demands {
    Each(Vec<Assertion>),
    /// Why the law does not apply.
    None(&'static str),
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

    pub(super) fn demands(self, subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
        Ok(match self {
            Self::Runs => runs::demands(scenarios),
            Self::Descends => descends::demands(subject),
            Self::Bounded => bounded::demands(subject, scenarios)?,
            Self::Resumes => resumes::demands(subject, scenarios),
            Self::Paths => paths::demands(subject, scenarios)?,
            Self::Maximize => maximize::demands(subject, scenarios)?,
            Self::Groups => groups::demands(subject)?,
            Self::Absent => absent::demands(subject)?,
            Self::Memory => memory::demands(subject, scenarios)?,
            Self::Options => options::demands(subject)?,
            Self::Precision => precision::demands(subject)?,
            Self::Like => like::demands(subject, scenarios),
            Self::ScaleInvariant => claims::scale_invariant(subject),
            Self::DecoupledDecay => claims::decoupled_decay(subject),
            Self::IndependentTensors => claims::independent_tensors(subject),
            Self::CommutesWithTransposing => claims::transposing(subject),
            Self::CommutesWithFlattening => claims::flattening(subject),
        })
    }
}

impl FromStr for Law {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        parse_variant("law", &name.replace('-', "_"))
    }
}

static RELATIONS: [&Relation; 23] = [
    &runs::RUNS,
    &descends::DESCENDS,
    &bounded::BOUNDED,
    &resumes::CHECKPOINT,
    &paths::PATH,
    &paths::JIT,
    &maximize::MIRROR,
    &groups::OWN_VALUE,
    &groups::ORDER,
    &groups::SPLIT,
    &groups::ADDED,
    &groups::CHANGE,
    &absent::STAYS,
    &memory::STRIDES,
    &memory::REUSE,
    &options::EFFECT,
    &precision::FLOAT64,
    &like::FOLLOWS,
    &claims::RESCALED,
    &claims::DECOUPLED,
    &claims::NEIGHBOURS,
    &claims::TRANSPOSED,
    &claims::FLATTENED,
];

pub(super) fn relation(name: &str) -> Result<&'static Relation> {
    let known = RELATIONS.iter().copied().find(|relation| relation.name == name.trim());
    known.ok_or_else(|| Error::unknown("relation", name, RELATIONS.map(|relation| relation.name)))
}
