use super::{independent_tensors, options};
use crate::Result;
use crate::check::assertion::{Assertion, Closeness, Method, Relation, Sameness, differs};
use crate::check::definition::{Definition, Demands};
use crate::check::features::Feature;
use crate::check::fixed::Scenarios;
use crate::check::fixed::in_two_groups;
use crate::check::harness::largest;
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::check::values::{Role, SOME_COUNT};
use crate::optimizer::{Event, Keyword, Options};

pub static LAW: Definition = Definition {
    statement: "Each group's own values are obeyed, also when they change between steps.",
    usual_cause: Some("a value that is read from another group, or only once"),
    relations: &[&OWN_VALUE, &ORDER, &SPLIT, &ADDED, &CHANGE],
    demands,
};

static OWN_VALUE: Relation = Relation {
    name: "own-value",
    head: "{}",
    implies: is_about_groups,
    law: Law::Groups,
    expectation: "move that group as it does when the whole optimizer has that {}",
    method: Method::Same(Sameness {
        judged: |scenario, tensor| {
            scenario.groups.get(tensor.group).is_some_and(|own| !own.is_empty())
        },
        ..Sameness::of(for_all_groups, Closeness::UpToRounding)
    }),
};

static ORDER: Relation = Relation {
    name: "order",
    head: "order",
    implies: is_about_groups,
    law: Law::Groups,
    expectation: "move as it does with the groups in the other order",
    method: Method::Same(Sameness::of(
        |_, assertion| {
            let swapped = assertion.scenario.with_tensors(|tensor| tensor.group ^= 1);
            Some(swapped.edited(|swapped| swapped.groups.reverse()))
                .filter(|swapped| swapped.groups.len() == 2)
        },
        Closeness::UpToRounding,
    )),
};

static SPLIT: Relation = Relation {
    name: "split",
    head: "split",
    implies: is_about_groups,
    law: Law::Groups,
    expectation: "move as it does with one group, since the groups are alike",
    method: Method::Same(Sameness::of(
        |_, assertion| {
            Some(
                assertion
                    .scenario
                    .with_tensors(|tensor| tensor.group = 0)
                    .edited(|one| one.groups.clear()),
            )
        },
        Closeness::UpToRounding,
    )),
};

static ADDED: Relation = Relation {
    name: "added-group",
    head: "added-group",
    implies: is_about_groups,
    law: Law::Groups,
    expectation: "move as it does when the constructor gets that group",
    method: Method::Same(Sameness::of(
        |_, assertion| Some(assertion.scenario.without_events(|event| *event == Event::AddGroup)),
        Closeness::UpToRounding,
    )),
};

static CHANGE: Relation = Relation {
    name: "change",
    head: "new-{}",
    implies: is_about_groups,
    law: Law::Groups,
    expectation: "obey the new value",
    method: Method::Whole(
        |_, assertion| {
            Some(assertion.scenario.without_events(|event| matches!(event, Event::Set { .. })))
        },
        differs,
    ),
};

fn is_about_groups(feature: &Feature) -> bool {
    matches!(feature, Feature::GroupValue(_) | Feature::Groups)
}

/// The same groups, all with the values that one of them has.
fn for_all_groups(subject: &Subject, assertion: &Assertion) -> Option<Scenario> {
    let mut twin = assertion.scenario.clone();
    let own = twin.groups.iter().find(|own| !own.is_empty())?.clone();
    let in_constructor =
        |name: &String| subject.interface().keywords().any(|option| option.name == *name);
    let (given, others): (Options, Options) =
        own.into_iter().partition(|(name, _)| in_constructor(name));
    twin.groups.fill(others);
    Some(twin.with_values(&given))
}

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    let (interface, mut assertions) = (subject.interface(), Vec::new());
    let in_groups =
        || interface.options.iter().filter(|option| option.in_groups && option.is_well_known());
    if interface.can.groups {
        let tour = subject.tour(subject.core());
        let two = in_two_groups(tour.clone());
        // Where tensors share a scale or a norm, another group's values may rightly change it.
        let is_independent = independent_tensors::LAW.holds(subject)? == Some(true);
        // The constructor may derive the option for vectors, which a group's own value does not.
        for option in in_groups().filter(|option| !option.spares_vectors) {
            let Some(&value) = option.usual_values().first() else { continue };
            let own = Options::from([(option.name.clone(), value)]);
            if option.in_constructor && !subject.accepts(&own)? {
                continue;
            }
            let in_group = |scenario: &Scenario, group: usize| {
                scenario.clone().edited(|scenario| scenario.groups[group] = own.clone())
            };
            let one = tour.clone().edited(|one| one.groups = vec![Options::new()]);
            let scenarios = if is_independent {
                vec![in_group(&two, 1), in_group(&two, 0)]
            } else {
                vec![in_group(&one, 0)]
            };
            if interface.scheduled && is_overwritten(subject, &scenarios)? {
                continue;
            }
            for scenario in scenarios {
                assertions.push(own_value(subject, option, scenario)?);
            }
            if !is_independent && !subject.is_random && option.role() == Role::Rate {
                assertions.push(ORDER.on(in_group(&two, 1)));
            }
        }
        if is_independent {
            assertions.push(SPLIT.on(two.clone()));
        }
        if interface.can.add_group {
            assertions.push(ADDED.on(two.edited(|two| two.links[0].events.push(Event::AddGroup))));
        }
    }
    if interface.can.set {
        assertions.extend(new_rates(subject)?);
        for option in in_groups().filter(|_| !interface.scheduled) {
            assertions.extend(change(subject, option)?);
        }
    }
    Ok(Demands::or(assertions, "it has no parameter groups to give values to"))
}

/// The constructor may derive a period that is left at `None` from this option, as a warm-up from
/// `beta2`. No group's value changes that, so the period is given where that mends the gap.
fn own_value(subject: &Subject, option: &Keyword, scenario: Scenario) -> Result<Assertion> {
    let open =
        subject.interface().keywords().filter(|own| own.is_a_period() && own.value.is_none());
    let periods: Options = open.map(|own| (own.name.clone(), SOME_COUNT)).collect();
    let given = OWN_VALUE.about(&option.name, scenario.with_values(&periods));
    let is_fair = option.role() != Role::Rate && !periods.is_empty();
    let holds = is_fair && given.judge(subject)?.holds() == Some(true);
    Ok(if holds { given } else { OWN_VALUE.about(&option.name, scenario) })
}

/// Whether no group's own value has any effect, as when a scheduler writes its own there.
fn is_overwritten(subject: &Subject, scenarios: &[Scenario]) -> Result<bool> {
    let bare = scenarios[0].clone().edited(|bare| bare.groups.fill(Options::new()));
    let runs = subject.harness.run_all([&bare].into_iter().chain(scenarios))?;
    Ok(runs.iter().all(|run| run.has_the_path_of(&runs[0])))
}

/// Every tensor that moves must follow a new rate, whatever its shape or name.
fn new_rates(subject: &Subject) -> Result<Vec<Assertion>> {
    let interface = subject.interface();
    let rate = interface.option("lr").filter(|rate| rate.in_groups || interface.can.group_rates);
    let Some((rate, value)) = rate.and_then(|rate| Some((rate, *rate.usual_values().first()?)))
    else {
        return Ok(Vec::new());
    };
    // A rate may be switched off, as by Adafactor's relative steps. The law `options` judges that.
    let is_unused = rate.in_constructor && !options::shows_on_tour(subject, rate, value)?;
    if is_unused || finds_its_own_rate(subject)? {
        return Ok(Vec::new());
    }
    let shapes = if interface.is_very_heavy() { subject.core() } else { subject.small() };
    let mut assertions = Vec::new();
    for model in [Scenario::on(&shapes)].into_iter().chain(subject.named_tensors()) {
        let steady = model.then(3, Pattern::Noise);
        let changed = steady.clone().after(Event::Set { name: "lr".to_owned(), value }, 13);
        let runs = subject.harness.run_all([&changed, &steady.then(13, Pattern::Noise)])?;
        let is_deaf = |&tensor: &usize| {
            let [own, other] = [&runs[0], &runs[1]].map(|run| run.moved(tensor, 3, run.steps()));
            own == other && largest(&own) > 0.0
        };
        if runs.iter().all(|run| run.is_complete() && run.largest_step().0 > 0.0) {
            let deaf = runs[0].tensors().find(is_deaf);
            let alone = deaf.map(|deaf| changed.keeping(|tensor| tensor == deaf));
            assertions.push(CHANGE.about("lr", alone.unwrap_or(changed)));
        }
    }
    Ok(assertions)
}

/// For the other values that schedulers change, if they have any effect at all.
fn change(subject: &Subject, option: &Keyword) -> Result<Option<Assertion>> {
    let Some(&value) = option.usual_values().first() else { return Ok(None) };
    // A momentum or decay of 0 may leave out the state that it would need.
    let is_scheduled =
        matches!(option.role(), Role::Decay | Role::Momentum) && option.number() != 0.0;
    if !is_scheduled || (option.in_constructor && !options::shows_on_tour(subject, option, value)?)
    {
        return Ok(None);
    }
    let set = Event::Set { name: option.name.clone(), value };
    let scenario = Scenario::on(&subject.core()).then(3, Pattern::Noise).after(set, 13);
    Ok(Some(CHANGE.about(&option.name, scenario)))
}

/// Whether its steps grow a hundredfold on a steady slope, so that `lr` may be only where they start.
fn finds_its_own_rate(subject: &Subject) -> Result<bool> {
    let run = subject.run(&Scenario::on(&[subject.plain()]).then(40, Pattern::Constant))?;
    Ok(run.steps() > 0 && run.largest_step().0 > 100.0 * largest(&run.step(0, 1)))
}
