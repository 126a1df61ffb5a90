//! A set of states that holds the fresh one, and that no step with a bounded gradient can leave.

use itertools::Itertools;

use crate::error::ensure;
use crate::numeric::enclosure::Enclosure;
use crate::optimizer::Threading;
use crate::proof::cell::{Cell, FIRST_PART, LAST_TICK, Machine};
use crate::proof::file::States;
use crate::score::Gauntlet;
use crate::{Error, Result, limits};

/// Gradients are bisected down to ranges of this many floats, which is 64 ranges an octave.
const FINEST_GRADIENTS: u64 = 1 << 46;

pub(crate) struct Invariant {
    pub gradients: Enclosure,
    /// The axis along which each layer's cells lie side by side.
    pub key: usize,
    /// The states after 0 steps, after 1 step, and so on. The last holds all later ones too.
    pub layers: Vec<Vec<Cell>>,
}

/// The step counts in one of so many layers.
pub(crate) fn clock_of(layer: usize, layers: usize) -> Enclosure {
    Enclosure::new(layer as f64, if layer + 1 == layers { LAST_TICK } else { layer as f64 })
}

/// A range of gradients cut in two, the larger sizes first, unless it is already narrow.
pub(crate) fn halves(gradients: Enclosure) -> Option<[Enclosure; 2]> {
    let straddles = gradients.low < 0.0 && gradients.high > 0.0;
    let [below, above] = gradients.cut(if straddles { 0.0 } else { gradients.median() });
    let halves = if gradients.high > 0.0 { [above?, below?] } else { [below?, above?] };
    (gradients.floats() > FINEST_GRADIENTS).then_some(halves)
}

/// Whether every state of `image` lies in one of `cells`. Disorder among them can only give a no.
pub(crate) fn is_covered(image: &Cell, cells: &[Cell], key: usize) -> bool {
    let mut uncovered = image[key].low;
    for cell in &cells[cells.partition_point(|cell| cell[key].high < uncovered)..] {
        let fits = |axis| match axis == key {
            true => cell[key].contains(uncovered.into()),
            false => cell[axis].contains(image[axis]),
        };
        if !(0..cell.0.len()).all(fits) {
            return false;
        }
        if image[key].high <= cell[key].high {
            return true;
        }
        uncovered = cell[key].high.next_up();
    }
    false
}

impl Invariant {
    pub fn read(states: &States, machine: &Machine) -> Result<Self> {
        let States { gradients, sorted_by: key, layers } = states;
        ensure!(
            *key == FIRST_PART || machine.part_axes().contains(key),
            "the states are sorted by axis {key}, which is no part of this optimizer's state"
        );
        ensure!(
            layers.iter().flatten().all(|cell| cell.len() == machine.parts.len()),
            "each cell needs {} ranges, one for each part of this optimizer's state",
            machine.parts.len()
        );
        layers.iter().try_for_each(|cells| limits::PROOF_CELLS.check(cells.len()))?;
        limits::PROOF_ALL_CELLS.check(layers.iter().map(Vec::len).sum())?;
        let cells = |(layer, cells): (usize, &Vec<Vec<Enclosure>>)| {
            let clock = clock_of(layer, layers.len());
            cells.iter().map(|parts| Cell::new(clock, parts.iter().copied())).collect()
        };
        Ok(Self {
            gradients: *gradients,
            key: *key,
            layers: layers.iter().enumerate().map(cells).collect(),
        })
    }

    pub fn written(&self, machine: &Machine) -> States {
        let parts = |cell: &Cell| cell.0[machine.part_axes()].to_vec();
        let layers = self.layers.iter().map(|cells| cells.iter().map(parts).collect()).collect();
        States { gradients: self.gradients, sorted_by: self.key, layers }
    }

    pub fn cells(&self) -> Vec<Cell> {
        self.layers.concat()
    }

    /// Returns the work that it took.
    pub fn check(&self, gauntlet: &Gauntlet, machine: &Machine) -> Result<usize> {
        ensure!(
            self.layers.first().is_some_and(|first| is_covered(&machine.fresh(), first, self.key)),
            "the states do not hold the fresh one"
        );
        let numbered = self.layers.iter().enumerate();
        let cells = numbered.flat_map(|(layer, cells)| cells.iter().map(move |cell| (layer, cell)));
        let mut work = 0;
        for cells in cells.collect_vec().chunks(1024) {
            let works = gauntlet.workers().each(Threading::All, cells, |&(layer, cell)| {
                gauntlet.workers().check_interrupt()?;
                let next = &self.layers[(layer + 1).min(self.layers.len() - 1)];
                Ok(self.stays_in(next, machine, cell, self.gradients).map_err(|gradient| {
                    Error::Invalid(format!(
                        "a step with a gradient near {gradient:.3e} may leave the states, from a cell of layer {layer}"
                    ))
                }))
            })?;
            // Errors are gathered in order, so that the reason does not depend on the threads.
            work += works.into_iter().sum::<Result<usize>>()?;
            limits::PROOF_WORK.check(work)?;
        }
        Ok(work)
    }

    /// The work that it took, or a gradient that may lead out.
    fn stays_in(
        &self,
        next: &[Cell],
        machine: &Machine,
        cell: &Cell,
        gradients: Enclosure,
    ) -> Result<usize, f64> {
        let image = machine.step_anywhere(cell, gradients);
        if image.is_some_and(|image| is_covered(&image, next, self.key)) {
            return Ok(1);
        }
        let halves = halves(gradients).ok_or(gradients.middle())?;
        halves.into_iter().map(|half| self.stays_in(next, machine, cell, half)).chain([Ok(1)]).sum()
    }
}
