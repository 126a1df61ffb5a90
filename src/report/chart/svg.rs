//! Writes a chart out.

use std::fmt::{self, Display, Formatter, Write};

use itertools::Itertools;

use super::axis::Ruler;
use super::text::{fitted, text_width};
use super::{Chart, Ink, Layer, Mark, Point};
use crate::numeric::text::exact;

const LEFT: f64 = 64.0;
const RIGHT: f64 = 16.0;
const TOP: f64 = 30.0;
const BOTTOM: f64 = 44.0;
const LEGEND_LINE: f64 = 18.0;
const BACKGROUND: &str = "<rect width='100%' height='100%' style='fill:var(--paper,#fff)'/>";

/// One SVG document with the charts in rows of `columns`.
pub(crate) fn side_by_side(charts: &[Chart], columns: usize) -> String {
    let (mut body, mut width, mut top) = (String::new(), 0.0_f64, 0.0);
    for row in charts.chunks(columns) {
        let mut left = 0.0;
        for chart in row {
            body += &format!("<g transform='translate({left} {top})'>{chart}</g>");
            left += chart.size[0];
        }
        width = width.max(left);
        top += row.iter().map(Chart::height).fold(0.0, f64::max);
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' class='chart' width='{width}' height='{top}' \
         viewBox='0 0 {width} {top}'>{BACKGROUND}{body}</svg>\n"
    )
}

/// As [`side_by_side`], without the CSS variables that converters to PDF cannot read.
pub(crate) fn for_print(charts: &[Chart], columns: usize) -> String {
    let plain = |rule: &str| match (rule.split_once(":var(--"), rule.split_once(',')) {
        (Some((property @ ("fill" | "stroke"), _)), Some((_, colour))) => {
            format!("{property}:{}", colour.trim_end_matches(')'))
        }
        _ => rule.to_owned(),
    };
    let svg = side_by_side(charts, columns);
    svg.split('\'').map(|quoted| quoted.split(';').map(plain).join(";")).join("'")
}

impl Chart {
    /// Each labelled layer, with its place and its line in the legend.
    fn legend(&self) -> Vec<(&Layer, f64, f64)> {
        let listed = self.layers.iter().filter(|layer| {
            !layer.label.is_empty()
                && !matches!(layer.mark, Mark::Horizontal(_) | Mark::Vertical(_))
        });
        let (mut left, mut line) = (LEFT, 0.0);
        let place = |layer: &Layer| {
            let width = 36.0 + text_width(&layer.label);
            if left > LEFT && left + width > self.size[0] {
                (left, line) = (LEFT, line + 1.0);
            }
            left += width;
            (left - width, line)
        };
        let layers = listed.unique_by(|layer| &layer.label).collect_vec();
        let places = layers.iter().copied().map(place);
        layers.iter().zip(places).map(|(&layer, (left, line))| (layer, left, line)).collect()
    }

    fn height(&self) -> f64 {
        self.size[1]
            + self.legend().last().map_or(0.0, |&(.., line)| (line + 1.0) * LEGEND_LINE + 4.0)
    }

    fn write_axes(&self, out: &mut Formatter, frame: &Frame) -> fmt::Result {
        let ([width, height], muted) = (self.size, Ink::Muted.css());
        let (right, bottom) = (width - RIGHT, height - BOTTOM);
        let mut grid = format!("M{LEFT} {TOP}H{right}V{bottom}H{LEFT}Z");
        write!(out, "<g font-size='11' text-anchor='middle' style='fill:{muted}'>")?;
        for tick in frame.x.ticks(64.0) {
            let x = frame.x.pixel(tick);
            write!(grid, "M{x:.1} {TOP}V{bottom}")?;
            write!(out, "<text x='{x:.1}' y='{}'>{}</text>", bottom + 15.0, exact(tick))?;
        }
        for tick in frame.y.ticks(34.0) {
            let (x, y) = (LEFT - 5.0, frame.y.pixel(tick));
            write!(grid, "M{LEFT} {y:.1}H{right}")?;
            write!(
                out,
                "<text x='{x}' y='{y:.1}' dy='4' text-anchor='end'>{}</text>",
                exact(tick)
            )?;
        }
        write!(
            out,
            "</g><path d='{grid}' fill='none' style='stroke:var(--rule,#dadfe5)'/>\
             <text x='{}' y='{}' text-anchor='middle'>{}</text>\
             <text transform='translate(13 {}) rotate(-90)' text-anchor='middle'>{}</text>",
            LEFT.midpoint(right),
            height - 10.0,
            fitted(&self.x.label, width),
            TOP.midpoint(bottom),
            fitted(&self.y.label, height),
        )
    }

    fn write_legend(&self, out: &mut Formatter) -> fmt::Result {
        for (layer, left, line) in self.legend() {
            let (ink, y) = (layer.ink.css(), self.size[1] + 8.0 + line * LEGEND_LINE);
            let (length, style) = match layer.mark {
                Mark::Line { dashed: true, .. } => (16, "stroke-width='2' stroke-dasharray='5 4'"),
                Mark::Points(_) => {
                    (0, "stroke-width='7' stroke-linecap='round' transform='translate(8)'")
                }
                Mark::Band(_) => (16, "stroke-width='10' opacity='0.25'"),
                Mark::Cells(_) => (16, "stroke-width='10'"),
                _ => (16, "stroke-width='2'"),
            };
            write!(
                out,
                "<path d='M{left:.1} {y}h{length}' {style} style='stroke:{ink}'/>\
                 <text x='{:.1}' y='{y}' dy='4'>{}</text>",
                left + 21.0,
                fitted(&layer.label, self.size[0] - left - 21.0),
            )?;
        }
        Ok(())
    }
}

impl Display for Chart {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (width, height) = (self.size[0], self.height());
        let (right, bottom) = (width - RIGHT, self.size[1] - BOTTOM);
        let extent = self.layers.iter().flat_map(|layer| layer.mark.extent()).collect_vec();
        let frame = Frame {
            x: self.x.fit(extent.iter().map(|point| point[0]), [LEFT, right]),
            y: self.y.fit(extent.iter().map(|point| point[1]), [bottom, TOP]),
            right,
            bottom,
        };
        write!(
            out,
            "<svg xmlns='http://www.w3.org/2000/svg' class='chart' role='img' aria-label='{}' \
             width='{width}' height='{height}' viewBox='0 0 {width} {height}' \
             font-family='system-ui,sans-serif' font-size='12' style='fill:{}'>{BACKGROUND}\
             <text x='8' y='17' font-weight='600'>{}</text>",
            fitted(&self.title, f64::INFINITY),
            Ink::Text.css(),
            fitted(&self.title, 0.9 * width),
        )?;
        self.write_axes(out, &frame)?;
        // An inner viewport clips without an id, which charts on one page would have to keep apart.
        let (x, y, across, down) = (LEFT - 4.0, TOP - 4.0, right - LEFT + 8.0, bottom - TOP + 8.0);
        write!(
            out,
            "<svg x='{x}' y='{y}' width='{across}' height='{down}' viewBox='{x} {y} {across} {down}'>"
        )?;
        self.layers.iter().try_for_each(|layer| frame.write_layer(out, layer))?;
        out.write_str("</svg>")?;
        self.write_legend(out)?;
        out.write_str("</svg>")
    }
}

/// The plotting area.
struct Frame<'a> {
    x: Ruler<'a>,
    y: Ruler<'a>,
    right: f64,
    bottom: f64,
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

    fn write_layer(&self, out: &mut Formatter, Layer { label, ink, mark }: &Layer) -> fmt::Result {
        let ink = ink.css();
        let stroke = |path: &str, style: &str| {
            format!(
                "<path d='{path}' fill='none' stroke-linejoin='round' {style} style='stroke:{ink}'/>"
            )
        };
        let guide = |path: String, [x, y]: Point, anchor: &str| {
            format!(
                "{}<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}' font-size='11' style='fill:{ink}'>{}</text>",
                stroke(&path, "stroke-dasharray='3 3'"),
                fitted(label, self.right),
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
                    let inside = self.x.covers(point[0]) && self.y.covers(point[1]);
                    let hollow = if inside { "" } else { " fill-opacity='0'" };
                    format!("<circle cx='{x:.1}' cy='{y:.1}' r='{radius}'{hollow}/>")
                };
                let dots = points.iter().filter(|point| is_drawn(point)).map(dot).unique().join("");
                format!("<g style='fill:{ink};stroke:{ink}'>{dots}</g>")
            }
            Mark::Band(corners) => {
                let path = self.path(&corners.iter().copied().filter(is_drawn).collect_vec());
                format!("<path d='{path}' opacity='0.2' style='fill:{ink}'/>")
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
                format!(
                    "<g shape-rendering='crispEdges' style='fill:{ink}'>{}</g>",
                    rectangles.format("")
                )
            }
            &Mark::Horizontal(y) if self.y.covers(y) => {
                let y = self.y.pixel(y);
                let beside = if y < TOP + 16.0 { y + 13.0 } else { y - 4.0 };
                guide(format!("M{LEFT} {y:.1}H{}", self.right), [self.right - 4.0, beside], "end")
            }
            &Mark::Vertical(x) if self.x.covers(x) => {
                let x = self.x.pixel(x);
                let fits = x + text_width(label) < self.right;
                let (beside, anchor) = if fits { (x + 4.0, "start") } else { (x - 4.0, "end") };
                guide(format!("M{x:.1} {TOP}V{}", self.bottom), [beside, TOP + 12.0], anchor)
            }
            Mark::Horizontal(_) | Mark::Vertical(_) => String::new(),
        };
        out.write_str(&drawing)
    }
}
