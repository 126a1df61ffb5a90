//! Charts as SVG, which take their colours from the page around them or stand alone.

mod axis;
mod layers;
mod svg;
mod text;

pub(crate) use axis::Axis;
pub(crate) use svg::figure;
pub(crate) use text::{fitted, text_width};

use std::fmt::{self, Display, Formatter};

use super::palette::Palette;
use crate::Colour;

pub(crate) type Point = [f64; 2];

/// What something is drawn in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ink {
    /// One of six hues that are easy to tell apart. Higher numbers go round again.
    Series(usize),
    Colour(Colour),
    Text,
    Muted,
    Rule,
    Paper,
}

/// The attributes that set `currentColor`. A page recolours it by its class, and a file on its own
/// needs no CSS, which converters to PDF read badly.
impl Display for Ink {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        const SERIES: [&str; 6] =
            ["#0072b2", "#d55e00", "#009e73", "#b8569a", "#b98300", "#4aa3d8"];
        let (class, hex) = match *self {
            Self::Series(index) => (format!("series-{}", index % 6), SERIES[index % 6].into()),
            Self::Colour(colour) => (colour.to_string(), Palette::Paper.hex(colour)),
            Self::Text => ("ink".into(), "#1c2128".into()),
            Self::Muted => ("faint".into(), "#5d6673".into()),
            Self::Rule => ("rule".into(), "#dadfe5".into()),
            Self::Paper => ("paper".into(), "#ffffff".into()),
        };
        write!(out, "class='{class}' color='{hex}'")
    }
}

/// A rectangle between two corners.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    pub from: Point,
    pub to: Point,
    /// Its opacity, from 0 to 1.
    pub strength: f64,
}

#[derive(Clone, Debug)]
enum Mark {
    Line {
        points: Vec<Point>,
        dashed: bool,
    },
    Points(Vec<Point>),
    /// The corners of a filled outline.
    Band(Vec<Point>),
    Strokes {
        ends: Vec<[Point; 2]>,
        arrows: bool,
    },
    Cells(Vec<Cell>),
    Horizontal(f64),
    Vertical(f64),
}

#[derive(Clone, Debug)]
struct Layer {
    label: String,
    ink: Ink,
    mark: Mark,
}

/// Layers are drawn in the order given, and those with a label are in the legend. A NaN breaks a
/// line and drops a point. What is off the scale is a triangle on the edge.
///
/// It prints as an `<svg>` element with all text escaped, so a template may mark it `|safe`.
#[derive(Clone, Debug)]
pub(crate) struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    height: f64,
    layers: Vec<Layer>,
}

impl Chart {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, height: 220.0, layers: Vec::new() }
    }

    /// For a picture of a plane.
    pub fn square(self) -> Self {
        Self { height: 320.0, ..self }
    }

    /// For a figure of many charts, which must fit on a page.
    pub fn low(self) -> Self {
        Self { height: 150.0, ..self }
    }

    fn with(mut self, label: &str, ink: Ink, mark: Mark) -> Self {
        self.layers.push(Layer { label: label.to_owned(), ink, mark });
        self
    }

    pub fn line(self, label: &str, ink: Ink, points: impl IntoIterator<Item = Point>) -> Self {
        self.with(label, ink, Mark::Line { points: Vec::from_iter(points), dashed: false })
    }

    pub fn dashed(self, label: &str, ink: Ink, points: impl IntoIterator<Item = Point>) -> Self {
        self.with(label, ink, Mark::Line { points: Vec::from_iter(points), dashed: true })
    }

    pub fn points(self, label: &str, ink: Ink, points: impl IntoIterator<Item = Point>) -> Self {
        self.with(label, ink, Mark::Points(Vec::from_iter(points)))
    }

    /// Shades between a low and a high y, given as `[x, low, high]`.
    pub fn band(self, label: &str, ink: Ink, spans: impl IntoIterator<Item = [f64; 3]>) -> Self {
        let spans = Vec::from_iter(spans);
        let lower = spans.iter().map(|&[x, low, _]| [x, low]);
        let upper = spans.iter().rev().map(|&[x, _, high]| [x, high]);
        self.with(label, ink, Mark::Band(lower.chain(upper).collect()))
    }

    /// A line in a band, from each x and its `[middle, low, high]`. One without an x is a level line.
    pub fn with_intervals(self, label: &str, ink: Ink, points: &[(Option<f64>, [f64; 3])]) -> Self {
        if let [(None, [level, ..])] = *points {
            return self.horizontal(label, ink, level);
        }
        let placed = || points.iter().filter_map(|&(x, numbers)| Some((x?, numbers)));
        let middles = || placed().map(|(x, [middle, ..])| [x, middle]);
        let spans = placed().map(|(x, [_, low, high])| [x, low, high]);
        self.band("", ink, spans).line(label, ink, middles()).points("", ink, middles())
    }

    /// Says in the legend what the bands of [`Self::with_intervals`] span.
    pub fn bands_are(self, label: &str) -> Self {
        self.band(label, Ink::Muted, [])
    }

    /// Thin separate lines, such as the pieces of contours.
    pub fn strokes(
        self,
        label: &str,
        ink: Ink,
        ends: impl IntoIterator<Item = [Point; 2]>,
    ) -> Self {
        self.with(label, ink, Mark::Strokes { ends: Vec::from_iter(ends), arrows: false })
    }

    /// Each from its first point to its second.
    pub fn arrows(self, label: &str, ink: Ink, ends: impl IntoIterator<Item = [Point; 2]>) -> Self {
        self.with(label, ink, Mark::Strokes { ends: Vec::from_iter(ends), arrows: true })
    }

    pub fn cells(self, label: &str, ink: Ink, cells: impl IntoIterator<Item = Cell>) -> Self {
        self.with(label, ink, Mark::Cells(Vec::from_iter(cells)))
    }

    /// A line across the chart.
    pub fn horizontal(self, label: &str, ink: Ink, y: f64) -> Self {
        self.with(label, ink, Mark::Horizontal(y))
    }

    /// A line up the chart, with its label beside it and not in the legend.
    pub fn vertical(self, label: &str, ink: Ink, x: f64) -> Self {
        self.with(label, ink, Mark::Vertical(x))
    }
}

impl Mark {
    /// What the axes have to cover.
    fn extent(&self) -> Vec<Point> {
        match self {
            Self::Line { points, .. } | Self::Points(points) | Self::Band(points) => points.clone(),
            Self::Strokes { ends, .. } => ends.as_flattened().to_vec(),
            Self::Cells(cells) => cells.iter().flat_map(|cell| [cell.from, cell.to]).collect(),
            Self::Horizontal(y) => vec![[f64::NAN, *y]],
            Self::Vertical(x) => vec![[*x, f64::NAN]],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_numbers_on_any_axis_give_finite_coordinates() {
        let inf = f64::INFINITY;
        let sets: [&[f64]; 6] = [
            &[],
            &[0.0],
            &[f64::NAN, inf, -inf],
            &[f64::MAX, f64::MIN, 1.0, inf, f64::NAN],
            &[5e-324, 1e-323],
            &[1.0, 1.0 + f64::EPSILON],
        ];
        let axes = [Axis::linear(""), Axis::log(""), Axis::signed_log("", 1e-3)];
        for (numbers, axis) in itertools::iproduct!(sets, axes) {
            let points = || numbers.iter().map(|&number| [number, number]);
            let svg = Chart::new("", axis.clone(), axis)
                .line("a", Ink::Text, points())
                .points("b", Ink::Text, points())
                .band("c", Ink::Text, points().map(|[x, y]| [x, -y, y]))
                .arrows("d", Ink::Text, points().map(|point| [[1.0, 1.0], point]))
                .cells("e", Ink::Text, points().map(|to| Cell { from: to, to, strength: to[0] }))
                .horizontal("f", Ink::Text, f64::NAN)
                .to_string();
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        }
    }

    #[test]
    fn labels_stay_text() {
        let text = "<script>&\"";
        let chart = Chart::new(text, Axis::linear(text), Axis::log(text))
            .line(text, Ink::Text, [[0.0, 1.0]])
            .vertical(text, Ink::Text, 0.0);
        assert!(!chart.to_string().contains("<script"));
    }

    #[test]
    fn wide_letters_get_more_room_in_the_legend() {
        let second_entry = |first: &str| {
            let chart = Chart::new("", Axis::linear(""), Axis::linear(""));
            let svg = chart.line(first, Ink::Text, []).line("next", Ink::Text, []).to_string();
            let (_, entry) = svg.rsplit_once("<text x='").unwrap();
            entry.split_once('\'').unwrap().0.parse::<f64>().unwrap()
        };
        assert!(second_entry("momentum") > second_entry("adadelta") + 15.0);
    }

    #[test]
    fn a_value_past_the_cap_is_a_triangle_with_a_key() {
        let drawn = |loss| {
            let chart = Chart::new("", Axis::linear(""), Axis::linear("").capped(0.0, 4.0));
            let svg = chart.points("", Ink::Text, [[0.0, 1.0], [1.0, loss]]).to_string();
            (svg.matches("<circle").count(), svg.contains("off the scale"))
        };
        assert_eq!([drawn(3.9), drawn(59_100.0)], [(2, false), (1, true)]);
    }

    #[test]
    fn an_interval_at_a_single_x_is_a_bar() {
        let has_bar = |xs: &[f64]| {
            let points = Vec::from_iter(xs.iter().map(|&x| (Some(x), [2.0, 1.0, 3.0])));
            let chart = Chart::new("", Axis::linear(""), Axis::linear(""));
            let svg = chart.with_intervals("", Ink::Text, &points).to_string();
            svg.contains("opacity='0.2' stroke=")
        };
        assert!(has_bar(&[1.0]) && !has_bar(&[1.0, 2.0]));
    }

    #[test]
    fn ticks_are_round_numbers() {
        let ticks = |axis: Axis| axis.fit([].into_iter(), [0.0, 300.0]).ticks(60.0);
        assert_eq!(ticks(Axis::linear("").within(0.0, 0.7)), [0.0, 0.2, 0.4, 0.6]);
        assert_eq!(ticks(Axis::log("").within(1e-6, 10.0)), [1e-6, 1e-4, 1e-2, 1.0]);
    }
}
