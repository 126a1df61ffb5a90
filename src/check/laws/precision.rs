use crate::Result;
use crate::check::assertion::{Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::features::Feature;
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::optimizer::Dtype;

pub static LAW: Definition = Definition {
    statement: "The summed move follows float64's as far as rounding allows.",
    usual_cause: Some("state or sums that are kept in the narrow number format"),
    relations: &[&FLOAT64],
    demands,
};

/// Rounding in the state can rightly move a sum by a tenth or so.
pub const CLOSENESS: Closeness = Closeness::SummedWithin(0.25);

static FLOAT64: Relation = Relation {
    name: "float64",
    head: "float64",
    implies: |feature| matches!(feature, Feature::ZeroStart | Feature::Pattern(Pattern::Constant)),
    law: Law::Precision,
    expectation: "move in all as it does in float64",
    method: Method::Same(Sameness::of(
        |_, assertion| Some(Scenario { dtype: Some(Dtype::Float64), ..assertion.scenario.clone() }),
        CLOSENESS,
    )),
};

/// Every scenario keeps the parameters within a few steps of 0. Further out a coarse format loses
/// the steps of any optimizer, which says nothing of its code.
fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    if subject.epsilon() == f64::EPSILON {
        return Ok(Demands::None("it already computes in float64"));
    }
    let from_zero = || Scenario::on(&subject.core()).starting_at(0.0);
    if subject.run(&from_zero().then(2, Pattern::Zero))?.largest_parameter() > 0.0 {
        return Ok(Demands::None(
            "it moves without any gradient, by noise that differs from format to format",
        ));
    }
    let steady = [1.0, 1e-3, 1e2].map(|scale| from_zero().then(24, Pattern::Constant.times(scale)));
    // Past a counter of 256, which bfloat16 cannot raise.
    let to_and_fro = (0..50).fold(from_zero().keeping(|tensor| tensor == 0), |scenario, turn| {
        scenario.then(
            if turn == 0 { 6 } else { 12 },
            Pattern::Constant.times(if turn % 2 == 0 { 1.0 } else { -1.0 }),
        )
    });
    let all =
        steady.into_iter().chain((subject.epsilon() > f32::EPSILON.into()).then_some(to_and_fro));
    Ok(Demands::Each(all.map(|scenario| FLOAT64.on(scenario)).collect()))
}
