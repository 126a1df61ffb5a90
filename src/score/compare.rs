//! Where two implementations of one rule part ways.
//!
//! The second is given the first one's parameters and gradients at every step. Left to itself it
//! would soon drift off on rounding alone, and that would hide the real difference.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde::Serialize;

use super::Gauntlet;
use crate::engine::{Episode, Leg, run_episodes};
use crate::error::ensure;
use crate::landscape::Test;
use crate::optimizer::{Abilities, Batch, Optimizer, Oracle, Pace, Setup, StateAccess};
use crate::{Error, Result};

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub optimizers: [String; 2],
    pub tests: Vec<Test>,
    pub steps: usize,
    pub tolerance: f64,
    pub agree: bool,
    /// The earliest on any test.
    pub parting: Option<Parting>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Parting {
    pub test: Test,
    /// Counted from 1.
    pub step: usize,
    pub x: Vec<f64>,
    pub gradient: Vec<f64>,
    /// What each did with them.
    pub sides: [Side; 2],
}

#[derive(Clone, Serialize)]
pub(crate) struct Side {
    pub moved: Vec<f64>,
    pub state: IndexMap<String, Vec<f64>>,
    pub raised: Option<String>,
}

impl Gauntlet {
    /// Two moves differ when they are further apart than `tolerance` times the coordinate's
    /// largest move so far. The default is the square root of the coarser format's epsilon.
    pub(crate) fn compare(
        &self,
        setups: [&Setup; 2],
        tests: Vec<Test>,
        tolerance: Option<f64>,
    ) -> Result<Comparison> {
        let epsilon = setups[0].abilities().epsilon.max(setups[1].abilities().epsilon);
        let tolerance = tolerance.unwrap_or(epsilon.sqrt());
        ensure!((0.0..1.0).contains(&tolerance), "--tolerance must be in [0, 1), not {tolerance}");
        let (seed, steps) = (self.settings().seed, self.settings().steps);

        let mut partings = Vec::new();
        for test in &tests {
            let pair = Pair {
                setups: setups.map(Arc::clone),
                test: test.clone(),
                tolerance,
                epsilon,
                parting: Arc::default(),
            };
            let episode = Episode::fresh(vec![Leg::new(test, steps, (seed, 0, 0))]);
            let outcome = run_episodes(&pair, &[episode], self.config(&pair))?.swap_remove(0);
            if let Some(message) = outcome.raised {
                return Err(Error::Raised(message));
            }
            partings.extend(pair.parting.get().cloned());
        }
        let parting = partings.into_iter().min_by_key(|parting| parting.step);
        let optimizers = setups.map(|setup| setup.name());
        Ok(Comparison { optimizers, tests, steps, tolerance, agree: parting.is_none(), parting })
    }
}

/// Both setups as one optimizer, which moves as the first does.
#[derive(Clone)]
struct Pair {
    setups: [Setup; 2],
    test: Test,
    tolerance: f64,
    epsilon: f64,
    parting: Arc<OnceLock<Parting>>,
}

impl Optimizer for Pair {
    fn name(&self) -> String {
        self.setups[0].name()
    }

    fn abilities(&self) -> Abilities {
        let [first, second] = self.setups.each_ref().map(|setup| setup.abilities());
        let largest_gradient = first.largest_gradient.min(second.largest_gradient);
        Abilities { max_lanes: 1, pace: Pace::OneByOne, largest_gradient, ..Abilities::default() }
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        let batches = [self.setups[0].batch(dims, lanes)?, self.setups[1].batch(dims, lanes)?];
        Ok(Box::new(Lockstep { pair: self.clone(), batches, taken: 0, largest: vec![0.0; dims] }))
    }
}

struct Lockstep {
    pair: Pair,
    batches: [Box<dyn Batch>; 2],
    taken: usize,
    /// Each coordinate's largest move so far.
    largest: Vec<f64>,
}

impl Batch for Lockstep {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()> {
        if self.pair.parting.get().is_some() {
            return Ok(());
        }
        self.taken += 1;
        let (mut ends, mut raised) = ([x.to_vec(), x.to_vec()], [None, None]);
        for side in 0..2 {
            match self.batches[side].step(&mut ends[side], gradient, oracle) {
                Err(Error::Raised(message)) => raised[side] = Some(message),
                other => other?,
            }
        }
        if raised != [None, None] || !self.agree(x, &ends) {
            let mut side = |side: usize| -> Result<Side> {
                let moved = ends[side].iter().zip(&*x).map(|(end, x)| end - x).collect();
                let raised = raised[side].take();
                let state = if raised.is_some() { IndexMap::new() } else { self.state(side)? };
                Ok(Side { moved, state, raised })
            };
            let sides = [side(0)?, side(1)?];
            let (test, step) = (self.pair.test.clone(), self.taken);
            let parting = Parting { test, step, x: x.to_vec(), gradient: gradient.to_vec(), sides };
            self.pair.parting.get_or_init(|| parting);
        }
        x.copy_from_slice(&ends[0]);
        Ok(())
    }
}

impl Lockstep {
    fn agree(&mut self, x: &[f64], [first, second]: &[Vec<f64>; 2]) -> bool {
        itertools::izip!(x, first, second, &mut self.largest).all(|(x, first, second, largest)| {
            *largest = largest.max((first - x).abs().min((second - x).abs()));
            let rounding = 4.0 * self.pair.epsilon * x.abs();
            (first - second).abs() <= self.pair.tolerance * *largest + rounding
                || !(first.is_finite() || second.is_finite())
        })
    }

    fn state(&mut self, side: usize) -> Result<IndexMap<String, Vec<f64>>> {
        let setup = &self.pair.setups[side];
        if setup.abilities().state == StateAccess::Hidden {
            return Ok(IndexMap::new());
        }
        let parts = setup.parts(self.largest.len());
        let mut numbers = vec![0.0; parts.iter().map(|part| part.width).sum()];
        self.batches[side].read(0, &mut numbers)?;
        Ok(parts
            .into_iter()
            .map(|part| (part.name, numbers.drain(..part.width).collect()))
            .collect())
    }
}
