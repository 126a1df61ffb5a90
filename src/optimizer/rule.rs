use super::Value;
use crate::numeric::Real;

/// One coordinate's update, with `VALUES` hyper-parameters and `PARTS` numbers of state.
///
/// [`Registry::add`](super::Registry::add) makes it an optimizer that also takes `clip`,
/// `weight_decay` and `warmup`. Mark [`step`](Self::step) `#[inline(always)]`, or it will not be
/// vectorised.
pub trait Rule<const VALUES: usize, const PARTS: usize>: 'static {
    /// What the command line calls it.
    const NAME: &'static str;
    /// One line for `list optimizers`.
    const SUMMARY: &'static str;
    /// Its hyper-parameters. Call the learning rate `lr`.
    const VALUES: [Value; VALUES];
    /// The parts of its state.
    const STATE: [State; PARTS];
    /// Set this if it reads [`Step::x`] other than for weight decay.
    const READS_POSITION: bool = false;
    /// The default `weight_decay` of a rule that applies [`Step::weight_decay`] itself. Other rules
    /// get the decay added to their gradient.
    const DECOUPLED_DECAY: Option<f64> = None;

    /// A costly factor that follows from the values and [`Step::t`] alone. A sweep computes it once
    /// for all tests, and calls [`step_with`](Self::step_with).
    #[doc(hidden)]
    const TIMED_FACTOR: Option<fn([f64; VALUES], f64) -> f64> = None;

    /// The state before the first step.
    fn start(_values: [f64; VALUES]) -> [f64; PARTS] {
        [0.0; PARTS]
    }

    /// Updates the state, and returns what to add to the parameter.
    fn step<T: Real>(values: [T; VALUES], state: &mut [T; PARTS], step: Step<T>) -> T;

    /// [`step`](Self::step) to the same bits, given its [`TIMED_FACTOR`](Self::TIMED_FACTOR).
    #[doc(hidden)]
    fn step_with(
        _factor: f64,
        values: [f64; VALUES],
        state: &mut [f64; PARTS],
        step: Step<f64>,
    ) -> f64 {
        Self::step(values, state, step)
    }

    /// The point that is scored after `t` steps, when the parameter is `x`.
    fn scored<T: Real>(_state: [T; PARTS], x: T, _t: T) -> T {
        x
    }
}

/// What a rule is told at each step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step<T> {
    /// The parameter.
    pub x: T,
    /// Its gradient, after clipping and any coupled decay.
    pub gradient: T,
    /// The number of this step, from 1.
    pub t: T,
    /// The setup's `weight_decay`, for rules with [`Rule::DECOUPLED_DECAY`].
    pub weight_decay: T,
}

/// One number of a rule's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub(super) name: &'static str,
    pub(super) counter: bool,
}

impl State {
    /// A part that remembers gradients.
    pub const fn memory(name: &'static str) -> Self {
        Self { name, counter: false }
    }

    /// A part that follows from the step count alone, such as a bias correction.
    pub const fn counter(name: &'static str) -> Self {
        Self { name, counter: true }
    }
}
