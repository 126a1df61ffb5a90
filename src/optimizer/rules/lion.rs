use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Lion;

impl Rule<3, 1> for Lion {
    const NAME: &'static str = "lion";
    const SUMMARY: &'static str = "The sign of an interpolated momentum (Chen et al. 2023)";
    const VALUES: [Value; 3] = [
        Value::non_negative("lr", 1e-4),
        Value::fraction("beta1", 0.9),
        Value::fraction("beta2", 0.99),
    ];
    const STATE: [State; 1] = [State::memory("first moment")];
    const DECOUPLED_DECAY: Option<f64> = Some(0.0);

    #[inline(always)]
    fn step<T: Real>([lr, beta1, beta2]: [T; 3], [first]: &mut [T; 1], step: Step<T>) -> T {
        let direction = first.blend(beta1, step.gradient).sign();
        *first = first.blend(beta2, step.gradient);
        -lr * (direction + step.weight_decay * step.x)
    }
}
