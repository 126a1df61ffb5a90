use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Adam;

/// Updates both moments, and their bias corrections 1 - beta^t. A correction is kept as the moving
/// average of 1, since beta^t itself would sink into slow subnormal numbers.
#[inline(always)]
pub(super) fn update_moments<T: Real>(
    [beta1, beta2]: [T; 2],
    state: &mut [T; 4],
    gradient: T,
) -> [T; 4] {
    let ([first, second, bias1, bias2], one) = (*state, T::from(1.0));
    *state = [
        first.blend(beta1, gradient),
        second.blend(beta2, gradient.square()),
        bias1.blend(beta1, one),
        bias2.blend(beta2, one),
    ];
    *state
}

/// `(first / bias1) / (sqrt(second / bias2) + eps)`, with one division.
#[inline(always)]
pub(super) fn corrected_ratio<T: Real>(first: T, bias1: T, second: T, bias2: T, eps: T) -> T {
    first * bias2 / (bias1 * ((second * bias2).sqrt() + eps * bias2))
}

impl Rule<4, 4> for Adam {
    const NAME: &'static str = "adam";
    const SUMMARY: &'static str = "Momentum over the root of a moving second moment";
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
        let [first, second, bias1, bias2] = update_moments([beta1, beta2], state, step.gradient);
        -lr * corrected_ratio(first, bias1, second, bias2, eps)
    }
}
