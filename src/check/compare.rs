//! Where two implementations of one rule part ways on the fixed scenarios.

use itertools::Itertools;
use serde::Serialize;

use super::assertion::{Closeness, parting};
use super::harness::{Harness, Run};
use super::laws::{precision, resumes};
use super::scenario::{Pattern, Scenario};
use super::subject::{Subject, first_steps};
use crate::Result;
use crate::optimizer::Setup;
use crate::score::Gauntlet;

/// Long enough for the usual weight decay to add up to more than bfloat16's rounding.
const DRIFT_STEPS: usize = 2_000;

/// It has the fields of a parting on a test, with the scenario's name as `test`.
#[derive(Serialize)]
pub(crate) struct ScenarioParting {
    pub test: String,
    pub step: usize,
    x: Vec<f64>,
    gradient: Vec<f64>,
    sides: [Side; 2],
    pub summary: String,
    scenario: Scenario,
}

#[derive(Serialize)]
struct Side {
    moved: Vec<f64>,
    /// The sum of the absolute values of each part, at the scenario's end.
    state: indexmap::IndexMap<String, [f64; 1]>,
    raised: Option<String>,
}

impl Gauntlet {
    /// The first parting, and how many scenarios were tried. None runs past `most_steps`.
    pub(crate) fn compare_on_scenarios(
        &self,
        setups: [&Setup; 2],
        tolerance: Option<f64>,
        most_steps: Option<usize>,
    ) -> Result<(Option<ScenarioParting>, usize)> {
        let subject = Subject::new(Harness::new(self, setups[0])?)?;
        let other = Harness::new(self, setups[1])?;
        let stepwise = Closeness::Within(tolerance.unwrap_or(0.0));
        let shapes = subject.interface().shapes().into_iter().filter(|shape| !shape.contains(&0));
        let mut all = shapes
            .map(|shape| (format!("shape {shape:?}"), first_steps(&[shape]), stepwise))
            .collect_vec();
        if !subject.shapes.is_empty() {
            let resumed =
                ("checkpoints".to_owned(), resumes::with_checkpoint(&subject.tour(subject.core())));
            let fixed = [subject.tours(), subject.specific_scenarios()]
                .concat()
                .into_iter()
                .chain([resumed]);
            all.extend(fixed.map(|(name, scenario)| (name, scenario, stepwise)));
            let drift =
                Scenario::on(&[subject.plain()]).starting_at(1.0).then(DRIFT_STEPS, Pattern::Zero);
            all.push(("summed drift".to_owned(), drift, precision::CLOSENESS));
        }
        let interfaces = [subject.interface(), &other.interface];
        all.retain(|(_, scenario, _)| {
            interfaces.iter().all(|interface| interface.check_can_run(scenario).is_ok())
        });

        for (test, scenario, closeness) in &all {
            let scenario = scenario.cut_after(most_steps.unwrap_or(usize::MAX));
            let (runs, tensors) = (
                [subject.run(&scenario)?, other.run(&scenario)?],
                Vec::from_iter(0..scenario.tensors.len()),
            );
            let (tensor, step, happened) =
                match parting(&subject, &other, [&scenario; 2], &tensors, *closeness)? {
                    Some(found) => {
                        let words = found.words(&scenario, *closeness == precision::CLOSENESS);
                        (
                            found.tensor,
                            found.step,
                            format!("{words}, for the first against the second"),
                        )
                    }
                    None if runs[0].steps() != runs[1].steps() => {
                        let side = usize::from(runs[1].steps() < runs[0].steps());
                        let (name, step) = (&interfaces[side].name, runs[side].steps() + 1);
                        let how = runs[side]
                            .ending
                            .stop
                            .as_ref()
                            .map_or(format!("at step {step} it turns non-finite"), |stop| {
                                stop.words()
                            });
                        (0, step, format!("only {name} breaks down: {how}"))
                    }
                    None => continue,
                };
            let side = |run: &Run| Side {
                moved: if step <= run.steps() { run.step(tensor, step) } else { Vec::new() },
                state: run.ending.state.iter().map(|(name, sum)| (name.clone(), [*sum])).collect(),
                raised: run.ending.stop.as_ref().map(|stop| stop.cause.message.clone()),
            };
            let first = step * scenario.size()
                + scenario.tensors[..tensor].iter().map(|tensor| tensor.size()).sum::<usize>();
            let furthest = &runs[usize::from(runs[1].steps() > runs[0].steps())];
            let parting = ScenarioParting {
                test: test.clone(),
                step,
                x: furthest.at(tensor, step - 1).to_vec(),
                gradient: scenario.numbers()[first..][..scenario.tensors[tensor].size()].to_vec(),
                sides: [side(&runs[0]), side(&runs[1])],
                summary: format!("{}, {happened}.", scenario.words()),
                scenario,
            };
            return Ok((Some(parting), all.len()));
        }
        Ok((None, all.len()))
    }
}
