//! What the stresses show.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Stress;
use crate::adversary::Counterexample;
use crate::chain::Losses;
use crate::chain::course::{LEAST_KEPT, Schedule};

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
    /// Where it stands worst. None if it does not train.
    pub weakest: Option<Weakest>,
    /// For each stress that did harm, the run just past its margin.
    pub counterexamples: IndexMap<Stress, Counterexample>,
    /// The yardstick's.
    pub against: Margins,
}

/// The stress on which a setup stands worst against the yardstick, or `spike` if they are level.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Weakest {
    /// One that did harm, if any did.
    pub stress: Stress,
    /// The first dose tried past the margin, or the largest if none did harm.
    pub dose: f64,
    /// Where that run ends, beside the undisturbed one. None if no dose did harm.
    pub losses: Option<Losses>,
    /// The parts of the state that were found to carry the harm, the most first.
    pub carriers: Vec<Carrier>,
    /// What happens and why.
    pub explanation: String,
    /// The setup's own, to compare with those of its repairs.
    pub training_score: f64,
    /// Clipping and the betas, the best first.
    pub repairs: Vec<MarginRepair>,
    /// That run, on the seed that suffers most.
    pub counterexample: Option<Counterexample>,
}

/// A part of the state that carries harm.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Carrier {
    /// Its name.
    pub part: String,
    /// The share of the harm that goes when it is replaced by the undisturbed run's, once the
    /// disturbance is over.
    pub share: f64,
}

/// One changed setup at one rate, under the weakest stress.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct MarginRepair {
    /// The change, mostly as `key=value`.
    pub change: String,
    /// The changed setup's name.
    pub optimizer: String,
    /// The original's rate, or its own best if it trains clearly worse at that.
    pub best_lr: Option<f64>,
    /// None if it does not train.
    pub margin: Option<Margin>,
    /// Its undisturbed fall in loss over the yardstick's. NaN if the yardstick does not train.
    pub training_score: f64,
    /// Whether its margin is clearly above the original's, and it keeps 0.95 of the original's fall.
    pub helps: bool,
}

/// How much one setup can take on one network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

impl Scheduling {
    pub(super) fn of(schedule: &Schedule) -> Self {
        match schedule {
            Schedule::Standard => Self::Standard,
            Schedule::OwnWarmUp(_) | Schedule::OwnScheduler => Self::Own,
            Schedule::Lent(_) => Self::Borrowed,
        }
    }
}

impl Margin {
    /// Whether it is over three times the other, with the intervals apart. A bound counts only on
    /// the side that it holds on.
    pub fn is_clearly_above(&self, other: &Self) -> bool {
        let is_known = !self.at_most && !other.at_least;
        is_known && self.dose > CLEAR_RATIO * other.dose && self.low > other.high
    }

    /// The first dose tried past it, if any was.
    pub(super) fn dose_past(&self) -> Option<f64> {
        let past = self.curve.iter().find(|at| at.dose >= self.dose && at.low < LEAST_KEPT);
        past.filter(|_| !self.at_least).map(|at| at.dose)
    }
}

impl Margins {
    /// How far undisturbed runs lower the held-out loss.
    pub(crate) fn fall(&self) -> f64 {
        self.start_loss - self.loss
    }

    /// The training score of a fall in loss, with these as the yardstick's.
    pub(crate) fn score_of(&self, fall: f64) -> f64 {
        if self.trains { fall / self.fall() } else { f64::NAN }
    }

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
        Self {
            own,
            strengths,
            weaknesses,
            weakest: None,
            counterexamples: IndexMap::new(),
            against,
        }
    }

    pub(crate) fn is_yardstick(&self) -> bool {
        self.own.margins == self.against.margins
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strength_needs_a_threefold_margin_and_intervals_apart() {
        let margin = |[low, dose, high]: [f64; 3]| Margin {
            dose,
            low,
            high,
            at_least: false,
            at_most: false,
            curve: Vec::new(),
        };
        let (usual, large) = (margin([40.0, 60.0, 90.0]), margin([100.0, 190.0, 300.0]));
        assert!(large.is_clearly_above(&usual) && !usual.is_clearly_above(&large));
        assert!(!margin([100.0, 180.0, 300.0]).is_clearly_above(&usual));
        assert!(!margin([90.0, 190.0, 300.0]).is_clearly_above(&usual));
        assert!(Margin { at_least: true, ..large.clone() }.is_clearly_above(&usual));
        assert!(!large.is_clearly_above(&Margin { at_least: true, ..usual }));
    }
}
