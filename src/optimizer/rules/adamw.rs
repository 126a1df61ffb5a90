use super::adam::Adam;
use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct AdamW;

impl Rule<4, 4> for AdamW {
    const NAME: &'static str = "adamw";
    const SUMMARY: &'static str = "Adam with decoupled weight decay";
    const VALUES: [Value; 4] = Adam::VALUES;
    const STATE: [State; 4] = Adam::STATE;
    const DECOUPLED_DECAY: Option<f64> = Some(1e-2);

    #[inline(always)]
    fn step<T: Real>(values @ [lr, ..]: [T; 4], state: &mut [T; 4], step: Step<T>) -> T {
        Adam::step(values, state, step) - lr * step.weight_decay * step.x
    }
}
