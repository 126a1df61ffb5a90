use super::runs;
use crate::Result;
use crate::check::assertion::{Closeness, Method, Relation, Sameness};
use crate::check::definition::{Definition, Demands};
use crate::check::features::Feature;
use crate::check::fixed::{LONG, Scenarios};
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::optimizer::{Event, KeywordKind, Options};

pub static LAW: Definition = Definition {
    statement: "After a checkpoint it moves as it would have without.",
    usual_cause: Some("state that a checkpoint leaves out or converts, such as a counter on self"),
    relations: &[&CHECKPOINT, &FAILS],
    demands,
};

static CHECKPOINT: Relation = Relation {
    name: "checkpoint",
    head: "checkpoint",
    implies: |feature| *feature == Feature::Checkpoint,
    law: Law::Resumes,
    expectation: "move as it does without the checkpoint",
    method: Method::Same(Sameness::of(
        |_, assertion| {
            let unbroken = assertion.scenario.without_events(|event| *event == Event::Checkpoint);
            Some(Scenario { resumed_with: Options::new(), ..unbroken })
        },
        Closeness::Exact,
    )),
};

/// A breakdown that needs a checkpoint is this law's defect.
pub static FAILS: Relation = Relation {
    name: "checkpoint-fails",
    head: "checkpoint-fails",
    implies: |feature| *feature == Feature::Checkpoint,
    law: Law::Resumes,
    expectation: runs::EXPECTATION,
    method: Method::Alone(runs::judge),
};

fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
    if !subject.interface().can.checkpoint {
        return Ok(Demands::None("its state cannot be saved and loaded"));
    }
    let on_core = || Scenario::on(&subject.core());
    let early =
        on_core().then(1, Pattern::Noise).after(Event::Checkpoint, 2).after(Event::Checkpoint, 13);
    let own =
        [early.clone(), early.clone().starting_at(0.0), on_core().after(Event::Checkpoint, 8)];
    // Past a counter of 256, at a step that no round period divides.
    let late = Scenario::on(&[subject.plain()])
        .then(263, Pattern::Noise)
        .after(Event::Checkpoint, LONG - 263);
    let late = (!subject.interface().is_very_heavy()).then_some(late);
    let all = own
        .into_iter()
        .chain(late)
        .chain(into_other_values(subject, &early)?)
        .chain(scenarios.short().into_iter().map(|scenario| with_checkpoint(&scenario)));
    Ok(Demands::Each(all.map(|scenario| CHECKPOINT.on(scenario)).collect()))
}

/// With its checkpoints loaded into an optimizer that was built with other values, for all the
/// numbers that they store.
fn into_other_values(subject: &Subject, scenario: &Scenario) -> Result<Option<Scenario>> {
    let stored = subject.interface().keywords().filter(|option| {
        let is_number = matches!(option.kind, KeywordKind::Number | KeywordKind::Count);
        option.is_stored && is_number && (option.is_well_known() || !option.in_groups)
    });
    let resumed_with: Options = stored
        .filter_map(|option| Some((option.name.clone(), *option.usual_values().first()?)))
        .collect();
    let is_fair = !resumed_with.is_empty() && subject.accepts(&resumed_with)?;
    Ok(is_fair.then(|| Scenario { resumed_with, ..scenario.clone() }))
}

/// With a checkpoint early in the run and another after its second link.
pub fn with_checkpoint(scenario: &Scenario) -> Scenario {
    const EARLY: usize = 3;
    scenario.clone().edited(|scenario| {
        if let Some(third) = scenario.links.get_mut(2) {
            third.events.insert(0, Event::Checkpoint);
        }
        let mut rest = scenario.links[0].clone();
        if rest.steps > EARLY {
            (scenario.links[0].steps, rest.steps, rest.events) =
                (EARLY, rest.steps - EARLY, vec![Event::Checkpoint]);
            scenario.links.insert(1, rest);
        } else if let Some(second) = scenario.links.get_mut(1) {
            second.events.insert(0, Event::Checkpoint);
        }
    })
}
