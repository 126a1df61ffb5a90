use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Idbd;

impl Rule<2, 2> for Idbd {
    const NAME: &'static str = "idbd";
    const SUMMARY: &'static str = "Sutton's incremental delta-bar-delta, from gradients alone";
    const VALUES: [Value; 2] =
        [Value::non_negative("lr", 1e-2), Value::non_negative("meta_lr", 1e-2)];
    const STATE: [State; 2] = [State::memory("log gain"), State::memory("trace")];

    #[inline(always)]
    fn step<T: Real>([lr, meta_lr]: [T; 2], [log_gain, trace]: &mut [T; 2], step: Step<T>) -> T {
        let change = -meta_lr * step.gradient * *trace;
        *log_gain = *log_gain + change.max(T::from(-2.0)).min(T::from(2.0));
        let rate = lr * log_gain.exp();
        // The squared gradient stands in for the squared input of Sutton's linear unit.
        let kept = (T::from(1.0) - rate * step.gradient.square()).max(T::from(0.0));
        *trace = kept * *trace - rate * step.gradient;
        -rate * step.gradient
    }
}
