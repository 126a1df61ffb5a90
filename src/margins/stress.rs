//! The stresses, and the chain of phases that each is at a dose.

use std::ops::Range;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::chain::Link;
use crate::chain::course::course;
use crate::network::{Network, Phase};
use crate::numeric::text::rounded;

const OUTLIER_PERIOD: usize = 20;

/// A way to disturb a training run, by a dose d.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stress {
    /// The rate is d times the best.
    Rate,
    /// The same, with no warm-up.
    ColdStart,
    /// The loss of one step, a fifth of the way in, is times d.
    Spike,
    /// The loss of one step in 20 is times d.
    Outliers,
    /// The loss is divided by d for the first two fifths.
    Quiet,
    /// A search scales the loss in a few phases of the first half, by 1/d to d.
    Adversary,
}

/// Steps whose loss is scaled by a power of the dose.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Span {
    pub steps: Range<usize>,
    pub power: f64,
}

/// What a dose multiplies.
#[derive(Clone, Debug)]
pub(super) enum Disturbance {
    Rate { is_cold: bool },
    Loss(Vec<Span>),
}

impl Disturbance {
    /// None for a stress that has to be searched for.
    pub fn of(stress: Stress, steps: usize) -> Option<Self> {
        let loud = |step: usize| Span { steps: step..step + 1, power: 1.0 };
        let outliers = (OUTLIER_PERIOD / 2..steps).step_by(OUTLIER_PERIOD);
        Some(match stress {
            Stress::Rate => Self::Rate { is_cold: false },
            Stress::ColdStart => Self::Rate { is_cold: true },
            Stress::Spike => Self::Loss(vec![loud(steps / 5)]),
            Stress::Outliers => Self::Loss(outliers.map(loud).collect()),
            Stress::Quiet => Self::Loss(vec![Span { steps: 0..2 * steps / 5, power: -1.0 }]),
            Stress::Adversary => return None,
        })
    }

    pub fn is_cold(&self) -> bool {
        matches!(self, Self::Rate { is_cold: true })
    }

    /// The course at this dose, on this seed.
    pub fn at(&self, network: &Network, dose: f64, seed: usize) -> Vec<Link> {
        let phases = match self {
            Self::Rate { is_cold } => {
                let mut phase = Phase::scaled(network, 1.0, dose);
                phase.is_cold = *is_cold;
                vec![(phase, network.steps())]
            }
            Self::Loss(spans) => {
                let mut scales = vec![1.0; network.steps()];
                for Span { steps, power } in spans {
                    scales[steps.clone()].fill(rounded(libm::pow(dose, *power), 3));
                }
                let stretches = scales.into_iter().dedup_with_count();
                stretches
                    .map(|(steps, scale)| (Phase::scaled(network, scale, 1.0), steps))
                    .collect()
            }
        };
        course(phases, seed as u64)
    }
}
