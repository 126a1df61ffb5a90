use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Sgd;

impl Rule<1, 0> for Sgd {
    const NAME: &'static str = "sgd";
    const SUMMARY: &'static str = "Plain stochastic gradient descent";
    const VALUES: [Value; 1] = [Value::non_negative("lr", 1e-3)];
    const STATE: [State; 0] = [];

    #[inline(always)]
    fn step<T: Real>([lr]: [T; 1], _: &mut [T; 0], step: Step<T>) -> T {
        -lr * step.gradient
    }
}
