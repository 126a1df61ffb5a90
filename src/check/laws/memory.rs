//! Neither strides nor the reuse of `.grad` change the moves.

use super::{Demands, Law, paths};
use crate::Result;
use crate::check::assertion::{Closeness, Relation, Sameness, Test};
use crate::check::fixed::Scenarios;
use crate::check::scenario::Scenario;
use crate::check::subject::Subject;

pub static STRIDES: Relation = Relation {
    name: "not-contiguous",
    law: Law::Memory,
    expectation: "move as it does on contiguous tensors",
    test: Test::Same(Sameness::of(
        |_, assertion| Some(assertion.scenario.with_tensors(|tensor| tensor.strided = false)),
        Closeness::UpToRounding,
    )),
};

pub static REUSE: Relation = Relation {
    name: "reused-grad",
    law: Law::Memory,
    expectation: "move as it does when each gradient has memory of its own",
    test: Test::Same(Sameness::of(
        |_, assertion| Some(Scenario { reuse_grad: false, ..assertion.scenario.clone() }),
        Closeness::Exact,
    )),
};

pub fn strided(scenario: &Scenario) -> Scenario {
    scenario.with_tensors(|tensor| tensor.strided = tensor.shape.len() > 1)
}

pub(super) fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
    let can = subject.interface().can;
    if !can.strides && !can.reuse_grad {
        return Ok(Demands::None("its framework hides strides and the gradients' memory"));
    }
    let tour = subject.tour(subject.core());
    let on_paths = paths::all(subject)?.into_iter().map(|(_, path)| tour.with_values(&path));
    let mut assertions = Vec::new();
    for scenario in scenarios.broad.iter().cloned().chain(on_paths) {
        assertions.extend(can.strides.then(|| STRIDES.on(strided(&scenario))));
        assertions
            .extend(can.reuse_grad.then(|| REUSE.on(Scenario { reuse_grad: true, ..scenario })));
    }
    Ok(Demands::Each(assertions))
}
