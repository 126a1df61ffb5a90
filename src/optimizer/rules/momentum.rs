use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Momentum;

impl Rule<3, 1> for Momentum {
    const NAME: &'static str = "momentum";
    const SUMMARY: &'static str = "SGD with heavy-ball momentum";
    const VALUES: [Value; 3] = [
        Value::non_negative("lr", 1e-3),
        Value::fraction("momentum", 0.9),
        Value::fraction("dampening", 0.0),
    ];
    const STATE: [State; 1] = [State::memory("velocity")];

    #[inline(always)]
    fn step<T: Real>(
        [lr, momentum, dampening]: [T; 3],
        [velocity]: &mut [T; 1],
        step: Step<T>,
    ) -> T {
        // torch dampens neither the first gradient nor any gradient without momentum.
        let (zero, one) = (T::from(0.0), T::from(1.0));
        let dampening = one.select(step.t, zero.select(momentum, dampening, zero), zero);
        *velocity = momentum * *velocity + (one - dampening) * step.gradient;
        -lr * *velocity
    }
}
