//! The largest Lyapunov exponent, from how fast a twin parts from its run (Benettin's method).

use itertools::Itertools;

use super::end::End;
use super::pursuit::Pursuit;
use crate::engine::Engine;
use crate::numeric::elementary::ln;
use crate::numeric::sampler::Key;
use crate::optimizer::StateAccess;
use crate::{Error, Result};

/// A twin, kept one unit from its run. Each number has its own unit, since a second moment of 1e-9
/// can matter as much as a parameter of 1.
struct Twin {
    /// The unit of the parameters.
    gap: f64,
    /// The least unit of each number of state: the first difference that it showed.
    floors: Vec<f64>,
    growth: f64,
}

/// Runs and their twins, in the same lanes of two engines that draw the same noise.
struct Pairs<'a> {
    pursuit: &'a Pursuit<'a>,
    runs: Engine<'a>,
    twins: Engine<'a>,
    lanes: usize,
    /// Differences of this relative size are still linear, and yet far above rounding.
    small: f64,
}

impl Pursuit<'_> {
    pub(super) fn can_measure_exponents(&self) -> bool {
        let abilities = self.setup.abilities();
        let stateless = abilities.state == StateAccess::Readable && self.memory.parts.is_empty();
        (abilities.state == StateAccess::Writable || stateless)
            && abilities.epsilon <= f32::EPSILON.into()
    }

    /// Whether a run can be taken up where it ended. If not, new ones are first run for as long.
    pub(super) fn can_resume(&self) -> bool {
        let abilities = self.setup.abilities();
        abilities.own_clocks && abilities.state == StateAccess::Writable
    }

    /// An exponent no larger than this in size cannot be told from 0.
    pub(super) fn neutral_within(&self) -> f64 {
        (0.05 / self.window as f64).max(self.precision.epsilon.sqrt())
    }

    /// The exponent per step where each of these runs ended, which must be one run unless they can
    /// be resumed. It is -inf if a twin lands exactly on its run, and none if either fails.
    pub(super) fn exponents(&self, ends: &[&End], first: u64) -> Result<Vec<Option<f64>>> {
        let episodes = self.episodes(first, ends.len(), 1);
        let episodes = episodes.iter().collect_vec();
        let measure = || {
            let (runs, twins) = (self.engine(&episodes)?, self.engine(&episodes)?);
            let small = libm::cbrt(self.precision.epsilon);
            Pairs { pursuit: self, runs, twins, lanes: ends.len(), small }.measure(ends)
        };
        match measure() {
            Err(Error::Raised(_)) => Ok(vec![None; ends.len()]),
            exponents => exponents,
        }
    }
}

impl Pairs<'_> {
    fn step(&mut self) -> Result<()> {
        self.runs.step()?;
        self.twins.step().map(drop)
    }

    fn measure(&mut self, ends: &[&End]) -> Result<Vec<Option<f64>>> {
        if !self.pursuit.can_resume() {
            self.place(0, &ends[0].last.x, 0.0);
            (0..ends[0].last.step).try_for_each(|_| self.step())?;
        }
        let twins = ends.iter().enumerate().map(|(lane, end)| self.displace(lane, end));
        let mut twins: Vec<Twin> = twins.try_collect()?;
        let steps = self.pursuit.window * if ends[0].period.is_some() { 1 } else { 4 };
        let (turning, mut weights) = (steps / 4, 0.0);
        for step in 0..steps {
            self.step()?;
            // The first steps turn the twin to the direction of fastest growth. A smooth taper on
            // the rest keeps the phase at which the count begins and ends from showing in it.
            let share = step.saturating_sub(turning) as f64 / (steps - turning) as f64;
            let weight = (share * (1.0 - share)) * (share * (1.0 - share));
            weights += weight;
            for (lane, twin) in twins.iter_mut().enumerate() {
                if twin.growth.is_finite() {
                    let growth = ln(self.draw_back(lane, twin)?);
                    twin.growth += if growth.is_finite() { weight * growth } else { growth };
                }
            }
        }
        let exponent = |(lane, twin): (usize, &Twin)| {
            let sound = self.runs.stopped_by(lane).or(self.twins.stopped_by(lane)).is_none();
            (sound && twin.growth < f64::INFINITY).then_some(twin.growth / weights)
        };
        Ok(twins.iter().enumerate().map(exponent).collect())
    }

    fn place(&mut self, lane: usize, point: &[f64], gap: f64) {
        for (axis, x) in point.iter().enumerate() {
            self.runs.parameters()[axis * self.lanes + lane] = *x;
            self.twins.parameters()[axis * self.lanes + lane] = x + gap * direction(axis);
        }
    }

    fn displace(&mut self, lane: usize, end: &End) -> Result<Twin> {
        let Pursuit { precision, memory, setup, .. } = self.pursuit;
        let size = end.last.x.iter().map(|&x| precision.size(x)).fold(0.0, f64::max);
        let gap = size * libm::pow(precision.epsilon, 0.58);
        self.place(lane, &end.last.x, gap);
        let mut state = end.last.state.clone();
        if setup.abilities().state == StateAccess::Writable {
            self.runs.write_state(lane, &state)?;
            for index in memory.indices() {
                state[index] *= 1.0 + self.small * direction(end.last.x.len() + index);
            }
            self.twins.write_state(lane, &state)?;
        }
        Ok(Twin { gap, floors: vec![0.0; state.len()], growth: 0.0 })
    }

    /// Brings a twin back to one unit from its run, and returns how many it was away.
    fn draw_back(&mut self, lane: usize, twin: &mut Twin) -> Result<f64> {
        let memory = &self.pursuit.memory;
        let width = if memory.parts.is_empty() { 0 } else { memory.width };
        let (own, mut other) = (self.runs.state(lane, width)?, self.twins.state(lane, width)?);
        let (points, displaced) = (self.runs.parameters(), self.twins.parameters());
        let axes = (lane..points.len()).step_by(self.lanes);
        let mut squares = 0.0;
        for units in axes.clone().map(|at| (displaced[at] - points[at]) / twin.gap) {
            squares += units * units;
        }
        for index in memory.indices().filter(|&index| other[index] != own[index]) {
            let difference = (other[index] - own[index]).abs();
            if twin.floors[index] == 0.0 {
                twin.floors[index] = difference;
            }
            let units = difference / twin.floors[index].max(self.small * own[index].abs());
            squares += units * units;
        }
        let distance = squares.sqrt();
        if distance > 0.0 && distance.is_finite() {
            axes.for_each(|at| {
                displaced[at] = points[at] + (displaced[at] - points[at]) / distance
            });
            for index in memory.indices() {
                other[index] = own[index] + (other[index] - own[index]) / distance;
            }
            if width > 0 {
                self.twins.write_state(lane, &other)?;
            }
        }
        Ok(distance)
    }
}

/// Uneven, so as to lie along no axis of symmetry, and positive, so that a whole number in the
/// state survives being cut back to one.
fn direction(index: usize) -> f64 {
    0.5 + Key::new(index as u64).uniform() / 2.0
}
