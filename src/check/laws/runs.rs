use super::{paths, resumes};
use crate::Result;
use crate::check::assertion::{Assertion, Evidence, Judgement, Method, Relation, Violation};
use crate::check::definition::{Definition, Demands};
use crate::check::fixed::Scenarios;
use crate::check::law::Law;
use crate::check::playback::Stop;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::{Subject, TOUR_OPENING, first_steps};
use crate::check::values::Role;
use crate::optimizer::{Practice, Setting};

pub static LAW: Definition = Definition {
    statement: "Nothing raises, and nothing turns non-finite.",
    usual_cause: None,
    relations: &[&RUNS],
    demands,
};

/// Enough for a graph that grows with each step to pass the size at which the driver raises.
const GRAPH_STEPS: usize = 24;

pub(super) const EXPECTATION: &str = "run and stay finite";

pub static RUNS: Relation = Relation {
    name: "runs",
    head: "",
    implies: |_| false,
    law: Law::Runs,
    expectation: EXPECTATION,
    method: Method::Alone(judge),
};

fn demands(subject: &Subject, scenarios: &Scenarios) -> Result<Demands> {
    let (first, on) = (first_steps(&subject.core()), subject.interface().momentum_and_decay());
    let longer = Scenario::on(&subject.core()).then(GRAPH_STEPS, Pattern::Noise).with_values(&on);
    let practices =
        [(Practice::Attributes, &first), (Practice::Closure, &first), (Practice::Graph, &longer)];
    let practices = practices.into_iter().filter_map(|(practice, own)| subject.with(practice, own));
    let all = scenarios.all().cloned().chain(practices).chain(in_bfloat16(subject)?);
    Ok(Demands::Each(all.map(|scenario| RUNS.on(scenario)).collect()))
}

/// A short pass, since what rounding loses in a long one is no defect.
fn in_bfloat16(subject: &Subject) -> Result<Vec<Scenario>> {
    if !subject.is_tried_narrow() {
        return Ok(Vec::new());
    }
    let plain = Scenario::on(&subject.core()).then(TOUR_OPENING, Pattern::Noise);
    let mut all = vec![plain.narrowed()];
    all.extend(subject.interface().can.checkpoint.then(|| resumes::with_checkpoint(&all[0])));
    let mixed = plain.clone().edited(|own| own.tensors[0].narrow = true);
    for (_, path) in paths::all(subject)? {
        all.extend([plain.narrowed(), mixed.clone()].map(|own| own.with_values(&path)));
    }
    all.extend(subject.with(Practice::DefaultBfloat16, &plain));
    // Under lax.cond a type that changes raises. Where it does in any format, that is a habit.
    if let Some(conditional) = subject.with(Practice::Conditional, &plain)
        && subject.run(&conditional)?.is_complete()
    {
        all.push(conditional.narrowed());
    }
    Ok(all)
}

pub fn judge(subject: &Subject, assertion: &Assertion) -> Result<Judgement> {
    let scenario = &assertion.scenario;
    let run = subject.run(scenario)?;
    let broken = |part, stop, step: usize, happened, signature| {
        let evidence = Evidence::Runs { part, stop };
        Judgement::Broken(Box::new(Violation { evidence, happened, step: step.max(1), signature }))
    };
    // The state of an empty tensor may well be 0/0, which does no harm while it stays there.
    let has_empty = scenario.tensors.iter().any(|tensor| tensor.size() == 0);
    let mut state = run.ending.state.iter();
    let spoilt = state
        .find(|(name, sum)| !sum.is_finite() && !has_empty && !subject.sentinels.contains(name));
    let word = |number: f64| if number.is_nan() { "NaN" } else { "infinite" };

    // Prescribed gradients never turn back a rule that speeds up downhill. That is no slip in its code.
    let has_run_away =
        run.largest_parameter() > 1e9_f64.min(subject.interface().dtype.largest() / 8.0);
    Ok(match (&run.ending.stop, run.non_finite, spoilt) {
        (None, None, None) => Judgement::Holds,
        _ if has_run_away || is_ruled_out(subject, scenario) => Judgement::Inconclusive,
        (None, ..) if may_rightly_overflow(subject, scenario) => Judgement::Inconclusive,
        (Some(stop), ..) if is_out_of_range(subject, scenario, stop) => Judgement::Inconclusive,
        (Some(_), ..) if lacks_a_scheduler(subject, scenario)? => Judgement::Inconclusive,
        (_, Some((step, tensor, number)), _) => {
            let also = spoilt.map_or(String::new(), |(name, sum)| {
                format!(", and `{name}` in its state is {}", word(*sum))
            });
            let happened = format!(
                "at step {step} {} turns {}{also}",
                scenario.tensor_words(tensor),
                word(number)
            );
            broken(None, None, step, happened, "non-finite".to_owned())
        }
        (Some(stop), ..) => broken(
            None,
            Some(stop.cause.kind.to_string()),
            stop.step,
            stop.words(),
            stop.signature(),
        ),
        (None, None, Some((name, sum))) => {
            let happened =
                format!("by step {} `{name}` in its state is {}", run.steps(), word(*sum));
            broken(Some(name.clone()), None, run.steps(), happened, "non-finite".to_owned())
        }
    })
}

/// Whether non-finite numbers may be the scenario's fault: it gives a number to an option that we do
/// not know, or gives a rule that models the loss gradients which no one loss has.
fn may_rightly_overflow(subject: &Subject, scenario: &Scenario) -> bool {
    let interface = subject.interface();
    let is_a_guess = |(name, value): (&String, &Setting)| {
        interface.option(name).is_some_and(|option| {
            let is_fair = option.is_well_known()
                || matches!(value, Setting::Switch(_) | Setting::Choice(_) | Setting::Count(1));
            option.role() == Role::Other && !is_fair
        })
    };
    scenario.values.iter().any(is_a_guess) || (interface.evaluates_loss && scenario.links.len() > 1)
}

/// Python's `math` raises where tensors would give NaN, so an unfamiliar option's range is to blame.
fn is_out_of_range(subject: &Subject, scenario: &Scenario, stop: &Stop) -> bool {
    let mut options = scenario.values.keys().filter_map(|name| subject.interface().option(name));
    stop.cause.message.contains("math domain error")
        && options.any(|option| !option.is_well_known())
}

/// An option that the scenario switches on may read what torch's schedulers add to a group.
fn lacks_a_scheduler(subject: &Subject, scenario: &Scenario) -> Result<bool> {
    let may = !scenario.values.is_empty() && scenario.practice.is_none();
    let scheduled = subject.with(Practice::Scheduler, scenario).filter(|_| may);
    scheduled.map_or(Ok(false), |scheduled| Ok(subject.run(&scheduled)?.is_complete()))
}

/// Whether it gives 0 to an option that the optimizer's docs say must be positive.
fn is_ruled_out(subject: &Subject, scenario: &Scenario) -> bool {
    let is_positive = |name| subject.interface().option(name).is_some_and(|own| own.is_positive);
    scenario.values.iter().any(|(name, value)| value.number() == 0.0 && is_positive(name))
}
