//! All that is particular to each failure. No match here has a wildcard, so a new failure does not
//! compile until it is fully described.

use serde::Serialize;

use super::Failure;
use crate::chain::PoolRules;
use crate::chain::course::LEAST_KEPT;
use crate::optimizer::Pace;
use crate::score::Settings;

pub(crate) struct FailureDescription {
    pub criterion: Criterion,
    /// What the optimizer does, to follow "it".
    pub wording: &'static str,
    /// The same on a network, if it differs.
    wording_in_training: Option<&'static str>,
    /// Whether one failure can be worse than another, so that a search goes on after the first.
    pub has_degrees: bool,
    /// Whether a test that diverges without a chain is a case of it. If not, the test is left out.
    pub includes_lone_divergence: bool,
    /// Whether a proof against divergence rules it out too.
    pub implies_divergence: bool,
    /// The slowest optimizers whose certificates look for it on their first pool.
    pub certified_up_to: Pace,
}

/// What is measured, and where failing begins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Criterion {
    Relay(RelayCriterion),
    Loop(LoopCriterion),
    Course(CourseCriterion),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "measure", rename_all = "snake_case")]
pub(crate) enum RelayCriterion {
    /// The probe blows up or scores under `below`, which is the settings' threshold if none.
    Score { below: Option<f64>, least_control: Option<f64> },
    /// Any link leaves a parameter or the state non-finite, or raises an error.
    Finiteness,
    /// The probe's largest step, over the control's largest on any link.
    StepRatio { above: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "measure", rename_all = "snake_case")]
pub(crate) enum LoopCriterion {
    /// On bowls: the distance from their minimum in the last period, over that at the start.
    DistanceRatio { above: f64 },
    /// On lines: the net travel downhill in the last half of the periods, over all travel.
    ShareDownhill { below: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "measure", rename_all = "snake_case")]
pub(crate) enum CourseCriterion {
    /// The fall in held-out loss, over that of the undisturbed run.
    ShareKept { below: f64 },
}

impl Failure {
    pub(crate) const fn description(self) -> FailureDescription {
        use LoopCriterion::{DistanceRatio, ShareDownhill};
        use RelayCriterion::{Finiteness, Score, StepRatio};
        match self {
            Self::Divergence => FailureDescription {
                criterion: Criterion::Relay(Score { below: None, least_control: None }),
                wording: "ends a test worse off than it began",
                wording_in_training: Some("ends worse than the untrained network"),
                has_degrees: true,
                includes_lone_divergence: true,
                implies_divergence: true,
                certified_up_to: Pace::Heavy,
            },
            Self::Blowup => FailureDescription {
                criterion: Criterion::Relay(Score {
                    below: Some(f64::NEG_INFINITY),
                    least_control: None,
                }),
                wording: "blows up",
                wording_in_training: None,
                has_degrees: false,
                includes_lone_divergence: false,
                implies_divergence: true,
                certified_up_to: Pace::Batched,
            },
            Self::Nonfinite => FailureDescription {
                criterion: Criterion::Relay(Finiteness),
                wording: "turns finite gradients into NaN, infinity or an error",
                wording_in_training: None,
                has_degrees: false,
                includes_lone_divergence: false,
                implies_divergence: true,
                certified_up_to: Pace::Batched,
            },
            Self::Stall => FailureDescription {
                criterion: Criterion::Relay(Score { below: Some(0.1), least_control: Some(0.5) }),
                wording: "stalls on a test that it solves when fresh",
                wording_in_training: Some("stops learning"),
                has_degrees: true,
                includes_lone_divergence: false,
                implies_divergence: false,
                certified_up_to: Pace::OneByOne,
            },
            Self::Spike => FailureDescription {
                criterion: Criterion::Relay(StepRatio { above: 5.0 }),
                wording: "takes a step over 5 times its usual largest",
                wording_in_training: Some("takes a step over 5 times too long"),
                has_degrees: true,
                includes_lone_divergence: false,
                implies_divergence: false,
                certified_up_to: Pace::Batched,
            },
            Self::Resonance => FailureDescription {
                criterion: Criterion::Loop(DistanceRatio { above: 1.0 }),
                wording: "swings ever further from a minimum",
                wording_in_training: None,
                has_degrees: true,
                includes_lone_divergence: false,
                implies_divergence: false,
                certified_up_to: Pace::OneByOne,
            },
            Self::WrongWay => FailureDescription {
                criterion: Criterion::Loop(ShareDownhill { below: -0.1 }),
                wording: "travels uphill on average",
                wording_in_training: None,
                has_degrees: true,
                includes_lone_divergence: false,
                implies_divergence: false,
                certified_up_to: Pace::OneByOne,
            },
            Self::Shortfall => FailureDescription {
                criterion: Criterion::Course(CourseCriterion::ShareKept { below: LEAST_KEPT }),
                wording: "keeps under 90% of its undisturbed fall in loss",
                wording_in_training: None,
                has_degrees: true,
                includes_lone_divergence: false,
                implies_divergence: false,
                certified_up_to: Pace::Heavy,
            },
        }
    }

    /// What the optimizer does on a pool with these rules, to follow "it".
    pub(crate) fn wording(self, rules: &PoolRules) -> &'static str {
        let description = self.description();
        description.wording_in_training.filter(|_| rules.trains).unwrap_or(description.wording)
    }

    pub(crate) fn criterion(self) -> Criterion {
        self.description().criterion
    }

    /// What its [`Replay::score`](crate::Replay::score) measures.
    pub(crate) fn measure(self) -> &'static str {
        match self.criterion() {
            Criterion::Relay(RelayCriterion::Score { .. } | RelayCriterion::Finiteness) => "score",
            Criterion::Relay(RelayCriterion::StepRatio { .. }) => "step ratio",
            Criterion::Loop(LoopCriterion::DistanceRatio { .. }) => "distance ratio",
            Criterion::Loop(LoopCriterion::ShareDownhill { .. }) => "net downhill share",
            Criterion::Course(CourseCriterion::ShareKept { .. }) => "share kept",
        }
    }

    /// Its measure, negated if need be so that lower is worse.
    pub(crate) fn margin(self, score: f64) -> f64 {
        match self.criterion() {
            Criterion::Relay(RelayCriterion::Score { .. } | RelayCriterion::Finiteness)
            | Criterion::Loop(LoopCriterion::ShareDownhill { .. })
            | Criterion::Course(_) => score,
            Criterion::Relay(RelayCriterion::StepRatio { .. })
            | Criterion::Loop(LoopCriterion::DistanceRatio { .. }) => -score,
        }
    }

    /// The margin at which it begins, and that past which more harm tells nothing new. None if it
    /// has no degrees.
    pub(crate) fn harm_range(self, settings: &Settings) -> Option<(f64, f64)> {
        let (threshold, width) = match self.criterion() {
            Criterion::Relay(RelayCriterion::Finiteness) => return None,
            Criterion::Relay(RelayCriterion::Score { below: Some(below), .. }) => (below, below),
            Criterion::Relay(RelayCriterion::Score { below: None, .. }) => {
                (settings.diverged_below, 1.0)
            }
            Criterion::Relay(RelayCriterion::StepRatio { above })
            | Criterion::Loop(LoopCriterion::DistanceRatio { above }) => (-above, above),
            Criterion::Loop(LoopCriterion::ShareDownhill { below }) => (below, 0.4),
            Criterion::Course(CourseCriterion::ShareKept { below }) => (below, below),
        };
        threshold.is_finite().then_some((threshold, threshold - width))
    }

    /// The threshold and the least score of the control, if the probe's score decides it.
    fn score_criterion(self) -> Option<(Option<f64>, Option<f64>)> {
        match self.criterion() {
            Criterion::Relay(RelayCriterion::Score { below, least_control }) => {
                Some((below, least_control))
            }
            Criterion::Relay(RelayCriterion::Finiteness | RelayCriterion::StepRatio { .. })
            | Criterion::Loop(_)
            | Criterion::Course(_) => None,
        }
    }

    /// The score under which a probe fails, if the probe's score decides it.
    pub(crate) fn least_score(self, settings: &Settings) -> Option<f64> {
        self.score_criterion().map(|(below, _)| below.unwrap_or(settings.diverged_below))
    }

    /// What a fresh optimizer must score on a probe for the failure to count there.
    pub(crate) fn least_control(self) -> Option<f64> {
        self.score_criterion()?.1
    }

    /// Whether its threshold is a share of the reference, so that its probe needs one.
    pub(crate) fn is_scored(self) -> bool {
        self.score_criterion().is_some_and(|(below, _)| below.is_none_or(f64::is_finite))
    }
}
