//! What the engine is asked to run, and what it reports.

use smallvec::SmallVec;

use super::Workers;
use crate::landscape::{NoiseTable, Sampler, Test};
use crate::numeric::sampler::Key;
use crate::optimizer::{Optimizer, StateAccess};

/// How far the loss may rise or fall before a run stops.
pub(crate) const LOSS_LIMIT: f64 = 1e10;

/// A test, for so many steps, under the draws of one key.
#[derive(Clone, Copy)]
pub(crate) struct Leg<'a> {
    pub test: &'a Test,
    pub steps: usize,
    pub key: Key,
    /// That key's normal draws, if they were computed in advance.
    pub noise_table: Option<&'a NoiseTable>,
    /// Whether it begins with a checkpoint's save and load.
    pub checkpoint: bool,
    /// Numbers of the state to replace as it begins, by index. The config must keep snapshots.
    pub overwrite: &'a [(usize, f64)],
}

impl<'a> Leg<'a> {
    /// The draws depend on nothing else, so every optimizer meets the same noise.
    pub fn new(test: &'a Test, steps: usize, (seed, run, stream): (u64, u64, u64)) -> Self {
        let key = Self::key(seed, run, stream);
        Self { test, steps, key, noise_table: None, checkpoint: false, overwrite: &[] }
    }

    pub fn key(seed: u64, run: u64, stream: u64) -> Key {
        Key::new(seed).child(run).child(stream)
    }

    /// The leg's sampler, at its first step. Each period of a loop has draws of its own.
    pub(super) fn sampler(&self, period: usize) -> Sampler<'a> {
        match period {
            0 => Sampler::new(self.test, self.key, self.noise_table),
            _ => Sampler::new(self.test, self.key.child(period as u64), None),
        }
    }
}

/// Neighbouring lanes that run the same legs in turn, keeping their state. An episode of several
/// lanes has one leg, since each lane would end an earlier one at a step of its own.
#[derive(Clone)]
pub(crate) struct Episode<'a> {
    pub lanes: usize,
    pub legs: Vec<Leg<'a>>,
    pub start: Start<'a>,
    /// How many steps of its schedule a fresh optimizer begins after.
    pub skipped: usize,
    /// If set, the legs repeat in shared coordinates for this many steps, as if they were one.
    pub looped: Option<usize>,
    /// [`Motion`] leaves out the steps of each leg before this one.
    pub watched_from: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    /// A fresh optimizer, at the origin.
    Fresh,
    /// A fresh optimizer, with the first test moved so that its start lies at this point.
    At(&'a [f64]),
    /// One snapshot for each lane, to go on from.
    Resumed(&'a [&'a Snapshot]),
}

impl<'a> Episode<'a> {
    pub fn fresh(legs: Vec<Leg<'a>>) -> Self {
        Self { lanes: 1, legs, start: Start::Fresh, skipped: 0, looped: None, watched_from: 0 }
    }

    pub fn steps(&self) -> usize {
        self.looped.unwrap_or_else(|| self.legs.iter().map(|leg| leg.steps).sum())
    }
}

/// What stops a run.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// How far the loss may rise and fall from its start.
    pub rise: f64,
    pub fall: f64,
    /// The largest size of a gradient's coordinate.
    pub gradient: f64,
}

impl Limits {
    /// Without an early exit, which would not be vectorised.
    #[inline(always)]
    pub fn allow(self, rise: f64, gradient: f64) -> bool {
        (rise <= self.rise) & (rise >= -self.fall) & (gradient.abs() <= self.gradient)
    }
}

/// The settings that all of an engine's episodes share.
#[derive(Clone, Copy)]
pub(crate) struct RunConfig<'a> {
    pub limits: Limits,
    /// Added to every coordinate of the first start.
    pub origin: f64,
    /// Whether parameters go back to the start between legs. If not, the next test is moved.
    pub position_free: bool,
    /// Whether outcomes have their [`Motion`].
    pub watch_motion: bool,
    pub watch_setback: bool,
    /// Whether a stopped lane must go on meeting its true gradient while its episode lasts.
    pub follow_stopped: bool,
    /// If set, each leg's end is kept as a [`Snapshot`] with this many numbers of state.
    pub snapshot_width: Option<usize>,
    pub workers: &'a Workers,
}

impl<'a> RunConfig<'a> {
    pub fn standard(optimizer: &dyn Optimizer, workers: &'a Workers) -> Self {
        let abilities = optimizer.abilities();
        Self {
            limits: Limits {
                rise: LOSS_LIMIT,
                fall: LOSS_LIMIT,
                gradient: abilities.largest_gradient,
            },
            origin: 0.0,
            position_free: abilities.position_free,
            watch_motion: false,
            watch_setback: false,
            follow_stopped: false,
            snapshot_width: None,
            workers,
        }
    }

    /// Only a non-finite number stops a run.
    pub fn unlimited(self) -> Self {
        Self { limits: Limits { rise: f64::INFINITY, fall: f64::INFINITY, ..self.limits }, ..self }
    }

    /// Keeps snapshots, with as much state as the optimizer shows.
    pub fn with_snapshots(self, optimizer: &dyn Optimizer, dims: usize) -> Self {
        let readable = optimizer.abilities().state >= StateAccess::Readable;
        let width = optimizer.parts(dims).iter().map(|part| part.width).sum();
        Self { snapshot_width: Some(if readable { width } else { 0 }), ..self }
    }
}

/// One run's state, which for most rules in one dimension needs no allocation.
pub(crate) type State = SmallVec<[f64; 6]>;

/// A run between two legs.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Snapshot {
    pub x: SmallVec<[f64; 2]>,
    pub scored: SmallVec<[f64; 2]>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Completed,
    /// The loss fell past the limit. Later legs still run.
    Fell,
    /// No later leg runs.
    BlewUp,
}

/// How one lane ended one leg.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    pub fate: Fate,
    /// How many steps its episode took on the leg, which a limit may have cut short.
    pub steps: usize,
    /// The loss at the start point minus the loss at the scored point: -inf after a blow-up.
    pub progress: f64,
    /// The most that the loss stood above its start, if the config asks.
    pub setback: f64,
    /// Whether finite gradients left a parameter or the state non-finite, or raised an error.
    /// Exact in episodes of one lane only.
    pub corrupt: bool,
}

impl Ending {
    pub(super) const RAISED: Self = Self {
        fate: Fate::BlewUp,
        steps: 0,
        progress: f64::NEG_INFINITY,
        setback: 0.0,
        corrupt: true,
    };
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Motion {
    /// The Euclidean length of the longest step.
    pub largest_step: f64,
    /// Which step that was, from 1, with the sign of its first coordinate. 0 if none moved.
    pub peak: f64,
    /// The lengths of all steps, summed.
    pub travel: f64,
    /// How far the first coordinate moved in all.
    pub net: f64,
    /// The range of the first coordinate, in the test's own coordinates.
    pub lowest: f64,
    pub highest: f64,
}

impl Motion {
    pub const NONE: Self = Self {
        largest_step: 0.0,
        peak: 0.0,
        travel: 0.0,
        net: 0.0,
        lowest: f64::INFINITY,
        highest: f64::NEG_INFINITY,
    };
}

impl Default for Motion {
    fn default() -> Self {
        Self::NONE
    }
}

/// What became of an episode.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    /// One for each lane of each leg that ran, so never empty.
    pub endings: Vec<Ending>,
    /// One beside each ending, if the config asks. The ending of a raised error has none.
    pub snapshots: Vec<Snapshot>,
    /// That of the last ending, if the config asks.
    pub motion: Motion,
    /// The error that the optimizer raised in its last leg.
    pub raised: Option<String>,
}

impl Outcome {
    /// For an episode of one lane.
    pub fn steps_before(&self, leg: usize) -> usize {
        self.endings[..leg].iter().map(|ending| ending.steps).sum()
    }

    pub fn last(&self) -> &Ending {
        &self.endings[self.endings.len() - 1]
    }
}
