use super::paths;
use crate::Result;
use crate::check::assertion::{AS_WITHOUT_PRACTICE, Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::scenario::Scenario;
use crate::check::subject::Subject;
use crate::optimizer::Practice;

pub static LAW: Definition = Definition {
    statement: "Neither strides nor the reuse of a gradient's memory change the moves.",
    usual_cause: Some("a gradient that is kept without a copy, or a write to a reshaped copy"),
    relations: &[&STRIDES, &SLICES, &REUSE],
    demands,
};

static STRIDES: Relation = Relation {
    name: "not-contiguous",
    head: "not-contiguous",
    implies: |_| false,
    law: Law::Memory,
    expectation: "move as it does on contiguous tensors",
    method: Method::Same(Sameness::of(
        |_, assertion| {
            Some(
                assertion.scenario.without_practice().with_tensors(|tensor| tensor.strided = false),
            )
        },
        Closeness::UpToRounding,
    )),
};

static SLICES: Relation =
    Relation { name: "slices", head: "slices", method: AS_WITHOUT_PRACTICE, ..STRIDES };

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
    let on_paths: Vec<_> = on_paths.collect();
    let mut assertions = Vec::new();
    for scenario in scenarios.broad.iter().cloned().chain(on_paths.clone()) {
        assertions.extend(can.strides.then(|| STRIDES.on(strided(&scenario))));
        assertions
            .extend(can.reuse_grad.then(|| REUSE.on(Scenario { reuse_grad: true, ..scenario })));
    }
    for scenario in &on_paths {
        // What fails on any tensor that is not contiguous would only fail again.
        if STRIDES.on(strided(scenario)).judge(subject)?.holds() == Some(true) {
            let unlike = subject.with(Practice::GradientStrides, &strided(scenario));
            assertions.extend(subject.with(Practice::Slices, scenario).map(|own| SLICES.on(own)));
            assertions.extend(unlike.map(|own| STRIDES.on(own)));
        }
    }
    Ok(Demands::Each(assertions))
}
