use crate::Result;
use crate::check::assertion::{
    Assertion, Closeness, Evidence, Judgement, Method, Relation, Sameness,
};
use crate::check::definition::{Definition, Demands};
use crate::check::features::Feature;
use crate::check::fixed::{LONG, Scenarios};
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::Subject;
use crate::optimizer::{Dtype, Practice};

pub static LAW: Definition = Definition {
    statement: "The summed move follows float64's as far as rounding allows, and it keeps count in bfloat16.",
    usual_cause: Some("state or sums that are kept in the narrow number format"),
    relations: &[&FLOAT64, &COUNTS],
    demands,
};

/// Rounding in the state can rightly move a sum by a tenth or so.
pub const CLOSENESS: Closeness = Closeness::SummedWithin(0.25);

static FLOAT64: Relation = Relation {
    name: "float64",
    head: "float64",
    implies: |feature| matches!(feature, Feature::ZeroStart | Feature::Pattern(Pattern::Constant)),
    law: Law::Precision,
    expectation: "move in all as it does in float64",
    method: Method::Same(Sameness::of(
        |_, assertion| Some(Scenario { dtype: Some(Dtype::Float64), ..assertion.scenario.clone() }),
        CLOSENESS,
    )),
};

/// The first whole number that bfloat16 cannot add 1 to.
const LAST_COUNT: f64 = 256.0;

static COUNTS: Relation = Relation {
    name: "counts",
    head: "count-{}",
    implies: |_| false,
    law: Law::Precision,
    expectation: "keep counting its steps",
    method: Method::Whole(|_, assertion| Some(in_own_format(&assertion.scenario)), judge_counts),
};

fn in_own_format(scenario: &Scenario) -> Scenario {
    scenario.without_practice().with_tensors(|tensor| tensor.narrow = false)
}

fn judge_counts(subject: &Subject, Assertion { scenario, .. }: &Assertion) -> Result<Judgement> {
    let runs = subject.harness.run_all([scenario, &in_own_format(scenario)])?;
    if !runs.iter().all(|run| run.is_complete()) {
        return Ok(Judgement::Inconclusive);
    }
    let steps = runs[1].steps();
    let mut counters = runs[1]
        .ending
        .state
        .iter()
        .filter(|(_, sum)| (*sum - steps as f64).abs() <= 1.0 && sum.fract() == 0.0);
    let stuck = counters.find(|(name, _)| runs[0].ending.state.get(*name) == Some(&LAST_COUNT));
    Ok(stuck.map_or(Judgement::Holds, |(part, _)| {
        let happened = format!("`{part}` in its state sticks at {LAST_COUNT}");
        Judgement::broken(Evidence::Counts { part: part.clone() }, steps, happened)
    }))
}

/// Both uses of bfloat16 at once, and each alone only if that fails.
fn counts(subject: &Subject) -> Result<Vec<Assertion>> {
    if !subject.is_tried_narrow() || subject.interface().is_very_heavy() {
        return Ok(Vec::new());
    }
    let long = Scenario::on(&[subject.plain()]).then(LONG, Pattern::Noise);
    let narrow = COUNTS.about("bfloat16", long.narrowed());
    let Some(by_default) = subject.with(Practice::DefaultBfloat16, &long) else {
        return Ok(vec![narrow]);
    };
    Ok(match narrow.with(by_default.narrowed()).judge(subject)? {
        Judgement::Holds => Vec::new(),
        _ => vec![narrow, COUNTS.about("default-bfloat16", by_default)],
    })
}

/// Every scenario keeps the parameters within a few steps of 0. Further out a coarse format loses
/// the steps of any optimizer, which says nothing of its code.
fn demands(subject: &Subject, _: &Scenarios) -> Result<Demands> {
    if subject.epsilon() == f64::EPSILON {
        return Ok(Demands::None("it already computes in float64"));
    }
    let from_zero = || Scenario::on(&subject.core()).starting_at(0.0);
    if subject.run(&from_zero().then(2, Pattern::Zero))?.largest_parameter() > 0.0 {
        return Ok(Demands::None(
            "it moves without any gradient, by noise that differs from format to format",
        ));
    }
    let steady = [1.0, 1e-3, 1e2].map(|scale| from_zero().then(24, Pattern::Constant.times(scale)));
    // Past a counter of 256, which bfloat16 cannot raise.
    let to_and_fro = (0..50).fold(from_zero().keeping(|tensor| tensor == 0), |scenario, turn| {
        scenario.then(
            if turn == 0 { 6 } else { 12 },
            Pattern::Constant.times(if turn % 2 == 0 { 1.0 } else { -1.0 }),
        )
    });
    let all =
        steady.into_iter().chain((subject.epsilon() > f32::EPSILON.into()).then_some(to_and_fro));
    Ok(Demands::Each(all.map(|scenario| FLOAT64.on(scenario)).chain(counts(subject)?).collect()))
}
