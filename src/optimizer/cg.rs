//! Polak-Ribière conjugate gradients with a strong Wolfe line search, one iteration a step.

use std::sync::Arc;

use super::stages::Stages;
use super::values::Values;
use super::{Abilities, Batch, Optimizer, Oracle, Part, Setup, StateAccess, Value};
use crate::Result;

const MOST_EVALUATIONS: usize = 20;
const EXTRAPOLATION: f64 = 3.0;

pub(super) struct ConjugateGradient(Values);

impl ConjugateGradient {
    pub const SUMMARY: &str = "Polak-Ribière conjugate gradients with a Wolfe line search";
}

impl Default for ConjugateGradient {
    fn default() -> Self {
        let own = [Value::fraction("c1", 1e-4), Value::fraction("c2", 0.1)];
        Self(Values::defaults("cg", own.into_iter().chain(Stages::kinds(0.0))))
    }
}

impl Optimizer for ConjugateGradient {
    fn name(&self) -> String {
        self.0.name()
    }

    fn identity(&self) -> String {
        self.0.identity()
    }

    fn values(&self) -> Vec<(String, f64)> {
        self.0.pairs()
    }

    fn with_value(&self, key: &str, value: f64) -> Result<Setup> {
        Ok(Arc::new(Self(self.0.with(key, value)?)))
    }

    fn abilities(&self) -> Abilities {
        let Stages { weight_decay, warmup, .. } = Stages::at_end_of(&self.0.numbers);
        Abilities {
            own_clocks: true,
            state: StateAccess::Writable,
            position_free: weight_decay == 0.0,
            scheduled: warmup > 1.0,
            ..Abilities::default()
        }
    }

    fn parts(&self, dims: usize) -> Vec<Part> {
        let part = |name: &str| Part { name: name.to_owned(), width: dims, counter: false };
        vec![part("direction"), part("last gradient"), Part::step_count()]
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        Ok(Box::new(Lanes {
            states: vec![vec![0.0; 2 * dims + 1]; lanes],
            skipped: vec![0.0; lanes],
            wolfe: Wolfe { decrease: self.0.numbers[0], flatness: self.0.numbers[1] },
            stages: Stages::at_end_of(&self.0.numbers),
        }))
    }
}

struct Lanes {
    /// For each lane: the direction, the last gradient and the step count.
    states: Vec<Vec<f64>>,
    /// For each lane, the steps of the warm-up that it began after.
    skipped: Vec<f64>,
    wolfe: Wolfe,
    stages: Stages<f64>,
}

#[derive(Clone, Copy)]
struct Wolfe {
    decrease: f64,
    flatness: f64,
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Lanes {
    /// `room` has three numbers for each dimension.
    #[inline(always)]
    fn step_in(
        &mut self,
        room: &mut [f64],
        x: &mut [f64],
        gradient: &[f64],
        oracle: &mut dyn Oracle,
    ) {
        let (lanes, dims, stages) = (self.states.len(), room.len() / 3, self.stages);
        let (origin, rest) = room.split_at_mut(dims);
        let (point, slopes) = rest.split_at_mut(dims);
        let mut search = LineSearch {
            wolfe: self.wolfe,
            decay: stages.weight_decay,
            origin,
            point,
            gradient: slopes,
        };
        for (lane, state) in self.states.iter_mut().enumerate() {
            let (direction, rest) = state.split_at_mut(dims);
            let (last, count) = rest.split_at_mut(dims);
            count[0] += 1.0;
            for axis in 0..dims {
                search.origin[axis] = x[axis * lanes + lane];
                search.gradient[axis] = gradient[axis * lanes + lane];
            }
            let clipping = stages.clipping(dot(search.gradient, search.gradient).sqrt());
            for (slope, &x) in search.gradient.iter_mut().zip(&*search.origin) {
                *slope = stages.decayed(*slope * clipping, x);
            }
            conjugate(direction, last, search.gradient);

            let length = search.length_along(direction, lane, oracle);
            let warming = stages.warming(count[0] + self.skipped[lane]);
            for axis in 0..dims {
                x[axis * lanes + lane] += warming * length * direction[axis];
            }
            if length == 0.0 {
                last.fill(0.0);
            }
        }
    }
}

impl Batch for Lanes {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()> {
        match x.len() / self.states.len() {
            // With the count known, the loops over coordinates fold away.
            1 => self.step_in(&mut [0.0; 3], x, gradient, oracle),
            dims => self.step_in(&mut vec![0.0; 3 * dims], x, gradient, oracle),
        }
        Ok(())
    }

    fn skip_schedule(&mut self, lane: usize, steps: usize) -> Result<()> {
        self.skipped[lane] = steps as f64;
        Ok(())
    }

    fn is_finite(&mut self, lane: usize) -> Result<bool> {
        Ok(self.states[lane].iter().all(|number| number.is_finite()))
    }

    fn read(&mut self, lane: usize, state: &mut [f64]) -> Result<()> {
        state.copy_from_slice(&self.states[lane]);
        Ok(())
    }

    fn write(&mut self, lane: usize, state: &[f64]) -> Result<()> {
        self.states[lane].copy_from_slice(state);
        Ok(())
    }
}

/// Updates the direction, which restarts at steepest descent if it would not lead downhill.
#[inline(always)]
fn conjugate(direction: &mut [f64], last: &mut [f64], gradient: &[f64]) {
    let size = dot(gradient, gradient);
    let beta = (size - dot(gradient, last)) / dot(last, last);
    let descends = beta > 0.0 && beta.is_finite() && beta * dot(direction, gradient) < size;
    for (direction, slope) in direction.iter_mut().zip(gradient) {
        *direction = if descends { beta * *direction - slope } else { -slope };
    }
    last.copy_from_slice(gradient);
}

struct LineSearch<'a> {
    wolfe: Wolfe,
    decay: f64,
    origin: &'a mut [f64],
    point: &'a mut [f64],
    gradient: &'a mut [f64],
}

#[derive(Clone, Copy)]
struct LinePoint {
    length: f64,
    loss: f64,
    slope: f64,
}

impl LineSearch<'_> {
    #[inline(always)]
    fn try_length(
        &mut self,
        length: f64,
        direction: &[f64],
        lane: usize,
        oracle: &mut dyn Oracle,
    ) -> LinePoint {
        for ((point, origin), direction) in self.point.iter_mut().zip(&*self.origin).zip(direction)
        {
            *point = origin + length * direction;
        }
        let loss = oracle.evaluate(lane, self.point, self.gradient);
        let decay = self.decay;
        LinePoint {
            length,
            loss: loss + 0.5 * decay * dot(self.point, self.point),
            slope: dot(self.gradient, direction) + decay * dot(self.point, direction),
        }
    }

    /// Brackets a length that meets the Wolfe conditions and closes in on it. If the evaluations
    /// run out, gives the best length with enough decrease, which may be 0.
    #[inline(always)]
    fn length_along(&mut self, direction: &[f64], lane: usize, oracle: &mut dyn Oracle) -> f64 {
        let size = dot(direction, direction).sqrt();
        if size == 0.0 || !size.is_finite() {
            return 0.0;
        }
        let start = self.try_length(0.0, direction, lane, oracle);
        let (mut best, mut beyond) = (start, None::<LinePoint>);
        let mut length = 1.0 / (1.0 + size);
        for _ in 0..MOST_EVALUATIONS {
            // A decrease this small is lost in the rounding of the loss.
            if -start.slope * (length - best.length).abs() <= f64::EPSILON * start.loss.abs() {
                break;
            }
            let tried = self.try_length(length, direction, lane, oracle);
            let enough = tried.loss <= start.loss + self.wolfe.decrease * length * start.slope;
            if enough && tried.loss < best.loss && tried.slope.is_finite() {
                if tried.slope.abs() <= -self.wolfe.flatness * start.slope {
                    return length;
                }
                if tried.slope * (tried.length - best.length) > 0.0 {
                    beyond = Some(best);
                }
                best = tried;
            } else {
                beyond = Some(tried);
            }
            length = beyond.map_or(EXTRAPOLATION * length, |beyond| between(best, beyond));
        }
        best.length
    }
}

/// The minimum of the parabola that fits `best` and the loss at `beyond`, kept off both ends.
fn between(best: LinePoint, beyond: LinePoint) -> f64 {
    let width = beyond.length - best.length;
    let descent = best.slope * width;
    let share = -descent / (2.0 * (beyond.loss - best.loss - descent));
    best.length + width * if share.is_nan() { 0.5 } else { share.clamp(0.1, 0.9) }
}
