use itertools::Itertools;

use crate::check::assertion::{Assertion, Evidence, Judgement, Method, Relation};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::{LONG, Scenarios};
use crate::check::law::Law;
use crate::check::scenario::Pattern::{self, Absent, Zero};
use crate::check::scenario::{Gradient, Scenario};
use crate::check::subject::Subject;
use crate::numeric::text::brief;
use crate::{Error, Result};

pub static LAW: Definition = Definition {
    statement: "No step is 100 times its usual one, unless it grows with the gradient or with a jump in it.",
    usual_cause: Some("a divisor that can come close to 0"),
    relations: &[&BOUNDED],
    demands,
};

const TIMES_USUAL: f64 = 100.0;
/// By this factor a jump in the gradients is made smaller, to see whether a step follows it.
const MILDER: f64 = 30.0;
/// Within this factor a step keeps its size.
pub const SAME_SIZE: f64 = 3.0;

static BOUNDED: Relation = Relation {
    name: "spike",
    head: "",
    implies: |_| false,
    law: Law::Bounded,
    expectation: "keep every step within 100 times its usual one",
    method: Method::Alone(judge),
};

/// The largest step of any coordinate in a short run on noise of this scale.
pub fn step_at_scale(subject: &Subject, scale: f64) -> Result<Option<f64>> {
    let run = subject.run(&Scenario::on(&subject.core()).then(12, Pattern::Noise.times(scale)))?;
    Ok(run.is_complete().then(|| run.largest_step().0))
}

fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
    if subject.interface().evaluates_loss {
        return Ok(Demands::None(
            "it takes its steps from the loss, which scenarios change at will",
        ));
    }
    let (large, tiny) = subject.scales();
    let Some(usual) = step_at_scale(subject, 1.0)?.filter(|&usual| usual > 0.0) else {
        return Ok(Demands::None("it has no usual step to compare with"));
    };
    for scale in [1e3, large, 1e-2, 1e-4, tiny] {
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
    let own = subject.run(scenario)?;
    let (size, tensor, step) = own.largest_step();
    // A rule that recomputes its parameters, or prunes them, may rightly take one to 0 at once.
    if !own.is_complete() || step > 0 && own.at(tensor, step).iter().all(|&x| x == 0.0) {
        return Ok(Judgement::Inconclusive);
    }
    let mut usual = step_at_scale(subject, 1.0)?.unwrap_or(0.0);
    // A rule that warms up, or speeds up on a steady slope, has a larger usual step in a long run.
    let plain = |gradient: Gradient, steps| {
        let bare = scenario.without_events(|_| true).edited(|bare| bare.links.clear());
        subject.run(&bare.then(steps, gradient))
    };
    for pattern in [Pattern::Noise, Pattern::Constant] {
        if size <= TIMES_USUAL * usual {
            return Ok(Judgement::Holds);
        }
        let steps =
            if pattern == Pattern::Noise { scenario.steps().max(LONG) } else { scenario.steps() };
        let run = plain(pattern.into(), steps)?;
        if !run.is_complete() {
            return Ok(Judgement::Inconclusive);
        }
        usual = usual.max(run.largest_step().0);
    }
    let limit = TIMES_USUAL * usual;
    if size <= limit {
        return Ok(Judgement::Holds);
    }
    // On some tensors it may fall back to plain SGD, as a trust ratio does at 0.
    let scale = scenario.gradients().map(|gradient| gradient.scale.abs()).fold(1.0, f64::max);
    if plain(Pattern::Noise.times(scale), scenario.steps())?.largest_step().0 > SAME_SIZE * usual {
        return Ok(Judgement::Inconclusive);
    }
    if follows_a_jump(subject, scenario, size, limit)? {
        return Ok(Judgement::Inconclusive);
    }
    let happened = format!(
        "at step {step} a coordinate of {} moves by {}, where {} is usual",
        scenario.tensor_words(tensor),
        brief(size),
        brief(usual)
    );
    Ok(Judgement::broken(Evidence::Bounded { tensor, step, limit }, step, happened))
}

/// Whether the step needs a jump in the gradients' size and shrinks with it, as that of a rule does
/// which has turned into SGD or scales by earlier gradients. Its harm is for margins to measure.
fn follows_a_jump(subject: &Subject, scenario: &Scenario, size: f64, limit: f64) -> Result<bool> {
    let given = scenario.gradients().filter(|own| !matches!(own.pattern, Zero | Absent));
    let (low, high) = given.map(|own| own.scale.abs()).minmax().into_option().unwrap_or_default();
    if high <= MILDER * low {
        return Ok(false);
    }
    let largest_step = |resized: &dyn Fn(f64) -> f64| {
        let resize = |own: &mut Gradient| own.scale = resized(own.scale.abs()).copysign(own.scale);
        let run = subject.run(&scenario.with_gradients(resize))?;
        Ok::<_, Error>(if run.is_complete() { run.largest_step().0 } else { f64::INFINITY })
    };
    Ok(largest_step(&|_| high)? <= limit
        && largest_step(&|own| own.max(MILDER * low))? <= size / SAME_SIZE)
}
