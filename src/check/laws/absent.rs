use crate::Result;
use crate::check::assertion::{Assertion, Evidence, Judgement, Method, Relation};
use crate::check::definition::{Definition, Demands};
use crate::check::features::Feature;
use crate::check::fixed::Scenarios;
use crate::check::harness::norm;
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::numeric::text::brief;
use crate::optimizer::Options;

pub static LAW: Definition = Definition {
    statement: "A parameter that has had no gradient stays where it is.",
    usual_cause: Some("an update or a decay of a parameter that has no gradient"),
    relations: &[&STAYS],
    demands,
};

static STAYS: Relation = Relation {
    name: "moves",
    head: "",
    implies: |feature| *feature == Feature::Pattern(Pattern::Absent),
    law: Law::Absent,
    expectation: "leave a parameter without gradients where it is",
    method: Method::Alone(judge),
};

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    if !subject.interface().can.absent {
        return Ok(Demands::None("its framework has no absent gradients"));
    }
    // Each shape twice, so that a frozen tensor stands both before and after a trained one.
    let shapes = [subject.core(), subject.core()].concat();
    let frozen = |tensor: usize| tensor == 0 || tensor > shapes.len() / 2;
    let scenario = Scenario::on(&shapes).then_each(13, |tensor| {
        if frozen(tensor) { Pattern::Absent } else { Pattern::Noise }.into()
    });
    let on = subject.interface().momentum_and_decay();
    let paths = super::paths::all(subject)?
        .into_iter()
        .map(|(_, path)| path.into_iter().chain(on.clone()).collect());
    let variants = [Options::new()].into_iter().chain(subject.interface().variants()).chain(paths);
    Ok(Demands::Each(variants.map(|values| STAYS.on(scenario.with_values(&values))).collect()))
}

fn judge(subject: &Subject, assertion: &Assertion) -> Result<Judgement> {
    let scenario = &assertion.scenario;
    let run = subject.run(scenario)?;
    let is_frozen = |&tensor: &usize| {
        scenario.links.iter().all(|link| link.gradients[tensor].pattern == Pattern::Absent)
    };
    let frozen: Vec<usize> = run.tensors().filter(is_frozen).collect();
    if frozen.is_empty() || !run.is_complete() {
        return Ok(Judgement::Inconclusive);
    }
    for tensor in frozen {
        // Blending a parameter with a copy of itself may round it.
        let limit = 4.0 * subject.epsilon() * norm(run.at(tensor, 0));
        let moved = norm(&run.moved(tensor, 0, run.steps()));
        if moved > limit {
            let happened = format!("{} moves by {}", scenario.tensor_words(tensor), brief(moved));
            return Ok(Judgement::broken(Evidence::Stays { tensor, limit }, run.steps(), happened));
        }
    }
    Ok(Judgement::Holds)
}
