//! The traits that a user can claim. They are measured for every optimizer, and judged only then.

use super::{Demands, Law};
use crate::Result;
use crate::check::assertion::{
    Assertion, Closeness, Evidence, Judgement, Relation, Sameness, Test,
};
use crate::check::features::shape_class;
use crate::check::fixed::Scenarios;
use crate::check::harness::{dot, minus, norm};
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::check::values::Role;
use crate::numeric::text::percent;
use crate::optimizer::Setting;

const STEPS: usize = 8;

pub static RESCALED: Relation = Relation {
    name: "rescaled",
    law: Law::ScaleInvariant,
    expectation: "move as it does on gradients 1,000 times as large",
    test: Test::Same(Sameness::of(
        |_, assertion| Some(assertion.scenario.with_gradients(|gradient| gradient.scale *= 1e3)),
        Closeness::Within(0.05),
    )),
};

pub static DECOUPLED: Relation = Relation {
    name: "coupled",
    law: Law::DecoupledDecay,
    expectation: "add the same pull towards 0 to every step",
    test: Test::Alone(judge_decay),
};

pub static NEIGHBOURS: Relation = Relation {
    name: "neighbours",
    law: Law::IndependentTensors,
    expectation: "move a tensor alike whatever the other tensors' gradients are",
    test: Test::Same(Sameness {
        judged: |_, tensor| tensor.stream == 1,
        ..Sameness::of(other_neighbours, Closeness::Exact)
    }),
};

pub static TRANSPOSED: Relation = Relation {
    name: "transposed",
    law: Law::CommutesWithTransposing,
    expectation: "move as it does on the transposed matrix",
    test: Test::Same(Sameness::of(
        |_, assertion| {
            Some(assertion.scenario.with_tensors(|tensor| {
                tensor.transposed = tensor.shape.len() == 2;
                if tensor.transposed {
                    tensor.shape.reverse();
                }
            }))
        },
        Closeness::UpToRounding,
    )),
};

pub static FLATTENED: Relation = Relation {
    name: "flattened",
    law: Law::CommutesWithFlattening,
    expectation: "move as it does on the kernel flattened to a matrix",
    test: Test::Same(Sameness::of(
        |_, assertion| {
            Some(assertion.scenario.with_tensors(|tensor| {
                if let [rows, _, _, ..] = tensor.shape[..] {
                    tensor.shape = vec![rows, tensor.shape[1..].iter().product()];
                }
            }))
        },
        Closeness::UpToRounding,
    )),
};

/// Whether an optimizer has a trait, if that can be told.
pub fn holds(subject: &Subject, law: Law) -> Result<Option<bool>> {
    let Demands::Each(assertions) = law.demands(subject, &Scenarios::default())? else {
        return Ok(None);
    };
    let mut holds = None;
    for assertion in assertions {
        match assertion.judge(subject)?.holds() {
            Some(false) => return Ok(Some(false)),
            found => holds = holds.or(found),
        }
    }
    Ok(holds)
}

fn takes(subject: &Subject, class: &str) -> bool {
    subject.shapes.iter().any(|shape| shape_class(shape) == class)
}

pub(super) fn scale_invariant(subject: &Subject) -> Demands {
    Demands::Each(vec![RESCALED.on(Scenario::on(&subject.core()).then(STEPS, Pattern::Noise))])
}

pub(super) fn independent_tensors(subject: &Subject) -> Demands {
    // The second tensor is judged. One neighbour has its shape, since a shared cache may go by that.
    let mut shapes = subject.core();
    shapes.insert(0, subject.plain());
    Demands::Each(vec![NEIGHBOURS.on(subject.tour(shapes))])
}

fn other_neighbours(_: &Subject, assertion: &Assertion) -> Option<Scenario> {
    Some(assertion.scenario.clone().edited(|twin| {
        for link in &mut twin.links {
            let neighbours = twin
                .tensors
                .iter()
                .zip(&mut link.gradients)
                .filter(|(tensor, _)| tensor.stream != 1);
            neighbours.for_each(|(_, gradient)| {
                *gradient = Pattern::Constant.times(100.0 * gradient.scale)
            });
        }
    }))
}

pub(super) fn transposing(subject: &Subject) -> Demands {
    if !takes(subject, "tall") || !takes(subject, "wide") {
        return Demands::None("it does not step both tall and wide matrices");
    }
    Demands::Each(vec![
        TRANSPOSED.on(Scenario::on(&[&[4, 3], &[3, 5]]).then(STEPS, Pattern::Noise)),
    ])
}

pub(super) fn flattening(subject: &Subject) -> Demands {
    if !takes(subject, "4d") {
        return Demands::None("it does not step 4-D tensors");
    }
    // One kernel flattens to a wide matrix, and the other to a tall one.
    Demands::Each(vec![
        FLATTENED.on(Scenario::on(&[&[4, 2, 3, 3], &[18, 1, 3, 2]]).then(STEPS, Pattern::Noise)),
    ])
}

pub(super) fn decoupled_decay(subject: &Subject) -> Demands {
    let Some(decay) = subject.interface().with_role(Role::Decay).next() else {
        return Demands::None("it has no option `weight_decay`");
    };
    let scenario = Scenario::on(&[subject.plain()]).starting_at(1.0).then(3, Pattern::Noise);
    Demands::Each(vec![
        DECOUPLED.about(&decay.name, scenario.with_value(&decay.name, Setting::Number(0.1))),
    ])
}

/// The same run with no decay.
pub fn without_decay(assertion: &Assertion) -> Scenario {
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
