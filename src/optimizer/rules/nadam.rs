use super::adam::corrected_ratio;
use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct NAdam;

const LN_0_96: f64 = -0.040_821_994_520_255_166;

impl Rule<5, 4> for NAdam {
    const NAME: &'static str = "nadam";
    const SUMMARY: &'static str = "Adam with Nesterov's momentum on a schedule";
    const VALUES: [Value; 5] = [
        Value::non_negative("lr", 2e-3),
        Value::fraction("beta1", 0.9),
        Value::fraction("beta2", 0.999),
        Value::non_negative("eps", 1e-8),
        Value::non_negative("momentum_decay", 4e-3),
    ];
    const STATE: [State; 4] = [
        State::memory("first moment"),
        State::memory("second moment"),
        State::counter("first bias correction"),
        State::counter("second bias correction"),
    ];

    #[inline(always)]
    fn step<T: Real>(
        [lr, beta1, beta2, eps, momentum_decay]: [T; 5],
        [first, second, bias1, bias2]: &mut [T; 4],
        step: Step<T>,
    ) -> T {
        let one = T::from(1.0);
        let decay = momentum_decay * T::from(LN_0_96);
        let now = beta1 * (one - T::from(0.5) * (decay * step.t).exp());
        let next = beta1 * (one - T::from(0.5) * (decay * (step.t + one)).exp());
        *first = first.blend(beta1, step.gradient);
        *second = second.blend(beta2, step.gradient.square());
        *bias1 = bias1.blend(now, one);
        *bias2 = bias2.blend(beta2, one);
        let direction =
            (one - now) / *bias1 * step.gradient + next / bias1.blend(next, one) * *first;
        -lr * corrected_ratio(direction, one, *second, *bias2, eps)
    }
}
