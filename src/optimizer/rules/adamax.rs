use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Adamax;

impl Rule<4, 3> for Adamax {
    const NAME: &'static str = "adamax";
    const SUMMARY: &'static str = "Adam with a decaying maximum in place of the second moment";
    const VALUES: [Value; 4] = [
        Value::non_negative("lr", 2e-3),
        Value::fraction("beta1", 0.9),
        Value::fraction("beta2", 0.999),
        Value::non_negative("eps", 1e-8),
    ];
    const STATE: [State; 3] = [
        State::memory("first moment"),
        State::memory("largest gradient"),
        State::counter("bias correction"),
    ];

    #[inline(always)]
    fn step<T: Real>(
        [lr, beta1, beta2, eps]: [T; 4],
        [first, largest, bias]: &mut [T; 3],
        step: Step<T>,
    ) -> T {
        *first = first.blend(beta1, step.gradient);
        *largest = (step.gradient.abs() + eps).max(beta2 * *largest);
        *bias = bias.blend(beta1, T::from(1.0));
        -lr * *first / (*bias * *largest)
    }
}
