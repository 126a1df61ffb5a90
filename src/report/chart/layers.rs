//! Draws a chart's layers in its plotting area.

use std::fmt::{self, Formatter};

use itertools::Itertools;

use super::axis::Ruler;
use super::text::{fitted, text_width};
use super::{Ink, Layer, Mark, Point};

pub(super) const LEFT: f64 = 64.0;
pub(super) const TOP: f64 = 12.0;
pub(super) const DOTTED: &str = "stroke-dasharray='2 3'";

/// The plotting area.
pub(super) struct Frame<'a> {
    pub x: Ruler<'a>,
    pub y: Ruler<'a>,
    pub right: f64,
    pub bottom: f64,
}

pub(super) fn triangle([x, y]: Point, points_up: bool) -> String {
    let rise = if points_up { 4.0 } else { -4.0 };
    format!("<path d='M{x:.1} {:.1}l4.5 {}h-9z' fill='currentColor'/>", y - rise, 2.0 * rise)
}

fn is_drawn(point: &Point) -> bool {
    !point[0].is_nan() && !point[1].is_nan()
}

impl Frame<'_> {
    fn pixel(&self, [x, y]: Point) -> Point {
        [self.x.pixel(x), self.y.pixel(y)]
    }

    fn pixel_within(&self, [x, y]: Point) -> Point {
        [self.x.pixel_within(x), self.y.pixel_within(y)]
    }

    fn path(&self, points: &[Point]) -> String {
        let stretch = |points: &[Point]| {
            let pixels = points.iter().map(|&point| self.pixel(point));
            format!("M{}", pixels.map(|[x, y]| format!("{x:.1} {y:.1}")).dedup().join(" "))
        };
        let stretches = points.split(|point| !is_drawn(point));
        stretches.filter(|points| !points.is_empty()).map(stretch).collect()
    }

    fn arrow_head(&self, ends: [Point; 2]) -> String {
        let [[from_x, from_y], [x, y]] = ends.map(|end| self.pixel(end));
        let length = libm::hypot(x - from_x, y - from_y);
        if length.is_nan() || length < 1.0 {
            return String::new();
        }
        let [dx, dy] = [x - from_x, y - from_y].map(|side| side / length * length.min(8.0) / 2.0);
        let [left, right] =
            [0.5, -0.5].map(|side| format!("{:.1} {:.1}", x - dx + side * dy, y - dy - side * dx));
        format!("M{left} {x:.1} {y:.1} {right}")
    }

    /// Each point that lies above or below the axis, or the first of each such stretch of a line.
    pub fn off_scale(&self, mark: &Mark) -> Vec<Point> {
        let is_off = |point: &Point| is_drawn(point) && !self.y.covers(point[1]);
        match mark {
            Mark::Points(points) => points.iter().copied().filter(is_off).collect(),
            Mark::Line { points, .. } => {
                let stretches = points.chunk_by(|a, b| is_off(a) == is_off(b));
                stretches.map(|stretch| stretch[0]).filter(is_off).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn write_layer(
        &self,
        out: &mut Formatter,
        Layer { label, ink, mark }: &Layer,
    ) -> fmt::Result {
        let stroke = |path: &str, style: &str| {
            format!(
                "<path d='{path}' fill='none' stroke-linejoin='round' stroke='currentColor' {style}/>"
            )
        };
        let drawing = match mark {
            Mark::Line { points, dashed } => {
                let dashes = if *dashed { "5 4" } else { "none" };
                stroke(
                    &self.path(points),
                    &format!("stroke-width='1.8' stroke-dasharray='{dashes}'"),
                )
            }
            Mark::Points(points) => {
                let radius = if points.len() > 200 { 1.3 } else { 2.8 };
                let dot = |&point: &Point| {
                    let [x, y] = self.pixel_within(point);
                    let hollow = if self.x.covers(point[0]) { "" } else { " fill-opacity='0'" };
                    format!("<circle cx='{x:.1}' cy='{y:.1}' r='{radius}'{hollow}/>")
                };
                let dots = points.iter().filter(|point| is_drawn(point) && self.y.covers(point[1]));
                format!("<g stroke='currentColor'>{}</g>", dots.map(dot).unique().format(""))
            }
            Mark::Band(corners) => {
                let path = self.path(&corners.iter().copied().filter(is_drawn).collect_vec());
                // At a single x a band has no width of its own.
                let bar = if corners.len() == 2 {
                    " stroke='currentColor' stroke-width='14'"
                } else {
                    ""
                };
                format!("<path d='{path}' opacity='0.2'{bar}/>")
            }
            Mark::Strokes { ends, arrows } => {
                let head = |ends| if *arrows { self.arrow_head(ends) } else { String::new() };
                stroke(&ends.iter().map(|ends| self.path(ends) + &head(*ends)).join(""), "")
            }
            Mark::Cells(cells) => {
                let drawn = cells.iter().filter(|cell| {
                    is_drawn(&cell.from) && is_drawn(&cell.to) && cell.strength > 0.0
                });
                let rectangles = drawn.map(|cell| {
                    let [[x, y], [to_x, to_y]] = [cell.from, cell.to].map(|at| self.pixel_within(at));
                    let opacity = cell.strength.min(1.0);
                    format!("<path d='M{x:.1} {y:.1}H{to_x:.1}V{to_y:.1}H{x:.1}' opacity='{opacity:.2}'/>")
                });
                format!("<g shape-rendering='crispEdges'>{}</g>", rectangles.format(""))
            }
            &Mark::Horizontal(y) if self.y.covers(y) => {
                stroke(&format!("M{LEFT} {:.1}H{}", self.y.pixel(y), self.right), DOTTED)
            }
            &Mark::Vertical(x) if self.x.covers(x) => {
                let x = self.x.pixel(x);
                let fits = x + text_width(label) < self.right;
                let (beside, anchor) = if fits { (x + 4.0, "start") } else { (x - 4.0, "end") };
                format!(
                    "{}<text x='{beside:.1}' y='{}' text-anchor='{anchor}' font-size='11'>{}</text>",
                    stroke(&format!("M{x:.1} {TOP}V{}", self.bottom), DOTTED),
                    TOP + 12.0,
                    fitted(label, self.right),
                )
            }
            Mark::Horizontal(_) | Mark::Vertical(_) => String::new(),
        };
        let edges = self.off_scale(mark).into_iter().map(|point| self.pixel_within(point));
        // Each series stands a little further in, so that none hides another.
        let inset = if let Ink::Series(index) = ink { 4.0 * (index % 6) as f64 } else { 0.0 };
        let cap = |[x, y]: Point| match y < TOP + 1.0 {
            true => triangle([x, y + inset], true),
            false => triangle([x, y - inset], false),
        };
        let caps = edges.map(cap).unique().join("");
        write!(out, "<g fill='currentColor' {ink}>{drawing}{caps}</g>")
    }
}
