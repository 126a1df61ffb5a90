use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Annealed;

impl Rule<2, 0> for Annealed {
    const NAME: &'static str = "annealed";
    const SUMMARY: &'static str = "SGD at the rate lr / (1 + decay t)";
    const VALUES: [Value; 2] =
        [Value::non_negative("lr", 1e-3), Value::non_negative("decay", 0.01)];
    const STATE: [State; 0] = [];

    #[inline(always)]
    fn step<T: Real>([lr, decay]: [T; 2], _: &mut [T; 0], step: Step<T>) -> T {
        let one = T::from(1.0);
        -lr / (one + decay * (step.t - one)) * step.gradient
    }
}
