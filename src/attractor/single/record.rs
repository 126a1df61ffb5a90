//! What is kept of runs too long to keep: their last steps, and a summary of each stretch.

use itertools::Itertools;

use super::bursts::BurstWatch;
use super::precision::Precision;

/// Steps are summed up in blocks of this many.
pub(super) const BLOCK: usize = 32;
/// The budget is cut into this many epochs of whole blocks.
pub(super) const EPOCHS: usize = 16;
const STATES_IN_AN_EPOCH: usize = 8;
const OPENING_STEPS: usize = 200;

/// One parameter over a stretch of steps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    count: f64,
    pub mean: f64,
    squares: f64,
    pub low: f64,
    pub high: f64,
}

impl Spread {
    pub const NONE: Self =
        Self { count: 0.0, mean: 0.0, squares: 0.0, low: f64::INFINITY, high: f64::NEG_INFINITY };

    /// Of one or more numbers.
    #[inline]
    pub fn of(numbers: impl Iterator<Item = f64> + Clone) -> Self {
        // Sums are taken about the first number, or a tiny spread would be lost in rounding.
        let first = numbers.clone().next().unwrap_or_default();
        let (mut count, mut sum, mut squares, mut low, mut high) = (0.0, 0.0, 0.0, first, first);
        for number in numbers {
            let offset = number - first;
            (count, sum, squares) = (count + 1.0, sum + offset, squares + offset * offset);
            low = if number < low { number } else { low };
            high = if number > high { number } else { high };
        }
        Self { count, mean: first + sum / count, squares: squares - sum * sum / count, low, high }
    }

    pub fn merged(self, other: Self) -> Self {
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let share = other.count / count;
        Self {
            count,
            mean: self.mean + gap * share,
            squares: self.squares + other.squares + gap * gap * self.count * share,
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }

    pub fn over(spreads: impl IntoIterator<Item = Self>) -> Self {
        spreads.into_iter().fold(Self::NONE, Self::merged)
    }

    pub fn variance(&self) -> f64 {
        (self.squares / self.count).max(0.0)
    }

    pub fn range(&self) -> f64 {
        self.high - self.low
    }
}

/// A row holds parameter `axis` of run `run` at `axis * runs + run`.
pub(super) struct Record {
    pub steps: usize,
    /// How many of the last rows are kept. A power of two, and whole blocks.
    pub window: usize,
    pub watches: Vec<BurstWatch>,
    runs: usize,
    dims: usize,
    blocks_in_epoch: usize,
    rows: Vec<f64>,
    /// By epoch, and then as in a row.
    epochs: Vec<Spread>,
    /// How far each parameter ranged in the last block.
    ranges: Vec<f64>,
    /// By run, by number of state and by epoch: the sum of its sampled sizes.
    state_sizes: Vec<Vec<[f64; EPOCHS]>>,
    openings: Vec<Vec<f64>>,
}

impl Record {
    /// `budget` is a multiple of the epochs' count times a block.
    pub fn new(starts: &[Vec<f64>], budget: usize, window: usize) -> Self {
        let (runs, dims) = (starts.len(), starts[0].len());
        Self {
            steps: 0,
            window,
            watches: vec![BurstWatch::default(); runs],
            runs,
            dims,
            blocks_in_epoch: budget / EPOCHS / BLOCK,
            rows: vec![0.0; window * runs * dims],
            epochs: vec![Spread::NONE; EPOCHS * runs * dims],
            ranges: vec![0.0; runs * dims],
            state_sizes: vec![Vec::new(); runs],
            openings: starts.iter().map(|start| vec![start[0]]).collect(),
        }
    }

    pub fn next_row(&mut self) -> &mut [f64] {
        let (width, row) = (self.ranges.len(), self.steps & (self.window - 1));
        self.steps += 1;
        &mut self.rows[row * width..][..width]
    }

    /// The epoch of the last step, which is none once the budget is spent.
    fn epoch(&self) -> Option<usize> {
        Some((self.steps - 1) / BLOCK / self.blocks_in_epoch).filter(|&epoch| epoch < EPOCHS)
    }

    /// Sums up the block that has just ended, and returns how far each parameter ranged in it.
    pub fn close_block(&mut self, precision: Precision) -> &[f64] {
        let (width, epoch) = (self.ranges.len(), self.epoch());
        let block = &self.rows[((self.steps - BLOCK) & (self.window - 1)) * width..];
        let column = |at: usize| (0..BLOCK).map(move |row| block[row * width + at]);
        for (at, range) in self.ranges.iter_mut().enumerate() {
            let spread = Spread::of(column(at));
            *range = spread.range();
            if let Some(epoch) = epoch {
                self.epochs[epoch * width + at] = self.epochs[epoch * width + at].merged(spread);
            }
        }
        for run in (0..self.runs).filter(|_| epoch.is_some()) {
            let own = (run..width).step_by(self.runs);
            let motion = own.clone().map(|at| self.ranges[at]).fold(0.0, f64::max);
            let size = own.map(|at| precision.size(block[at])).fold(0.0, f64::max);
            self.watches[run].see(self.steps, motion, size * precision.tolerance);
            if self.steps <= OPENING_STEPS {
                self.openings[run].extend(column(run));
            }
        }
        &self.ranges
    }

    /// Whether states are to be sampled at the end of this block.
    pub fn wants_state(&self) -> bool {
        let block = (self.steps / BLOCK - 1) % self.blocks_in_epoch;
        self.epoch().is_some_and(|epoch| epoch >= EPOCHS / 2)
            && block.is_multiple_of(self.blocks_in_epoch.div_ceil(STATES_IN_AN_EPOCH))
    }

    pub fn note_state(&mut self, run: usize, state: &[f64]) {
        let Some(epoch) = self.epoch() else { return };
        self.state_sizes[run].resize(state.len(), [0.0; EPOCHS]);
        for (sizes, number) in self.state_sizes[run].iter_mut().zip(state) {
            sizes[epoch] += number.abs();
        }
    }

    /// Proportional to the size of one number of state, in each epoch of the second half.
    pub fn late_sizes(&self, run: usize, index: usize) -> &[f64] {
        self.state_sizes[run].get(index).map_or(&[], |sizes| &sizes[EPOCHS / 2..])
    }

    pub fn by_epoch(&self, run: usize, axis: usize) -> [Spread; EPOCHS] {
        std::array::from_fn(|epoch| self.epochs[(epoch * self.dims + axis) * self.runs + run])
    }

    /// A run's parameters over the window, point after point from the oldest.
    pub fn recent(&self, run: usize) -> Vec<f64> {
        let width = self.ranges.len();
        let rows = (self.steps..self.steps + self.window).map(|step| step & (self.window - 1));
        let at = |(row, axis): (usize, usize)| self.rows[row * width + axis * self.runs + run];
        rows.cartesian_product(0..self.dims).map(at).collect()
    }

    /// The first parameter of a run over its first steps.
    pub fn opening(&self, run: usize) -> &[f64] {
        &self.openings[run]
    }
}
