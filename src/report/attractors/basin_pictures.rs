//! Pictures of the long run on one test.

use itertools::Itertools;

use super::Figure;
use super::words::{MOST_SHOWN, label};
use crate::attractor::{
    Attractor, Basins, Behaviour, Bifurcation, Branch, Destination, Orbit, spans_decades,
};
use crate::landscape::Landscape;
use crate::numeric::text::brief;
use crate::report::chart::{Axis, Chart, Ink, Point};

const DRAWN_OPENINGS: usize = 10;
const CURVE_POINTS: usize = 200;
/// How many points stand for one attractor in a bifurcation diagram.
const BRANCH_POINTS: usize = 32;
const BREAK: Point = [f64::NAN; 2];

pub(super) fn figures(basins: &Basins) -> Vec<Figure> {
    [Some(starts(basins)), phase_portrait(basins), close_up(basins), motion(basins)]
        .into_iter()
        .flatten()
        .collect()
}

fn shown(basins: &Basins) -> impl Iterator<Item = (usize, &Attractor<Orbit>)> {
    basins.attractors.iter().enumerate().take(MOST_SHOWN)
}

fn starts_of(basins: &Basins, attractor: usize) -> impl Iterator<Item = &Destination> {
    let all = basins.starts.iter().chain([&basins.own_start]);
    all.filter(move |start| start.attractor == attractor)
}

fn starts(basins: &Basins) -> Figure {
    let test = &basins.test;
    let place = |x: &[f64]| [x[0], x.get(1).copied().unwrap_or_else(|| test.loss(x))];
    let (mut chart, caption);
    if test.dims() == 1 {
        let firsts = basins.starts.iter().chain([&basins.own_start]).map(|start| start.x[0]);
        let (low, high) = firsts.minmax().into_option().unwrap_or_default();
        let at = |step: usize| place(&[low + (high - low) * step as f64 / CURVE_POINTS as f64]);
        chart = Chart::new("Basins", Axis::linear("start"), Axis::linear("loss"));
        chart = chart.line("", Ink::Muted, (0..=CURVE_POINTS).map(at));
        caption = "Each start lies on the loss, coloured by where it leads.";
    } else {
        let [across, up] = ["first parameter", "second parameter"].map(Axis::linear);
        chart = Chart::new("Basins", across, up);
        caption = "The first two parameters of each start, coloured by where it leads.";
    }
    for (index, attractor) in shown(basins) {
        let places = starts_of(basins, index).map(|start| place(&start.x));
        chart = chart.points(&label(index, attractor), Ink::Series(index), places);
    }
    Figure { chart, caption }
}

fn phase_portrait(basins: &Basins) -> Option<Figure> {
    let staying = shown(basins).filter(|(_, attractor)| attractor.kind != Behaviour::Escape);
    let staying = staying.collect_vec();
    let [across, up] = ["first parameter", "its next move"].map(Axis::linear);
    let mut chart = Chart::new("Phase portrait", across, up);
    for &(index, _) in &staying {
        let starts = starts_of(basins, index).collect_vec();
        let stride = (starts.len() * staying.len()).div_ceil(DRAWN_OPENINGS).max(1);
        let ways = starts.iter().skip(stride.min(starts.len()) / 2).step_by(stride);
        let moves = ways.flat_map(|start| {
            let phases = start.opening.windows(2).map(|pair| [pair[0], pair[1] - pair[0]]);
            phases.tuple_windows().map(|(from, to)| [from, to])
        });
        chart = chart.strokes("first steps", Ink::Muted, moves);
    }
    for &(index, attractor) in &staying {
        let (phases, ink) = (&attractor.detail.phases, Ink::Series(index));
        if attractor.kind == Behaviour::Cycle {
            chart = chart.line("", ink, phases.iter().chain(phases.first()).copied());
        }
        chart = chart.points(&label(index, attractor), ink, phases.iter().copied());
    }
    let caption = "Some runs' first steps, and the motion in which the runs end.";
    (!staying.is_empty()).then_some(Figure { chart, caption })
}

/// The commonest motion that does not repeat, which may be too small to see beside the starts.
fn close_up(basins: &Basins) -> Option<Figure> {
    let (index, cloud) =
        shown(basins).find(|(_, end)| end.kind.is_attractor() && end.period.is_none())?;
    let Orbit { mean, phases, .. } = &cloud.detail;
    let [across, up] = ["first parameter minus its mean", "its next move"].map(Axis::linear);
    let centred = phases.iter().map(|&[x, step]| [x - mean[0], step]);
    let chart = Chart::new("Phase portrait, close up", across, up);
    let chart = chart.points(&label(index, cloud), Ink::Series(index), centred);
    Some(Figure { chart, caption: "A sample of the runs' last steps." })
}

fn motion(basins: &Basins) -> Option<Figure> {
    let bursts = basins.bursts.as_ref()?;
    let chart = Chart::new("Rest and bursts", Axis::log("step"), Axis::log("range in 32 steps"))
        .line("", Ink::Series(0), basins.motions.iter().copied())
        .vertical("median first burst", Ink::Muted, bursts.first_step as f64);
    Some(Figure { chart, caption: "How much the run from the test's own start moves." })
}

pub(super) fn diagrams(bifurcation: &Bifurcation) -> Vec<Figure> {
    let Bifurcation { key, branches, changes, .. } = bifurcation;
    let values = branches.iter().map(|branch| branch.value);
    let (low, high) = values.minmax().into_option().unwrap_or_default();
    let across = if spans_decades(low, high) { Axis::log(key) } else { Axis::linear(key) };
    let of_kind = |kind: Behaviour| {
        let all = branches.iter().flat_map(|at| at.attractors.iter().map(|end| (at.value, end)));
        all.filter(move |(_, attractor)| attractor.kind == kind)
    };
    let mut diagram =
        Chart::new("Bifurcation diagram", across.clone(), Axis::linear("first parameter"));
    for (kind, ink) in [
        (Behaviour::Undecided, Ink::Muted),
        (Behaviour::Irregular, Ink::Series(3)),
        (Behaviour::Stationary, Ink::Series(4)),
        (Behaviour::Cycle, Ink::Series(2)),
        (Behaviour::FixedPoint, Ink::Series(0)),
        (Behaviour::Escape, Ink::Series(1)),
    ] {
        let places = of_kind(kind).flat_map(|(value, Attractor { points, .. })| {
            let firsts = points.iter().map(|point| point[0]);
            let some = firsts.step_by(points.len().div_ceil(BRANCH_POINTS) | 1);
            some.chain(points.is_empty().then_some(f64::INFINITY)).map(move |x| [value, x])
        });
        let places = places.collect_vec();
        if !places.is_empty() {
            diagram = diagram.points(&kind.to_string(), ink, places);
        }
    }
    if let Some(first) = changes.first() {
        diagram = diagram.vertical(&brief(first.value), Ink::Muted, first.value);
    }
    let caption = "Where the runs end at each value. Escapes are drawn on the top edge.";
    let mut figures = vec![Figure { chart: diagram, caption }];

    let exponent = |branch: &Branch| {
        let exponent = branch.attractors[branch.own_start].detail.lyapunov;
        exponent.map_or(BREAK, |exponent| [branch.value, exponent])
    };
    if branches.iter().any(|branch| exponent(branch)[1].is_finite()) {
        let chart = Chart::new("Largest Lyapunov exponent", across, Axis::linear("per step"))
            .horizontal("", Ink::Muted, 0.0)
            .line("", Ink::Series(0), branches.iter().map(exponent))
            .points("", Ink::Series(0), branches.iter().map(exponent));
        let caption = "From the test's own start. Below 0 nearby runs meet, and above 0 they part.";
        figures.push(Figure { chart, caption });
    }
    figures
}
