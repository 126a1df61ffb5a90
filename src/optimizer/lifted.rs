//! A setup's one rule, run on the kinds of number that proofs use.

use std::array::from_fn;

use super::stages::Stages;
use super::{Rule, Step};
use crate::numeric::Real;

/// A rule on `T`, for one coordinate, with the rule's type erased.
#[derive(Clone)]
pub(crate) struct Lifted<T> {
    /// The rule's values and then the stages'.
    numbers: Vec<f64>,
    start: Vec<f64>,
    step: fn(&[f64], &mut [T], [T; 3]) -> T,
    scored: fn(&[T], T, T) -> T,
}

impl<T: Real> Lifted<T> {
    pub(super) fn new<R: Rule<V, P>, const V: usize, const P: usize>(numbers: &[f64]) -> Self {
        Self {
            numbers: numbers.to_vec(),
            start: R::start(from_fn(|index| numbers[index])).to_vec(),
            step: step::<T, R, V, P>,
            scored: |state, x, t| R::scored(from_fn(|part| state[part]), x, t),
        }
    }

    /// The state before the first step.
    pub fn start(&self) -> &[f64] {
        &self.start
    }

    /// Takes step number `t` at `x`, and returns what to add to `x`.
    #[inline(always)]
    pub fn step(&self, state: &mut [T], x: T, gradient: T, t: T) -> T {
        (self.step)(&self.numbers, state, [x, gradient, t])
    }

    /// The point that is scored after `t` steps.
    #[inline(always)]
    pub fn scored(&self, state: &[T], x: T, t: T) -> T {
        (self.scored)(state, x, t)
    }
}

fn step<T: Real, R: Rule<V, P>, const V: usize, const P: usize>(
    numbers: &[f64],
    state: &mut [T],
    [x, gradient, t]: [T; 3],
) -> T {
    let (values, stages) = (from_fn(|index| T::from(numbers[index])), Stages::at_end_of(numbers));
    let step = Step { x, gradient, t, weight_decay: T::from(stages.weight_decay) };
    let mut parts = from_fn(|part| state[part]);
    let change = if stages.are_off() {
        R::step(values, &mut parts, step)
    } else {
        // Any warm-up of at most 1 is none, and an interval cannot be divided by 0.
        let (clip, warmup) = (T::from(stages.clip), T::from(stages.warmup.max(1.0)));
        let stages = Stages { clip, weight_decay: step.weight_decay, warmup };
        stages.around::<R, V, P>(values, &mut parts, step, gradient.square().sqrt())
    };
    state[..P].copy_from_slice(&parts);
    change
}
