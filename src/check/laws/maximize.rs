use super::paths;
use crate::Result;
use crate::check::assertion::{Assertion, Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::features::Feature;
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::scenario::Scenario;
use crate::check::subject::Subject;
use crate::check::values::Role;
use crate::optimizer::Setting;

pub static LAW: Definition = Definition {
    statement: "Maximizing with -g moves as minimizing with g.",
    usual_cause: Some("a use of the gradient before its sign is flipped"),
    relations: &[&MIRROR],
    demands,
};

static MIRROR: Relation = Relation {
    name: "mirror",
    head: "mirror",
    implies: |feature| matches!(feature, Feature::Value(name, _) if name == "maximize"),
    law: Law::Maximize,
    expectation: "move as it does on the opposite gradients with maximize switched back",
    method: Method::Same(Sameness::of(twin, Closeness::UpToRounding)),
};

fn twin(_: &Subject, assertion: &Assertion) -> Option<Scenario> {
    let mut twin = assertion.scenario.with_gradients(|gradient| gradient.scale = -gradient.scale);
    twin.values.remove("maximize").map(|_| twin)
}

fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
    let Some(maximize) = subject.interface().with_role(Role::Maximize).next() else {
        return Ok(Demands::None("it has no option `maximize`"));
    };
    if subject.interface().evaluates_loss {
        return Ok(Demands::None(
            "it evaluates the loss itself, and scenarios have no loss to maximize",
        ));
    }
    let mirrored = |scenario: &Scenario| {
        let opposite = scenario.with_gradients(|gradient| gradient.scale = -gradient.scale);
        MIRROR.on(opposite.with_value("maximize", Setting::Switch(maximize.number() == 0.0)))
    };
    let unswitched =
        scenarios.broad.iter().filter(|scenario| !scenario.values.contains_key("maximize"));
    let mut assertions: Vec<Assertion> = unswitched.map(mirrored).collect();
    for (_, path) in paths::all(subject)? {
        assertions.push(mirrored(&subject.tour(subject.core()).with_values(&path)));
    }
    Ok(Demands::Each(assertions))
}
