use crate::Result;
use crate::check::assertion::{Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::subject::Subject;

pub static LAW: Definition = Definition {
    statement: "It follows the optimizer that it is said to be like.",
    usual_cause: None,
    relations: &[&FOLLOWS],
    demands,
};

pub static FOLLOWS: Relation = Relation {
    name: "moves-otherwise",
    head: "",
    implies: |_| false,
    law: Law::Like,
    expectation: "move as {} does",
    method: Method::Same(SAMENESS),
};

pub const SAMENESS: Sameness = Sameness {
    on_reference: true,
    ..Sameness::of(
        |subject, assertion| {
            subject.reference.as_ref()?.twin(subject.interface(), &assertion.scenario)
        },
        Closeness::UpToRounding,
    )
};

fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
    let Some(like) = &subject.reference else {
        return Ok(Demands::None("no optimizer was named with --like"));
    };
    let name = &like.harness.interface.name;
    Ok(Demands::Each(
        scenarios.all().map(|scenario| FOLLOWS.about(name, scenario.clone())).collect(),
    ))
}
