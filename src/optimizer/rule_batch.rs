//! The adapter that turns any rule into a batch.

use std::array::from_fn;
use std::marker::PhantomData;
use std::sync::Arc;

use super::stages::Stages;
use super::{Batch, Oracle, Rule, Step};
use crate::Result;
use crate::numeric::aligned::Aligned;
use crate::numeric::simd::vectorised;

const TILE: usize = 64;
type Column = [f64; TILE];

/// Consecutive elements of `x`, each with its own values, clock and state.
#[derive(Clone)]
#[repr(align(64))]
struct Tile<const V: usize, const P: usize> {
    values: [Column; V],
    state: [Column; P],
    clock: Column,
}

/// The same elements' stages, kept apart since most batches have none.
#[derive(Clone)]
#[repr(align(64))]
struct StageTile {
    clip: Column,
    weight_decay: Column,
    warmup: Column,
}

/// A rule's timed factors for some setups, by step and then setup. It serves a batch whose lanes
/// repeat those setups and are never written to.
#[derive(Clone)]
pub(super) struct Timetable {
    setups: usize,
    factors: Arc<[f64]>,
}

impl Timetable {
    const MOST_FACTORS: usize = 1 << 20;

    pub fn new<R: Rule<V, P>, const V: usize, const P: usize>(
        setups: &[&[f64]],
        steps: usize,
    ) -> Option<Self> {
        let factor = R::TIMED_FACTOR.filter(|_| setups.len() * steps <= Self::MOST_FACTORS)?;
        let cells = itertools::iproduct!(1..=steps, setups);
        let factors = cells.map(|(t, numbers)| factor(from_fn(|index| numbers[index]), t as f64));
        Some(Self { setups: setups.len(), factors: factors.collect() })
    }
}

pub(super) struct RuleBatch<R, const V: usize, const P: usize> {
    dims: usize,
    lanes: usize,
    tiles: Vec<Tile<V, P>>,
    stages: Vec<StageTile>,
    /// For each element, the norm of its lane's gradient.
    norms: Vec<f64>,
    timetable: Option<Timetable>,
    /// For each element, its timed factor at this step.
    factors: Aligned,
    rule: PhantomData<R>,
}

impl<R: Rule<V, P>, const V: usize, const P: usize> RuleBatch<R, V, P> {
    /// One lane for each list of numbers, which holds the rule's values and then the stages'.
    pub fn new(dims: usize, lanes: &[&[f64]], timetable: Option<Timetable>) -> Self {
        const BLANK: Column = [0.0; TILE];
        let staged = lanes.iter().any(|numbers| !Stages::at_end_of(numbers).are_off());
        let (size, tiles) = (dims * lanes.len(), (dims * lanes.len()).div_ceil(TILE));
        let mut batch = Self {
            dims,
            lanes: lanes.len(),
            tiles: vec![Tile { values: [BLANK; V], state: [BLANK; P], clock: BLANK }; tiles],
            stages: vec![
                StageTile { clip: BLANK, weight_decay: BLANK, warmup: BLANK };
                if staged { tiles } else { 0 }
            ],
            norms: vec![0.0; if staged { size } else { 0 }],
            factors: Aligned::default(),
            timetable: timetable.filter(|_| !staged),
            rule: PhantomData,
        };
        for (element, numbers) in lanes.iter().cycle().take(size).enumerate() {
            let (tile, slot) = (&mut batch.tiles[element / TILE], element % TILE);
            let values = from_fn(|index| numbers[index]);
            scatter(&mut tile.values, slot, values);
            scatter(&mut tile.state, slot, R::start(values));
            if let Some(tile) = batch.stages.get_mut(element / TILE) {
                let Stages { clip, weight_decay, warmup } = Stages::at_end_of(numbers);
                (tile.clip[slot], tile.weight_decay[slot], tile.warmup[slot]) =
                    (clip, weight_decay, warmup);
            }
        }
        batch
    }

    /// The tile and slot of each of a lane's coordinates.
    fn slots(&self, lane: usize) -> impl Iterator<Item = (usize, usize)> + use<R, V, P> {
        let lanes = self.lanes;
        (0..self.dims).map(move |axis| axis * lanes + lane).map(|at| (at / TILE, at % TILE))
    }

    /// Returns whether a timetable has the next step.
    fn look_up_factors(&mut self, elements: usize) -> bool {
        let Some(Timetable { setups, factors }) = &self.timetable else { return false };
        let first = self.tiles[0].clock[0] as usize * setups;
        let Some(row) = factors.get(first..first + setups) else { return false };
        self.factors.set_length(elements);
        self.factors.chunks_mut(*setups).for_each(|copy| copy.copy_from_slice(row));
        true
    }

    #[inline(always)]
    fn measure_norms(&mut self, gradient: &[f64]) {
        let (norms, copies) = self.norms.split_at_mut(self.lanes);
        norms.fill(0.0);
        for row in gradient.chunks_exact(self.lanes) {
            norms.iter_mut().zip(row).for_each(|(sum, slope)| *sum += slope * slope);
        }
        norms.iter_mut().for_each(|sum| *sum = sum.sqrt());
        copies.chunks_exact_mut(self.lanes).for_each(|row| row.copy_from_slice(norms));
    }
}

#[inline(always)]
fn gather<const N: usize>(columns: &[Column; N], slot: usize) -> [f64; N] {
    let mut numbers = [0.0; N];
    for index in 0..N {
        numbers[index] = columns[index][slot];
    }
    numbers
}

#[inline(always)]
fn scatter<const N: usize>(columns: &mut [Column; N], slot: usize, numbers: [f64; N]) {
    for index in 0..N {
        columns[index][slot] = numbers[index];
    }
}

impl<const V: usize, const P: usize> Tile<V, P> {
    #[inline(always)]
    fn step(
        &mut self,
        x: &mut [f64],
        gradient: &[f64],
        update: impl Fn(usize, [f64; V], &mut [f64; P], Step<f64>) -> f64,
    ) {
        for slot in 0..x.len().min(gradient.len()).min(TILE) {
            self.clock[slot] += 1.0;
            let step = Step {
                x: x[slot],
                gradient: gradient[slot],
                t: self.clock[slot],
                weight_decay: 0.0,
            };
            let mut state = gather(&self.state, slot);
            x[slot] += update(slot, gather(&self.values, slot), &mut state, step);
            scatter(&mut self.state, slot, state);
        }
    }
}

impl<R: Rule<V, P>, const V: usize, const P: usize> Batch for RuleBatch<R, V, P> {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], _: &mut dyn Oracle) -> Result<()> {
        vectorised(
            #[inline(always)]
            || {
                let rows = x.chunks_mut(TILE).zip(gradient.chunks(TILE));
                if R::TIMED_FACTOR.is_some() && self.look_up_factors(gradient.len()) {
                    for ((tile, (x, gradient)), factors) in
                        self.tiles.iter_mut().zip(rows).zip(self.factors.chunks(TILE))
                    {
                        tile.step(
                            &mut x[..factors.len()],
                            gradient,
                            #[inline(always)]
                            |slot, values, state, step| {
                                R::step_with(factors[slot], values, state, step)
                            },
                        );
                    }
                    return;
                }
                if self.stages.is_empty() {
                    for (tile, (x, gradient)) in self.tiles.iter_mut().zip(rows) {
                        tile.step(
                            x,
                            gradient,
                            #[inline(always)]
                            |_, values, state, step| R::step(values, state, step),
                        );
                    }
                    return;
                }
                self.measure_norms(gradient);
                let staging = self.stages.iter().zip(self.norms.chunks(TILE));
                for ((tile, (x, gradient)), (stages, norms)) in
                    self.tiles.iter_mut().zip(rows).zip(staging)
                {
                    tile.step(
                        &mut x[..norms.len()],
                        gradient,
                        #[inline(always)]
                        |slot, values, state, step| {
                            let weight_decay = stages.weight_decay[slot];
                            Stages {
                                clip: stages.clip[slot],
                                weight_decay,
                                warmup: stages.warmup[slot],
                            }
                            .around::<R, V, P>(
                                values,
                                state,
                                Step { weight_decay, ..step },
                                norms[slot],
                            )
                        },
                    );
                }
            },
        );
        Ok(())
    }

    fn scored_point(&mut self, lane: usize, point: &mut [f64]) -> Result<()> {
        for (x, (tile, slot)) in point.iter_mut().zip(self.slots(lane)) {
            let tile = &self.tiles[tile];
            *x = R::scored(gather(&tile.state, slot), *x, tile.clock[slot]);
        }
        Ok(())
    }

    fn is_finite(&mut self, lane: usize) -> Result<bool> {
        let finite = |(tile, slot): (usize, usize)| {
            self.tiles[tile].state.iter().all(|part| part[slot].is_finite())
        };
        Ok(self.slots(lane).all(finite))
    }

    fn read(&mut self, lane: usize, state: &mut [f64]) -> Result<()> {
        for (axis, (tile, slot)) in self.slots(lane).enumerate() {
            let tile = &self.tiles[tile];
            for (part, column) in tile.state.iter().enumerate() {
                state[part * self.dims + axis] = column[slot];
            }
            state[P * self.dims] = tile.clock[slot];
        }
        Ok(())
    }

    fn write(&mut self, lane: usize, state: &[f64]) -> Result<()> {
        for (axis, (tile, slot)) in self.slots(lane).enumerate() {
            let tile = &mut self.tiles[tile];
            scatter(&mut tile.state, slot, from_fn(|part| state[part * self.dims + axis]));
            tile.clock[slot] = state[P * self.dims];
        }
        Ok(())
    }
}
