use itertools::{Itertools, chain};

use crate::Result;
use crate::check::assertion::{Assertion, Evidence, Judgement, Method, Relation};
use crate::check::definition::{Definition, Demands};
use crate::check::features::Feature;
use crate::check::fixed::Scenarios;
use crate::check::fixed::{LONG, VERY_LONG};
use crate::check::gradients::noise;
use crate::check::harness::{Run, dot, norm};
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::check::values::Role;
use crate::numeric::text::{brief, percent, rounded};
use crate::optimizer::{Keyword, Options, Setting};

pub static LAW: Definition = Definition {
    statement: "It lowers the loss of a bowl of each shape, at its own rate or a lower one; a long run does not leave the bowl; and weight decay pulls towards 0.",
    usual_cause: Some(
        "a wrong sign, an update that never reaches the parameter, or a factor that grows with the step count",
    ),
    relations: &[&DESCENDS, &STAYS_DOWN, &DECAYS],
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

/// A run has left its bowl when the loss is this many times what it was.
const FAR_OUT: f64 = 1e6;

static STAYS_DOWN: Relation = Relation {
    name: "long-bowl",
    head: "grows",
    implies: |_| false,
    law: Law::Descends,
    expectation: "stay in the bowl, at its own rate or a lower one",
    method: Method::Alone(judge_growth),
};

static DECAYS: Relation = Relation {
    name: "decay",
    head: "{}",
    implies: |feature| *feature == Feature::Pattern(Pattern::Zero),
    law: Law::Descends,
    expectation: "be pulled towards 0 by {}",
    method: Method::Alone(judge_decay),
};

fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    let mut bowl = Scenario::on(&subject.small()).then(STEPS, Pattern::Bowl);
    for maximize in
        subject.interface().with_role(Role::Maximize).filter(|option| option.number() != 0.0)
    {
        bowl = bowl.with_value(&maximize.name, Setting::Switch(false));
    }
    let steps = if subject.interface().is_heavy() { LONG } else { VERY_LONG };
    let long = bowl.keeping(|tensor| tensor == 0).edited(|long| long.links[0].steps = steps);
    let long = (!subject.interface().is_very_heavy()).then(|| STAYS_DOWN.on(long));
    let few = bowl.keeping(|tensor| tensor < subject.core().len());
    let beside_frozen =
        few.clone().edited(|own| own.links[0].gradients[0] = Pattern::Absent.into());
    let bowls = chain!(
        [bowl.clone(), bowl.starting_at(0.0)],
        subject.interface().can.absent.then_some(beside_frozen),
        switches(subject).map(|values| few.with_values(&values))
    );
    let bowls = bowls.map(|scenario| DESCENDS.on(scenario));
    Ok(Demands::Each(chain!(bowls, long, decays(subject)).collect()))
}

/// Each switch flipped and each string option tried. Other numbers may rightly stop it.
fn switches(subject: &Subject) -> impl Iterator<Item = Options> {
    let options = subject.interface().with_role(Role::Other);
    let values = options.flat_map(|own| own.usual_values().into_iter().map(|to| (&own.name, to)));
    let switched = values.filter(|(_, to)| matches!(to, Setting::Switch(_) | Setting::Choice(_)));
    switched.map(|(name, value)| Options::from([(name.clone(), value)]))
}

fn decays(subject: &Subject) -> Vec<Assertion> {
    // A closure's gradient is 0 only at the point where the step begins.
    if subject.interface().evaluates_loss {
        return Vec::new();
    }
    let at_rest = Scenario::on(&subject.core()).starting_at(1.0).then(3, Pattern::Zero);
    let variants = chain!([Options::new()], switches(subject)).collect_vec();
    let decays = subject.interface().with_role(Role::Decay).cartesian_product(&variants);
    let about = |(decay, values): (&Keyword, _)| {
        let decayed = at_rest.with_values(values).with_value(&decay.name, Setting::Number(0.1));
        DECAYS.about(&decay.name, decayed)
    };
    decays.map(about).collect()
}

/// Noise that a rule adds also moves a tensor, but not straight outwards.
fn judge_decay(subject: &Subject, assertion: &Assertion) -> Result<Judgement> {
    let Assertion { scenario, aspect, .. } = assertion;
    let run = subject.run(scenario)?;
    if !run.is_complete() || scenario.gradients().any(|own| own.pattern != Pattern::Zero) {
        return Ok(Judgement::Inconclusive);
    }
    let grows = |run: &Run, tensor| {
        let (start, moved) = (run.at(tensor, 0), run.moved(tensor, 0, run.steps()));
        let rounding = 16.0 * subject.epsilon() * norm(start);
        // A rate that is too high overshoots 0, and so first moves it inwards.
        let is_inwards = |step| dot(start, &run.moved(tensor, 0, step)) < -norm(start) * rounding;
        dot(start, &moved) > norm(start) * (0.5 * norm(&moved)).max(rounding)
            && !(1..run.steps()).any(is_inwards)
    };
    let Some(tensor) = run.tensors().find(|&tensor| grows(&run, tensor)) else {
        return Ok(Judgement::Holds);
    };
    let undecayed = subject.run(&scenario.with_value(aspect, Setting::Number(0.0)))?;
    if !undecayed.is_complete() || grows(&undecayed, tensor) {
        return Ok(Judgement::Inconclusive);
    }
    let share = percent(norm(run.at(tensor, run.steps())) / norm(run.at(tensor, 0)) - 1.0);
    let happened = format!("{} grows by {share}", scenario.tensor_words(tensor));
    Ok(Judgement::broken(Evidence::Decays { tensor }, run.steps(), happened))
}

fn loss(scenario: &Scenario, run: &Run, tensor: usize, step: usize) -> f64 {
    let slopes = run.moved(tensor, 0, step).into_iter().enumerate();
    slopes
        .map(|(index, moved)| {
            (noise(scenario.tensors[tensor].stream, 1, index) + moved).powi(2) / 2.0
        })
        .sum()
}

fn slower(subject: &Subject, scenario: &Scenario, factor: f64) -> Option<Scenario> {
    let rate = subject.interface().with_role(Role::Rate).find(|rate| rate.number() > 0.0)?;
    Some(scenario.with_value("lr", Setting::Number(rounded(rate.number() / factor, 3))))
}

/// A rate that is too high leaves the bowl at once, and a lower one does not leave it.
fn judge_growth(subject: &Subject, Assertion { scenario, .. }: &Assertion) -> Result<Judgement> {
    let leaves = |scenario: &Scenario| {
        let run = subject.run(scenario)?;
        let is_out = |step| loss(scenario, &run, 0, step) > FAR_OUT * loss(scenario, &run, 0, 0);
        // One that comes back has only overshot.
        let last_within = (0..=run.steps()).rfind(|&step| !is_out(step));
        Ok::<_, crate::Error>(last_within.map(|step| step + 1).filter(|&step| step <= run.steps()))
    };
    let Some(step) = leaves(scenario)?.filter(|&step| step > STEPS) else {
        return Ok(Judgement::Holds);
    };
    let long = scenario.clone().edited(|long| long.links[0].steps = VERY_LONG);
    for factor in [10.0, 100.0] {
        if slower(subject, &long, factor).map(|own| leaves(&own)).transpose()? == Some(None) {
            return Ok(Judgement::Holds);
        }
    }
    let happened = format!("by step {step} its loss is a million times what it was at the start");
    Ok(Judgement::broken(Evidence::Descends { tensor: 0 }, step, happened))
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
    tries.extend(SLOWER.into_iter().filter_map(|factor| slower(subject, scenario, factor)));
    tries.extend([longer.clone().starting_at(0.0), longer]);

    let is_on_a_bowl = |&tensor: &usize| {
        scenario.tensors[tensor].size() > 0 && !scenario.absences(tensor).contains(&true)
    };
    let mut stuck = own.tensors().filter(is_on_a_bowl).collect_vec();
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
