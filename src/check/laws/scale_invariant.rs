use crate::Result;
use crate::check::assertion::{Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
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
    Ok(Demands::Each(vec![RESCALED.on(Scenario::on(&subject.core()).then(8, Pattern::Noise))]))
}
