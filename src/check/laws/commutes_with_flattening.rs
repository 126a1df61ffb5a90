use crate::Result;
use crate::check::assertion::{Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::features::Feature;
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::subject::Subject;

pub static LAW: Definition = Definition {
    statement: "A convolution kernel moves as its flattened matrix does.",
    usual_cause: None,
    relations: &[&FLATTENED],
    demands,
};

static FLATTENED: Relation = Relation {
    name: "flattened",
    head: "flattened",
    implies: |feature| matches!(feature, Feature::Shape(_)),
    law: Law::CommutesWithFlattening,
    expectation: "move as it does on the kernel flattened to a matrix",
    method: Method::Same(Sameness::of(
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

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    if !subject.takes("4d") {
        return Ok(Demands::None("it does not step 4-D tensors"));
    }
    // One kernel flattens to a wide matrix, and the other to a tall one.
    let scenarios = subject.small_and_large(&[&[4, 2, 3, 3], &[18, 1, 3, 2]], &[32, 16, 3, 3]);
    Ok(Demands::Each(scenarios.into_iter().map(|own| FLATTENED.on(own)).collect()))
}
