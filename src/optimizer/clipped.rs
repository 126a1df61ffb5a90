//! Any optimizer behind gradient clipping, as a training loop would put it.

use std::sync::Arc;

use super::stages::Stages;
use super::{Abilities, Batch, Optimizer, Oracle, Part, Setup};
use crate::Result;
use crate::numeric::text::exact;

/// Its batches have one lane, as those that train a network do.
pub(crate) fn clipped(setup: &Setup, norm: f64) -> Setup {
    Arc::new(Clipped { inner: setup.clone(), norm })
}

struct Clipped<Inner> {
    inner: Inner,
    norm: f64,
}

impl Optimizer for Clipped<Setup> {
    fn name(&self) -> String {
        format!("{} clipped to {}", self.inner.name(), exact(self.norm))
    }

    fn abilities(&self) -> Abilities {
        Abilities { max_lanes: 1, ..self.inner.abilities() }
    }

    fn parts_for(&self, shapes: &[Vec<usize>]) -> Vec<Part> {
        self.inner.parts_for(shapes)
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        self.batch_for(&[vec![dims]], lanes)
    }

    fn batch_for(&self, shapes: &[Vec<usize>], lanes: usize) -> Result<Box<dyn Batch>> {
        Ok(Box::new(Clipped { inner: self.inner.batch_for(shapes, lanes)?, norm: self.norm }))
    }
}

fn clip(gradient: &mut [f64], norm: f64) {
    let stages = Stages { clip: norm, weight_decay: 0.0, warmup: 0.0 };
    let factor = stages.clipping(gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt());
    gradient.iter_mut().for_each(|slope| *slope *= factor);
}

impl Oracle for Clipped<&mut dyn Oracle> {
    fn evaluate(&mut self, lane: usize, point: &[f64], gradient: &mut [f64]) -> f64 {
        let loss = self.inner.evaluate(lane, point, gradient);
        clip(gradient, self.norm);
        loss
    }
}

impl Batch for Clipped<Box<dyn Batch>> {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()> {
        let mut gradient = gradient.to_vec();
        clip(&mut gradient, self.norm);
        self.inner.step(x, &gradient, &mut Clipped { inner: oracle, norm: self.norm })
    }

    fn scored_point(&mut self, lane: usize, point: &mut [f64]) -> Result<()> {
        self.inner.scored_point(lane, point)
    }

    fn is_finite(&mut self, lane: usize) -> Result<bool> {
        self.inner.is_finite(lane)
    }

    fn set_rate_factor(&mut self, factor: f64) -> Result<bool> {
        self.inner.set_rate_factor(factor)
    }

    fn checkpoint(&mut self, lane: usize) -> Result<()> {
        self.inner.checkpoint(lane)
    }
}
