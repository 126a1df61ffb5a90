use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Adadelta;

impl Rule<3, 2> for Adadelta {
    const NAME: &'static str = "adadelta";
    const SUMMARY: &'static str = "Rates from the ratio of recent moves to recent gradients";
    const VALUES: [Value; 3] = [
        Value::non_negative("lr", 1.0),
        Value::fraction("rho", 0.9),
        Value::non_negative("eps", 1e-6),
    ];
    const STATE: [State; 2] = [State::memory("second moment"), State::memory("mean squared move")];

    #[inline(always)]
    fn step<T: Real>([lr, rho, eps]: [T; 3], [second, moves]: &mut [T; 2], step: Step<T>) -> T {
        *second = second.blend(rho, step.gradient.square());
        let delta = ((*moves + eps) / (*second + eps)).sqrt() * step.gradient;
        *moves = moves.blend(rho, delta.square());
        -lr * delta
    }
}
