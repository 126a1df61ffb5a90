//! The adapter that turns any rule into a batch.

use std::array::from_fn;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::stages::Stages;
use super::{Batch, Oracle, Rule, Step};
use crate::Result;
use crate::numeric::simd::vectorised;

const TILE: usize = 64;
type Column = [f64; TILE];

/// Consecutive elements of `x`, each with its own values, state and clock.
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
    /// Each step's row runs on round the setups, so that a tile can begin at any of them.
    factors: Arc<[f64]>,
}

impl Timetable {
    const MOST_FACTORS: usize = 1 << 20;

    pub fn new<R: Rule<V, P>, const V: usize, const P: usize>(
        setups: &[&[f64]],
        steps: usize,
    ) -> Option<Self> {
        let width = setups.len() + TILE;
        let factor = R::TIMED_FACTOR.filter(|_| width * steps <= Self::MOST_FACTORS)?;
        let mut factors = Vec::with_capacity(width * steps);
        for t in 1..=steps {
            let row =
                setups.iter().map(|numbers| factor(from_fn(|index| numbers[index]), t as f64));
            factors.extend(row);
            (0..TILE).for_each(|_| factors.push(factors[factors.len() - setups.len()]));
        }
        Some(Self { setups: setups.len(), factors: factors.into() })
    }

    /// For each tile in turn, the factors of the step after `steps`.
    #[inline(always)]
    fn row(&self, steps: f64) -> Option<impl Iterator<Item = &[f64]>> {
        let (width, mut next) = (self.setups + TILE, 0);
        let row = self.factors.get(steps as usize * width..)?.get(..width)?;
        Some(std::iter::repeat_with(move || {
            let first = next;
            next += TILE;
            while next >= self.setups {
                next -= self.setups;
            }
            &row[first..][..TILE]
        }))
    }
}

/// A batch that has taken no step, and is quicker to copy than to make again.
pub(super) trait Mould: Sync {
    fn cast(&self) -> Box<dyn Batch>;
    fn into_batch(self: Box<Self>) -> Box<dyn Batch>;
}

pub(super) struct RuleBatch<R, const V: usize, const P: usize> {
    /// The steps taken, while all elements have taken as many and the tiles' clocks stand still.
    shared_clock: Option<f64>,
    dims: usize,
    lanes: usize,
    tiles: Vec<Tile<V, P>>,
    stages: Vec<StageTile>,
    /// For each element, the norm of its lane's gradient.
    norms: Vec<f64>,
    timetable: Option<Timetable>,
    rule: PhantomData<fn() -> R>,
}

impl<R: Rule<V, P>, const V: usize, const P: usize> RuleBatch<R, V, P> {
    /// One lane for each list of numbers, which holds the rule's values and then the stages'.
    pub fn new(dims: usize, lanes: &[&[f64]], timetable: Option<Timetable>) -> Self {
        const BLANK: Column = [0.0; TILE];
        let staged = lanes.iter().any(|numbers| !Stages::at_end_of(numbers).are_off());
        let (size, tiles) = (dims * lanes.len(), (dims * lanes.len()).div_ceil(TILE));
        let mut batch = Self {
            shared_clock: (!staged).then_some(0.0),
            dims,
            lanes: lanes.len(),
            tiles: vec![Tile { values: [BLANK; V], state: [BLANK; P], clock: BLANK }; tiles],
            stages: vec![
                StageTile { clip: BLANK, weight_decay: BLANK, warmup: BLANK };
                if staged { tiles } else { 0 }
            ],
            norms: vec![0.0; if staged { tiles * TILE } else { 0 }],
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

    #[inline(always)]
    fn clock(&self, tile: usize, slot: usize) -> f64 {
        self.shared_clock.unwrap_or(self.tiles[tile].clock[slot])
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
}

impl<R: Rule<V, P>, const V: usize, const P: usize> Mould for RuleBatch<R, V, P> {
    fn cast(&self) -> Box<dyn Batch> {
        let Self { tiles, stages, norms, timetable, .. } = self;
        let (tiles, stages, norms) = (tiles.clone(), stages.clone(), norms.clone());
        Box::new(Self { tiles, stages, norms, timetable: timetable.clone(), ..*self })
    }

    fn into_batch(self: Box<Self>) -> Box<dyn Batch> {
        self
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

/// Steps every element. `tick` gives the step's number from the element's clock. `update` is told
/// its tile's extra, and its slot there.
#[inline(always)]
fn step_tiles<Extra: Copy, const V: usize, const P: usize>(
    tiles: &mut [Tile<V, P>],
    mut x: &mut [f64],
    mut gradient: &[f64],
    tick: impl Fn(&mut f64) -> f64,
    extras: impl Iterator<Item = Extra>,
    update: impl Fn(Extra, usize, [f64; V], &mut [f64; P], Step<f64>) -> f64,
) {
    vectorised(
        #[inline(always)]
        move || {
            for (tile, extra) in tiles.iter_mut().zip(extras) {
                let count = x.len().min(TILE);
                let (own, slopes);
                ((own, x), (slopes, gradient)) = (x.split_at_mut(count), gradient.split_at(count));
                tile.step(own, slopes, &tick, extra, &update);
            }
        },
    );
}

impl<const V: usize, const P: usize> Tile<V, P> {
    /// A loop of unknown length, since one of fixed length is unrolled and then seldom vectorised.
    #[inline(always)]
    fn step<Extra: Copy>(
        &mut self,
        x: &mut [f64],
        gradient: &[f64],
        tick: &impl Fn(&mut f64) -> f64,
        extra: Extra,
        update: &impl Fn(Extra, usize, [f64; V], &mut [f64; P], Step<f64>) -> f64,
    ) {
        for slot in 0..x.len().min(gradient.len()).min(TILE) {
            let (gradient, t) = (gradient[slot], tick(&mut self.clock[slot]));
            let step = Step { x: x[slot], gradient, t, weight_decay: 0.0 };
            let mut state = gather(&self.state, slot);
            x[slot] += update(extra, slot, gather(&self.values, slot), &mut state, step);
            scatter(&mut self.state, slot, state);
        }
    }
}

#[inline(always)]
fn own_tick(clock: &mut f64) -> f64 {
    *clock += 1.0;
    *clock
}

impl<R: Rule<V, P>, const V: usize, const P: usize> RuleBatch<R, V, P> {
    #[inline(always)]
    fn step_plainly(&mut self, x: &mut [f64], gradient: &[f64], tick: impl Fn(&mut f64) -> f64) {
        step_tiles(
            &mut self.tiles,
            x,
            gradient,
            tick,
            std::iter::repeat(()),
            #[inline(always)]
            |(), _, values, state, step| R::step(values, state, step),
        );
    }

    #[inline(always)]
    fn step_together(&mut self, x: &mut [f64], gradient: &[f64], taken: f64) {
        self.shared_clock = Some(taken + 1.0);
        let tick = move |_: &mut f64| taken + 1.0;
        let timetable = self.timetable.as_ref().filter(|_| R::TIMED_FACTOR.is_some());
        let Some(factors) = timetable.and_then(|table| table.row(taken)) else {
            return self.step_plainly(x, gradient, tick);
        };
        step_tiles(
            &mut self.tiles,
            x,
            gradient,
            tick,
            factors,
            #[inline(always)]
            |factors, slot, values, state, step| R::step_with(factors[slot], values, state, step),
        );
    }

    #[inline(never)]
    fn step_in_stages(&mut self, x: &mut [f64], gradient: &[f64]) {
        vectorised(
            #[inline(always)]
            || self.measure_norms(gradient),
        );
        step_tiles(
            &mut self.tiles,
            x,
            gradient,
            own_tick,
            self.stages.iter().zip(self.norms.as_chunks::<TILE>().0),
            #[inline(always)]
            |(StageTile { clip, weight_decay, warmup }, norms), slot, values, state, step| {
                let weight_decay = weight_decay[slot];
                let stages = Stages { clip: clip[slot], weight_decay, warmup: warmup[slot] };
                stages.around::<R, V, P>(values, state, Step { weight_decay, ..step }, norms[slot])
            },
        );
    }
}

impl<R: Rule<V, P>, const V: usize, const P: usize> Batch for RuleBatch<R, V, P> {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], _: &mut dyn Oracle) -> Result<()> {
        match self.shared_clock {
            Some(taken) => self.step_together(x, gradient, taken),
            None if self.stages.is_empty() => self.step_plainly(x, gradient, own_tick),
            None => self.step_in_stages(x, gradient),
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
        if let Some(taken) = self.shared_clock.take() {
            self.tiles.iter_mut().for_each(|tile| tile.clock.fill(taken));
        }
        for (axis, (tile, slot)) in self.slots(lane).enumerate() {
            let tile = &mut self.tiles[tile];
            scatter(&mut tile.state, slot, from_fn(|part| state[part * self.dims + axis]));
            tile.clock[slot] = state[P * self.dims];
        }
        Ok(())
    }
}
