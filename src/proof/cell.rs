//! Boxes of optimizer states, and the rule that moves them.

use std::array::from_fn;
use std::ops::{Index, IndexMut, Range};

use crate::numeric::enclosure::Enclosure;
use crate::optimizer::{Lifted, Part, Setup};

pub(super) const POSITION: usize = 0;
pub(super) const CLOCK: usize = 1;
/// The rule's parts of state take the axes from this one on.
pub(super) const FIRST_PART: usize = 2;
pub(super) const AXES: usize = 8;
/// The engine counts steps in a float, to which adding 1 does nothing from here on.
pub(super) const LAST_TICK: f64 = (1u64 << 53) as f64;

/// A finite range on each axis. Axes that a rule does not use stay at 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Cell(pub [Enclosure; AXES]);

impl Cell {
    /// States with these step counts and parts, at no position yet.
    pub fn new(clock: Enclosure, parts: impl IntoIterator<Item = Enclosure>) -> Self {
        let mut cell = Self([0.0.into(); AXES]);
        cell.0[CLOCK..]
            .iter_mut()
            .zip([clock].into_iter().chain(parts))
            .for_each(|(to, from)| *to = from);
        cell
    }

    #[inline(always)]
    pub fn with(mut self, axis: usize, range: Enclosure) -> Self {
        self[axis] = range;
        self
    }

    #[inline(always)]
    pub fn hull(&self, other: &Self) -> Self {
        let mut hull = *self;
        hull.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = own.hull(*other));
        hull
    }

    pub fn hull_of(cells: impl IntoIterator<Item = Self>) -> Option<Self> {
        cells.into_iter().reduce(|hull, cell| hull.hull(&cell))
    }

    /// What lies up to `at` on an axis, and what lies above.
    #[inline(always)]
    pub fn cut(&self, axis: usize, at: f64) -> [Option<Self>; 2] {
        let [below, above] = self[axis].cut(at);
        [below.map(|side| self.with(axis, side)), above.map(|side| self.with(axis, side))]
    }

    /// The single state that `choose` picks from each axis.
    pub fn point(&self, choose: impl Fn(usize, Enclosure) -> f64) -> Self {
        let point = Self(from_fn(|axis| choose(axis, self[axis]).into()));
        point.with(CLOCK, self[CLOCK].low.into())
    }
}

impl Index<usize> for Cell {
    type Output = Enclosure;

    #[inline(always)]
    fn index(&self, axis: usize) -> &Enclosure {
        &self.0[axis]
    }
}

impl IndexMut<usize> for Cell {
    #[inline(always)]
    fn index_mut(&mut self, axis: usize) -> &mut Enclosure {
        &mut self.0[axis]
    }
}

/// A position-free setup's rule, on cells.
pub(super) struct Machine {
    rule: Lifted<Enclosure>,
    /// The rule's own parts of state, without the step count.
    pub parts: Vec<Part>,
}

impl Machine {
    /// Or why relay proofs do not cover this setup.
    pub fn of(setup: &Setup) -> Result<Self, String> {
        let rule = setup.as_rule().ok_or(NOT_A_RULE)?.on_intervals();
        if !setup.abilities().position_free {
            return Err("its steps depend on where the parameters are, as with weight decay or \
                        averaging, and proofs do not follow position from link to link"
                .to_owned());
        }
        let (count, most) = (rule.start().len(), AXES - FIRST_PART);
        if count > most {
            return Err(format!("its state has {count} parts, and proofs take at most {most}"));
        }
        if !rule.start().iter().all(|part| part.is_finite()) {
            return Err("its fresh state is not finite".to_owned());
        }
        Ok(Self { parts: setup.parts(1).into_iter().take(count).collect(), rule })
    }

    #[inline(always)]
    pub fn part_axes(&self) -> Range<usize> {
        FIRST_PART..FIRST_PART + self.parts.len()
    }

    /// Whether an axis holds a part that remembers gradients.
    pub fn is_memory(&self, axis: usize) -> bool {
        self.part_axes().contains(&axis) && !self.parts[axis - FIRST_PART].counter
    }

    pub fn fresh(&self) -> Cell {
        Cell::new(0.0.into(), self.rule.start().iter().map(|&part| part.into()))
    }

    /// The cell after one step, unless its position or state may have turned non-finite.
    #[inline(always)]
    pub fn step(&self, cell: &Cell, gradient: Enclosure) -> Option<Cell> {
        let (next, change) = self.update(cell, gradient)?;
        let x = cell[POSITION] + change;
        x.is_finite().then(|| next.with(POSITION, x))
    }

    /// The states after one step at any position, unless they may have turned non-finite.
    pub fn step_anywhere(&self, cell: &Cell, gradient: Enclosure) -> Option<Cell> {
        let (next, _) = self.update(&cell.with(POSITION, Enclosure::FINITE), gradient)?;
        Some(next.with(POSITION, 0.0.into()))
    }

    #[inline(always)]
    pub fn scored(&self, cell: &Cell) -> Enclosure {
        self.rule.scored(&cell.0[FIRST_PART..], cell[POSITION], cell[CLOCK])
    }

    #[inline(always)]
    fn update(&self, cell: &Cell, gradient: Enclosure) -> Option<(Cell, Enclosure)> {
        let (x, t) = (cell[POSITION], cell[CLOCK] + 1.0.into());
        let mut next = cell.with(CLOCK, t);
        let change = self.rule.step(&mut next.0[FIRST_PART..], x, gradient, t);
        next.0[self.part_axes()].iter().all(|part| part.is_finite()).then_some((next, change))
    }
}

pub(super) const NOT_A_RULE: &str =
    "it is not written as a Rust `Rule`, and only a rule can be run on anything but floats";
