use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct RmsProp;

impl Rule<6, 3> for RmsProp {
    const NAME: &'static str = "rmsprop";
    const SUMMARY: &'static str = "Rates from a moving average of squared gradients";
    const VALUES: [Value; 6] = [
        Value::non_negative("lr", 1e-2),
        Value::fraction("alpha", 0.99),
        Value::non_negative("eps", 1e-8),
        Value::fraction("momentum", 0.0),
        Value::switch("centered"),
        Value::cap("max_lr"),
    ];
    const STATE: [State; 3] = [
        State::memory("second moment"),
        State::memory("mean gradient"),
        State::memory("carried move"),
    ];

    #[inline(always)]
    fn step<T: Real>(
        [lr, alpha, eps, momentum, centered, max_lr]: [T; 6],
        [second, mean, carried]: &mut [T; 3],
        step: Step<T>,
    ) -> T {
        // The last two parts stay 0 unless their values ask for them.
        *second = second.blend(alpha, step.gradient.square());
        *mean = centered * mean.blend(alpha, step.gradient);
        let rate = (lr / ((*second - mean.square()).sqrt() + eps)).min(max_lr);
        let delta = *carried - rate * step.gradient;
        *carried = momentum * delta;
        delta
    }
}
