//! Any optimizer behind a function of its gradients, such as the clipping of a training loop.

use std::sync::Arc;

use itertools::Itertools;

use super::stages::Stages;
use super::{Abilities, Batch, Driver, Event, Optimizer, Oracle, Parameters, Part, Setup, drive};
use crate::Result;
use crate::numeric::text::exact;

type Filter = Arc<dyn Fn(&mut [f64]) + Send + Sync>;

/// Its batches have one lane. It hides its state, and `name` must tell it from `setup`.
pub(crate) fn filtered(
    setup: &Setup,
    name: String,
    filter: impl Fn(&mut [f64]) + Send + Sync + 'static,
) -> Setup {
    Arc::new(Filtered { inner: (setup.clone(), name), filter: Arc::new(filter) })
}

pub(crate) fn clipped(setup: &Setup, norm: f64) -> Setup {
    let name = format!("{} clipped to {}", setup.name(), exact(norm));
    filtered(setup, name, move |gradient| clip(gradient, norm))
}

struct Filtered<Inner> {
    inner: Inner,
    filter: Filter,
}

impl Optimizer for Filtered<(Setup, String)> {
    fn name(&self) -> String {
        self.inner.1.clone()
    }

    fn abilities(&self) -> Abilities {
        Abilities { max_lanes: 1, ..self.inner.0.abilities() }
    }

    fn parts(&self, dims: usize) -> Vec<Part> {
        self.inner.0.parts(dims)
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        Ok(Box::new(Filtered {
            inner: self.inner.0.batch(dims, lanes)?,
            filter: self.filter.clone(),
        }))
    }

    fn build(&self, parameters: &Parameters, x: &mut [f64]) -> Option<Result<Box<dyn Driver>>> {
        let (driver, filter) = (drive(&self.inner.0, parameters, x), self.filter.clone());
        Some(driver.map(|inner| Box::new(Filtered { inner, filter }) as _))
    }
}

fn clip(gradient: &mut [f64], norm: f64) {
    let stages = Stages { clip: norm, weight_decay: 0.0, warmup: 0.0 };
    let factor = stages.clipping(gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt());
    gradient.iter_mut().for_each(|slope| *slope *= factor);
}

impl Oracle for Filtered<&mut dyn Oracle> {
    fn evaluate(&mut self, lane: usize, point: &[f64], gradient: &mut [f64]) -> f64 {
        let loss = self.inner.evaluate(lane, point, gradient);
        (self.filter)(gradient);
        loss
    }
}

impl Batch for Filtered<Box<dyn Batch>> {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()> {
        let mut gradient = gradient.to_vec();
        (self.filter)(&mut gradient);
        self.inner.step(x, &gradient, &mut Filtered { inner: oracle, filter: self.filter.clone() })
    }

    fn scored_point(&mut self, lane: usize, point: &mut [f64]) -> Result<()> {
        self.inner.scored_point(lane, point)
    }

    fn is_finite(&mut self, lane: usize) -> Result<bool> {
        self.inner.is_finite(lane)
    }

    fn skip_schedule(&mut self, lane: usize, steps: usize) -> Result<()> {
        self.inner.skip_schedule(lane, steps)
    }

    fn checkpoint(&mut self, lane: usize) -> Result<()> {
        self.inner.checkpoint(lane)
    }
}

impl Driver for Filtered<Box<dyn Driver>> {
    fn step(
        &mut self,
        x: &mut [f64],
        gradients: &[Option<&[f64]>],
        oracle: &mut dyn Oracle,
    ) -> Result<()> {
        let mut whole = gradients.iter().flatten().copied().collect_vec().concat();
        (self.filter)(&mut whole);
        let mut rest = &whole[..];
        let gradients = gradients.iter().map(|&own| rest.split_off(..own?.len())).collect_vec();
        self.inner.step(x, &gradients, &mut Filtered { inner: oracle, filter: self.filter.clone() })
    }

    fn apply(&mut self, x: &mut [f64], event: &Event) -> Result<bool> {
        self.inner.apply(x, event)
    }

    fn skip_schedule(&mut self, steps: usize) -> Result<()> {
        self.inner.skip_schedule(steps)
    }

    fn scored_point(&mut self, x: &mut [f64]) -> Result<()> {
        self.inner.scored_point(x)
    }

    fn is_finite(&mut self) -> Result<bool> {
        self.inner.is_finite()
    }
}
