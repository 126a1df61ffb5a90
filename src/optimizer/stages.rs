//! Clipping, weight decay and warm-up, which every optimizer takes.

use super::{Rule, Step, Value};
use crate::numeric::Real;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stages<T> {
    pub clip: T,
    pub weight_decay: T,
    pub warmup: T,
}

impl Stages<f64> {
    /// The values that follow an optimizer's own.
    pub(super) const fn kinds(weight_decay: f64) -> [Value; 3] {
        [
            Value::cap("clip"),
            Value::non_negative("weight_decay", weight_decay),
            Value::non_negative("warmup", 0.0),
        ]
    }

    #[inline]
    pub(super) fn at_end_of(numbers: &[f64]) -> Self {
        let [clip, weight_decay, warmup] = numbers.last_chunk().copied().unwrap_or_default();
        Self { clip, weight_decay, warmup }
    }

    #[inline]
    pub fn are_off(self) -> bool {
        self.clip.is_infinite() && self.weight_decay == 0.0 && self.warmup <= 1.0
    }
}

impl<T: Real> Stages<T> {
    /// What a gradient of this norm is multiplied by, as in torch's `clip_grad_norm_`.
    #[inline(always)]
    pub fn clipping(self, norm: T) -> T {
        T::from(1.0).min(self.clip / (norm + T::from(1e-6)))
    }

    #[inline(always)]
    pub fn decayed(self, gradient: T, x: T) -> T {
        gradient + self.weight_decay * x
    }

    /// What the move of step `t` is multiplied by.
    #[inline(always)]
    pub fn warming(self, t: T) -> T {
        T::from(1.0).min(t / self.warmup)
    }

    /// One step of a rule inside these stages, given the norm of the run's whole gradient.
    #[inline(always)]
    pub fn around<R: Rule<V, P>, const V: usize, const P: usize>(
        self,
        values: [T; V],
        state: &mut [T; P],
        step: Step<T>,
        norm: T,
    ) -> T {
        self.between::<R, V, P>([self.clipping(norm), self.warming(step.t)], values, state, step)
    }

    /// [`around`](Self::around), given the factors of clipping and of warming.
    #[inline(always)]
    pub fn between<R: Rule<V, P>, const V: usize, const P: usize>(
        self,
        [clipping, warming]: [T; 2],
        values: [T; V],
        state: &mut [T; P],
        step: Step<T>,
    ) -> T {
        let clipped = step.gradient * clipping;
        let gradient =
            if R::DECOUPLED_DECAY.is_some() { clipped } else { self.decayed(clipped, step.x) };
        R::step(values, state, Step { gradient, ..step }) * warming
    }
}
