//! All that the analyses know of an optimizer.

use std::ops::Range;
use std::sync::Arc;

use super::{Driver, Interface, Parameters, RuleSetup, batch_driver};
use crate::{Error, Result};

/// An optimizer with its values.
pub type Setup = Arc<dyn Optimizer>;

/// An optimizer's configuration. Its state lives in the [`Batch`]es that it makes.
///
/// Implement [`Rule`](super::Rule) instead when each coordinate is updated on its own.
pub trait Optimizer: Send + Sync {
    /// The name shown in results, as `NAME[:key=value,...]`.
    fn name(&self) -> String;

    /// Changes whenever behaviour does. Stored results are keyed by it.
    fn identity(&self) -> String {
        self.name()
    }

    /// The hyper-parameters that [`with_value`](Self::with_value) can change.
    fn values(&self) -> Vec<(String, f64)> {
        Vec::new()
    }

    /// The same optimizer with one value changed.
    fn with_value(&self, key: &str, _value: f64) -> Result<Setup> {
        let keys = self.values().into_iter().map(|(key, _)| key);
        Err(Error::unknown(format!("value of {}", self.name()), key, keys))
    }

    /// What its batches can do.
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    /// The parts of one run's state, in the order that [`Batch::read`] gives them.
    fn parts(&self, _dims: usize) -> Vec<Part> {
        Vec::new()
    }

    /// Fresh state for `lanes` independent runs of `dims` coordinates each.
    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>>;

    /// [`batch`](Self::batch), for parameters that are tensors of these shapes. Their numbers are
    /// the coordinates, tensor after tensor and each row by row. The default ignores the shapes.
    fn batch_for(&self, shapes: &[Vec<usize>], lanes: usize) -> Result<Box<dyn Batch>> {
        self.batch(size_of_tensors(shapes), lanes)
    }

    /// [`parts`](Self::parts), for the batches of [`batch_for`](Self::batch_for).
    fn parts_for(&self, shapes: &[Vec<usize>]) -> Vec<Part> {
        self.parts(size_of_tensors(shapes))
    }

    /// A fresh optimizer on a model's tensors, which start at `x`. If there is none, as by default,
    /// the batch of [`batch_for`](Self::batch_for) steps them.
    fn build(&self, _parameters: &Parameters, _x: &mut [f64]) -> Option<Result<Box<dyn Driver>>> {
        None
    }

    /// What `check` must know before any scenario.
    #[doc(hidden)]
    fn interface(&self) -> Result<Interface> {
        Ok(Interface::of(self))
    }

    /// Facts that a reader of results needs, such as the number format, by name.
    fn facts(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The same optimizer in float64, if it computes in a coarser format.
    fn in_float64(&self) -> Option<Setup> {
        None
    }

    /// The rule behind this optimizer, if it is one. Sweeps fuse the setups of a rule, and proofs
    /// run it on intervals.
    #[doc(hidden)]
    fn as_rule(&self) -> Option<&RuleSetup> {
        None
    }
}

fn size_of_tensors(shapes: &[Vec<usize>]) -> usize {
    shapes.iter().map(|shape| shape.iter().product::<usize>()).sum()
}

/// What an optimizer's batches can do. The default promises nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Abilities {
    /// The most lanes in one batch.
    pub max_lanes: usize,
    /// Whether lanes may be at different step counts. If not, state is written only into lanes
    /// that have taken as many steps as the lane that it was read from.
    pub own_clocks: bool,
    /// What can be done with the state.
    pub state: StateAccess,
    /// Whether moving the parameters between steps changes nothing else.
    pub position_free: bool,
    /// How costly a step is, which sets default budgets.
    pub pace: Pace,
    /// Whether batches that are not [`Pace::Native`] may be made and stepped on every thread.
    pub concurrent: bool,
    /// Whether a run from 0 on a mirrored test is the mirror image of the run on the test.
    pub symmetric: bool,
    /// The largest gradient that its number format holds. A larger one counts as infinite.
    pub largest_gradient: f64,
    /// The gap between 1 and the next number in its format.
    pub epsilon: f64,
    /// Whether [`Batch::checkpoint`] does anything, or its [`Driver`] takes a checkpoint.
    pub checkpoints: bool,
    /// Whether its [`Driver`] obeys each group's values, and takes the events that change them.
    pub groups: bool,
    /// Whether its [`Driver`] tells an absent gradient from one of 0.
    pub absent_gradients: bool,
    /// Whether its rate follows a schedule, which [`Batch::skip_schedule`] and
    /// [`Driver::skip_schedule`] can move on.
    pub scheduled: bool,
}

impl Default for Abilities {
    fn default() -> Self {
        Self {
            max_lanes: usize::MAX,
            own_clocks: false,
            state: StateAccess::Hidden,
            position_free: false,
            pace: Pace::Native,
            concurrent: false,
            symmetric: false,
            largest_gradient: f64::MAX,
            epsilon: f64::EPSILON,
            checkpoints: false,
            groups: false,
            absent_gradients: false,
            scheduled: false,
        }
    }
}

impl Abilities {
    /// Whether state that is read from one batch can be written into a new one.
    pub(crate) fn moves_state(&self) -> bool {
        self.state == StateAccess::Writable && self.own_clocks
    }

    /// Whether a fresh optimizer does the same on a test at any point of a chain.
    pub(crate) fn starts_alike(&self) -> bool {
        self.position_free && !self.scheduled
    }

    pub(crate) fn threading(&self) -> Threading {
        if self.concurrent || self.pace == Pace::Native {
            Threading::All
        } else {
            Threading::Caller
        }
    }
}

/// Which threads may do a piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Threading {
    Caller,
    All,
}

/// What can be done with a batch's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StateAccess {
    /// Nothing: there are no attractors or explanations.
    Hidden,
    /// [`Batch::read`] works.
    Readable,
    /// [`Batch::write`] works too.
    Writable,
}

/// How costly an optimizer's steps are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Pace {
    /// Compiled code, run on every thread in narrow batches.
    Native,
    /// A costly call steps many lanes at once. It gets wide batches.
    Batched,
    /// Each lane costs a call. It gets the `quick` suite and small budgets.
    OneByOne,
    /// Each lane costs a call some ten times as dear, such as one with an inner loop. It gets the
    /// `tiny` suite, and a certificate leaves out the costliest analyses.
    Heavy,
}

/// A named part of one run's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// What explanations call it.
    pub name: String,
    /// How many numbers it has.
    pub width: usize,
    /// Whether it follows from the step count alone. Attractors leave such parts out.
    pub counter: bool,
}

impl Part {
    pub(super) fn step_count() -> Self {
        Self { name: "step count".to_owned(), width: 1, counter: true }
    }
}

/// Independent runs of one optimizer, stepped together.
///
/// Points of all lanes lie in one slice, coordinate `c` of lane `l` at `c * lanes + l`. An
/// [`Error::Raised`] from any method makes the engine retry lane by lane.
pub trait Batch {
    /// Moves `x` by one step. `gradient` is the noisy gradient at `x`. The engine may have moved
    /// `x` since the last step. Lanes whose run has ended are still stepped, and are ignored.
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()>;

    /// Turns a lane's parameters into the point that is scored, if the two differ.
    fn scored_point(&mut self, _lane: usize, _point: &mut [f64]) -> Result<()> {
        Ok(())
    }

    /// Whether a lane's state is free of NaN and infinities, as far as is known.
    fn is_finite(&mut self, _lane: usize) -> Result<bool> {
        Ok(true)
    }

    /// [`scored_point`](Self::scored_point) and [`is_finite`](Self::is_finite) for several lanes.
    /// `x` and `sound` cover all lanes, and a lane that is not sound stays so.
    #[doc(hidden)]
    fn conclude(&mut self, lanes: Range<usize>, x: &mut [f64], sound: &mut [bool]) -> Result<()> {
        let stride = sound.len();
        for lane in lanes {
            let mut point: Vec<f64> = x[lane..].iter().step_by(stride).copied().collect();
            self.scored_point(lane, &mut point)?;
            x[lane..].iter_mut().step_by(stride).zip(point).for_each(|(x, scored)| *x = scored);
            sound[lane] = sound[lane] && self.is_finite(lane)?;
        }
        Ok(())
    }

    /// Puts every lane back to before its first step. Only rules need it.
    #[doc(hidden)]
    fn reset(&mut self) -> Result<()> {
        Err(Error::Invalid("this optimizer's state cannot be reset".to_owned()))
    }

    /// Copies out a lane's state, laid out as [`Optimizer::parts`] says.
    fn read(&mut self, _lane: usize, _state: &mut [f64]) -> Result<()> {
        Ok(())
    }

    /// Replaces a lane's state.
    fn write(&mut self, _lane: usize, _state: &[f64]) -> Result<()> {
        Err(Error::Invalid("this optimizer's state cannot be written".to_owned()))
    }

    /// Before the first step, moves a lane's schedule on by `steps` and leaves its other state
    /// fresh. Without [`Abilities::own_clocks`], all lanes are given the same number.
    fn skip_schedule(&mut self, _lane: usize, _steps: usize) -> Result<()> {
        Ok(())
    }

    /// Saves a lane's state and loads it into a new optimizer, as resuming a job does.
    fn checkpoint(&mut self, _lane: usize) -> Result<()> {
        Ok(())
    }
}

/// Evaluates further points within a step, for line searches and closures.
pub trait Oracle {
    /// Writes the gradient at `point` under this step's noise, and returns the loss sample that
    /// goes with it.
    fn evaluate(&mut self, lane: usize, point: &[f64], gradient: &mut [f64]) -> f64;
}

impl std::fmt::Debug for dyn Optimizer {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.name())
    }
}

/// A fresh optimizer on a model's tensors, which start at `x`. Building it may move them.
pub(crate) fn drive(
    setup: &Setup,
    parameters: &Parameters,
    x: &mut [f64],
) -> Result<Box<dyn Driver>> {
    setup.build(parameters, x).unwrap_or_else(|| batch_driver::drive(setup, parameters))
}

impl dyn Optimizer {
    pub(crate) fn value(&self, key: &str) -> Option<f64> {
        self.values().into_iter().find_map(|(own, value)| (own == key).then_some(value))
    }
}
