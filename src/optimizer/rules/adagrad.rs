use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Adagrad;

impl Rule<4, 1> for Adagrad {
    const NAME: &'static str = "adagrad";
    const SUMMARY: &'static str = "Rates that fall with the sum of squared gradients";
    const VALUES: [Value; 4] = [
        Value::non_negative("lr", 1e-2),
        Value::non_negative("lr_decay", 0.0),
        Value::non_negative("initial_accumulator_value", 0.0),
        Value::non_negative("eps", 1e-10),
    ];
    const STATE: [State; 1] = [State::memory("sum of squares")];

    fn start([_, _, initial, _]: [f64; 4]) -> [f64; 1] {
        [initial]
    }

    #[inline(always)]
    fn step<T: Real>([lr, lr_decay, _, eps]: [T; 4], [sum]: &mut [T; 1], step: Step<T>) -> T {
        let one = T::from(1.0);
        *sum = *sum + step.gradient.square();
        -lr * step.gradient / ((one + (step.t - one) * lr_decay) * (sum.sqrt() + eps))
    }
}
