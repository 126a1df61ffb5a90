//! The ways in which a long run can end, which both analyses share.

use schemars::JsonSchema;
use serde::Serialize;

use super::Interval;
use crate::numeric::Rate;

/// What runs do in the long run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Behaviour {
    /// Parameters and state come to rest.
    #[strum(to_string = "fixed point")]
    FixedPoint,
    /// They repeat.
    Cycle,
    /// They stay bounded without noise, and do not repeat.
    #[strum(to_string = "irregular motion")]
    Irregular,
    /// Under noise or random links, they settle into one distribution.
    Stationary,
    /// They leave every bound, so there is no attractor.
    Escape,
    /// The runs do not show where they end.
    Undecided,
}

impl Behaviour {
    /// Whether the runs stay somewhere.
    pub fn is_attractor(self) -> bool {
        !matches!(self, Self::Escape | Self::Undecided)
    }
}

/// Why runs count as escaping or undecided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Escape: a number turned non-finite, or the loss rose by over 1e10.
    BlewUp,
    /// Escape: the optimizer raised an error.
    Raised,
    /// Escape: the run travels downhill, with no minimum ahead.
    RanAway,
    /// Escape: the state keeps drifting, as fast as a power of the step count or faster.
    Drifts,
    /// Undecided: something still changed steadily when the budget ran out.
    OutOfBudget,
    /// Undecided: the run rests or repeats, but nearby runs move away from it.
    Unstable,
    /// Undecided: the run neither settles nor heads anywhere.
    Wanders,
    /// Undecided: the run is in a region that other runs left, or blew up from.
    Transient,
    /// Undecided: a finer grid gives another answer.
    MovesWithGrid,
    /// Undecided: runs half as long give another answer.
    MovesWithLength,
    /// Undecided: the optimizer's state cannot be read.
    HiddenState,
}

impl Reason {
    pub(super) fn behaviour(self) -> Behaviour {
        match self {
            Self::BlewUp | Self::Raised | Self::RanAway | Self::Drifts => Behaviour::Escape,
            _ => Behaviour::Undecided,
        }
    }
}

/// Runs that end alike: on one attractor, or escaping or undecided for one reason.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Attractor{Detail}")]
#[non_exhaustive]
pub struct Attractor<Detail> {
    /// What they do.
    pub kind: Behaviour,
    /// Why they count as escaping or undecided. None for a true attractor.
    pub reason: Option<Reason>,
    /// How many they are.
    pub runs: usize,
    /// Their share of all runs.
    pub share: f64,
    /// Its Clopper-Pearson interval.
    pub share_interval: Interval,
    /// 1 for a fixed point, and the length of a cycle.
    pub period: Option<usize>,
    /// On one test, the parameters: all of a cycle in order, or else a sample. Under chaining, the
    /// middles of the most visited cells.
    pub points: Vec<Vec<f64>>,
    /// The mean score there. None if the runs blow up, or the test is unscorable.
    pub mean_score: Option<f64>,
    /// What had not settled when the runs ended.
    pub still_moving: Vec<String>,
    /// What only one of the two analyses gives.
    #[serde(flatten)]
    pub detail: Detail,
}

impl<Detail> Attractor<Detail> {
    pub(crate) fn new(
        (kind, reason): (Behaviour, Option<Reason>),
        (runs, all): (usize, usize),
        detail: Detail,
    ) -> Self {
        let share = Rate::new(runs, all, Interval::CONFIDENCE);
        Self {
            kind,
            reason,
            runs,
            share: share.rate,
            share_interval: share.into(),
            period: None,
            points: Vec::new(),
            mean_score: None,
            still_moving: Vec::new(),
            detail,
        }
    }
}
