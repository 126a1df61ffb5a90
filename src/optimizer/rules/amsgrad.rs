use super::adam::{corrected_ratio, update_moments};
use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct AmsGrad;

impl Rule<4, 5> for AmsGrad {
    const NAME: &'static str = "amsgrad";
    const SUMMARY: &'static str = "Adam with the largest second moment so far";
    const VALUES: [Value; 4] = [
        Value::non_negative("lr", 1e-3),
        Value::fraction("beta1", 0.9),
        Value::fraction("beta2", 0.999),
        Value::non_negative("eps", 1e-8),
    ];
    const STATE: [State; 5] = [
        State::memory("first moment"),
        State::memory("second moment"),
        State::memory("largest second moment"),
        State::counter("first bias correction"),
        State::counter("second bias correction"),
    ];

    #[inline(always)]
    fn step<T: Real>([lr, beta1, beta2, eps]: [T; 4], state: &mut [T; 5], step: Step<T>) -> T {
        let [first, second, largest, bias1, bias2] = *state;
        let [first, second, bias1, bias2] =
            update_moments([beta1, beta2], &mut [first, second, bias1, bias2], step.gradient);
        let largest = second.max(largest);
        *state = [first, second, largest, bias1, bias2];
        -lr * corrected_ratio(first, bias1, largest, bias2, eps)
    }
}
