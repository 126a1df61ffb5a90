//! In a coarser format, the summed move follows float64's as far as rounding allows.

use super::{Demands, Law};
use crate::Result;
use crate::check::assertion::{Closeness, Relation, Sameness, Test};
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::optimizer::Dtype;

/// Rounding in the state can rightly move a sum by a tenth or so.
pub const CLOSENESS: Closeness = Closeness::SummedWithin(0.25);

pub static FLOAT64: Relation = Relation {
    name: "float64",
    law: Law::Precision,
    expectation: "move in all as it does in float64",
    test: Test::Same(Sameness::of(
        |_, assertion| Some(Scenario { dtype: Some(Dtype::Float64), ..assertion.scenario.clone() }),
        CLOSENESS,
    )),
};

/// Every scenario keeps the parameters within a few steps of 0. Further out a coarse format loses
/// the steps of any optimizer, which says nothing of its code.
pub(super) fn demands(subject: &Subject) -> Result<Demands> {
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
