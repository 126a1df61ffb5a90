use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Rprop;

impl Rule<5, 2> for Rprop {
    const NAME: &'static str = "rprop";
    const SUMMARY: &'static str = "Steps that grow while the gradient keeps its sign";
    const VALUES: [Value; 5] = [
        Value::non_negative("lr", 1e-2),
        Value::fraction("eta_minus", 0.5).also("eta1"),
        Value::growth("eta_plus", 1.2).also("eta2"),
        Value::non_negative("min_step", 1e-6).also("step_size1"),
        Value::non_negative("max_step", 50.0).also("step_size2"),
    ];
    const STATE: [State; 2] = [State::memory("step size"), State::memory("last gradient")];

    fn start([lr, ..]: [f64; 5]) -> [f64; 2] {
        [lr, 0.0]
    }

    #[inline(always)]
    fn step<T: Real>(
        [_, eta_minus, eta_plus, min_step, max_step]: [T; 5],
        [size, last]: &mut [T; 2],
        step: Step<T>,
    ) -> T {
        let (zero, agreement) = (T::from(0.0), step.gradient * *last);
        let factor =
            agreement.select(zero, eta_minus, zero.select(agreement, eta_plus, T::from(1.0)));
        *size = (*size * factor).max(min_step).min(max_step);
        *last = agreement.select(zero, zero, step.gradient);
        -last.sign() * *size
    }
}
