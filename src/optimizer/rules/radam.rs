use super::adam::update_moments;
use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct RAdam;

impl Rule<4, 4> for RAdam {
    const NAME: &'static str = "radam";
    const SUMMARY: &'static str = "Adam that starts as momentum and phases its adaptive rate in";
    const VALUES: [Value; 4] = [
        Value::non_negative("lr", 1e-3),
        Value::fraction("beta1", 0.9),
        Value::fraction("beta2", 0.999),
        Value::non_negative("eps", 1e-8),
    ];
    const STATE: [State; 4] = [
        State::memory("first moment"),
        State::memory("second moment"),
        State::counter("first bias correction"),
        State::counter("second bias correction"),
    ];

    #[inline(always)]
    fn step<T: Real>([lr, beta1, beta2, eps]: [T; 4], state: &mut [T; 4], step: Step<T>) -> T {
        let [one, two, four] = [T::from(1.0), T::from(2.0), T::from(4.0)];
        let [first, second, bias1, bias2] = update_moments([beta1, beta2], state, step.gradient);
        let limit = two / (one - beta2) - one;
        let rho = limit - two * step.t * (one - bias2) / bias2;
        let rectifier = (rho - four) * (rho - two) * limit / ((limit - four) * (limit - two) * rho);
        let adaptive = (rectifier * bias2).sqrt() / (second.sqrt() + eps);
        -lr * first / bias1 * T::from(5.0).select(rho, adaptive, one)
    }
}
