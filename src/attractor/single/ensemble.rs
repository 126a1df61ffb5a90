//! Runs on one test from their own starts, stepped together and recorded.

use super::precision::Precision;
use super::record::{BLOCK, Record};
use crate::Result;
use crate::attractor::Memory;
use crate::engine::Engine;

/// A run as it stood after one of its steps.
#[derive(Clone, Debug, Default)]
pub(super) struct Checkpoint {
    pub step: usize,
    pub x: Vec<f64>,
    pub state: Vec<f64>,
}

pub(super) struct Ensemble<'a> {
    pub engine: Engine<'a>,
    pub memory: &'a Memory,
    pub record: Record,
    pub precision: Precision,
    pub runs: usize,
    pub dims: usize,
    /// The parameters minus this are in the test's own coordinates.
    pub origin: f64,
}

impl Ensemble<'_> {
    pub fn place(&mut self, starts: &[Vec<f64>]) {
        for (at, x) in self.engine.parameters().iter_mut().enumerate() {
            *x = starts[at % self.runs][at / self.runs] + self.origin;
        }
    }

    pub fn state(&mut self, run: usize) -> Result<Vec<f64>> {
        Ok(self.engine.state(run, self.memory.width)?.into_vec())
    }

    pub fn checkpoint(&mut self, run: usize) -> Result<Checkpoint> {
        let x = self.engine.parameters()[run..].iter().step_by(self.runs).copied().collect();
        Ok(Checkpoint { step: self.record.steps, x, state: self.state(run)? })
    }

    pub fn is_running(&self, run: usize) -> bool {
        self.engine.stopped_by(run).is_none()
    }

    pub fn step(&mut self) -> Result<()> {
        self.engine.step()?;
        for (kept, x) in self.record.next_row().iter_mut().zip(self.engine.parameters()) {
            *kept = *x - self.origin;
        }
        if self.record.steps.is_multiple_of(BLOCK) {
            self.end_block()?;
        }
        Ok(())
    }

    fn end_block(&mut self) -> Result<()> {
        // Rounding can land a run exactly on an unstable point, where it would stay for ever. A
        // parameter that has stopped is therefore moved by a few units in its last place.
        let side = if self.record.steps.is_multiple_of(2 * BLOCK) { 1.0 } else { -1.0 };
        let ranges = self.record.close_block(self.precision);
        for (x, range) in self.engine.parameters().iter_mut().zip(ranges) {
            let nudge = 2.0 * self.precision.epsilon * self.precision.size(*x);
            if *range < nudge {
                *x += side * nudge;
            }
        }
        if self.record.wants_state() && !self.memory.parts.is_empty() {
            for run in 0..self.runs {
                let state = self.state(run)?;
                self.record.note_state(run, &state);
            }
        }
        Ok(())
    }
}
