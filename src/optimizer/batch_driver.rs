//! Drives batches of one lane on a model's tensors, for optimizers that do not drive themselves.

use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;

use super::stages::Stages;
use super::{Batch, Driver, Event, Options, Oracle, Parameters, Part, Setup, StateAccess};
use crate::{Error, Result};

/// A rule treats coordinates alike, so each tensor gets a batch, with its group's values and its
/// own step count. Any other optimizer gets one batch for all tensors.
pub(super) fn drive(setup: &Setup, parameters: &Parameters) -> Result<Box<dyn Driver>> {
    let setup = with_options(setup, &parameters.options)?;
    let shapes = parameters.tensors.iter().map(|tensor| tensor.shape.clone()).collect_vec();
    let ranges = parameters.ranges();
    let size = ranges.last().map_or(0, |last| last.end);
    let shares = match setup.as_rule() {
        None => vec![Share::new(setup, 0..shapes.len(), 0..size, shapes)?],
        Some(_) => {
            let share = |index: usize| {
                let group = parameters.groups.get(parameters.tensors[index].group);
                let setup = group.map_or(Ok(setup.clone()), |own| with_options(&setup, own))?;
                let shapes = vec![shapes[index].clone()];
                Share::new(setup, index..index + 1, ranges[index].clone(), shapes)
            };
            (0..ranges.len()).map(share).try_collect()?
        }
    };
    Ok(Box::new(BatchDriver { shares, ranges, gradient: Vec::new() }))
}

fn with_options(setup: &Setup, options: &Options) -> Result<Setup> {
    options.iter().try_fold(setup.clone(), |setup, (name, to)| setup.with_value(name, to.number()))
}

struct BatchDriver {
    shares: Vec<Share>,
    ranges: Vec<Range<usize>>,
    gradient: Vec<f64>,
}

/// Some neighbouring tensors, and the batch that steps them.
struct Share {
    setup: Setup,
    /// A rule's limit on the norm of the whole gradient, which its batch cannot see.
    clip: f64,
    tensors: Range<usize>,
    numbers: Range<usize>,
    shapes: Vec<Vec<usize>>,
    batch: Box<dyn Batch>,
}

impl Share {
    fn new(
        setup: Setup,
        tensors: Range<usize>,
        numbers: Range<usize>,
        shapes: Vec<Vec<usize>>,
    ) -> Result<Self> {
        let clip = setup.as_rule().and_then(|_| setup.value("clip")).unwrap_or(f64::INFINITY);
        let unclipped =
            if clip.is_finite() { setup.with_value("clip", f64::INFINITY)? } else { setup.clone() };
        let batch = unclipped.batch_for(&shapes, 1)?;
        Ok(Self { setup, clip, tensors, numbers, shapes, batch })
    }

    fn parts(&self) -> Vec<Part> {
        match self.setup.abilities().state {
            StateAccess::Hidden => Vec::new(),
            _ if self.numbers.is_empty() => Vec::new(),
            _ => self.setup.parts_for(&self.shapes),
        }
    }

    fn read(&mut self) -> Result<Vec<f64>> {
        let mut state = vec![0.0; self.parts().iter().map(|part| part.width).sum()];
        self.batch.read(0, &mut state)?;
        Ok(state)
    }

    /// Moves its state into a new batch of `setup`, and returns whether that can be done.
    fn rebuild(&mut self, setup: Setup) -> Result<bool> {
        if !setup.abilities().moves_state() {
            return Ok(false);
        }
        let state = self.read()?;
        *self = Self::new(setup, self.tensors.clone(), self.numbers.clone(), self.shapes.clone())?;
        self.batch.write(0, &state).map(|()| true)
    }

    fn apply(&mut self, event: &Event) -> Result<bool> {
        match event {
            Event::Checkpoint if self.setup.abilities().checkpoints => {
                self.batch.checkpoint(0).map(|()| true)
            }
            Event::Checkpoint => self.rebuild(self.setup.clone()),
            Event::Set { name, value } => {
                self.rebuild(self.setup.with_value(name, value.number())?)
            }
            // The tensors of a group that is held back have no gradients.
            Event::AddGroup => Ok(self.setup.as_rule().is_some()),
            Event::ScaleRate { .. } => Ok(false),
        }
    }
}

impl Driver for BatchDriver {
    fn step(
        &mut self,
        x: &mut [f64],
        gradients: &[Option<&[f64]>],
        oracle: &mut dyn Oracle,
    ) -> Result<()> {
        let squares = || gradients.iter().flatten().flat_map(|own| *own).map(|slope| slope * slope);
        let is_clipped = self.shares.iter().any(|share| share.clip.is_finite());
        let norm = if is_clipped { squares().sum::<f64>().sqrt() } else { 0.0 };
        for share in self.shares.iter_mut().filter(|share| !share.numbers.is_empty()) {
            let factor = Stages { clip: share.clip, weight_decay: 0.0, warmup: 0.0 }.clipping(norm);
            let gradient = match &gradients[share.tensors.clone()] {
                [None] => continue,
                [Some(own)] if factor == 1.0 => own,
                several => {
                    self.gradient.clear();
                    for (own, range) in several.iter().zip(&self.ranges[share.tensors.clone()]) {
                        let end = self.gradient.len() + range.len();
                        self.gradient.extend(own.unwrap_or_default().iter().map(|g| g * factor));
                        self.gradient.resize(end, 0.0);
                    }
                    &self.gradient[..]
                }
            };
            share.batch.step(&mut x[share.numbers.clone()], gradient, oracle)?;
        }
        Ok(())
    }

    fn apply(&mut self, _x: &mut [f64], event: &Event) -> Result<bool> {
        self.shares.iter_mut().try_fold(true, |all, share| Ok(share.apply(event)? && all))
    }

    fn skip_schedule(&mut self, steps: usize) -> Result<()> {
        self.shares.iter_mut().try_for_each(|share| share.batch.skip_schedule(0, steps))
    }

    fn scored_point(&mut self, x: &mut [f64]) -> Result<()> {
        let mut shares = self.shares.iter_mut();
        shares.try_for_each(|share| share.batch.scored_point(0, &mut x[share.numbers.clone()]))
    }

    fn state(&mut self) -> Result<IndexMap<String, Vec<f64>>> {
        let mut state = IndexMap::<String, Vec<f64>>::new();
        for share in &mut self.shares {
            let mut numbers = share.read()?.into_iter();
            for part in share.parts() {
                state.entry(part.name).or_default().extend(numbers.by_ref().take(part.width));
            }
        }
        Ok(state)
    }

    fn replace(&mut self, name: &str, mut numbers: &[f64]) -> Result<()> {
        for share in &mut self.shares {
            let (mut state, mut first) = (share.read()?, 0);
            for part in share.parts() {
                if part.name == name {
                    let own = numbers.split_off(..part.width).ok_or_else(|| {
                        Error::Invalid(format!("too few numbers for the part `{name}`"))
                    })?;
                    state[first..][..part.width].copy_from_slice(own);
                    share.batch.write(0, &state)?;
                }
                first += part.width;
            }
        }
        Ok(())
    }

    fn is_finite(&mut self) -> Result<bool> {
        self.shares.iter_mut().try_fold(true, |all, share| Ok(all && share.batch.is_finite(0)?))
    }
}
