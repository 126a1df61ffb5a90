use crate::Result;
use crate::check::assertion::{AS_WITHOUT_PRACTICE, Relation};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::subject::Subject;
use crate::optimizer::Practice;

pub static LAW: Definition = Definition {
    statement: "Calling eval() and then train() changes nothing.",
    usual_cause: Some("a train() that does not undo eval()"),
    relations: &[&ROUND_TRIP],
    demands,
};

static ROUND_TRIP: Relation = Relation {
    name: "round-trip",
    head: "validating",
    implies: |_| false,
    law: Law::Validates,
    expectation: "move as it does without those calls",
    method: AS_WITHOUT_PRACTICE,
};

fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
    let validating =
        scenarios.broad.iter().filter_map(|own| subject.with(Practice::Validating, own));
    let assertions = validating.map(|scenario| ROUND_TRIP.on(scenario));
    Ok(Demands::or(assertions.collect(), "it has no eval() and train()"))
}
