//! Runs one test from a whole cell of states at once.

use itertools::Itertools;

use crate::engine::LOSS_LIMIT;
use crate::landscape::{Test, TestEnclosure};
use crate::numeric::Real;
use crate::numeric::enclosure::Enclosure;
use crate::proof::cell::{Cell, Machine, POSITION};
use crate::score::STANDARD_STEPS;

/// How often a range of final positions is halved to bound its score.
const SCORE_BISECTIONS: usize = 8;

/// A test, and what every run of it must achieve.
pub(crate) struct Probe {
    pub test: Test,
    pub enclosure: TestEnclosure,
    pub reference: f64,
    pub least_score: f64,
    /// The longest link, and at least the standard length.
    pub steps: usize,
}

/// What is known of all runs from a cell.
pub(crate) struct Outcome {
    /// The first step at which one may blow up.
    pub lost_at: Option<usize>,
    /// Final positions at which the score may be too low.
    pub failing: Vec<Enclosure>,
    /// Holds every gradient that they meet, before any is lost.
    pub gradients: Enclosure,
    /// Holds their last positions, before any is lost.
    pub positions: Enclosure,
    pub work: usize,
}

impl Outcome {
    /// Whether no link blows up or meets a gradient beyond `allowed`, and every probe scores enough.
    pub fn passes(&self, allowed: Enclosure) -> bool {
        self.lost_at.is_none() && self.failing.is_empty() && allowed.contains(self.gradients)
    }
}

impl Probe {
    /// Follows a cloud of cells. Before each step it is cut into so many `slices` along each axis,
    /// and whatever shares a slice is merged.
    pub fn run(&self, machine: &Machine, states: &Cell, slices: &[usize]) -> Outcome {
        let start = Enclosure::from(self.enclosure.start);
        let mut outcome = Outcome {
            lost_at: None,
            failing: Vec::new(),
            gradients: 0.0.into(),
            positions: start,
            work: 0,
        };
        let (mut cloud, mut grid) = (vec![states.with(POSITION, start)], Grid::new(slices));
        for step in 0..=self.steps {
            let Some(hull) = Cell::hull_of(cloud.iter().copied()) else { break };
            outcome.positions = hull[POSITION];
            grid.regroup(&cloud, &hull);
            outcome.work += cloud.len() + grid.merged.len();
            cloud.clear();
            let sound = start.is_finite()
                && grid.merged.iter().all(|cell| {
                    self.may_end(machine, cell, step, &mut outcome)
                        && self.go_on(machine, cell, step, &mut outcome, &mut cloud)
                });
            if !sound {
                return Outcome { lost_at: Some(step), ..outcome };
            }
        }
        outcome
    }

    /// Whether a link that ends here is sure not to blow up. Also scores a probe.
    fn may_end(&self, machine: &Machine, cell: &Cell, step: usize, outcome: &mut Outcome) -> bool {
        let scored = machine.scored(cell);
        if step == STANDARD_STEPS && scored.is_finite() {
            self.score(scored, SCORE_BISECTIONS, outcome);
        }
        scored == cell[POSITION]
            || (scored.is_finite()
                && self
                    .enclosure
                    .over(scored)
                    .all(|patch| self.rise(patch.loss).high <= LOSS_LIMIT))
    }

    /// Adds the cell's successors to `cloud`. Returns false if a run may blow up.
    fn go_on(
        &self,
        machine: &Machine,
        cell: &Cell,
        step: usize,
        outcome: &mut Outcome,
        cloud: &mut Vec<Cell>,
    ) -> bool {
        self.enclosure.over(cell[POSITION]).all(|patch| {
            let rise = self.rise(patch.loss);
            let has_fallen = rise.high < -LOSS_LIMIT;
            if has_fallen || step == self.steps {
                return rise.high <= LOSS_LIMIT;
            }
            if !(rise.high <= LOSS_LIMIT && patch.gradient.is_finite()) {
                return false;
            }
            outcome.gradients = outcome.gradients.hull(patch.gradient);
            let next = machine.step(&cell.with(POSITION, patch.x), patch.gradient);
            next.map(|next| cloud.push(next)).is_some()
        })
    }

    fn rise(&self, loss: Enclosure) -> Enclosure {
        loss - self.enclosure.start_loss.into()
    }

    fn score(&self, x: Enclosure, bisections: usize, outcome: &mut Outcome) {
        for patch in self.enclosure.over(x) {
            outcome.work += 1;
            let score = (-self.rise(patch.loss)).min(LOSS_LIMIT.into()) / self.reference.into();
            if score.low >= self.least_score && score.low > f64::NEG_INFINITY {
                continue;
            }
            if bisections == 0 || score.high < self.least_score {
                outcome.failing.push(patch.x);
                continue;
            }
            let halves = patch.x.cut(patch.x.middle()).into_iter().flatten();
            halves.for_each(|half| self.score(half, bisections - 1, outcome));
        }
    }
}

/// Even slices through a cloud's hull.
struct Grid {
    /// Each axis that is sliced, with the edges between its slices.
    axes: Vec<(usize, Vec<f64>)>,
    /// Where in `merged` each slice's cell is.
    places: Vec<Option<usize>>,
    merged: Vec<Cell>,
}

impl Grid {
    fn new(slices: &[usize]) -> Self {
        let sliced = slices.iter().enumerate().filter(|&(_, &count)| count > 1);
        let axes = sliced.map(|(axis, count)| (axis, vec![0.0; count - 1])).collect_vec();
        let size = axes.iter().map(|(_, edges)| edges.len() + 1).product();
        Self { axes, places: vec![None; size], merged: Vec::new() }
    }

    fn regroup(&mut self, cloud: &[Cell], hull: &Cell) {
        self.merged.clear();
        if self.axes.is_empty() {
            return self.merged.push(*hull);
        }
        self.places.fill(None);
        for (axis, edges) in &mut self.axes {
            let (low, width) = (hull[*axis].low, hull[*axis].width() / (edges.len() + 1) as f64);
            edges.iter_mut().zip(1..).for_each(|(edge, n)| *edge = low + width * f64::from(n));
        }
        cloud.iter().for_each(|cell| self.place(*cell, 0, 0));
    }

    /// Shares a cell out among the slices of the axes from `depth` on.
    fn place(&mut self, mut cell: Cell, depth: usize, slice: usize) {
        let Some(&(axis, ref edges)) = self.axes.get(depth) else {
            match self.places[slice] {
                Some(place) => self.merged[place] = self.merged[place].hull(&cell),
                None => {
                    self.places[slice] = Some(self.merged.len());
                    self.merged.push(cell);
                }
            }
            return;
        };
        let count = edges.len() + 1;
        for index in edges.partition_point(|&edge| edge < cell[axis].low)..count {
            let edge = self.axes[depth].1.get(index).copied().unwrap_or(f64::INFINITY);
            let [below, above] = cell[axis].cut(edge);
            if let Some(below) = below {
                self.place(cell.with(axis, below), depth + 1, slice * count + index);
            }
            let Some(above) = above else { return };
            cell[axis] = above;
        }
    }
}
