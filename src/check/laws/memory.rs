use super::paths;
use crate::Result;
use crate::check::assertion::{Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::scenario::Scenario;
use crate::check::subject::Subject;

pub static LAW: Definition = Definition {
    statement: "Neither strides nor the reuse of a gradient's memory change the moves.",
    usual_cause: Some("a gradient that is kept without a copy, or a write to a reshaped copy"),
    relations: &[&STRIDES, &REUSE],
    demands,
};

static STRIDES: Relation = Relation {
    name: "not-contiguous",
    head: "not-contiguous",
    implies: |_| false,
    law: Law::Memory,
    expectation: "move as it does on contiguous tensors",
    method: Method::Same(Sameness::of(
        |_, assertion| Some(assertion.scenario.with_tensors(|tensor| tensor.strided = false)),
        Closeness::UpToRounding,
    )),
};

static REUSE: Relation = Relation {
    name: "reused-grad",
    head: "reused-grad",
    implies: |_| false,
    law: Law::Memory,
    expectation: "move as it does when each gradient has memory of its own",
    method: Method::Same(Sameness::of(
        |_, assertion| Some(Scenario { reuse_grad: false, ..assertion.scenario.clone() }),
        Closeness::Exact,
    )),
};

pub fn strided(scenario: &Scenario) -> Scenario {
    scenario.with_tensors(|tensor| tensor.strided = tensor.shape.len() > 1)
}

fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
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
