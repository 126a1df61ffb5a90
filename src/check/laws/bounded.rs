use itertools::Itertools;

use crate::Result;
use crate::check::assertion::{Assertion, Evidence, Judgement, Method, Relation};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::{LONG, Scenarios};
use crate::check::law::Law;
use crate::check::scenario::{Gradient, Pattern, Scenario};
use crate::check::subject::Subject;
use crate::numeric::text::brief;

pub static LAW: Definition = Definition {
    statement: "No step is 100 times its usual one, unless it grows with the gradient or needs a jump in its size.",
    usual_cause: Some("a divisor that can come close to 0"),
    relations: &[&BOUNDED],
    demands,
};

const TIMES_USUAL: f64 = 100.0;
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
    if needs_a_jump(subject, scenario, limit)? {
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

/// Whether its steps stay within the limit at each of the scenario's sizes of gradient alone. A rule
/// that has turned into SGD, or scales by earlier gradients, answers a jump between them by design,
/// and margins measure the harm of that.
fn needs_a_jump(subject: &Subject, scenario: &Scenario, limit: f64) -> Result<bool> {
    let sizes = scenario.gradients().map(|own| own.scale.abs()).unique_by(|size| size.to_bits());
    let levelled = |size: f64| scenario.with_gradients(|own| own.scale = size.copysign(own.scale));
    let runs = subject.harness.run_all(&sizes.map(levelled).collect_vec())?;
    Ok(runs.iter().all(|run| run.is_complete() && run.largest_step().0 <= limit))
}
