use crate::numeric::Real;
use crate::optimizer::{Rule, State, Step, Value};

pub(super) struct Averaged;

/// The average once it includes `x`, the point after step `t`. The state runs one point behind,
/// since warm-up may still shorten a move after the rule has made it.
#[inline(always)]
fn with_point<T: Real>(average: T, x: T, t: T) -> T {
    t.select(T::from(3.0), x, average + (x - average) / (t - T::from(1.0)))
}

#[inline(always)]
fn rate<T: Real>([lr, lambd, alpha]: [T; 3], t: T) -> T {
    let one = T::from(1.0);
    lr * (-alpha * (one + lambd * lr * (t - one)).ln()).exp()
}

#[inline(always)]
fn step_at<T: Real>(rate: T, [_, lambd, _]: [T; 3], [average]: &mut [T; 1], step: Step<T>) -> T {
    *average = with_point(*average, step.x, step.t - T::from(1.0));
    -rate * (lambd * step.x + step.gradient)
}

impl Rule<3, 1> for Averaged {
    const NAME: &'static str = "averaged";
    const SUMMARY: &'static str = "Averaged SGD, scored at the average";
    const VALUES: [Value; 3] = [
        Value::non_negative("lr", 1e-2),
        Value::non_negative("lambd", 1e-4),
        Value::non_negative("alpha", 0.75),
    ];
    const STATE: [State; 1] = [State::memory("average")];
    const READS_POSITION: bool = true;
    const TIMED_FACTOR: Option<fn([f64; 3], f64) -> f64> = Some(rate);

    #[inline(always)]
    fn step<T: Real>(values: [T; 3], state: &mut [T; 1], step: Step<T>) -> T {
        step_at(rate(values, step.t), values, state, step)
    }

    #[inline(always)]
    fn step_with(rate: f64, values: [f64; 3], state: &mut [f64; 1], step: Step<f64>) -> f64 {
        step_at(rate, values, state, step)
    }

    fn scored<T: Real>([average]: [T; 1], x: T, t: T) -> T {
        with_point(average, x, t)
    }
}
