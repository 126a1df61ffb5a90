use crate::Result;
use crate::check::assertion::{Assertion, Evidence, Judgement, Method, Relation};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::harness::{dot, minus, norm};
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::check::values::Role;
use crate::numeric::text::percent;
use crate::optimizer::Setting;

pub static LAW: Definition = Definition {
    statement: "Weight decay shrinks the parameters directly, and not through the gradient.",
    usual_cause: None,
    relations: &[&DECOUPLED],
    demands,
};

static DECOUPLED: Relation = Relation {
    name: "coupled",
    head: "coupled",
    implies: |_| false,
    law: Law::DecoupledDecay,
    expectation: "add the same pull towards 0 to every step",
    method: Method::Whole(|_, assertion| Some(without_decay(assertion)), judge_decay),
};

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    let Some(decay) = subject.interface().with_role(Role::Decay).next() else {
        return Ok(Demands::None("it has no option `weight_decay`"));
    };
    let scenario = Scenario::on(&[subject.plain()]).starting_at(1.0).then(3, Pattern::Noise);
    Ok(Demands::Each(vec![
        DECOUPLED.about(&decay.name, scenario.with_value(&decay.name, Setting::Number(0.1))),
    ]))
}

/// The same run with no decay.
fn without_decay(assertion: &Assertion) -> Scenario {
    assertion.scenario.with_value(&assertion.aspect, Setting::Number(0.0))
}

/// Decay that goes through the gradient is bent by a preconditioner, or piles up in a momentum.
fn judge_decay(subject: &Subject, assertion: &Assertion) -> Result<Judgement> {
    let runs = subject.harness.run_all([&assertion.scenario, &without_decay(assertion)])?;
    if !runs.iter().all(|run| run.is_complete()) || runs[0].has_the_path_of(&runs[1]) {
        return Ok(Judgement::Inconclusive);
    }
    let (tensor, step) = (0, runs[0].steps());
    let pull = |step| minus(&runs[0].step(tensor, step), &runs[1].step(tensor, step));
    let (first, last, start) = (pull(1), pull(step), runs[0].at(tensor, 0));
    let size = norm(&first).max(norm(&last));
    let rounding = 4.0 * subject.epsilon() * norm(start);
    let along = dot(&last, start) / dot(start, start);
    let across: Vec<f64> = last.iter().zip(start).map(|(pull, x)| pull - along * x).collect();
    // A scheduler rightly changes the pull from step to step.
    let change = if subject.interface().scheduled { 0.0 } else { norm(&minus(&last, &first)) };
    let (gap, limit) = (change.max(norm(&across)), 0.3 * size + rounding);
    if gap > limit {
        let happened = format!("at step {step} the decay's pull is off by {}", percent(gap / size));
        return Ok(Judgement::broken(Evidence::Decoupled { tensor, step, limit }, step, happened));
    }
    Ok(if size > rounding { Judgement::Holds } else { Judgement::Inconclusive })
}
