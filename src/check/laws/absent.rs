use super::independent_tensors;
use crate::Result;
use crate::check::assertion::{
    Assertion, Closeness, Evidence, Judgement, Method, Relation, Sameness,
};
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
    statement: "A parameter that has had no gradient stays where it is, and does not disturb the others.",
    usual_cause: Some(
        "a decay of a parameter that has no gradient, or a step count that is read from another",
    ),
    relations: &[&STAYS, &BESIDE],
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

static BESIDE: Relation = Relation {
    name: "beside-absent",
    head: "neighbours",
    expectation: "move a tensor as it does when the others have gradients too",
    method: Method::Same(Sameness {
        judged: |_, tensor| tensor.stream == 1,
        ..Sameness::of(with_all_gradients, Closeness::UpToRounding)
    }),
    ..STAYS
};

fn with_all_gradients(subject: &Subject, assertion: &Assertion) -> Option<Scenario> {
    Some(assertion.scenario.without(&Feature::Pattern(Pattern::Absent), subject.plain()))
}

/// The second tensor always has a gradient. Those before and after it at times have none.
fn beside_absent(subject: &Subject) -> Result<Vec<Assertion>> {
    // Otherwise a missing gradient rightly changes a shared norm, or shifts the random draws.
    if subject.is_random || independent_tensors::LAW.holds(subject)? != Some(true) {
        return Ok(Vec::new());
    }
    let without = |absent: Option<usize>| {
        move |tensor| if Some(tensor) == absent { Pattern::Absent } else { Pattern::Noise }.into()
    };
    let turns = [Some(0), None, Some(2), Some(0), None].into_iter();
    let scenario = turns.fold(Scenario::on(&[subject.plain(); 3]), |scenario, absent| {
        scenario.then_each(3, without(absent))
    });
    let paths = super::paths::all(subject)?.into_iter().map(|(_, path)| path);
    let variants = [Options::new()].into_iter().chain(paths);
    Ok(variants.map(|values| BESIDE.on(scenario.with_values(&values))).collect())
}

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
    let stays = variants.map(|values| STAYS.on(scenario.with_values(&values)));
    Ok(Demands::Each(stays.chain(beside_absent(subject)?).collect()))
}

fn judge(subject: &Subject, assertion: &Assertion) -> Result<Judgement> {
    let scenario = &assertion.scenario;
    let run = subject.run(scenario)?;
    let is_frozen = |&tensor: &usize| scenario.absences(tensor).all(|is_absent| is_absent);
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
