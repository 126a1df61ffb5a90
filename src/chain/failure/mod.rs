//! The ways in which a chain can fail.

mod description;

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

pub(crate) use description::{Criterion, LoopCriterion, RelayCriterion};

use crate::Error;
use crate::error::parse_variant;

/// What a search looks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", try_from = "String")]
#[schemars(!try_from)]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Failure {
    /// The probe diverges.
    #[default]
    Divergence,
    /// The probe blows up.
    Blowup,
    /// A finite gradient leaves a parameter or the state non-finite, or raises an error.
    Nonfinite,
    /// The probe scores below 0.1 where the control scores 0.5 or more.
    Stall,
    /// A step on the probe is over 5 times the control's largest on any link.
    Spike,
    /// A loop of bowls drives the run away from the minimum that they share.
    Resonance,
    /// A loop of lines drives the run uphill.
    WrongWay,
    /// A disturbed training run keeps under 0.9 of its undisturbed fall in held-out loss.
    Shortfall,
}

/// How a chain's links are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[schemars(!try_from)]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// Each link begins at its test's start, and the last is the probe.
    Relay,
    /// The links repeat in shared coordinates.
    Loop,
    /// The links are the stretches of one training run, on one schedule.
    Course,
}

impl Failure {
    /// The kind of chain that shows it.
    pub fn kind(self) -> Kind {
        match self.description().criterion {
            Criterion::Relay(_) => Kind::Relay,
            Criterion::Loop(_) => Kind::Loop,
            Criterion::Course(_) => Kind::Course,
        }
    }
}

impl FromStr for Failure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        parse_variant("failure", name)
    }
}

impl TryFrom<String> for Failure {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl TryFrom<String> for Kind {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        parse_variant("kind", &name)
    }
}
