//! What the stepping loop does differently for a network. Such a batch has one lane, since one
//! run's parameters fill the vectors and the cache.

use std::ops::Range;

use super::RunConfig;
use super::evaluator::{Evaluator, RUNNING};
use crate::Result;
use crate::landscape::Test;
use crate::network::Phase;
use crate::numeric::simd::vectorised;
use crate::optimizer::{Batch, Optimizer, Part};

/// A network's optimizer gets its true tensors.
pub(crate) fn batch_on(
    optimizer: &dyn Optimizer,
    test: &Test,
    lanes: usize,
) -> Result<Box<dyn Batch>> {
    match test.phase() {
        Some(phase) => optimizer.batch_for(phase.network.shapes(), lanes),
        None => optimizer.batch(test.dims(), lanes),
    }
}

pub(crate) fn parts_on(optimizer: &dyn Optimizer, test: &Test) -> Vec<Part> {
    match test.phase() {
        Some(phase) => optimizer.parts_for(phase.network.shapes()),
        None => optimizer.parts(test.dims()),
    }
}

/// Applies a phase's rate and its frozen layer to the optimizer's moves.
pub(super) struct Trainer {
    rate: f64,
    /// The rate, if the batch cannot apply it itself, or else 1.
    factor: f64,
    frozen: Range<usize>,
    before: Vec<f64>,
}

impl Trainer {
    pub fn new() -> Self {
        Self { rate: 1.0, factor: 1.0, frozen: 0..0, before: Vec::new() }
    }

    pub fn begin(&mut self, phase: &Phase, batch: &mut dyn Batch) -> Result<()> {
        if phase.rate != 1.0 || self.rate != 1.0 {
            self.factor = if batch.set_rate_factor(phase.rate)? { 1.0 } else { phase.rate };
        }
        (self.rate, self.frozen) = (phase.rate, phase.frozen());
        Ok(())
    }

    pub fn before_step(&mut self, x: &[f64]) {
        self.before.clear();
        if self.factor != 1.0 || !self.frozen.is_empty() {
            self.before.extend(x);
        }
    }

    pub fn after_step(&self, x: &mut [f64]) {
        if self.factor != 1.0 {
            for (x, before) in x.iter_mut().zip(&self.before) {
                *x = before + self.factor * (*x - before);
            }
        }
        x[self.frozen.clone()].copy_from_slice(&self.before[self.frozen.clone()]);
    }
}

/// The largest size among the numbers, or NaN if any is.
pub(super) fn largest(numbers: &[f64]) -> f64 {
    vectorised(
        #[inline(always)]
        || {
            // Sizes are ordered as their bits are, with NaN last.
            let larger = |most: i64, number: &f64| most.max(number.abs().to_bits().cast_signed());
            let (mut most, (blocks, rest)) = ([0; 32], numbers.as_chunks::<32>());
            for block in blocks {
                for at in 0..32 {
                    most[at] = larger(most[at], &block[at]);
                }
            }
            f64::from_bits(
                rest.iter().fold(most.into_iter().fold(0, i64::max), larger).cast_unsigned(),
            )
        },
    )
}

impl Evaluator<'_> {
    /// Writes the gradient of the next step. Returns whether the run goes on.
    pub(super) fn evaluate_phase(
        &mut self,
        x: &[f64],
        gradient: &mut [f64],
        config: &RunConfig,
    ) -> Result<bool> {
        let sampler = &self.cursors[0].sampler;
        let loss = sampler.sample_phase(x, gradient).unwrap_or(Ok(f64::NAN))?;
        let scale = sampler.test().phase().map_or(1.0, Phase::loss_scale);
        Ok(self.keeps_within(loss / scale.max(1.0), largest(gradient), config))
    }

    pub(super) fn score_phase(
        &mut self,
        phase: &Phase,
        x: &[f64],
        config: &RunConfig,
    ) -> Result<()> {
        if self.status[0] == RUNNING {
            self.loss[0] = phase.network.model().held_out_loss(x)?;
            self.keeps_within(self.loss[0], 0.0, config);
        }
        Ok(())
    }

    fn keeps_within(&mut self, loss: f64, gradient: f64, config: &RunConfig) -> bool {
        let rise = loss - self.cursors[0].start_loss;
        let is_within = rise.is_finite() && config.limits.allow(rise.max(0.0), gradient);
        if !is_within {
            self.status[0] = f64::NEG_INFINITY;
        }
        is_within
    }
}
