use crate::Result;
use crate::check::assertion::{Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::subject::Subject;

pub static LAW: Definition = Definition {
    statement: "A transposed matrix gets the transposed moves.",
    usual_cause: None,
    relations: &[&TRANSPOSED],
    demands,
};

static TRANSPOSED: Relation = Relation {
    name: "transposed",
    head: "transposed",
    implies: |_| false,
    law: Law::CommutesWithTransposing,
    expectation: "move as it does on the transposed matrix",
    method: Method::Same(Sameness::of(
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

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    if !subject.takes("tall") || !subject.takes("wide") {
        return Ok(Demands::None("it does not step both tall and wide matrices"));
    }
    // Adafactor factors only matrices with both sides of 128 or more.
    let scenarios = subject.small_and_large(&[&[4, 3], &[3, 5]], &[144, 130]);
    Ok(Demands::Each(scenarios.into_iter().map(|own| TRANSPOSED.on(own)).collect()))
}
