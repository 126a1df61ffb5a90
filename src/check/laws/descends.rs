use crate::Result;
use crate::check::assertion::{Assertion, Evidence, Judgement, Method, Relation};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::LONG;
use crate::check::fixed::Scenarios;
use crate::check::gradients::noise;
use crate::check::harness::Run;
use crate::check::law::Law;
use crate::check::scenario::{Pattern, START, Scenario};
use crate::check::subject::Subject;
use crate::check::values::Role;
use crate::numeric::text::{brief, rounded};
use crate::optimizer::Setting;

pub static LAW: Definition = Definition {
    statement: "It lowers the loss of a bowl of each shape, at its own rate or a lower one.",
    usual_cause: Some("a wrong sign, or an update that never reaches the parameter"),
    relations: &[&DESCENDS],
    demands,
};

const STEPS: usize = 20;
/// What the rate is divided by for further tries.
const SLOWER: [f64; 3] = [10.0, 100.0, 10_000.0];

static DESCENDS: Relation = Relation {
    name: "bowl",
    head: "",
    implies: |_| false,
    law: Law::Descends,
    expectation: "lower the loss, at its own rate or a lower one",
    method: Method::Alone(judge),
};

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    let mut bowl = Scenario::on(&subject.small()).then(STEPS, Pattern::Bowl);
    for maximize in
        subject.interface().with_role(Role::Maximize).filter(|option| option.number() != 0.0)
    {
        bowl = bowl.with_value(&maximize.name, Setting::Switch(false));
    }
    Ok(Demands::Each(vec![DESCENDS.on(bowl)]))
}

fn loss(scenario: &Scenario, run: &Run, tensor: usize, step: usize) -> f64 {
    let slopes = run.moved(tensor, 0, step).into_iter().enumerate();
    slopes
        .map(|(index, moved)| {
            (noise(scenario.tensors[tensor].stream, 1, index) + moved).powi(2) / 2.0
        })
        .sum()
}

fn judge(subject: &Subject, assertion: &Assertion) -> Result<Judgement> {
    let scenario = &assertion.scenario;
    let own = subject.run(scenario)?;
    if !own.is_complete() {
        return Ok(Judgement::Inconclusive);
    }
    // A warm-up may need a long run, and a coarse format may hold only moves from 0.
    let longer =
        scenario.clone().edited(|longer| longer.links[0].steps = LONG.max(scenario.steps()));
    let mut tries = vec![scenario.clone(), scenario.clone().starting_at(0.0)];
    for rate in subject.interface().with_role(Role::Rate).filter(|rate| rate.number() > 0.0) {
        let slower =
            |factor| scenario.with_value("lr", Setting::Number(rounded(rate.number() / factor, 3)));
        tries.extend(SLOWER.map(slower));
    }
    tries.extend([longer.clone().starting_at(0.0), longer.starting_at(START)]);

    let mut stuck: Vec<usize> =
        own.tensors().filter(|&tensor| scenario.tensors[tensor].size() > 0).collect();
    for attempt in &tries {
        let run = subject.run(attempt)?;
        let descends = |&tensor: &usize| {
            let late = run.steps() - run.steps() / 4..=run.steps();
            late.into_iter()
                .any(|step| loss(attempt, &run, tensor, step) < loss(attempt, &run, tensor, 0))
        };
        stuck.retain(|tensor| !run.is_complete() || !descends(tensor));
        if stuck.is_empty() {
            return Ok(Judgement::Holds);
        }
    }
    let (tensor, steps) = (stuck[0], own.steps());
    let [before, after] = [0, steps].map(|step| loss(scenario, &own, tensor, step));
    let name = scenario.tensor_words(tensor);
    let happened = match own.at(tensor, 0) == own.at(tensor, steps) {
        true => format!("{name} does not move"),
        false => format!("the loss of {name} goes from {} to {}", brief(before), brief(after)),
    };
    Ok(Judgement::broken(Evidence::Descends { tensor }, steps, happened))
}
