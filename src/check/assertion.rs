//! One thing that a law demands on one scenario, and how it is judged.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::difference::{Parting, Tolerance};
use super::features::Feature;
use super::harness::{Harness, Run, minus, norm};
use super::law::Law;
use super::laws::runs;
use super::scenario::{Scenario, Tensor};
use super::subject::Subject;
use crate::Result;
use crate::numeric::text::{brief, percent};
use crate::optimizer::Dtype;

/// One way of testing a law.
pub(super) struct Relation {
    /// Its name in files.
    pub name: &'static str,
    /// The first word of its defects' keys, if any. `{}` stands for the aspect.
    pub head: &'static str,
    /// Whether a feature is the point of its scenarios, and so is left out of keys.
    pub implies: fn(&Feature) -> bool,
    pub law: Law,
    /// What should happen, to follow "it should". `{}` stands for the aspect.
    pub expectation: &'static str,
    pub method: Method,
}

pub(super) enum Method {
    /// It judges one scenario.
    Alone(Judge),
    /// The moves must be those on a twin scenario.
    Same(Sameness),
    /// It judges the whole of a run beside a twin, so a shrunk one would prove less.
    Whole(Twin, Judge),
}

type Judge = fn(&Subject, &Assertion) -> Result<Judgement>;
/// None if shrinking removed the event that this law compares.
pub(super) type Twin = fn(&Subject, &Assertion) -> Option<Scenario>;

pub(super) struct Sameness {
    pub twin: Twin,
    /// Which tensors are compared.
    pub judged: fn(&Scenario, &Tensor) -> bool,
    pub closeness: Closeness,
    /// Whether the twin is run on the optimizer that `like` names.
    pub on_reference: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Closeness {
    /// Right code does the same arithmetic in both.
    Exact,
    /// It may round in another way, or make other draws.
    UpToRounding,
    /// Each step may be off by this share.
    Within(f64),
    /// The summed move may be off by this share.
    SummedWithin(f64),
}

pub(super) const AS_WITHOUT_PRACTICE: Method = Method::Same(Sameness::of(
    |_, assertion| Some(assertion.scenario.without_practice()),
    Closeness::UpToRounding,
));

impl Sameness {
    pub const fn of(twin: Twin, closeness: Closeness) -> Self {
        Self { twin, judged: |_, _| true, closeness, on_reference: false }
    }
}

#[derive(Clone)]
pub(super) struct Assertion {
    pub relation: &'static Relation,
    /// The option or path that it is about, if any.
    pub aspect: String,
    pub scenario: Scenario,
}

pub(super) enum Judgement {
    Holds,
    /// It could not be tried here.
    Inconclusive,
    Broken(Box<Violation>),
}

#[derive(Clone)]
pub(super) struct Violation {
    pub evidence: Evidence,
    /// What happened, to follow "but".
    pub happened: String,
    /// The last step that it needs.
    pub step: usize,
    /// Equal for two violations that are the same kind of failure, which shrinking must keep.
    pub signature: String,
}

/// What an exported script measures, and where the defect begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "test", rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "DefectEvidence")]
pub(super) enum Evidence {
    Runs {
        /// The part of the state that turns non-finite, if no parameter does.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        part: Option<String>,
        /// `raised`, `hung` or `died`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stop: Option<String>,
    },
    Same {
        tensor: usize,
        step: usize,
        summed: bool,
        limit: f64,
        /// The other optimizer's move, for the law `like`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        expected: Option<Vec<f64>>,
    },
    Differs,
    Stays {
        tensor: usize,
        limit: f64,
    },
    Bounded {
        tensor: usize,
        step: usize,
        limit: f64,
    },
    Counts {
        part: String,
    },
    Descends {
        tensor: usize,
    },
    Decays {
        tensor: usize,
    },
    Decoupled {
        tensor: usize,
        step: usize,
        limit: f64,
    },
}

impl Judgement {
    pub fn broken(evidence: Evidence, step: usize, happened: String) -> Self {
        Self::Broken(Box::new(Violation { evidence, happened, step, signature: String::new() }))
    }

    pub fn violation(self) -> Option<Violation> {
        match self {
            Self::Broken(violation) => Some(*violation),
            Self::Holds | Self::Inconclusive => None,
        }
    }

    /// Whether it holds, if that could be told.
    pub fn holds(&self) -> Option<bool> {
        match self {
            Self::Holds => Some(true),
            Self::Inconclusive => None,
            Self::Broken(_) => Some(false),
        }
    }
}

impl Relation {
    pub fn is_whole(&self) -> bool {
        matches!(self.method, Method::Whole(..))
    }

    pub fn on(&'static self, scenario: Scenario) -> Assertion {
        self.about("", scenario)
    }

    pub fn about(&'static self, aspect: &str, scenario: Scenario) -> Assertion {
        Assertion { relation: self, aspect: aspect.to_owned(), scenario }
    }
}

impl Assertion {
    pub fn with(&self, scenario: Scenario) -> Self {
        self.relation.about(&self.aspect, scenario)
    }

    pub fn summary(&self, violation: &Violation) -> String {
        let expectation = self.relation.expectation.replace("{}", &self.aspect);
        format!("{}, it should {expectation}, but {}.", self.scenario.words(), violation.happened)
    }

    /// The second scenario that the subject itself is run on, if there is one.
    pub fn own_twin(&self, subject: &Subject) -> Option<Scenario> {
        let twin = match &self.relation.method {
            Method::Same(Sameness { twin, on_reference: false, .. }) | Method::Whole(twin, _) => {
                twin
            }
            Method::Same(_) | Method::Alone(_) => return None,
        };
        twin(subject, self).filter(|twin| *twin != self.scenario && twin.check().is_ok())
    }

    pub fn judge(&self, subject: &Subject) -> Result<Judgement> {
        match &self.relation.method {
            Method::Alone(judge) | Method::Whole(_, judge) => judge(subject, self),
            Method::Same(sameness) => self.judge_sameness(subject, sameness),
        }
    }

    pub fn judge_sameness(&self, subject: &Subject, sameness: &Sameness) -> Result<Judgement> {
        let scenario = &self.scenario;
        let (other, twin) = match &subject.reference {
            Some(like) if sameness.on_reference => (&like.harness, (sameness.twin)(subject, self)),
            _ => (&subject.harness, self.own_twin(subject)),
        };
        let tensors = scenario
            .tensors
            .iter()
            .positions(|tensor| (sameness.judged)(scenario, tensor))
            .collect_vec();
        let Some(twin) = twin.filter(|_| !tensors.is_empty()) else {
            return Ok(Judgement::Inconclusive);
        };
        let (run, twin_run) = (subject.run(scenario)?, other.run(&twin)?);
        if self.relation.law.is_habit() && twin_run.is_complete() && !run.is_complete() {
            return runs::judge(subject, self);
        }
        // What a run does before it breaks down is likely to have the same cause.
        if !(run.is_complete() && twin_run.is_complete()) {
            return Ok(Judgement::Inconclusive);
        }
        let Some(parting) =
            parting(subject, other, [scenario, &twin], &tensors, sameness.closeness)?
        else {
            return Ok(Judgement::Holds);
        };
        let summed = matches!(sameness.closeness, Closeness::SummedWithin(_));
        // The state is summed over all tensors, and another optimizer has other parts.
        let is_comparable =
            !sameness.on_reference && tensors.len() == scenario.tensors.len() && !summed;
        let part = is_comparable.then(|| differing_parts(&run, &twin_run)).flatten();
        let happened = format!("{}{}", parting.words(scenario, summed), part.unwrap_or_default());
        let Parting { tensor, step, moves: [_, expected], limit } = parting;
        let expected = sameness.on_reference.then_some(expected);
        Ok(Judgement::broken(
            Evidence::Same { tensor, step, summed, limit, expected },
            step,
            happened,
        ))
    }
}

/// The moves must not be those on the twin scenario.
pub(super) fn differs(subject: &Subject, assertion: &Assertion) -> Result<Judgement> {
    let Some(twin) = assertion.own_twin(subject) else { return Ok(Judgement::Inconclusive) };
    let runs = subject.harness.run_all([&assertion.scenario, &twin])?;
    let happened = "every step is the same to the last bit".to_owned();
    Ok(match runs.iter().all(|run| run.is_complete()) {
        false => Judgement::Inconclusive,
        true if !runs[0].has_the_path_of(&runs[1]) => Judgement::Holds,
        true => Judgement::broken(Evidence::Differs, runs[0].steps(), happened),
    })
}

/// Where the subject on the first scenario really parts from `other` on the second.
fn parting(
    subject: &Subject,
    other: &Harness,
    scenarios: [&Scenario; 2],
    tensors: &[usize],
    closeness: Closeness,
) -> Result<Option<Parting>> {
    const SINGLE: f64 = f32::EPSILON as f64;
    let epsilon = subject.epsilon().max(other.interface.dtype.epsilon());
    let is_exact = closeness == Closeness::Exact && subject.is_reproducible;
    let usual = Tolerance::up_to_rounding(epsilon);
    let tolerance = match closeness {
        // A coarse format is no excuse where nothing should be rounded differently.
        _ if is_exact => {
            Tolerance { share: 1e-4, rounding: 4.0 * epsilon.min(SINGLE), summed: false }
        }
        Closeness::Exact | Closeness::UpToRounding => usual,
        Closeness::Within(tolerance) => Tolerance { share: tolerance.max(8.0 * epsilon), ..usual },
        Closeness::SummedWithin(tolerance) => {
            Tolerance { share: tolerance, rounding: epsilon, summed: true }
        }
    };
    let runs = [subject.run(scenarios[0])?, other.run(scenarios[1])?];
    let first = tolerance.first_parting([&runs[0], &runs[1]], tensors, &[]);
    // Loaded state may lie otherwise in memory and round otherwise, which a factorization blows up.
    let is_sudden = |&Parting { tensor, step, .. }: &Parting| {
        runs[0].at(tensor, step - 1) == runs[1].at(tensor, step - 1)
    };
    if first.as_ref().is_none_or(|first| is_exact && is_sudden(first)) {
        return Ok(first);
    }
    let margin = if subject.is_random { 3.0 } else { 10.0 };
    // A rule may draw only under this scenario's values, so other draws are always tried.
    let spread = tolerance
        .spread(subject, scenarios[0], tensors, !is_exact)?
        .into_iter()
        .map(|share| margin * share)
        .collect_vec();
    let found = tolerance.first_parting([&runs[0], &runs[1]], tensors, &spread);
    if found.is_none() || epsilon != SINGLE || tolerance.summed {
        return Ok(found);
    }
    // A slip in the logic is there in float64 too. Cancellation in float32 is not.
    let precise =
        scenarios.map(|scenario| Scenario { dtype: Some(Dtype::Float64), ..scenario.clone() });
    let runs = [subject.run(&precise[0])?, other.run(&precise[1])?];
    let is_rounding = runs.iter().all(|run| run.is_complete())
        && tolerance.first_parting([&runs[0], &runs[1]], tensors, &[]).is_none();
    Ok(found.filter(|_| !is_rounding))
}

impl Parting {
    /// To follow "but".
    pub fn words(&self, scenario: &Scenario, summed: bool) -> String {
        let [own, other] = self.moves.each_ref().map(|moved| norm(moved));
        let gap = norm(&minus(&self.moves[0], &self.moves[1]));
        let (when, verb) = if summed { ("by", "has moved") } else { ("at", "moves") };
        let (sizes, share) = ([own, other].map(brief), percent(gap / own.max(other)));
        let how = match &sizes {
            [own, other] if own == other => {
                format!("as far ({own}), and ends {share} of that away")
            }
            [this, that] if gap > 2.0 * (own - other).abs() => {
                format!("by {this} instead of {that}, in another direction")
            }
            [own, other] => format!("by {own} instead of {other}"),
        };
        format!("{when} step {} {} {verb} {how}", self.step, scenario.tensor_words(self.tensor))
    }
}

/// Names the parts of the state that the two runs do not end with alike.
fn differing_parts(run: &Run, twin: &Run) -> Option<String> {
    let (own, other) = (&run.ending.state, &twin.ending.state);
    let differs = |name: &&String| match (own.get(*name), other.get(*name)) {
        (Some(own), Some(other)) => (own - other).abs() > 1e-5 * own.max(*other),
        _ => true,
    };
    let names = own.keys().chain(other.keys()).unique().filter(differs);
    let names = names.take(3).map(|name| format!("`{name}`")).join(", ");
    (!names.is_empty()).then(|| format!("; its state differs in {names}"))
}
