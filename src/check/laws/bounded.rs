//! If its steps do not grow with the gradient's scale, no coordinate moves 100 times its usual step.

use super::{Demands, Law};
use crate::Result;
use crate::check::assertion::{Assertion, Evidence, Judgement, Relation, Test};
use crate::check::fixed::Scenarios;
use crate::check::scenario::{Gradient, Pattern, Scenario};
use crate::check::subject::Subject;
use crate::numeric::text::brief;

const TIMES_USUAL: f64 = 100.0;
/// Within this factor a step keeps its size.
pub const SAME_SIZE: f64 = 3.0;

pub static BOUNDED: Relation = Relation {
    name: "spike",
    law: Law::Bounded,
    expectation: "keep every step within 100 times its usual one",
    test: Test::Alone(judge),
};

/// The largest step of any coordinate in a short run on noise of this scale.
pub fn step_at_scale(subject: &Subject, scale: f64) -> Result<Option<f64>> {
    let run = subject.run(&Scenario::on(&subject.core()).then(12, Pattern::Noise.times(scale)))?;
    Ok(run.is_complete().then(|| run.largest_step().0))
}

pub(super) fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
    if subject.description().evaluates_loss {
        return Ok(Demands::None(
            "it takes its steps from the loss, which scenarios change at will",
        ));
    }
    let (large, tiny) = subject.scales();
    let Some(usual) = step_at_scale(subject, 1.0)?.filter(|&usual| usual > 0.0) else {
        return Ok(Demands::None("it has no usual step to compare with"));
    };
    for scale in [1e3, large, tiny] {
        if step_at_scale(subject, scale)?.is_some_and(|step| step > SAME_SIZE * usual) {
            return Ok(Demands::None("the size of its steps depends on the gradient's scale"));
        }
    }
    let at_own_values =
        scenarios.all().map(|scenario| Scenario { values: Default::default(), ..scenario.clone() });
    Ok(Demands::Each(at_own_values.map(|scenario| BOUNDED.on(scenario)).collect()))
}

fn judge(subject: &Subject, assertion: &Assertion) -> Result<Judgement> {
    let scenario = &assertion.scenario;
    let (size, tensor, step) = subject.run(scenario)?.largest_step();
    let mut usual = step_at_scale(subject, 1.0)?.unwrap_or(0.0);
    // A rule that warms up, or speeds up on a steady slope, has a larger usual step in a long run.
    for pattern in [Pattern::Noise, Pattern::Constant] {
        if size <= TIMES_USUAL * usual {
            return Ok(Judgement::Holds);
        }
        let plain = scenario
            .without_events(|_| true)
            .with_gradients(|gradient| *gradient = Gradient::from(pattern));
        let run = subject.run(&plain)?;
        if !run.is_complete() {
            return Ok(Judgement::Inconclusive);
        }
        usual = usual.max(run.largest_step().0);
    }
    let limit = TIMES_USUAL * usual;
    if size <= limit {
        return Ok(Judgement::Holds);
    }
    let happened = format!(
        "at step {step} a coordinate of {} moves by {}, where {} is usual",
        scenario.tensor_words(tensor),
        brief(size),
        brief(usual)
    );
    Ok(Judgement::broken(Evidence::Bounded { tensor, step, limit }, step, happened))
}
