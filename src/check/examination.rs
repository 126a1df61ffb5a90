//! Puts the laws to an optimizer, and keeps one shrunk defect for each cause.

use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::assertion::{Assertion, Evidence, Judgement, Violation};
use super::causes::Symptom;
use super::defect::Defect;
use super::definition::Demands;
use super::features::Feature;
use super::fixed::Scenarios;
use super::harness::Run;
use super::law::{Habit, Law};
use super::laws::runs::RUNS;
use super::playback::Stop;
use super::result::CheckOptions;
use super::scenario::Scenario;
use super::shrink::shrink;
use super::subject::{FIRST_STEPS, Subject, first_steps};
use super::values::Role;
use crate::Result;
use crate::adversary::Standing;
use crate::optimizer::{Dtype, Setting};

/// Few enough that a cause of hangs is known before many scenarios have met it.
const RUN_TOGETHER: usize = 12;
/// More would bury the first, and each costs a shrinking.
const MOST_DEFECTS_OF_A_LAW: usize = 8;
pub(crate) const NOT_ASKED_FOR: &str = "it is slow, and needs --slow-habits";

pub(super) struct Examination<'a> {
    subject: &'a Subject<'a>,
    causes: Vec<Cause>,
    /// The signatures of the refusals seen.
    refusals: Vec<String>,
    options: &'a CheckOptions,
    pub defects: Vec<(Defect, Symptom)>,
    /// The habits at which it raises.
    raised_at: Vec<Law>,
    pub unsupported: Vec<String>,
    /// For each law put to it: whether any demand could be judged, or else why not.
    tried: IndexMap<Law, Result<(), &'static str>>,
}

/// What a shrunk failure needs. A later one that has all this is taken to be the same.
struct Cause {
    relation: &'static str,
    aspect: String,
    features: Vec<Feature>,
    steps: usize,
    signature: String,
}

impl<'a> Examination<'a> {
    pub fn new(subject: &'a Subject<'a>, options: &'a CheckOptions) -> Self {
        Self {
            subject,
            causes: Vec::new(),
            refusals: Vec::new(),
            options,
            defects: Vec::new(),
            raised_at: Vec::new(),
            unsupported: Vec::new(),
            tried: IndexMap::new(),
        }
    }

    /// Reports the shapes, paths and forms of parameters that the subject does not take.
    pub fn examine_shapes(&mut self) -> Result<()> {
        let subject = self.subject;
        if subject.shapes.is_empty() {
            return self.judge(RUNS.on(first_steps(&[subject.plain()]))).map(drop);
        }
        for shape in
            subject.interface().shapes().into_iter().filter(|shape| !subject.shapes.contains(shape))
        {
            let shapes =
                if shape.contains(&0) { vec![subject.plain(), shape] } else { vec![shape] };
            self.judge(RUNS.on(first_steps(&shapes)))?;
        }
        // The law `paths` leaves out a path that is refused, so it is reported here.
        for path in subject.interface().with_role(Role::Path) {
            let scenario =
                first_steps(&subject.core()).with_value(&path.name, Setting::Switch(true));
            if subject.run(&scenario)?.ending.stop.as_ref().is_some_and(Stop::may_be_a_refusal) {
                self.judge(RUNS.on(scenario))?;
            }
        }
        if subject.interface().can.generator {
            self.judge(RUNS.on(Scenario { generator: true, ..first_steps(&subject.core()) }))?;
        }
        self.judge(RUNS.on(first_steps(&subject.shapes))).map(drop)
    }

    pub fn examine(&mut self, law: Law, scenarios: &Scenarios) -> Result<()> {
        let subject = self.subject;
        let scenarios = scenarios.filter_map(|scenario| self.avoiding_breakdowns(scenario));
        // Steering round such a breakdown would leave too few steps to judge anything by.
        let always_breaks = |cause: &Cause| {
            cause.relation == RUNS.name && cause.features.is_empty() && cause.steps <= FIRST_STEPS
        };
        let demands = match subject.shapes.is_empty() || self.causes.iter().any(always_breaks) {
            true => Demands::None("it does not get through its first steps"),
            false => (law.definition().demands)(subject, &scenarios)?,
        };
        let is_wanted =
            !law.is_slow() || self.options.slow_habits || self.options.claims.contains(&law);
        let assertions = match demands {
            Demands::Each(assertions) if is_wanted => assertions,
            Demands::Each(_) => return self.leave_out(law, NOT_ASKED_FOR),
            Demands::None(reason) => return self.leave_out(law, reason),
        };
        let mut is_tried = false;
        for some in assertions.chunks(RUN_TOGETHER) {
            let usable = |assertion: &Assertion| {
                let safe = self.avoiding_breakdowns(&assertion.scenario)?;
                let [point, kept] =
                    [&assertion.scenario, &safe].map(|own| own.values.get(&assertion.aspect));
                (point == kept).then(|| assertion.with(safe))
            };
            let some = some.iter().filter_map(usable).collect_vec();
            let twins = some.iter().map(|assertion| assertion.own_twin(subject)).collect_vec();
            subject.harness.run_all(
                some.iter().map(|assertion| &assertion.scenario).chain(twins.iter().flatten()),
            )?;
            for (assertion, twin) in some.into_iter().zip(twins) {
                // Whatever is run must run, unless it is in a format that the user did not ask for.
                let own_format =
                    [Some(assertion.scenario.clone()), twin].into_iter().flatten().filter(|own| {
                        own.dtype.is_none() && !(law.is_habit() && own.practice.is_some())
                    });
                for scenario in own_format.filter(|_| law != Law::Runs) {
                    self.judge(RUNS.on(scenario))?;
                }
                let runs_through = subject.run(&assertion.scenario)?.is_complete();
                is_tried |= self.judge(assertion)? && runs_through;
            }
        }
        let known =
            self.tried.entry(law).or_insert(Err("none of its scenarios could be run to the point"));
        *known = if is_tried { Ok(()) } else { *known };
        Ok(())
    }

    fn leave_out(&mut self, law: Law, reason: &'static str) -> Result<()> {
        self.tried.entry(law).or_insert(Err(reason));
        Ok(())
    }

    /// The scenario without what is known to make the subject raise, hang or turn non-finite, so
    /// that one defect does not hide the rest.
    fn avoiding_breakdowns(&self, scenario: &Scenario) -> Option<Scenario> {
        let (mut scenario, plain) = (scenario.clone(), self.subject.plain());
        for cause in self.causes.iter().filter(|cause| cause.relation == RUNS.name) {
            if cause.is_in(&scenario, plain) {
                scenario = match cause
                    .features
                    .iter()
                    .rfind(|feature| !feature.is_value())
                    .or(cause.features.last())
                {
                    Some(feature) => scenario.without(feature, plain),
                    None => scenario.cut_after(cause.steps - 1),
                };
            }
        }
        scenario.check().is_ok().then_some(scenario)
    }

    /// Returns whether it could be judged.
    fn judge(&mut self, assertion: Assertion) -> Result<bool> {
        match assertion.judge(self.subject)? {
            Judgement::Holds => Ok(true),
            Judgement::Inconclusive => Ok(false),
            Judgement::Broken(violation) => self.record(assertion, *violation),
        }
    }

    /// Returns whether it is a defect, and not a refusal.
    fn record(&mut self, assertion: Assertion, violation: Violation) -> Result<bool> {
        let (subject, relation) = (self.subject, assertion.relation);
        if relation.law.is_habit()
            && matches!(violation.evidence, Evidence::Runs { stop: Some(_), .. })
        {
            self.raised_at.push(relation.law);
            if !self.options.claims.contains(&relation.law) {
                return Ok(false);
            }
        }
        let is_known = |cause: &Cause| {
            (cause.relation, &cause.aspect, &cause.signature)
                == (relation.name, &assertion.aspect, &violation.signature)
                && cause.is_in(&assertion.scenario, subject.plain())
        };
        let is_about_shapes = assertion.scenario.tensors.len() == 1
            && assertion.scenario.features(subject.plain()).len() == 1;
        let stops_at_once =
            |run: Rc<Run>| run.ending.stop.as_ref().is_some_and(Stop::may_be_a_refusal);
        if self.refusals.contains(&violation.signature)
            && !is_about_shapes
            && stops_at_once(subject.run(&assertion.scenario)?)
        {
            return Ok(false);
        }
        if self.causes.iter().any(is_known)
            || self.defects.iter().filter(|(defect, _)| defect.law == relation.law).count()
                >= MOST_DEFECTS_OF_A_LAW
        {
            return Ok(true);
        }
        let (assertion, mut violation) = shrink(subject, assertion, violation)?;
        let scenario = &assertion.scenario;
        let features = scenario.features(subject.plain());
        let run = subject.run(scenario)?;
        let refusal = run
            .ending
            .stop
            .as_ref()
            .filter(|stop| relation.law == Law::Runs && is_refusal(stop, &features));
        // A value that is refused alone may be accepted beside another.
        if refusal.is_none() || !features.iter().any(Feature::is_value) {
            let (aspect, signature) = (assertion.aspect.clone(), violation.signature.clone());
            self.causes.push(Cause {
                relation: relation.name,
                aspect,
                features: features.clone(),
                steps: scenario.steps(),
                signature,
            });
        }
        if let Some(stop) = refusal {
            let what = features.iter().map(Feature::words).join(" with ");
            self.unsupported.push(format!("{what}: {}", stop.first_line()));
            self.refusals.push(violation.signature);
            return Ok(false);
        }
        if needs_its_format(subject, &assertion)? {
            violation.happened +=
                &format!(". That is in {}, and not so in float64", subject.interface().dtype);
        }
        let defect = Defect::new(subject, &assertion, &violation);
        if self.defects.iter().all(|(known, _)| known.key != defect.key) {
            let has_place = run.ending.stop.as_ref().is_some_and(|stop| stop.cause.place.is_some());
            self.defects.push((defect, Symptom::of(&assertion, &violation, features, has_place)));
        }
        Ok(true)
    }

    pub fn habits(&self) -> IndexMap<Law, Habit> {
        let is_silent = |Defect { law, counterexample, .. }: &Defect, habit: Law| {
            *law == habit && !counterexample.stops()
        };
        let habits = self.tried.iter().filter(|(law, _)| law.is_habit());
        let standing = |(&law, tried): (&Law, &Result<(), &str>)| match tried {
            _ if self.defects.iter().any(|(defect, _)| is_silent(defect, law)) => {
                (law, Habit::Differs)
            }
            _ if self.raised_at.contains(&law) => (law, Habit::NotSupported),
            Ok(()) => (law, Habit::Works),
            Err(_) => (law, Habit::NotTried),
        };
        habits.map(standing).collect()
    }

    /// Each law's standing, and the reason for each that was not tried.
    pub fn standings(&self) -> (IndexMap<Law, Standing>, IndexMap<Law, String>) {
        let (mut standings, mut reasons) = (IndexMap::new(), IndexMap::new());
        for (&law, tried) in self.tried.iter().sorted_by_key(|(law, _)| **law) {
            let is_broken = self.defects.iter().any(|(defect, _)| defect.law == law);
            let tried = if self.raised_at.contains(&law) {
                Err("it raises, and need not support this")
            } else {
                *tried
            };
            let unbroken = if tried.is_ok() { Standing::Passed } else { Standing::NotTried };
            standings.insert(law, if is_broken { Standing::Refuted } else { unbroken });
            reasons
                .extend(tried.err().filter(|_| !is_broken).map(|reason| (law, reason.to_owned())));
        }
        (standings, reasons)
    }
}

impl Cause {
    fn is_in(&self, scenario: &Scenario, plain: &[usize]) -> bool {
        let features = scenario.features(plain).iter().map(Feature::to_string).collect_vec();
        scenario.steps() >= self.steps
            && self.features.iter().all(|needed| features.contains(&needed.to_string()))
    }
}

/// Whether a defect is gone in float64, and does not name its number format anyway.
fn needs_its_format(subject: &Subject, assertion: &Assertion) -> Result<bool> {
    if subject.epsilon() == f64::EPSILON || assertion.scenario.has_other_format() {
        return Ok(false);
    }
    let precise = Scenario { dtype: Some(Dtype::Float64), ..assertion.scenario.clone() };
    Ok(assertion.relation.law == Law::Precision
        || assertion.with(precise).judge(subject)?.holds() == Some(true))
}

/// Whether it turns down a shape or a value at once, and needs nothing else to do so.
fn is_refusal(stop: &Stop, features: &[Feature]) -> bool {
    let is_beside_the_point =
        |feature: &Feature| matches!(feature, Feature::Groups | Feature::Name(_));
    stop.may_be_a_refusal()
        && features.iter().any(Feature::may_be_refused)
        && features.iter().all(|feature| feature.may_be_refused() || is_beside_the_point(feature))
}
