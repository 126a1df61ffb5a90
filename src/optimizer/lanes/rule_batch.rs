//! The adapter that turns any rule into a batch.

use std::array::from_fn;
use std::marker::PhantomData;
use std::ops::Range;

use super::tile::{BLANK, Column, TILE, Tile, gather, scatter, step_tiles};
use super::timetable::Timetable;
use crate::Result;
use crate::numeric::simd::vectorised;
use crate::optimizer::stages::Stages;
use crate::optimizer::{Batch, Oracle, Rule, Step};

/// What a sweep asks of a batch of any rule.
pub(in crate::optimizer) trait RuleLanes: Batch {
    /// [`Batch::step`], which for a rule needs no oracle and cannot fail.
    fn advance(&mut self, x: &mut [f64], gradient: &[f64]);
}

/// A tile's stages, kept apart since most batches have none.
#[derive(Clone)]
#[repr(align(64))]
struct StageTile {
    clip: Column,
    weight_decay: Column,
    warmup: Column,
    /// The steps of the warm-up that each element began after.
    skipped: Column,
}

pub(in crate::optimizer) struct RuleBatch<R, const V: usize, const P: usize> {
    dims: usize,
    lanes: usize,
    tiles: Vec<Tile<V, P>>,
    /// Set if the lanes differ in their first value at most, as in a sweep of rates. The rest then
    /// stay in registers.
    shared: Option<[f64; V]>,
    steps: f64,
    /// Each element's step count minus `steps`. Empty until state is written, unless there are
    /// stages.
    leads: Vec<Column>,
    stages: Vec<StageTile>,
    /// For each element, the norm of its lane's gradient.
    norms: Vec<f64>,
    timetable: Option<Timetable>,
    rule: PhantomData<R>,
}

impl<R: Rule<V, P>, const V: usize, const P: usize> RuleBatch<R, V, P> {
    /// One lane for each list of numbers, which holds the rule's values and then the stages'.
    pub fn new(dims: usize, lanes: &[&[f64]], timetable: Option<Timetable>) -> Self {
        let staged = lanes.iter().any(|numbers| !Stages::at_end_of(numbers).are_off());
        let (size, tiles) = (dims * lanes.len(), (dims * lanes.len()).div_ceil(TILE));
        let staged_tiles = if staged { tiles } else { 0 };
        let mut batch = Self {
            dims,
            lanes: lanes.len(),
            tiles: vec![Tile { values: [BLANK; V], state: [BLANK; P] }; tiles],
            shared: lanes
                .first()
                .filter(|first| {
                    lanes
                        .iter()
                        .all(|own| (1..V).all(|at| own[at].to_bits() == first[at].to_bits()))
                })
                .map(|numbers| from_fn(|index| numbers[index])),
            steps: 0.0,
            leads: vec![BLANK; staged_tiles],
            stages: vec![
                StageTile {
                    clip: BLANK,
                    weight_decay: BLANK,
                    warmup: BLANK,
                    skipped: BLANK
                };
                staged_tiles
            ],
            norms: vec![0.0; staged_tiles * TILE],
            timetable,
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

    #[inline(always)]
    fn clock(&self, tile: usize, slot: usize) -> f64 {
        self.steps + self.leads.get(tile).map_or(0.0, |leads| leads[slot])
    }

    #[inline(always)]
    fn measure_norms(&mut self, gradient: &[f64]) {
        let (norms, copies) = self.norms[..gradient.len()].split_at_mut(self.lanes);
        norms.fill(0.0);
        for row in gradient.chunks_exact(self.lanes) {
            norms.iter_mut().zip(row).for_each(|(sum, slope)| *sum += slope * slope);
        }
        norms.iter_mut().for_each(|sum| *sum = sum.sqrt());
        copies.chunks_exact_mut(self.lanes).for_each(|row| row.copy_from_slice(norms));
    }

    /// A lone run of many coordinates, as of a network. All but its state stays in registers, and
    /// the stages' divisions are done once.
    #[inline(never)]
    fn step_lone_run(&mut self, values: [f64; V], x: &mut [f64], gradient: &[f64]) {
        let StageTile { clip, weight_decay, warmup, skipped } = &self.stages[0];
        let stages = Stages { clip: clip[0], weight_decay: weight_decay[0], warmup: warmup[0] };
        let squares = gradient.iter().map(|slope| slope * slope);
        let norm = if stages.clip.is_finite() { squares.sum::<f64>().sqrt() } else { 0.0 };
        let t = self.clock(0, 0);
        let factors = [stages.clipping(norm), stages.warming(t + skipped[0])];
        step_tiles(
            &mut self.tiles,
            (x, gradient, t),
            std::iter::repeat((values, stages, factors)),
            #[inline(always)]
            |(values, stages, factors), _, _, state, step| {
                let step = Step { weight_decay: stages.weight_decay, ..step };
                stages.between::<R, V, P>(factors, values, state, step)
            },
        );
    }

    #[inline(never)]
    fn step_by_own_clocks(&mut self, x: &mut [f64], gradient: &[f64]) {
        if self.stages.is_empty() {
            return step_tiles(
                &mut self.tiles,
                (x, gradient, self.steps),
                self.leads.iter(),
                #[inline(always)]
                |leads, slot, values, state, step| {
                    R::step(values, state, Step { t: step.t + leads[slot], ..step })
                },
            );
        }
        if let (1, Some(values)) = (self.lanes, self.shared) {
            return self.step_lone_run(values, x, gradient);
        }
        vectorised(
            #[inline(always)]
            || self.measure_norms(gradient),
        );
        step_tiles(
            &mut self.tiles,
            (x, gradient, self.steps),
            self.stages.iter().zip(&self.leads).zip(self.norms.as_chunks::<TILE>().0),
            #[inline(always)]
            |((StageTile { clip, weight_decay, warmup, skipped }, leads), norms),
             slot,
             values,
             state,
             step| {
                let weight_decay = weight_decay[slot];
                let stages = Stages { clip: clip[slot], weight_decay, warmup: warmup[slot] };
                let step = Step { weight_decay, t: step.t + leads[slot], ..step };
                let factors =
                    [stages.clipping(norms[slot]), stages.warming(step.t + skipped[slot])];
                stages.between::<R, V, P>(factors, values, state, step)
            },
        );
    }
}

impl<R: Rule<V, P>, const V: usize, const P: usize> RuleLanes for RuleBatch<R, V, P> {
    fn advance(&mut self, x: &mut [f64], gradient: &[f64]) {
        self.steps += 1.0;
        if !self.leads.is_empty() {
            return self.step_by_own_clocks(x, gradient);
        }
        let timetable = self.timetable.as_ref().filter(|_| R::TIMED_FACTOR.is_some());
        match (timetable.and_then(|table| table.row(self.steps - 1.0)), self.shared) {
            (Some(factors), _) => step_tiles(
                &mut self.tiles,
                (x, gradient, self.steps),
                factors,
                #[inline(always)]
                |factors, slot, values, state, step| {
                    R::step_with(factors[slot], values, state, step)
                },
            ),
            (None, Some(shared)) => step_tiles(
                &mut self.tiles,
                (x, gradient, self.steps),
                std::iter::repeat(shared),
                #[inline(always)]
                |mut values, _, own, state, step| {
                    values[..V.min(1)].copy_from_slice(&own[..V.min(1)]);
                    R::step(values, state, step)
                },
            ),
            (None, None) => step_tiles(
                &mut self.tiles,
                (x, gradient, self.steps),
                std::iter::repeat(()),
                #[inline(always)]
                |(), _, values, state, step| R::step(values, state, step),
            ),
        }
    }
}

impl<R: Rule<V, P>, const V: usize, const P: usize> Batch for RuleBatch<R, V, P> {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], _: &mut dyn Oracle) -> Result<()> {
        self.advance(x, gradient);
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.steps = 0.0;
        self.leads.fill(BLANK);
        for Tile { values, state } in &mut self.tiles {
            (0..TILE).for_each(|slot| scatter(state, slot, R::start(gather(values, slot))));
        }
        Ok(())
    }

    fn conclude(&mut self, lanes: Range<usize>, x: &mut [f64], sound: &mut [bool]) -> Result<()> {
        for axis in 0..self.dims {
            let elements = x.iter_mut().enumerate().skip(axis * self.lanes + lanes.start);
            for ((at, x), sound) in elements.zip(&mut sound[lanes.clone()]) {
                let state = gather(&self.tiles[at / TILE].state, at % TILE);
                *x = R::scored(state, *x, self.clock(at / TILE, at % TILE));
                *sound &= state.iter().fold(true, |all, part| all & part.is_finite());
            }
        }
        Ok(())
    }

    fn scored_point(&mut self, lane: usize, point: &mut [f64]) -> Result<()> {
        for (x, (tile, slot)) in point.iter_mut().zip(self.slots(lane)) {
            *x = R::scored(gather(&self.tiles[tile].state, slot), *x, self.clock(tile, slot));
        }
        Ok(())
    }

    fn skip_schedule(&mut self, lane: usize, steps: usize) -> Result<()> {
        for (tile, slot) in self.slots(lane) {
            if let Some(stages) = self.stages.get_mut(tile) {
                stages.skipped[slot] = steps as f64;
            }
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
            for (part, column) in self.tiles[tile].state.iter().enumerate() {
                state[part * self.dims + axis] = column[slot];
            }
            state[P * self.dims] = self.clock(tile, slot);
        }
        Ok(())
    }

    fn write(&mut self, lane: usize, state: &[f64]) -> Result<()> {
        self.leads.resize(self.tiles.len(), BLANK);
        for (axis, (tile, slot)) in self.slots(lane).enumerate() {
            let own = from_fn(|part| state[part * self.dims + axis]);
            scatter(&mut self.tiles[tile].state, slot, own);
            self.leads[tile][slot] = state[P * self.dims] - self.steps;
        }
        Ok(())
    }
}
