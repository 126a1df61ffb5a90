use itertools::{Itertools, iproduct};

use crate::Result;
use crate::check::assertion::{Assertion, Method, Relation, differs};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::fixed::{LONG, VERY_LONG};
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::check::values::{Role, SOME_COUNT};
use crate::numeric::text::rounded;
use crate::optimizer::{Keyword, KeywordKind, Options, Practice, Setting};

pub static LAW: Definition = Definition {
    statement: "Each option that should change the moves does so.",
    usual_cause: Some("an option that is stored and never used"),
    relations: &[&EFFECT],
    demands,
};

static EFFECT: Relation = Relation {
    name: "effect",
    head: "{}",
    implies: |_| false,
    law: Law::Options,
    expectation: "move differently than at your own value of {}",
    method: Method::Whole(
        |_, assertion| {
            Some(
                assertion
                    .scenario
                    .clone()
                    .edited(|own| own.values.retain(|name, _| *name != assertion.aspect)),
            )
        },
        differs,
    ),
};

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    let mut assertions = Vec::new();
    for option in subject.interface().keywords() {
        if should_act(option) || only_feeds_state(subject, option)? {
            assertions.extend(best_chance(subject, option)?);
        }
    }
    Ok(Demands::or(assertions, "it has no options to vary"))
}

/// Any other option may rightly act only in a setting that no scenario reaches.
fn should_act(option: &Keyword) -> bool {
    option.is_well_known() || (option.unmentioned && option.role() == Role::Other)
}

/// Whether it is a decay rate of a part of the state that neither a move nor the evaluation point
/// ever shows.
fn only_feeds_state(subject: &Subject, option: &Keyword) -> Result<bool> {
    let is_decay_rate = option.role() == Role::Other && (0.5..1.0).contains(&option.number());
    let Some(&value) = option.usual_values().first().filter(|_| is_decay_rate) else {
        return Ok(false);
    };
    let is_idle_on = |own: Scenario| {
        let runs = subject.harness.run_all([&own.with_value(&option.name, value), &own])?;
        // Some parts only hold the option's own value.
        let mut parts = runs[0].ending.state.iter().filter(|(name, _)| {
            !["group.", "self.", "scheduler"].iter().any(|holder| name.contains(holder))
                && !name.ends_with(&option.name)
        });
        let feeds = parts.any(|(name, sum)| runs[1].ending.state.get(name) != Some(sum));
        Ok::<_, crate::Error>(feeds && runs[0].is_complete() && runs[0].has_the_path_of(&runs[1]))
    };
    let tour = subject.tour(subject.core());
    let long = Scenario::on(&subject.core()).then(VERY_LONG, Pattern::Noise);
    let long = Scenario { practice: Some(Practice::EvalPoint), ..long };
    Ok(is_idle_on(tour)? && !subject.interface().is_very_heavy() && is_idle_on(long)?)
}

/// The switches that are not judged, and that changed nothing on the tour.
pub fn without_effect(subject: &Subject) -> Result<Vec<String>> {
    let mut idle = Vec::new();
    let others = subject
        .interface()
        .keywords()
        .filter(|option| option.role() == Role::Other && !should_act(option));
    for option in others.filter(|option| option.kind == KeywordKind::Switch) {
        let switched = subject
            .variant_scenarios()
            .into_iter()
            .filter(|(_, scenario)| scenario.values.contains_key(&option.name));
        let holds: Vec<_> = switched
            .map(|(_, scenario)| {
                Ok::<_, crate::Error>(EFFECT.about(&option.name, scenario).judge(subject)?.holds())
            })
            .try_collect()?;
        idle.extend(holds.iter().all(|holds| *holds == Some(false)).then(|| option.name.clone()));
    }
    Ok(idle)
}

pub fn shows_on_tour(subject: &Subject, option: &Keyword, value: Setting) -> Result<bool> {
    let changed = subject.tour(subject.core()).with_value(&option.name, value);
    Ok(EFFECT.about(&option.name, changed).judge(subject)?.holds() == Some(true))
}

/// An assertion that holds, if the option shows anywhere. Else one on a rich scenario.
fn best_chance(subject: &Subject, option: &Keyword) -> Result<Option<Assertion>> {
    let Some(&usual) = option.usual_values().first() else { return Ok(None) };
    let about = |scenario: &Scenario, value| {
        EFFECT.about(&option.name, scenario.with_value(&option.name, value))
    };
    let mut on = subject.interface().momentum_and_decay();
    on.remove(&option.name);

    let tour = subject.tour(subject.core());
    let (large, tiny) = subject.scales();
    let rich = |shapes: &[&[usize]]| {
        let scenario = Scenario::on(shapes)
            .then(4, Pattern::Noise.times(tiny))
            .then(12, Pattern::Noise)
            .then(12, Pattern::Constant);
        scenario.then(2, Pattern::Noise.times(large)).then(4, Pattern::Zero).with_values(&on)
    };
    let (richest, long) = (
        rich(&subject.small()),
        Scenario::on(&subject.core()).then(LONG, Pattern::Noise).with_values(&on),
    );
    let mut tries =
        vec![about(&tour, usual), about(&tour.with_values(&on), usual), about(&richest, usual)];
    let values = option.usual_values().into_iter().chain(distant_values(option)).collect_vec();
    // The tour too, since the richest scenario may break it down at once.
    tries.extend(iproduct!([&richest, &tour], &values[1..]).map(|(own, &value)| about(own, value)));
    // An option may act only while another is switched on.
    let boldest = *values.last().unwrap_or(&usual);
    for gate in gates(subject, option) {
        tries.extend(
            [usual, boldest]
                .into_iter()
                .dedup()
                .map(|value| about(&rich(&subject.core()).with_values(&gate), value)),
        );
    }
    tries.push(about(&richest.clone().starting_at(0.0), usual));
    tries.push(about(&long, usual));
    // Some rules change their ways on a steep, steady slope, or keep their momentum in `.grad`.
    let steady = Scenario::on(&subject.core()).then(16, Pattern::Constant.times(1e3));
    let kept = subject.with(Practice::Accumulating, &tour);
    tries.extend([steady].iter().chain(&kept).map(|scenario| about(scenario, usual)));
    if let Some(&shape) = subject.large().first() {
        let large = rich(&[shape]);
        tries.extend([usual, boldest].into_iter().dedup().map(|value| about(&large, value)));
        tries.extend(hurried(subject, option).map(|own| about(&large.with_values(&own), usual)));
    }

    for assertion in tries {
        let twin = assertion.own_twin(subject);
        let runs = subject.harness.run_all([&assertion.scenario].into_iter().chain(&twin))?;
        let is_refused = runs.iter().any(|run| run.steps() == 0);
        if !is_refused && !runs[0].has_the_path_of(&runs[runs.len() - 1]) {
            // Only an assertion on usual values is fit to be held against the other laws.
            let is_usual = assertion.scenario.values.get(&option.name) == Some(&usual)
                && assertion.scenario.values.len() == 1
                && assertion.scenario.practice.is_none();
            return Ok(is_usual.then_some(assertion));
        }
    }
    Ok(Some(about(&richest, usual)))
}

/// Values far from its own, for a threshold or a limit that the usual ones never reach. The
/// well-known options must show at usual values.
fn distant_values(option: &Keyword) -> Vec<Setting> {
    let own = option.number();
    match (option.kind, option.role()) {
        (KeywordKind::Count, _) => [0, 2, 10, 1_000_000]
            .into_iter()
            .filter(|&count| count as f64 != own)
            .map(Setting::Count)
            .collect(),
        (KeywordKind::Number, Role::Guard | Role::Other) => {
            let scaled = [1e-3 * own, 1e3 * own]
                .into_iter()
                .filter(|value| value.is_normal())
                .map(|value| rounded(value, 3));
            scaled
                .chain([1e-6, 10.0, 0.5])
                .filter(|&value| value != own)
                .map(Setting::Number)
                .collect()
        }
        _ => Vec::new(),
    }
}

fn others<'a>(subject: &'a Subject, option: &'a Keyword) -> impl Iterator<Item = &'a Keyword> {
    let all = subject.interface().keywords();
    all.filter(|other| other.name != option.name && other.role() == Role::Other)
}

/// Each other switch flipped, each other number moved off 0 or `None`, and the periods hurried.
fn gates(subject: &Subject, option: &Keyword) -> Vec<Options> {
    let opened = others(subject, option).filter_map(|gate| {
        let value = match (gate.kind, gate.value) {
            (KeywordKind::Count, None) => SOME_COUNT,
            (KeywordKind::Count | KeywordKind::Number, _) if gate.number() != 0.0 => return None,
            _ => *gate.usual_values().first()?,
        };
        Some(Options::from([(gate.name.clone(), value)]))
    });
    opened.chain(hurried(subject, option)).collect()
}

/// All other periods at 1 step, if it has any.
fn hurried(subject: &Subject, option: &Keyword) -> Option<Options> {
    let periods = others(subject, option).filter(|own| own.is_a_period() && own.number() > 1.0);
    let hurried: Options = periods.map(|period| (period.name.clone(), Setting::Count(1))).collect();
    (!hurried.is_empty()).then_some(hurried)
}
