//! Where two implementations of one rule part ways: the law `like`, with each at its own values.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::assertion::{Closeness, Evidence, Sameness};
use super::harness::{Harness, Run};
use super::laws::{like, precision, resumes};
use super::reference::Like;
use super::scenario::{Pattern, Scenario};
use super::subject::{Subject, first_steps};
use crate::Result;
use crate::error::ensure;
use crate::optimizer::Setup;
use crate::score::Gauntlet;

/// Long enough for the usual weight decay to add up to more than bfloat16's rounding.
const DRIFT_STEPS: usize = 2_000;

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub optimizers: [String; 2],
    pub tolerance: f64,
    /// How many were tried.
    pub scenarios: usize,
    pub agree: bool,
    pub parting: Option<FirstParting>,
}

#[derive(Serialize)]
pub(crate) struct FirstParting {
    /// The scenario's name.
    pub test: String,
    pub step: usize,
    pub summary: String,
    pub sides: [Side; 2],
    scenario: Scenario,
}

#[derive(Serialize)]
pub(crate) struct Side {
    moved: Vec<f64>,
    /// The sum of the absolute values of each part, after that step.
    pub state: IndexMap<String, f64>,
    raised: Option<String>,
}

fn scenarios(subject: &Subject, stepwise: Closeness) -> Vec<(String, Scenario, Closeness)> {
    let shapes = subject.interface().shapes().into_iter().filter(|shape| !shape.contains(&0));
    let mut all =
        shapes.map(|shape| (format!("shape {shape:?}"), first_steps(&[shape]))).collect_vec();
    all.extend([subject.tours(), subject.specific_scenarios(), subject.long_scenarios()].concat());
    all.push(("checkpoints".to_owned(), resumes::with_checkpoint(&subject.tour(subject.core()))));
    let drift = Scenario::on(&[subject.plain()]).starting_at(1.0).then(DRIFT_STEPS, Pattern::Zero);
    let all = all.into_iter().map(|(name, scenario)| (name, scenario, stepwise));
    all.chain([("summed drift".to_owned(), drift, precision::CLOSENESS)]).collect()
}

impl Gauntlet {
    /// Two moves differ when they are further apart than `tolerance` times the largest move so far.
    /// The default is the square root of the coarser format's epsilon.
    pub(crate) fn compare(
        &self,
        [first, second]: [&Setup; 2],
        tolerance: Option<f64>,
        most_steps: Option<usize>,
    ) -> Result<Comparison> {
        ensure!(most_steps != Some(0), "--steps must be at least 1");
        let mut subject = Subject::new(Harness::new(self, first)?)?;
        let harness = Harness::new(self, second)?;
        let interfaces = [subject.interface().clone(), harness.interface.clone()];
        let epsilon = subject.epsilon().max(harness.interface.dtype.epsilon());
        let tolerance = tolerance.unwrap_or(epsilon.sqrt());
        ensure!((0.0..1.0).contains(&tolerance), "--tolerance must be in [0, 1), not {tolerance}");
        subject.reference = Some(Like { harness, shared: Vec::new(), pinned: Vec::new() });
        let other = subject.reference.as_ref().map_or(&subject.harness, |like| &like.harness);

        let (optimizers, mut tried) = (interfaces.each_ref().map(|own| own.name.clone()), 0);
        for (test, scenario, closeness) in scenarios(&subject, Closeness::Within(tolerance)) {
            let scenario = scenario.cut_after(most_steps.unwrap_or(usize::MAX));
            if interfaces.iter().any(|own| own.check_can_run(&scenario).is_err()) {
                continue;
            }
            let runs = [subject.run(&scenario)?, other.run(&scenario)?];
            tried += usize::from(runs[0].steps() > 0);
            let assertion = like::FOLLOWS.about(&optimizers[1], scenario.clone());
            let sameness = Sameness { closeness, ..like::SAMENESS };
            let (tensor, step, summary) =
                match assertion.judge_sameness(&subject, &sameness)?.violation() {
                    Some(found) => {
                        let Evidence::Same { tensor, step, .. } = found.evidence else { continue };
                        (tensor, step, assertion.summary(&found))
                    }
                    None if runs[0].steps() != runs[1].steps() => {
                        let side = usize::from(runs[1].steps() < runs[0].steps());
                        let (name, step) = (&optimizers[side], runs[side].steps() + 1);
                        let how = runs[side].ending.stop.as_ref().map(|stop| stop.words());
                        let how = how.unwrap_or(format!("at step {step} it turns non-finite"));
                        (0, step, format!("{}, only {name} breaks down: {how}.", scenario.words()))
                    }
                    None => continue,
                };
            let scenario = scenario.cut_after(step);
            let side = |run: &Run| Side {
                moved: if step <= run.steps() { run.step(tensor, step) } else { Vec::new() },
                state: run.ending.state.clone(),
                raised: run.ending.stop.as_ref().map(|stop| stop.cause.message.clone()),
            };
            let sides = [side(&*subject.run(&scenario)?), side(&*other.run(&scenario)?)];
            let parting = Some(FirstParting { test, step, summary, sides, scenario });
            return Ok(Comparison {
                optimizers,
                tolerance,
                scenarios: tried,
                agree: false,
                parting,
            });
        }
        ensure!(tried > 0, "neither {} nor {} takes a step", optimizers[0], optimizers[1]);
        Ok(Comparison { optimizers, tolerance, scenarios: tried, agree: true, parting: None })
    }
}
