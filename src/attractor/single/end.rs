//! What became of one start.

use super::bursts::BurstWatch;
use super::ensemble::{Checkpoint, Ensemble};
use super::record::Spread;
use crate::attractor::{Behaviour, Reason};
use crate::landscape::{Landscape, Test};

pub(super) const PARAMETERS: &str = "parameters";
/// How many points stand for motion that does not repeat.
pub(super) const SAMPLE: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct End {
    pub kind: Behaviour,
    pub reason: Option<Reason>,
    pub period: Option<usize>,
    /// Empty for a run that was stopped.
    pub points: Vec<Vec<f64>>,
    /// For each of `points`, the first parameter and its next move.
    pub phases: Vec<[f64; 2]>,
    /// Each parameter, over one period or else over the second half of the run.
    pub spreads: Vec<Spread>,
    /// The logarithm of how many times the variance grew from the third quarter to the last.
    pub widening: f64,
    pub mean_loss: f64,
    pub exponent: Option<f64>,
    pub still_moving: Vec<String>,
    pub watch: BurstWatch,
    pub opening: Vec<f64>,
    pub last: Checkpoint,
}

impl End {
    pub fn stopped(reason: Reason) -> Self {
        Self {
            kind: reason.behaviour(),
            reason: Some(reason),
            period: None,
            points: Vec::new(),
            phases: Vec::new(),
            spreads: Vec::new(),
            widening: 0.0,
            mean_loss: f64::NAN,
            exponent: None,
            still_moving: Vec::new(),
            watch: BurstWatch::default(),
            opening: Vec::new(),
            last: Checkpoint::default(),
        }
    }

    /// A run as its last steps show it, with the kind that its period suggests.
    pub fn seen(ensemble: &Ensemble, test: &Test, run: usize, period: Option<usize>) -> Self {
        let recent = ensemble.record.recent(run);
        let recent: Vec<&[f64]> = recent.chunks(ensemble.dims).collect();
        let last = recent.len() - 1;
        let steps: Vec<usize> = match period {
            // A cycle is given from its lowest point, so that all runs give it alike.
            Some(period) => {
                let mut steps = Vec::from_iter(last - period..last);
                let lowest = (0..period)
                    .min_by(|&a, &b| recent[steps[a]][0].total_cmp(&recent[steps[b]][0]));
                steps.rotate_left(lowest.unwrap_or(0));
                steps
            }
            // An odd stride meets every phase of the usual oscillation of period 2.
            None => (0..last).step_by((last / SAMPLE) | 1).take(SAMPLE).collect(),
        };
        let points: Vec<Vec<f64>> = steps.iter().map(|&step| recent[step].to_vec()).collect();
        let phase = |&step: &usize| [recent[step][0], recent[step + 1][0] - recent[step][0]];
        let spread = |axis: usize| Spread::of(points.iter().map(|point| point[axis]));
        Self {
            kind: match period {
                Some(1) => Behaviour::FixedPoint,
                Some(_) => Behaviour::Cycle,
                None if test.is_random() => Behaviour::Stationary,
                None => Behaviour::Irregular,
            },
            reason: None,
            period,
            phases: steps.iter().map(phase).collect(),
            spreads: (0..ensemble.dims).map(spread).collect(),
            mean_loss: points.iter().map(|x| test.loss(x)).sum::<f64>() / points.len() as f64,
            points,
            ..Self::stopped(Reason::OutOfBudget)
        }
        .with_history(ensemble, run)
    }

    pub fn with_history(self, ensemble: &Ensemble, run: usize) -> Self {
        let (watch, opening) = (&ensemble.record.watches[run], ensemble.record.opening(run));
        Self { watch: watch.clone(), opening: opening.to_vec(), ..self }
    }

    /// Takes back the claim that the run is on an attractor.
    pub fn doubt(&mut self, reason: Reason) {
        (self.kind, self.reason, self.period) = (reason.behaviour(), Some(reason), None);
    }
}
