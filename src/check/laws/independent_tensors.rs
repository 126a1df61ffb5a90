use crate::Result;
use crate::check::assertion::{Assertion, Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::{Subject, first_steps};

pub static LAW: Definition = Definition {
    statement: "One tensor's moves do not depend on another's gradients.",
    usual_cause: None,
    relations: &[&NEIGHBOURS],
    demands,
};

static NEIGHBOURS: Relation = Relation {
    name: "neighbours",
    head: "neighbours",
    implies: |_| false,
    law: Law::IndependentTensors,
    expectation: "move a tensor alike whatever the other tensors' gradients are",
    method: Method::Same(Sameness {
        judged: |_, tensor| tensor.stream == 1,
        ..Sameness::of(other_neighbours, Closeness::Exact)
    }),
};

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    // The second tensor is judged. One neighbour has its shape, since a shared cache may go by that.
    let mut shapes = subject.core();
    shapes.insert(0, subject.plain());
    let large = subject.large().first().map(|&shape| first_steps(&[shape; 2]));
    let scenarios = [subject.tour(shapes)].into_iter().chain(large);
    Ok(Demands::Each(scenarios.map(|own| NEIGHBOURS.on(own)).collect()))
}

fn other_neighbours(_: &Subject, assertion: &Assertion) -> Option<Scenario> {
    Some(assertion.scenario.clone().edited(|twin| {
        for link in &mut twin.links {
            let neighbours = twin
                .tensors
                .iter()
                .zip(&mut link.gradients)
                .filter(|(tensor, _)| tensor.stream != 1);
            neighbours.for_each(|(_, gradient)| {
                *gradient = Pattern::Constant.times(100.0 * gradient.scale)
            });
        }
    }))
}
