//! Takes an optimizer through a scenario.

use std::panic::{AssertUnwindSafe, catch_unwind};

use indexmap::IndexMap;
use itertools::{Itertools, izip};

use super::scenario::{Link, Pattern, Scenario};
use crate::error::{Breakdown, BreakdownKind};
use crate::optimizer::{
    self, Driver, Dtype, Event, Oracle, Parameters, Practice, Setup, Usage, drive,
};
use crate::{Error, Result};

/// How a scenario ended.
#[derive(Debug, Default)]
pub(super) struct Ending {
    pub stop: Option<Stop>,
    /// The sum of the absolute values of each part of the state. A part that began as infinite as it
    /// is, such as the best loss so far, is left out.
    pub state: IndexMap<String, f64>,
    /// The parameters after construction and after each step.
    pub path: Vec<f64>,
}

/// How it ended early.
#[derive(Clone, Debug)]
pub(super) struct Stop {
    pub cause: Breakdown,
    /// From 1, or 0 in the constructor.
    pub step: usize,
    pub during: During,
}

impl Stop {
    /// Whether it is a `raise` or an `assert` of the optimizer's own, in its constructor or first step.
    pub fn may_be_a_refusal(&self) -> bool {
        self.cause.deliberate
            && self.step <= 1
            && matches!(self.during, During::Build | During::Step)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum During {
    Build,
    Step,
    Checkpoint,
    Event,
}

/// How far a run has got, which outlives a panic.
struct Playback {
    driver: Option<Box<dyn Driver>>,
    initial: IndexMap<String, f64>,
    path: Vec<f64>,
    step: usize,
    during: During,
}

pub(super) fn play(setup: &Setup, dtype: Dtype, scenario: &Scenario) -> Result<Ending> {
    let (initial, path) = Default::default();
    let mut playback = Playback { driver: None, initial, path, step: 0, during: During::Build };
    let outcome = catch_unwind(AssertUnwindSafe(|| playback.follow(setup, dtype, scenario)));
    let raised = |message, deliberate| Breakdown {
        kind: BreakdownKind::Raised,
        message,
        place: None,
        deliberate,
    };
    let cause = match outcome {
        Ok(Ok(())) => None,
        Ok(Err(Error::Interrupted)) => return Err(Error::Interrupted),
        Ok(Err(Error::Broke(breakdown))) => Some(*breakdown),
        Ok(Err(Error::Raised(message))) => Some(raised(message, false)),
        Ok(Err(refusal)) => Some(raised(refusal.to_string(), true)),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
            Some(Breakdown { kind: BreakdownKind::Died, ..raised(format!("panic: {text}"), false) })
        }
    };
    let Playback { driver, initial, path, step, during } = playback;
    let is_alive = cause.as_ref().is_none_or(|cause| cause.kind == BreakdownKind::Raised);
    let mut state = match driver.filter(|_| is_alive) {
        Some(mut driver) => sums(&mut *driver)?,
        None => IndexMap::new(),
    };
    state.retain(|name, sum| {
        sum.is_finite() || initial.get(name).is_none_or(|first| first.total_cmp(sum).is_ne())
    });
    Ok(Ending { stop: cause.map(|cause| Stop { cause, step, during }), state, path })
}

/// Whether each of the optimizer's groups holds one of the scenario's tensors.
pub(super) fn stepped_groups(
    setup: &Setup,
    dtype: Dtype,
    scenario: &Scenario,
) -> Result<Vec<bool>> {
    let mut x = scenario.numbers()[..scenario.size()].to_vec();
    drive(setup, &scenario.parameters(dtype), &mut x)?.stepped_groups()
}

fn sums(driver: &mut dyn Driver) -> Result<IndexMap<String, f64>> {
    let sum = |numbers: Vec<f64>| numbers.into_iter().map(f64::abs).sum::<f64>().abs();
    Ok(driver.state()?.into_iter().map(|(name, numbers)| (name, sum(numbers))).collect())
}

impl Playback {
    fn follow(&mut self, setup: &Setup, dtype: Dtype, scenario: &Scenario) -> Result<()> {
        let parameters = scenario.parameters(dtype);
        let (numbers, size, ranges) = (scenario.numbers(), scenario.size(), parameters.ranges());
        let mut x = numbers[..size].to_vec();
        let driver = &mut **self.driver.insert(drive(setup, &parameters, &mut x)?);
        let start = x.clone();
        self.path.extend(&start);
        self.initial = sums(driver)?;
        for link in &scenario.links {
            for event in &link.events {
                let is_checkpoint = *event == Event::Checkpoint;
                self.during = if is_checkpoint { During::Checkpoint } else { During::Event };
                self.step += 1;
                if !driver.apply(&mut x, event)? {
                    return Err(Error::Raised(format!("its driver declines the event {event:?}")));
                }
                self.step -= 1;
            }
            for _ in 0..link.steps {
                if !x.iter().all(|x| x.is_finite()) {
                    return Ok(());
                }
                (self.step, self.during) = (self.step + 1, During::Step);
                let given = &numbers[self.step * size..][..size];
                let (mut bowl, mut gradient) =
                    (Bowl::new(scenario, link, given, &start, &x), vec![0.0; size]);
                bowl.evaluate(0, &x, &mut gradient);
                let gradients = link.gradients.iter().zip(&ranges).map(|(own, range)| {
                    (own.pattern != Pattern::Absent).then(|| &gradient[range.clone()])
                });
                driver.step(&mut x, &gradients.collect_vec(), &mut bowl)?;
                let mut point = x.clone();
                if scenario.practice == Some(Practice::EvalPoint) {
                    driver.scored_point(&mut point)?;
                }
                self.path.extend(point);
            }
            if !x.iter().all(|x| x.is_finite()) {
                break;
            }
        }
        Ok(())
    }
}

impl Scenario {
    /// `dtype` is the optimizer's own number format.
    fn parameters(&self, dtype: Dtype) -> Parameters {
        let tensor = |(index, tensor): (usize, &super::scenario::Tensor)| optimizer::Tensor {
            name: tensor.name_at(index),
            shape: tensor.shape.clone(),
            dtype: if tensor.narrow { Dtype::Bfloat16 } else { self.dtype.unwrap_or(dtype) },
            group: tensor.group,
            strided: tensor.strided,
        };
        let Self { reuse_grad, eager, generator, practice, seed, .. } = *self;
        let resumed_with = self.resumed_with.clone();
        Parameters {
            tensors: self.tensors.iter().enumerate().map(tensor).collect(),
            options: self.values.clone(),
            groups: self.groups.clone(),
            holds_back_last_group: self.events().contains(&Event::AddGroup),
            seed,
            usage: Usage {
                is_scenario: true,
                reuse_grad,
                eager,
                generator,
                practice,
                resumed_with,
            },
            owner: None,
        }
    }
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
            .map(|(kind, &start, &x)| match kind.pattern {
                Pattern::Absent => (x, 0.0),
                Pattern::Bowl => (start, kind.scale.abs()),
                _ => (x, kind.scale.abs()),
            })
            .unzip();
        Self { gradient, anchor, curvature }
    }
}

impl Oracle for Bowl<'_> {
    fn evaluate(&mut self, _lane: usize, point: &[f64], gradient: &mut [f64]) -> f64 {
        let mut loss = 0.0;
        for (slope, x, given, anchor, &curvature) in
            izip!(gradient, point, self.gradient, &self.anchor, &self.curvature)
        {
            *slope = given + curvature * (x - anchor);
            loss += if curvature > 0.0 { *slope * *slope / (2.0 * curvature) } else { 0.0 };
        }
        loss
    }
}
