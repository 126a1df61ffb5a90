//! After a checkpoint it moves as it would have without.

use super::{Demands, Law};
use crate::check::assertion::{Closeness, Relation, Sameness, Test};
use crate::check::fixed::{LONG, Scenarios};
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::optimizer::Event;

pub static CHECKPOINT: Relation = Relation {
    name: "checkpoint",
    law: Law::Resumes,
    expectation: "move as it does without the checkpoint",
    test: Test::Same(Sameness::of(
        |_, assertion| Some(assertion.scenario.without_events(|event| *event == Event::Checkpoint)),
        Closeness::Exact,
    )),
};

pub(super) fn demands(subject: &Subject, scenarios: &Scenarios) -> Demands {
    if !subject.interface().can.checkpoint {
        return Demands::None("its state cannot be saved and loaded");
    }
    let on_core = || Scenario::on(&subject.core());
    let early =
        on_core().then(1, Pattern::Noise).after(Event::Checkpoint, 2).after(Event::Checkpoint, 13);
    let own = [early.clone(), early.starting_at(0.0), on_core().after(Event::Checkpoint, 8)];
    // Past a counter of 256, at a step that no round period divides.
    let late = Scenario::on(&[subject.plain()])
        .then(263, Pattern::Noise)
        .after(Event::Checkpoint, LONG - 263);
    let late = (!subject.interface().is_very_heavy()).then_some(late);
    let all = own
        .into_iter()
        .chain(late)
        .chain(scenarios.short().into_iter().map(|scenario| with_checkpoint(&scenario)));
    Demands::Each(all.map(|scenario| CHECKPOINT.on(scenario)).collect())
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
