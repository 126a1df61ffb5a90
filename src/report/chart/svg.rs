//! Writes a chart out, with its title, axes and legend.

use std::fmt::{self, Display, Formatter, Write};

use itertools::Itertools;

use super::layers::{DOTTED, Frame, LEFT, TOP, triangle};
use super::text::{fitted, text_width, wrapped};
use super::{Chart, Ink, Layer, Mark};

/// One fits a phone, and two side by side keep their labels at 7 points on a page of 6.5 inches.
const WIDTH: f64 = 360.0;
const RIGHT: f64 = WIDTH - 16.0;
const BELOW_AXIS: f64 = 44.0;
const LINE: f64 = 16.0;
const INDENT: f64 = 8.0;

/// One SVG document that stands alone, with the charts in two columns.
pub(crate) fn figure(title: &str, charts: &[Chart]) -> String {
    let width = WIDTH * charts.len().clamp(1, 2) as f64;
    let heading = wrapped(title, 0.75 * width);
    let mut top = LINE * heading.len() as f64 + 12.0;
    let mut body =
        format!("<g font-size='14' font-weight='700'>{}</g>", lines(&heading, INDENT, 19.0));
    for row in charts.chunks(2) {
        for (chart, left) in row.iter().zip([0.0, WIDTH]) {
            body += &format!("<g transform='translate({left} {top})'>{chart}</g>");
        }
        top += row.iter().map(Chart::whole_height).fold(0.0, f64::max);
    }
    format!("{}{body}</svg>\n", opening(title, width, top))
}

fn opening(title: &str, width: f64, height: f64) -> String {
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' class='chart' role='img' aria-label='{}' \
         width='{width}' height='{height}' viewBox='0 0 {width} {height}' \
         font-family='system-ui,sans-serif' font-size='12' color='#1c2128' fill='currentColor'>\
         <rect width='{width}' height='{height}' fill='currentColor' {}/>",
        fitted(title, f64::INFINITY),
        Ink::Paper
    )
}

fn lines(texts: &[String], x: f64, first: f64) -> String {
    let line = |(index, text)| {
        format!("<text x='{x:.1}' y='{}'>{text}</text>", first + LINE * index as f64)
    };
    texts.iter().enumerate().map(line).collect()
}

/// What stands for a layer in the legend, drawn from the origin.
fn sample(mark: &Mark) -> String {
    let (length, style) = match mark {
        Mark::Line { dashed: true, .. } => (16, "stroke-width='2' stroke-dasharray='5 4'"),
        Mark::Points(_) => (0, "stroke-width='7' stroke-linecap='round' transform='translate(8)'"),
        Mark::Band(_) => (16, "stroke-width='10' opacity='0.25'"),
        Mark::Strokes { arrows: true, .. } => {
            return "<path d='M0 0h16m-4 -2l4 2l-4 2' fill='none' stroke='currentColor'/>".into();
        }
        Mark::Strokes { .. } => (16, ""),
        Mark::Horizontal(_) => (16, DOTTED),
        Mark::Cells(_) => (16, "stroke-width='10'"),
        _ => (16, "stroke-width='2'"),
    };
    format!("<path d='M0 0h{length}' stroke='currentColor' {style}/>")
}

impl Chart {
    fn frame(&self) -> Frame<'_> {
        let extent = self.layers.iter().flat_map(|layer| layer.mark.extent()).collect_vec();
        let bottom = self.height - BELOW_AXIS;
        Frame {
            x: self.x.fit(extent.iter().map(|point| point[0]), [LEFT, RIGHT]),
            y: self.y.fit(extent.iter().map(|point| point[1]), [bottom, TOP]),
            right: RIGHT,
            bottom,
        }
    }

    fn heading(&self) -> Vec<String> {
        wrapped(&self.title, 0.85 * WIDTH)
    }

    /// The legend's elements, and its height.
    fn legend(&self, frame: &Frame) -> (String, f64) {
        let is_listed = |layer: &&Layer| !matches!(layer.mark, Mark::Vertical(_));
        let listed = self.layers.iter().filter(|layer| !layer.label.is_empty()).filter(is_listed);
        let listed = listed.unique_by(|layer| &layer.label);
        let is_capped = self.layers.iter().any(|layer| !frame.off_scale(&layer.mark).is_empty());
        let capped = is_capped.then(|| ("off the scale", Ink::Muted, triangle([8.0, 0.0], true)));
        let entries = listed.map(|layer| (&layer.label[..], layer.ink, sample(&layer.mark)));
        let (mut elements, mut left, mut top, mut bottom) = (String::new(), INDENT, 0.0, 0.0);
        for (label, ink, sample) in entries.chain(capped) {
            let width = 34.0 + text_width(label);
            if left + width > WIDTH {
                (left, top) = (INDENT, bottom);
            }
            let (label, y) = (wrapped(label, WIDTH - 32.0), self.height + top + 6.0);
            elements += &format!("<g transform='translate({left:.1} {y})' {ink}>{sample}</g>");
            elements += &lines(&label, left + 21.0, y + 4.0);
            (left, bottom) = (left + width, top + (LINE + 1.0) * label.len() as f64);
        }
        (elements, bottom + 4.0)
    }

    fn whole_height(&self) -> f64 {
        LINE * self.heading().len() as f64 + self.height + self.legend(&self.frame()).1
    }

    fn write_axes(&self, out: &mut Formatter, frame: &Frame) -> fmt::Result {
        let bottom = frame.bottom;
        let mut grid = format!("M{LEFT} {TOP}H{RIGHT}V{bottom}H{LEFT}Z");
        write!(out, "<g font-size='11' text-anchor='middle' fill='currentColor' {}>", Ink::Muted)?;
        for (tick, text) in frame.x.labels(56.0) {
            let x = frame.x.pixel(tick);
            write!(grid, "M{x:.1} {TOP}V{bottom}")?;
            write!(out, "<text x='{x:.1}' y='{}'>{text}</text>", bottom + 15.0)?;
        }
        for (tick, text) in frame.y.labels(30.0) {
            let (x, y) = (LEFT - 5.0, frame.y.pixel(tick));
            write!(grid, "M{LEFT} {y:.1}H{RIGHT}")?;
            write!(out, "<text x='{x}' y='{y:.1}' dy='4' text-anchor='end'>{text}</text>")?;
        }
        write!(
            out,
            "</g><path d='{grid}' fill='none' stroke='currentColor' {}/>\
             <text x='{}' y='{}' text-anchor='middle'>{}</text>\
             <text transform='translate(13 {}) rotate(-90)' text-anchor='middle'>{}</text>",
            Ink::Rule,
            LEFT.midpoint(RIGHT),
            self.height - 10.0,
            fitted(&self.x.label, RIGHT - LEFT + 32.0),
            self.height / 2.0,
            fitted(&self.y.label, self.height),
        )
    }
}

impl Display for Chart {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (frame, heading) = (self.frame(), self.heading());
        write!(
            out,
            "{}<g font-weight='600'>{}</g><g transform='translate(0 {})'>",
            opening(&self.title, WIDTH, self.whole_height()),
            lines(&heading, INDENT, LINE),
            LINE * heading.len() as f64,
        )?;
        self.write_axes(out, &frame)?;
        // An inner viewport clips without an id, which charts on one page would have to keep apart.
        let (x, y) = (LEFT - 4.0, TOP - 4.0);
        let (across, down) = (RIGHT - LEFT + 8.0, frame.bottom - TOP + 8.0);
        write!(
            out,
            "<svg x='{x}' y='{y}' width='{across}' height='{down}' viewBox='{x} {y} {across} {down}'>"
        )?;
        self.layers.iter().try_for_each(|layer| frame.write_layer(out, layer))?;
        write!(out, "</svg>{}</g></svg>", self.legend(&frame).0)
    }
}
