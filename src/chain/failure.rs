//! The ways in which a chain can fail.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) const STALLED_BELOW: f64 = 0.1;
pub(crate) const STALL_CONTROL: f64 = 0.5;
pub(super) const SPIKE_RATIO: f64 = 5.0;
pub(super) const WRONG_WAY_BELOW: f64 = -0.1;

/// What a search looks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", try_from = "String")]
#[schemars(!try_from)]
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
}

/// How a chain's links are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[schemars(!try_from)]
pub enum Kind {
    /// Each link begins at its test's start, and the last is the probe.
    Relay,
    /// The links repeat in shared coordinates.
    Loop,
}

impl Failure {
    pub(crate) const ALL: [Self; 7] = [
        Self::Divergence,
        Self::Blowup,
        Self::Nonfinite,
        Self::Stall,
        Self::Spike,
        Self::Resonance,
        Self::WrongWay,
    ];

    /// The kind of chain that shows it.
    pub fn kind(self) -> Kind {
        if matches!(self, Self::Resonance | Self::WrongWay) { Kind::Loop } else { Kind::Relay }
    }

    pub(crate) fn name(self) -> &'static str {
        ["divergence", "blowup", "nonfinite", "stall", "spike", "resonance", "wrong-way"]
            [self as usize]
    }

    /// What the optimizer does, to follow "it".
    pub(crate) fn wording(self) -> &'static str {
        match self {
            Self::Divergence => "ends a test worse off than it began",
            Self::Blowup => "blows up",
            Self::Nonfinite => "turns finite gradients into NaN, infinity or an error",
            Self::Stall => "stalls on a test that it solves when fresh",
            Self::Spike => "takes a step over 5 times its usual largest",
            Self::Resonance => "swings ever further from a minimum",
            Self::WrongWay => "travels uphill on average",
        }
    }

    /// What its [`Replay::score`](super::Replay::score) measures.
    pub(crate) fn measure(self) -> &'static str {
        match self {
            Self::Spike => "step ratio",
            Self::Resonance => "distance ratio",
            Self::WrongWay => "share of travel downhill",
            _ => "score",
        }
    }

    /// Whether it is defined by scores, so that its probe needs a reference.
    pub(crate) fn is_scored(self) -> bool {
        matches!(self, Self::Divergence | Self::Stall)
    }

    pub(crate) fn suits_extreme_pool(self) -> bool {
        matches!(self, Self::Nonfinite | Self::Spike | Self::Blowup)
    }

    /// Turns its measure so that lower is worse, or back again.
    pub(crate) fn margin(self, score: f64) -> f64 {
        if matches!(self, Self::Spike | Self::Resonance) { -score } else { score }
    }
}

impl FromStr for Failure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known =
            Self::ALL.into_iter().find(|failure| name.trim().eq_ignore_ascii_case(failure.name()));
        known.ok_or_else(|| Error::unknown("failure", name, Self::ALL.map(Self::name)))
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
        let kinds = [Self::Relay, Self::Loop];
        let known =
            kinds.into_iter().find(|kind| name.trim().eq_ignore_ascii_case(&kind.to_string()));
        known.ok_or_else(|| Error::unknown("kind", &name, kinds.map(|kind| kind.to_string())))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(if *self == Self::Relay { "relay" } else { "loop" })
    }
}
