//! Grows a set of states from the fresh one until no step can leave it.

use super::Budget;
use crate::numeric::enclosure::Enclosure;
use crate::proof::cell::{CLOCK, Cell, FIRST_PART, Machine};
use crate::proof::check::{Invariant, clock_of, halves, is_covered};
use crate::{Result, limits};

/// Bounds are rounded outwards to fewer digits as sweeps go by, so that slow growth ends.
const DIGITS_UNTIL_SWEEP: [(i32, usize); 4] = [(3, 250), (2, 500), (1, 1_000), (0, 2_000)];

/// How finely the set is drawn.
#[derive(Clone, Copy)]
pub(super) struct Mesh {
    /// How many step counts have a layer to themselves.
    pub early_steps: usize,
    /// Without columns a layer is one cell, which says nothing of how the parts are related.
    pub columns: Option<Columns>,
}

/// Cells that lie side by side along one part, evenly on a log scale.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub key: usize,
    /// There are 2 to this power in an octave.
    pub bits: u32,
    /// Everything below this range shares the first column, and everything above it the last.
    pub range: Enclosure,
}

impl Columns {
    fn number(self, value: f64) -> u64 {
        value.clamp(self.range.low, self.range.high).to_bits() >> (52 - self.bits)
    }

    fn span(self, number: u64) -> Enclosure {
        let edge = |number: u64| f64::from_bits(number << (52 - self.bits));
        let (first, last) = (self.number(f64::MIN), self.number(f64::MAX));
        Enclosure::new(
            if number == first { f64::MIN } else { edge(number) },
            if number == last { f64::MAX } else { edge(number + 1).next_down() },
        )
    }

    pub fn are_few_enough(self) -> bool {
        self.range.low <= self.range.high
            && self.number(f64::MAX) - self.number(0.0) < limits::PROOF_CELLS.most as u64
    }
}

pub(super) enum Unclosed {
    /// From this cell the state may turn non-finite, or it never stops growing.
    Unbounded(Box<Cell>),
    Budget,
}

#[derive(Default)]
struct Layer {
    cells: Vec<Cell>,
    /// Whether each cell has grown since its steps were last followed.
    grown: Vec<bool>,
}

struct Growth<'a> {
    machine: &'a Machine,
    columns: Columns,
    layers: Vec<Layer>,
    /// What the counters of the last layer are known to come to.
    limit: Option<&'a Cell>,
    digits: i32,
    work: usize,
}

/// `limit` is the last layer of a closure without columns, which spares waiting for slow counters.
pub(super) fn close(
    machine: &Machine,
    gradients: Enclosure,
    mesh: Mesh,
    limit: Option<&Cell>,
    budget: &mut Budget,
) -> Result<Result<Invariant, Unclosed>> {
    let columns = mesh.columns.unwrap_or(Columns { key: FIRST_PART, bits: 0, range: 1.0.into() });
    let layers = (0..=mesh.early_steps).map(|_| Layer::default()).collect();
    let mut growth = Growth { machine, columns, layers, limit, digits: 3, work: 0 };
    growth.layers[0] = Layer { cells: vec![machine.fresh()], grown: vec![true] };

    let (mut layer, mut sweeps) = (0, 0);
    while let Some(first) = growth.layers[layer].grown.iter().position(|&grown| grown) {
        let digits = DIGITS_UNTIL_SWEEP.iter().find(|&&(_, until)| sweeps < until);
        let Some(&(digits, _)) = digits else {
            return Ok(Err(Unclosed::Unbounded(growth.layers[layer].cells[first].into())));
        };
        growth.digits = digits;
        let next = (layer + 1).min(mesh.early_steps);
        // Downwards, since a part that decays carries a cell's growth into the one below.
        for index in (0..growth.layers[layer].cells.len()).rev() {
            let cell = growth.layers[layer].cells[index];
            let grown = std::mem::take(&mut growth.layers[layer].grown[index]);
            if grown && growth.follow(&cell, gradients, next).is_none() {
                return Ok(Err(Unclosed::Unbounded(cell.into())));
            }
        }
        budget.spend(std::mem::take(&mut growth.work))?;
        if budget.left() == 0 {
            return Ok(Err(Unclosed::Budget));
        }
        (sweeps, layer) = (sweeps + usize::from(next == layer), next);
    }
    let layers = growth.layers.into_iter().map(|layer| layer.cells).collect();
    Ok(Ok(Invariant { gradients, key: columns.key, layers }))
}

impl Growth<'_> {
    /// Bisects the gradients just as the checker will. None if the state may turn non-finite.
    fn follow(&mut self, cell: &Cell, gradients: Enclosure, next: usize) -> Option<()> {
        self.work += 2;
        let image = self.machine.step_anywhere(cell, gradients);
        if image.is_some_and(|image| is_covered(&image, &self.layers[next].cells, self.columns.key))
        {
            return Some(());
        }
        match halves(gradients) {
            Some(halves) => halves.into_iter().try_for_each(|half| self.follow(cell, half, next)),
            None => self.admit(image?, next),
        }
    }

    fn admit(&mut self, mut image: Cell, layer: usize) -> Option<()> {
        let (columns, key) = (self.columns, self.columns.key);
        image[CLOCK] = clock_of(layer, self.layers.len());
        let limit = self.limit.filter(|_| layer + 1 == self.layers.len());
        for (axis, part) in self.machine.part_axes().zip(&self.machine.parts) {
            if let Some(limit) = limit.filter(|_| part.counter) {
                image[axis] = image[axis].hull(limit[axis].high.into());
            }
        }
        let Layer { cells, grown } = &mut self.layers[layer];
        for number in columns.number(image[key].low)..=columns.number(image[key].high) {
            self.work += 1;
            let span = columns.span(number);
            let share = image.with(key, image[key].overlap(span)?);
            let place = cells.partition_point(|cell| cell[key].high < span.low);
            let is_new = cells.get(place).is_none_or(|cell| cell[key].low > span.high);
            if is_new {
                cells.insert(place, share);
                grown.insert(place, true);
            }
            let cell = &mut cells[place];
            for axis in self.machine.part_axes() {
                if is_new || share[axis].low < cell[axis].low {
                    cell[axis].low = -rounded_up(-share[axis].low, self.digits);
                    grown[place] = true;
                }
                if is_new || share[axis].high > cell[axis].high {
                    cell[axis].high = rounded_up(share[axis].high, self.digits);
                    grown[place] = true;
                }
            }
            cell[key] = cell[key].overlap(span)?;
        }
        Some(())
    }
}

/// To so many significant digits, or to a power of ten. Short bounds also keep the file small.
fn rounded_up(number: f64, digits: i32) -> f64 {
    const NEGLIGIBLE: f64 = 1e-100;
    if number.abs() < NEGLIGIBLE {
        return if number > 0.0 { NEGLIGIBLE } else { 0.0 };
    }
    let places = digits - 1 - libm::log10(number.abs()).floor() as i32;
    let power = libm::exp10(f64::from(places.abs()));
    let rounded = match places > 0 {
        true => (number * power).ceil() / power,
        false => (number / power).ceil() * power,
    };
    rounded.clamp(number, f64::MAX)
}
