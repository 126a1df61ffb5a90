//! Splits the states into cases, until one test passes from each.

use itertools::Itertools;

use crate::limits;
use crate::numeric::enclosure::Enclosure;
use crate::proof::cell::{CLOCK, Cell, Machine, POSITION};
use crate::proof::check::{Outcome, Probe, sides};
use crate::proof::file::Case;

const MOST_SLICES: usize = 2_048;
/// Near a minimum, slices of position help only once there are many, which trying one doubling at a
/// time cannot see. So a test that needs many cases is given more slices, up to a bound.
const CASES_A_SLICE: usize = 8;
const MOST_FORCED_SLICES: usize = 64;
/// Added to a refinement's cost for each time that it was used, so that none is used for ever.
const WEAR: f64 = 0.02;

/// What the searches on all tests share.
pub(super) struct Ground<'a> {
    pub machine: &'a Machine,
    pub gradients: Enclosure,
    /// On each axis, the size below which differences hardly matter.
    pub grain: &'a [f64],
}

/// A set of states from which the test is not yet known to pass.
struct Open {
    /// Its place in the tree: whether it lies above each cut.
    path: Vec<bool>,
    cells: Vec<Cell>,
    slices: Vec<usize>,
    /// How often each axis has been cut.
    cuts: Vec<u32>,
    spill: f64,
}

pub(super) enum Halt {
    /// A run from this one state fails, so no finer cases can help.
    Fails(Box<Cell>),
    /// A run from one state meets a gradient that the states do not allow for.
    Steeper(Enclosure),
    TooFine,
}

enum Refinement {
    Cut { axis: usize, at: f64, spills: [f64; 2] },
    Slice { axis: usize, spill: f64 },
}

/// The search on one test, which can be paused.
pub(super) struct Tree<'a> {
    ground: &'a Ground<'a>,
    pub probe: &'a Probe,
    open: Vec<Open>,
    settled: Vec<(Vec<bool>, Case)>,
    pub work: usize,
}

impl<'a> Tree<'a> {
    pub fn new(ground: &'a Ground, probe: &'a Probe, cells: &[Cell]) -> Self {
        let mut tree = Self { ground, probe, open: Vec::new(), settled: Vec::new(), work: 0 };
        let axes = ground.machine.part_axes().end;
        let (slices, cuts) = (vec![1; axes], vec![0; axes]);
        let spill = tree.spill(Cell::hull_of(cells.iter().copied()), &slices);
        tree.add(Open { path: Vec::new(), cells: Vec::new(), slices, cuts, spill });
        tree
    }

    pub fn is_done(&self) -> bool {
        self.open.is_empty()
    }

    /// Refines the worst cases first, until none is left or `work` is done. `all` is every state.
    pub fn grow(&mut self, all: &[Cell], work: usize) -> Result<(), Halt> {
        let until = self.work + work;
        while self.work < until
            && let Some(mut open) = self.open.pop()
        {
            // The root's cells are copied only now, since most roots never need them.
            if open.path.is_empty() {
                open.cells = all.to_vec();
            }
            let least = (self.settled.len() / CASES_A_SLICE).min(MOST_FORCED_SLICES);
            if open.slices[POSITION] < least && self.may_double(&open.slices) {
                while open.slices[POSITION] < least && self.may_double(&open.slices) {
                    open.slices[POSITION] *= 2;
                }
                let spill = self.spill(Cell::hull_of(open.cells.iter().copied()), &open.slices);
                self.add(Open { spill, ..open });
                continue;
            }
            self.try_one_state(&open.cells[open.cells.len() / 2])?;
            match self.best_refinement(&open).ok_or(Halt::TooFine)? {
                Refinement::Slice { axis, spill } => {
                    open.slices[axis] *= 2;
                    self.add(Open { spill, ..open });
                }
                Refinement::Cut { axis, at, spills } => {
                    open.cuts[axis] += 1;
                    let sides =
                        sides(&open.cells, axis, at).into_iter().zip(spills).zip([false, true]);
                    for ((cells, spill), above) in sides.sorted_by(|a, b| a.0.1.total_cmp(&b.0.1)) {
                        let path = [&open.path[..], &[above]].concat();
                        let (slices, cuts) = (open.slices.clone(), open.cuts.clone());
                        self.add(Open { path, cells, slices, cuts, spill });
                    }
                    self.settled.push((open.path, Case::Cut(axis, at)));
                }
            }
        }
        Ok(())
    }

    /// In the order that the checker reads them.
    pub fn into_cases(self) -> Vec<Case> {
        self.settled.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).map(|(_, case)| case).collect()
    }

    fn add(&mut self, mut open: Open) {
        if open.spill > 0.0 {
            return self.open.push(open);
        }
        open.slices
            .truncate(open.slices.iter().rposition(|&count| count > 1).map_or(0, |at| at + 1));
        self.settled.push((open.path, Case::Run(open.slices)));
    }

    fn run(&mut self, states: &Cell, slices: &[usize]) -> Outcome {
        let outcome = self.probe.run(self.ground.machine, states, slices);
        self.work += outcome.work;
        outcome
    }

    fn try_one_state(&mut self, cell: &Cell) -> Result<(), Halt> {
        let state = cell.point(|_, range| range.middle());
        match self.run(&state, &[]) {
            outcome if outcome.passes(self.ground.gradients) => Ok(()),
            outcome if outcome.passes(Enclosure::FINITE) => Err(Halt::Steeper(outcome.gradients)),
            _ => Err(Halt::Fails(state.into())),
        }
    }

    /// How far the runs are from passing, which is 0 only if they do.
    fn spill(&mut self, states: Option<Cell>, slices: &[usize]) -> f64 {
        let Some(states) = states else { return 0.0 };
        let (outcome, allowed) = (self.run(&states, slices), self.ground.gradients);
        if outcome.passes(allowed) {
            return 0.0;
        }
        let width = outcome.positions.width();
        let spill = match outcome.lost_at {
            Some(step) => {
                (1.0 + width)
                    * libm::exp2(20.0 + 100.0 * (1.0 - step as f64 / self.probe.steps as f64))
            }
            None => {
                let steeper = libm::log(outcome.gradients.hull(allowed).width() / allowed.width());
                length_of_union(outcome.failing) + width * steeper
            }
        };
        spill.clamp(1e-300, 1e300)
    }

    fn may_double(&self, slices: &[usize]) -> bool {
        let doubled = 2 * slices.iter().product::<usize>();
        doubled <= MOST_SLICES && doubled * self.probe.steps <= limits::PROOF_SLICES.most
    }

    fn best_refinement(&mut self, open: &Open) -> Option<Refinement> {
        let hull = Cell::hull_of(open.cells.iter().copied())?;
        let mut options = Vec::new();
        for axis in 0..open.slices.len() {
            let slices = open.slices.iter().product::<usize>();
            let is_memory = self.ground.machine.is_memory(axis);
            let may_slice = self.may_double(&open.slices)
                && (axis == POSITION || (is_memory && !hull[axis].is_point() && slices > 1));
            if may_slice {
                let mut finer = open.slices.clone();
                finer[axis] *= 2;
                let spill = self.spill(Some(hull), &finer);
                options.push((spill, finer[axis].ilog2(), Refinement::Slice { axis, spill }));
            }
            if !hull[axis].is_point() && open.path.len() < limits::PROOF_DEPTH.most {
                let at = cut_point(axis, hull[axis], self.ground.grain[axis]);
                self.work += open.cells.len() / 2;
                let side = |side: usize| {
                    Cell::hull_of(open.cells.iter().filter_map(|cell| cell.cut(axis, at)[side]))
                };
                let spills = [0, 1].map(|index| self.spill(side(index), &open.slices));
                options.push((
                    spills[0].midpoint(spills[1]),
                    open.cuts[axis],
                    Refinement::Cut { axis, at, spills },
                ));
            }
        }
        let cost = |&(spill, uses, _): &(f64, u32, Refinement)| {
            let idle = if spill == open.spill { 1.0 } else { 0.0 };
            spill / open.spill + idle + if spill > 0.0 { WEAR * f64::from(uses) } else { 0.0 }
        };
        options.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).map(|option| option.2)
    }
}

/// At 0 if the range has both signs, and else halfway on a log scale.
fn cut_point(axis: usize, range: Enclosure, grain: f64) -> f64 {
    if axis == CLOCK {
        return range.middle().min(4.0 * range.low + 3.0).floor().min(range.high - 1.0);
    }
    if range.low < 0.0 && range.high > 0.0 {
        return 0.0;
    }
    let [near, far] =
        if range.high > 0.0 { [range.low, range.high] } else { [-range.high, -range.low] };
    let size = near.max(grain.min(far / 4.0)).sqrt() * far.sqrt();
    let at = if range.high > 0.0 { size } else { -size };
    let short = crate::numeric::text::rounded(at, 3);
    [short, at].into_iter().find(|at| (range.low..range.high).contains(at)).unwrap_or(range.low)
}

fn length_of_union(ranges: Vec<Enclosure>) -> f64 {
    let sorted = ranges.into_iter().sorted_by(|a, b| a.low.total_cmp(&b.low));
    let joined = sorted.coalesce(|a, b| if b.low <= a.high { Ok(a.hull(b)) } else { Err((a, b)) });
    joined.map(Enclosure::width).sum()
}
