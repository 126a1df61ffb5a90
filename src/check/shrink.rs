//! Takes a broken assertion down to the fewest tensors, steps, events and features that break it.

use std::cell::Cell;

use itertools::Itertools;

use super::assertion::{Assertion, Evidence, Violation};
use super::features::Feature;
use super::scenario::{Link, Pattern, Scenario};
use super::subject::Subject;
use crate::Result;
use crate::optimizer::Event;
use crate::shrinking::{Move, Shrinker, shorter_lengths};

type Pass = fn(&Scenario, &[usize], usize) -> Vec<Scenario>;

const PASSES: [Pass; 6] =
    [lone_tensor, fewer_tensors, fewer_features, fewer_links, plainer_link, shorter_link];

struct Shrinking<'a> {
    subject: &'a Subject<'a>,
    /// How many more steps may be run. A compilation counts as many.
    steps_left: Cell<usize>,
}

pub(super) fn shrink(
    subject: &Subject,
    assertion: Assertion,
    violation: Violation,
) -> Result<(Assertion, Violation)> {
    if assertion.relation.is_whole() {
        return Ok((assertion, violation));
    }
    let shrinking = Shrinking {
        subject,
        steps_left: Cell::new(if subject.interface().is_heavy() { 2_000 } else { 8_000 }),
    };
    let cut = assertion.with(assertion.scenario.cut_after(violation.step));
    let cut = shrinking.confirmed(cut, &violation)?;
    shrinking.shrink(cut.unwrap_or((assertion, violation)))
}

impl Shrinking<'_> {
    fn confirmed(
        &self,
        assertion: Assertion,
        before: &Violation,
    ) -> Result<Option<(Assertion, Violation)>> {
        if assertion.scenario.check().is_err() || self.steps_left.get() == 0 {
            return Ok(None);
        }
        let cost =
            assertion.scenario.steps() + if self.subject.interface().compiles { 150 } else { 0 };
        self.steps_left.update(|left| left.saturating_sub(cost));
        let violation = assertion.judge(self.subject)?.violation();
        let Some(violation) = violation.filter(|violation| violation.signature == before.signature)
        else {
            return Ok(None);
        };
        let cut = assertion.with(assertion.scenario.cut_after(violation.step));
        let shorter =
            if cut.scenario == assertion.scenario { None } else { self.confirmed(cut, before)? };
        Ok(shorter.or(Some((assertion, violation))))
    }
}

impl Shrinker for Shrinking<'_> {
    type Case = (Assertion, Violation);
    const PASSES: usize = PASSES.len();

    fn places(&self, (assertion, _): &Self::Case) -> usize {
        let scenario = &assertion.scenario;
        scenario
            .tensors
            .len()
            .max(scenario.links.len())
            .max(scenario.features(self.subject.plain()).len())
    }

    fn candidates(
        &self,
        (assertion, violation): &Self::Case,
        (pass, place): Move,
    ) -> Result<Vec<Self::Case>> {
        // A bowl that is not descended in a few steps shows little.
        if pass + 1 == PASSES.len() && matches!(violation.evidence, Evidence::Descends { .. }) {
            return Ok(Vec::new());
        }
        let scenarios = PASSES[pass](&assertion.scenario, self.subject.plain(), place).into_iter();
        // A step with no gradient at all breaks code in other ways than one absent gradient does.
        let has_idle_link = |scenario: &Scenario| scenario.links.iter().any(Link::has_no_gradients);
        let others = scenarios.filter(|scenario| {
            *scenario != assertion.scenario
                && has_idle_link(scenario) <= has_idle_link(&assertion.scenario)
        });
        Ok(others.map(|scenario| (assertion.with(scenario), violation.clone())).collect())
    }

    fn first_that_fails(
        &self,
        _: &Self::Case,
        candidates: Vec<(Move, Self::Case)>,
    ) -> Result<Option<(Move, Self::Case)>> {
        for (made_by, (assertion, before)) in candidates {
            if let Some(confirmed) = self.confirmed(assertion, &before)? {
                return Ok(Some((made_by, confirmed)));
            }
        }
        Ok(None)
    }
}

/// With the tensors that are kept, and the groups that still have one.
fn keeping(scenario: &Scenario, kept: impl Fn(usize) -> bool) -> Scenario {
    let fewer = scenario.keeping(kept);
    let used = fewer.tensors.iter().map(|tensor| tensor.group).sorted().dedup().collect_vec();
    let renumbered = fewer
        .with_tensors(|tensor| tensor.group = used.partition_point(|&group| group < tensor.group));
    renumbered.edited(|fewer| {
        fewer.groups =
            used.iter().filter_map(|&group| scenario.groups.get(group).cloned()).collect()
    })
}

/// The first shapes are the most usual, and places are tried from the back.
fn lone_tensor(scenario: &Scenario, _: &[usize], place: usize) -> Vec<Scenario> {
    let tensor = scenario.tensors.len().checked_sub(place + 1);
    tensor.map(|tensor| keeping(scenario, |other| other == tensor)).into_iter().collect()
}

fn fewer_tensors(scenario: &Scenario, _: &[usize], tensor: usize) -> Vec<Scenario> {
    vec![keeping(scenario, |other| other != tensor)]
}

fn fewer_features(scenario: &Scenario, plain: &[usize], place: usize) -> Vec<Scenario> {
    let features = scenario.features(plain);
    let Some(feature) = features.get(place) else { return Vec::new() };
    let mut candidates = vec![scenario.without(feature, plain)];
    // One cause should have one key, whichever of these scenarios met it first.
    let usual = match feature {
        Feature::Pattern(Pattern::ZeroRows | Pattern::RareRows) => Some(Pattern::Zero),
        _ => None,
    };
    candidates.extend(usual.map(|usual| {
        scenario.with_gradients(|gradient| {
            if Feature::Pattern(gradient.pattern) == *feature {
                gradient.pattern = usual;
            }
        })
    }));
    candidates
}

/// Without a link, and without it but with its events.
fn fewer_links(scenario: &Scenario, _: &[usize], place: usize) -> Vec<Scenario> {
    if place >= scenario.links.len() {
        return Vec::new();
    }
    let mut dropped = scenario.clone();
    let link = dropped.links.remove(place);
    let mut candidates = vec![dropped.clone()];
    if let Some(next) = dropped.links.get_mut(place).filter(|_| !link.events.is_empty()) {
        next.events = link.events.iter().chain(&next.events).dedup().cloned().collect();
        candidates.push(dropped.clone());
    }
    // Joined to the link before it, with that one's gradients.
    if let Some(before) = place.checked_sub(1) {
        candidates.push(
            scenario
                .clone()
                .edited(|joined| joined.links[before].steps += joined.links.remove(place).steps),
        );
    }
    candidates
}

fn plainer_link(scenario: &Scenario, _: &[usize], place: usize) -> Vec<Scenario> {
    let Some(link) = scenario.links.get(place) else { return Vec::new() };
    let edited = |edit: &dyn Fn(&mut Link)| {
        scenario.clone().edited(|scenario| edit(&mut scenario.links[place]))
    };
    let events = (0..link.events.len()).filter(|&event| link.events[event] != Event::AddGroup);
    let events = events.map(|event| edited(&|link| drop(link.events.remove(event))));
    let tensors = (0..link.gradients.len())
        .filter(|&tensor| !matches!(link.gradients[tensor].pattern, Pattern::Bowl));
    let gradients = tensors.map(|tensor| {
        edited(&|link| {
            link.gradients[tensor] = Pattern::Noise.times(link.gradients[tensor].scale.signum())
        })
    });
    events.chain(gradients).collect()
}

fn shorter_link(scenario: &Scenario, _: &[usize], place: usize) -> Vec<Scenario> {
    let Some(link) = scenario.links.get(place) else { return Vec::new() };
    let shorter = |steps| scenario.clone().edited(|scenario| scenario.links[place].steps = steps);
    // Trying every shorter length of a long link would cost more than the whole check.
    let lengths = if link.steps > 32 {
        vec![1, link.steps / 2]
    } else {
        shorter_lengths(link.steps, 3).collect()
    };
    lengths.into_iter().map(shorter).collect()
}
