//! What the stresses show.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Stress;
use crate::network::Phase;

/// A strength is a margin over this many times the yardstick's.
const CLEAR_RATIO: f64 = 3.0;

/// A setup's margins beside the yardstick's.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ComparedMargins {
    /// The setup's.
    #[serde(flatten)]
    pub own: Margins,
    /// Where its margin is clearly above the yardstick's.
    pub strengths: Vec<Stress>,
    /// Where it is clearly below.
    pub weaknesses: Vec<Stress>,
    /// The yardstick's.
    pub against: Margins,
}

/// How much one setup can take on one network.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Margins {
    /// The setup's name.
    pub optimizer: String,
    /// What else the results depend on, such as the number format.
    pub facts: IndexMap<String, String>,
    /// The network's name.
    pub network: String,
    /// The length of a run.
    pub steps: usize,
    /// How many runs each dose got.
    pub seeds: usize,
    /// Where the schedule of the rate came from.
    pub schedule: Scheduling,
    /// The rate of its undisturbed runs. None if it has no rate.
    pub best_lr: Option<f64>,
    /// Whether that rate was searched for, and not given.
    pub is_tuned: bool,
    /// The mean held-out loss before any training.
    pub start_loss: f64,
    /// The same after undisturbed runs.
    pub loss: f64,
    /// Whether that loss clearly falls on every seed. If not, there are no margins.
    pub trains: bool,
    /// By stress.
    pub margins: IndexMap<Stress, Margin>,
    /// An error that the optimizer raised in some run, which then counts as a blow-up.
    pub raised: Option<String>,
}

/// Where the schedule of a run's rate comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scheduling {
    /// A warm-up over the first tenth, and a cosine decay.
    Standard,
    /// The setup brings it.
    Own,
    /// A yardstick has it from the setup that it is compared with.
    Borrowed,
}

/// The dose at which a run first keeps less than 0.9 of its undisturbed fall in held-out loss.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Margin {
    /// The median over the seeds, or the lower of the middle two.
    pub dose: f64,
    /// The worst seed's.
    pub low: f64,
    /// The best seed's.
    pub high: f64,
    /// Whether no dose did such harm, so that `dose` is the largest tried.
    pub at_least: bool,
    /// Whether even the least dose did, which is `dose`.
    pub at_most: bool,
    /// Every dose tried, from the least.
    pub curve: Vec<MarginPoint>,
    /// The run at the first dose tried past the margin. Empty if there is none.
    pub phases: Vec<StressPhase>,
}

/// The share of the undisturbed fall that is kept at one dose. It is 0 if the loss does not fall.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MarginPoint {
    /// How hard the run was disturbed.
    pub dose: f64,
    /// The median over the seeds.
    pub kept: f64,
    /// The worst seed's.
    pub low: f64,
    /// The best seed's.
    pub high: f64,
}

/// A stretch of a stressed run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StressPhase {
    /// Its length.
    pub steps: usize,
    /// What the loss is multiplied by.
    pub loss_scale: f64,
    /// What the scheduled rate is multiplied by.
    pub rate: f64,
}

impl StressPhase {
    pub(super) fn of(phase: &Phase, steps: usize) -> Self {
        Self { steps, loss_scale: phase.loss_scale(), rate: phase.rate }
    }
}

impl Margin {
    /// Whether it is over three times the other, with the intervals apart. A bound counts only on
    /// the side that it holds on.
    pub fn is_clearly_above(&self, other: &Self) -> bool {
        let is_known = !self.at_most && !other.at_least;
        is_known && self.dose > CLEAR_RATIO * other.dose && self.low > other.high
    }
}

impl Margins {
    fn clearly_above(&self, other: &Self) -> Vec<Stress> {
        let above = self.margins.iter().filter(|(stress, own)| {
            other.margins.get(*stress).is_some_and(|theirs| own.is_clearly_above(theirs))
        });
        above.map(|(&stress, _)| stress).collect()
    }
}

impl ComparedMargins {
    pub(super) fn of(own: Margins, against: Margins) -> Self {
        let (strengths, weaknesses) = (own.clearly_above(&against), against.clearly_above(&own));
        Self { own, strengths, weaknesses, against }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strength_needs_a_threefold_margin_and_intervals_apart() {
        let margin = |[low, dose, high]: [f64; 3]| {
            let (curve, phases) = (Vec::new(), Vec::new());
            Margin { dose, low, high, at_least: false, at_most: false, curve, phases }
        };
        let (usual, large) = (margin([40.0, 60.0, 90.0]), margin([100.0, 190.0, 300.0]));
        assert!(large.is_clearly_above(&usual) && !usual.is_clearly_above(&large));
        assert!(!margin([100.0, 180.0, 300.0]).is_clearly_above(&usual));
        assert!(!margin([90.0, 190.0, 300.0]).is_clearly_above(&usual));
        assert!(Margin { at_least: true, ..large.clone() }.is_clearly_above(&usual));
        assert!(!large.is_clearly_above(&Margin { at_least: true, ..usual }));
    }
}
