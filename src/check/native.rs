//! Carries out a scenario on an optimizer written in Rust.

use std::panic::{AssertUnwindSafe, catch_unwind};

use itertools::{Itertools, izip};

use super::runner::{
    Capabilities, Description, Ending, Keyword, KeywordKind, Phase, Stop, StopKind, Sum,
};
use super::scenario::{Event, Link, Pattern, Scenario, Setting};
use crate::optimizer::{Batch, Oracle, Setup, StateAccess};
use crate::{Error, Result};

fn state_moves_between_batches(setup: &Setup) -> bool {
    setup.abilities().state == StateAccess::Writable && setup.abilities().own_clocks
}

pub(super) fn describe(setup: &Setup) -> Description {
    let option = |(name, value): (String, f64)| {
        let takes = |value| setup.with_value(&name, value).is_ok();
        let (kind, value) = match takes(0.0) && takes(1.0) && !takes(0.5) && !takes(2.0) {
            true => (KeywordKind::Switch, Setting::Switch(value == 1.0)),
            false => (KeywordKind::Number, Setting::Number(value)),
        };
        Keyword {
            name,
            kind,
            value: Some(value),
            choices: Vec::new(),
            in_constructor: true,
            in_groups: true,
            unmentioned: false,
        }
    };
    let facts: indexmap::IndexMap<_, _> = setup.facts().into_iter().collect();
    let set = state_moves_between_batches(setup);
    Description {
        name: setup.name(),
        dtype: facts.get("dtype").map_or("float64", String::as_str).to_owned(),
        facts,
        options: setup.values().into_iter().map(option).collect(),
        can: Capabilities {
            checkpoint: set || setup.abilities().checkpoints,
            set,
            ..Capabilities::default()
        },
        scheduled: false,
        evaluates_loss: false,
        joins_tensors: setup.as_rule().is_none(),
        heavy: false,
        very_heavy: false,
        compiles: false,
    }
}

pub(super) fn run(setup: &Setup, scenario: &Scenario) -> Result<(Ending, Vec<f64>)> {
    let mut progress = Progress { path: Vec::new(), step: 0, during: Phase::Build };
    let outcome = catch_unwind(AssertUnwindSafe(|| progress.run(setup, scenario)));
    let (kind, message, deliberate) = match outcome {
        Ok(Ok(ending)) => return Ok((ending, progress.path)),
        Ok(Err(Error::Interrupted)) => return Err(Error::Interrupted),
        Ok(Err(Error::Raised(message))) => (StopKind::Raised, message, false),
        Ok(Err(refusal)) => (StopKind::Raised, refusal.to_string(), true),
        Err(panic) => {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            (StopKind::Died, format!("panic: {}", text.unwrap_or_default()), false)
        }
    };
    let stop = Stop {
        kind,
        step: progress.step,
        during: progress.during,
        message,
        place: None,
        deliberate,
    };
    Ok((Ending { stop: Some(stop), ..Ending::default() }, progress.path))
}

/// How far a run has got, which outlives a panic.
struct Progress {
    path: Vec<f64>,
    step: usize,
    during: Phase,
}

impl Progress {
    fn run(&mut self, setup: &Setup, scenario: &Scenario) -> Result<Ending> {
        let precise = scenario
            .dtype
            .as_ref()
            .filter(|dtype| *dtype == "float64")
            .and_then(|_| setup.in_float64());
        let mut setup = precise.unwrap_or_else(|| setup.clone());
        for (name, value) in &scenario.values {
            setup = setup.with_value(name, value.number())?;
        }
        let (numbers, size) = (scenario.numbers(), scenario.size());
        if size == 0 {
            return Ok(Ending::default());
        }
        let shapes = scenario.tensors.iter().map(|tensor| tensor.shape.clone()).collect_vec();
        let mut batch = setup.batch_for(&shapes, 1)?;
        let (start, mut x) = (&numbers[..size], numbers[..size].to_vec());
        self.path.extend(start);
        'links: for link in &scenario.links {
            for event in &link.events {
                self.during =
                    if *event == Event::Checkpoint { Phase::Checkpoint } else { Phase::Event };
                self.step = self.path.len() / size;
                if *event == Event::Checkpoint && setup.abilities().checkpoints {
                    batch.checkpoint(0)?;
                    continue;
                }
                let state = read(&setup, &mut *batch, size)?;
                if let Event::Set { name, value } = event {
                    setup = setup.with_value(name, value.number())?;
                }
                batch = setup.batch_for(&shapes, 1)?;
                batch.write(0, &state)?;
            }
            for _ in 0..link.steps {
                (self.step, self.during) = (self.path.len() / size, Phase::Step);
                let mut bowl =
                    Bowl::new(scenario, link, &numbers[self.step * size..][..size], start, &x);
                let mut gradient = vec![0.0; size];
                bowl.evaluate(0, &x, &mut gradient);
                batch.step(&mut x, &gradient, &mut bowl)?;
                self.path.extend(&x);
                if !x.iter().all(|x| x.is_finite()) {
                    break 'links;
                }
            }
        }
        let mut ending = Ending::default();
        if setup.abilities().state >= StateAccess::Readable {
            let mut state = read(&setup, &mut *batch, size)?.into_iter();
            for part in setup.parts(size) {
                ending
                    .state
                    .insert(part.name, Sum(state.by_ref().take(part.width).map(f64::abs).sum()));
            }
        }
        Ok(ending)
    }
}

fn read(setup: &Setup, batch: &mut dyn Batch, size: usize) -> Result<Vec<f64>> {
    let mut state = vec![0.0; setup.parts(size).iter().map(|part| part.width).sum()];
    batch.read(0, &mut state)?;
    Ok(state)
}

/// The loss that a line search sees within one step: a bowl with the prescribed gradient at `anchor`.
struct Bowl<'a> {
    gradient: &'a [f64],
    anchor: Vec<f64>,
    curvature: Vec<f64>,
}

impl<'a> Bowl<'a> {
    fn new(
        scenario: &Scenario,
        link: &Link,
        gradient: &'a [f64],
        start: &[f64],
        x: &[f64],
    ) -> Self {
        let kinds = scenario.tensors.iter().zip(&link.gradients);
        let kinds = kinds.flat_map(|(tensor, kind)| std::iter::repeat_n(kind, tensor.size()));
        let (anchor, curvature) = izip!(kinds, start, x)
            .map(|(kind, start, x)| {
                (if kind.pattern == Pattern::Bowl { start } else { x }, kind.scale.abs())
            })
            .unzip();
        Self { gradient, anchor, curvature }
    }
}

impl Oracle for Bowl<'_> {
    fn evaluate(&mut self, _lane: usize, point: &[f64], gradient: &mut [f64]) -> f64 {
        let mut loss = 0.0;
        for (slope, x, given, anchor, curvature) in
            izip!(gradient, point, self.gradient, &self.anchor, &self.curvature)
        {
            *slope = given + curvature * (x - anchor);
            loss += *slope * *slope / (2.0 * curvature);
        }
        loss
    }
}
