//! Pictures of the long run under chaining. A state is drawn by its first part and its last.

use itertools::Itertools;

use super::Figure;
use super::words::label;
use crate::attractor::{LongRun, StateCell, StateGraph};
use crate::certificate::Evidence;
use crate::chain::Kind;
use crate::report::chart::{Axis, Cell, Chart, Ink, Point};

const MOST_PATHS: usize = 4;
const PATH_POINTS: usize = 300;
/// How many of the commonest moves get an arrow.
const MOST_ARROWS: usize = 120;

pub(super) fn figures(long_run: &LongRun, evidence: &[Evidence]) -> Vec<Figure> {
    let mut figures = Vec::from_iter(scores(long_run));
    let Some(graph) = long_run.graph.as_ref() else { return figures };
    if !long_run.parts.is_empty() && !graph.cells.is_empty() {
        // A part that the setup's values switch off stays at 0, and would waste an axis.
        let last = long_run.scales.iter().rposition(|scale| scale.typical > 0.0).unwrap_or(0);
        let plane = Plane { long_run, graph, last };
        figures.push(plane.density(evidence));
        figures.push(if plane.last == 0 { plane.transitions() } else { plane.arrows() });
    }
    figures
}

fn scores(long_run: &LongRun) -> Option<Figure> {
    let (scores, fresh) = (&long_run.scores_by_link, long_run.fresh?);
    let quartiles = scores.iter().map(|at| [at.link as f64, at.lower_quartile, at.upper_quartile]);
    let medians = scores.iter().map(|at| [at.link as f64, at.typical.median_score]);
    let chart = Chart::new(
        "Score against chain length",
        Axis::log("place in the chain"),
        Axis::linear("score"),
    )
    .band("middle half", Ink::Series(0), quartiles)
    .horizontal("", Ink::Muted, 0.0)
    .horizontal("fresh median", Ink::Text, fresh.median_score)
    .line("median", Ink::Series(0), medians);
    Some(Figure { chart, caption: "What a test scores when so many have come before it." })
}

struct Plane<'a> {
    long_run: &'a LongRun,
    graph: &'a StateGraph,
    last: usize,
}

impl Plane<'_> {
    fn axis(&self, part: usize, when: &str) -> Axis {
        let name = format!("{}{when}", self.long_run.parts[part]);
        Axis::signed_log(name, self.long_run.scales[part].unit)
    }

    fn place(&self, readings: &[f64]) -> Point {
        [readings[0], readings[self.last]]
    }

    /// The cell around 0 is cut there for a part that was never negative.
    fn corner(&self, cell: &StateCell, side: usize) -> Point {
        [0, self.last].map(|part| match self.long_run.scales[part].signed {
            true => cell.corners[side][part],
            false => cell.corners[side][part].max(0.0),
        })
    }

    /// The counterexamples of the same pool, each with its readings step by step.
    fn paths(&self, evidence: &[Evidence]) -> Vec<(String, Vec<Point>)> {
        let path = |evidence: &Evidence| {
            let chain = &evidence.finding.counterexample.chain;
            let fits = evidence.pool == self.long_run.pool
                && chain.failure.kind() == Kind::Relay
                && chain.dims() == self.long_run.dims
                && !evidence.moments.is_empty();
            fits.then(|| {
                let readings = self.long_run.readings.along(&evidence.moments, &chain.links);
                let place = |(step, readings): (usize, &Vec<f64>)| match self.last {
                    0 => [readings[0], step as f64],
                    _ => self.place(readings),
                };
                let some =
                    readings.iter().enumerate().step_by(readings.len().div_ceil(PATH_POINTS));
                (evidence.name.clone(), some.map(place).collect())
            })
        };
        evidence.iter().filter_map(path).take(MOST_PATHS).collect()
    }

    fn density(&self, evidence: &[Evidence]) -> Figure {
        let paths = self.paths(evidence);
        // Cells that differ only in the parts that are not drawn lie on top of each other.
        let key = |cell: &&StateCell| self.place(&cell.point).map(f64::to_bits);
        let piles = self.graph.cells.iter().sorted_by_key(key).chunk_by(key);
        let piles = piles.into_iter().map(|(_, pile)| pile.collect_vec()).collect_vec();
        let visits = |pile: &Vec<&StateCell>| pile.iter().map(|at| at.visits as f64).sum::<f64>();
        let (most, all) = (piles.iter().map(visits).fold(1.0, f64::max), piles.iter().map(visits));
        let all: f64 = all.sum();
        let steps = paths.iter().flat_map(|(_, path)| path).map(|at| at[1]).reduce(f64::max);
        let cell = |pile: &Vec<&StateCell>| {
            let [from, to] = [0, 1].map(|side| self.corner(pile[0], side));
            let strength = 0.06 + 0.74 * (visits(pile) / most).sqrt();
            let top = steps.unwrap_or(visits(pile) / all);
            match self.last {
                0 => Cell { from: [from[0], 0.0], to: [to[0], top], strength },
                _ => Cell { from, to, strength },
            }
        };
        let up = match (self.last, steps) {
            (0, None) => Axis::linear("share of the time"),
            (0, Some(_)) => Axis::linear("step of the counterexample"),
            _ => self.axis(self.last, ""),
        };
        let mut chart = Chart::new("State density", self.axis(0, ""), up);
        chart = chart.cells("random chains", Ink::Series(0), piles.iter().map(cell));
        for ((name, path), ink) in paths.iter().zip((1..).map(Ink::Series)) {
            chart = chart.line(name, ink, path.clone()).points("", ink, path.last().copied());
        }
        let caption = match paths.is_empty() {
            true => "Where the state lies between tests. Stronger cells are visited more.",
            false => {
                "Where the state lies between tests. Each line is a counterexample's path, which ends in a dot."
            }
        };
        Figure { chart, caption }
    }

    fn arrows(&self) -> Figure {
        let StateGraph { cells, moves, .. } = self.graph;
        let count = |&(from, _, chance): &(usize, usize, f64)| chance * cells[from].visits as f64;
        let ends = |&(from, to, _): &(usize, usize, f64)| {
            [from, to].map(|cell| self.place(&cells[cell].point))
        };
        let commonest = moves.iter().sorted_by(|a, b| count(b).total_cmp(&count(a)));
        let arrows = commonest.map(ends).filter(|[from, to]| from != to).take(MOST_ARROWS);
        let mut chart = Chart::new("State graph", self.axis(0, ""), self.axis(self.last, ""));
        chart = chart.arrows("commonest moves", Ink::Muted, arrows);
        for (attractor, name, ink) in self.regions() {
            let own = cells.iter().filter(|cell| cell.attractor == attractor);
            chart = chart.points(&name, ink, own.map(|cell| self.place(&cell.point)));
        }
        let caption = "Each dot is a region of states, and each arrow a move made during one test.";
        Figure { chart, caption }
    }

    /// The graph of a state with one part, as a matrix.
    fn transitions(&self) -> Figure {
        let StateGraph { cells, moves, .. } = self.graph;
        let cell = |&(before, after, chance): &(usize, usize, f64)| {
            let corner =
                |side: usize| [before, after].map(|cell| self.corner(&cells[cell], side)[0]);
            Cell { from: corner(0), to: corner(1), strength: 0.06 + 0.9 * chance.sqrt() }
        };
        let [across, up] = [" before a test", " after it"].map(|when| self.axis(0, when));
        let mut chart = Chart::new("State graph", across, up);
        for (attractor, name, ink) in self.regions() {
            let own = moves.iter().filter(|&&(from, ..)| cells[from].attractor == attractor);
            chart = chart.cells(&name, ink, own.map(cell));
        }
        let caption =
            "Each box is a move between two regions of states. Stronger ones are likelier.";
        Figure { chart, caption }
    }

    /// The cells' attractors, each with its name and ink, after the cells that have none.
    fn regions(&self) -> impl Iterator<Item = (Option<usize>, String, Ink)> {
        let attractors = self.graph.cells.iter().map(|cell| cell.attractor).sorted().dedup();
        attractors.map(|attractor| match attractor {
            None => (None, "in no attractor".to_owned(), Ink::Series(1)),
            Some(index) => {
                let name = label(index, &self.long_run.attractors[index]);
                (attractor, name, Ink::Series([0, 2, 3, 4, 5][index % 5]))
            }
        })
    }
}
