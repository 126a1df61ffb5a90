use crate::Result;
use crate::check::assertion::{Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::features::LARGE_SHAPES;
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::subject::Subject;

pub static LAW: Definition = Definition {
    statement: "Its moves stay the same when every gradient is 1,000 times as large.",
    usual_cause: None,
    relations: &[&RESCALED],
    demands,
};

static RESCALED: Relation = Relation {
    name: "rescaled",
    head: "rescaled",
    implies: |_| false,
    law: Law::ScaleInvariant,
    expectation: "move as it does on gradients 1,000 times as large",
    method: Method::Same(Sameness::of(
        |_, assertion| Some(assertion.scenario.with_gradients(|gradient| gradient.scale *= 1e3)),
        Closeness::Within(0.05),
    )),
};

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    let scenarios = subject.small_and_large(&subject.core(), LARGE_SHAPES[1]);
    Ok(Demands::Each(scenarios.into_iter().map(|own| RESCALED.on(own)).collect()))
}
