use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Nesterov;

impl Rule<2, 1> for Nesterov {
    const NAME: &'static str = "nesterov";
    const SUMMARY: &'static str = "SGD with Nesterov's momentum";
    const VALUES: [Value; 2] = [Value::non_negative("lr", 1e-3), Value::fraction("momentum", 0.9)];
    const STATE: [State; 1] = [State::memory("velocity")];

    #[inline(always)]
    fn step<T: Real>([lr, momentum]: [T; 2], [velocity]: &mut [T; 1], step: Step<T>) -> T {
        *velocity = momentum * *velocity + step.gradient;
        -lr * (step.gradient + momentum * *velocity)
    }
}
