use itertools::Itertools;

use crate::Result;
use crate::check::assertion::{Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::{LONG, Scenarios};
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::check::values::Role;
use crate::optimizer::{Options, Setting};

pub static LAW: Definition = Definition {
    statement: "Its foreach, fused, jitted and plain steps agree.",
    usual_cause: Some("a term or an option that only one path has"),
    relations: &[&PATH, &JIT],
    demands,
};

static PATH: Relation = Relation {
    name: "path",
    head: "{}",
    implies: |_| false,
    law: Law::Paths,
    expectation: "move as its plain loop does",
    method: Method::Same(Sameness::of(
        |subject, assertion| {
            let is_path = |name: &String| {
                subject.interface().with_role(Role::Path).any(|path| path.name == *name)
            };
            let bare = assertion
                .scenario
                .clone()
                .edited(|bare| bare.values.retain(|name, _| !is_path(name)));
            Some(bare.with_values(&plain_loop(subject)))
        },
        Closeness::UpToRounding,
    )),
};

static JIT: Relation = Relation {
    name: "eager",
    head: "eager",
    implies: |_| false,
    law: Law::Paths,
    expectation: "move as it does under jit",
    method: Method::Same(Sameness::of(
        |_, assertion| Some(Scenario { eager: false, ..assertion.scenario.clone() }),
        Closeness::UpToRounding,
    )),
};

/// The values that switch off every path that is on, or may be.
fn plain_loop(subject: &Subject) -> Options {
    let paths = subject
        .interface()
        .with_role(Role::Path)
        .filter(|path| path.value != Some(Setting::Switch(false)));
    paths.map(|path| (path.name.clone(), Setting::Switch(false))).collect()
}

/// The values that choose each path, with the plain loop first. Only those that it accepts.
pub fn all(subject: &Subject) -> Result<Vec<(String, Options)>> {
    let mut all = vec![("plain loop".to_owned(), plain_loop(subject))];
    for path in subject.interface().with_role(Role::Path) {
        let mut values = plain_loop(subject);
        // Paths that it chooses for itself yield to one that is asked for.
        values.retain(|name, _| {
            subject.interface().option(name).is_some_and(|other| other.value.is_some())
        });
        match path.value {
            Some(Setting::Switch(true)) => values.remove(&path.name),
            _ => values.insert(path.name.clone(), Setting::Switch(true)),
        };
        let run = subject.run(&subject.tour(subject.core()).with_values(&values))?;
        if !run.ending.stop.as_ref().is_some_and(|stop| stop.may_be_a_refusal()) {
            all.push((path.name.clone(), values));
        }
    }
    Ok(all)
}

fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
    let mut assertions = Vec::new();
    if subject.interface().can.eager {
        // Eager steps are slow, and what goes wrong under jit shows at once.
        let tour = subject.tour(vec![subject.plain()]).edited(|tour| tour.eager = true);
        assertions.push(JIT.on(tour));
    }
    let long = Scenario::on(&[subject.plain()]).then(LONG, Pattern::Noise);
    let paths = all(subject)?;
    for (scenario, (name, values)) in
        scenarios.short().iter().chain([&long]).cartesian_product(&paths[1..])
    {
        assertions.push(PATH.about(name, scenario.with_values(values)));
    }
    Ok(Demands::or(assertions, "it has only one path"))
}
