//! Colour maps for print. The labels are text, and the cells are embedded pictures, since a shape
//! for each of a million cells would be too much for a typesetter.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::chart::{fitted, text_width};
use super::raster::Raster;
use super::{ColourMap, Palette};
use crate::score::ColumnGroup;
use crate::{Colour, Result};

const MARGIN: f64 = 8.0;
const GAP: f64 = 3.0;
/// The height of a line of text, and the most that a cell measures.
const LINE: f64 = 14.0;
const WIDEST_LABEL: f64 = 360.0;
/// At this width, labels are over 7 points on a page of 6.5 inches.
const WIDTH: f64 = 720.0;
/// The height that the cells share.
const HEIGHT: f64 = 560.0;
const ACROSS: &str = "tests, by SGD's best rate within each group";

/// A group of rows or of columns, placed along its side of the map.
struct Strip<'a> {
    label: &'a str,
    members: &'a [usize],
    start: f64,
    length: f64,
}

impl Strip<'_> {
    fn middle(&self) -> f64 {
        self.start + self.length / 2.0
    }

    /// Enough to stay sharp in a viewer that smooths pictures.
    fn pixels_per_cell(&self) -> usize {
        ((self.length / self.members.len() as f64).ceil() as usize).max(1)
    }
}

/// The strips and their whole length. A group of few members is stretched to hold its label.
fn strips<'a>(groups: &[(&'a str, &'a [usize])], room: f64) -> (Vec<Strip<'a>>, f64) {
    let count: usize = groups.iter().map(|(_, members)| members.len()).sum();
    let length = |thickness: f64| {
        let each = groups.iter().map(|(_, members)| (thickness * members.len() as f64).max(LINE));
        each.map(|length| length.round() + GAP).sum::<f64>()
    };
    let widest = (room / count as f64).min(LINE);
    let mut thinner = (0..50).map(|steps| widest * (1.0 - f64::from(steps) / 50.0));
    let thickness = thinner.find(|&own| length(own) <= room).unwrap_or(widest / 50.0);
    let (mut strips, mut start) = (Vec::new(), 0.0);
    for &(label, members) in groups {
        let length = (thickness * members.len() as f64).max(LINE).round();
        strips.push(Strip { label, members, start, length });
        start += length + GAP;
    }
    (strips, start)
}

fn room_for(labels: &[(&str, f64)]) -> f64 {
    let widest = labels.iter().map(|(label, _)| text_width(label)).fold(0.0, f64::max);
    widest.min(WIDEST_LABEL).ceil() + 2.0 * GAP
}

/// The colours' meanings in two lines from `top` down, and their width.
fn legend(palette: Palette, top: f64) -> (String, f64) {
    let (mut svg, mut left) = (String::new(), MARGIN);
    for pair in Colour::ALL.chunks(2) {
        for (&colour, y) in pair.iter().zip([top, top + LINE + GAP]) {
            svg += &format!(
                "<rect x='{left}' y='{y}' width='12' height='12' fill='{}'/>\
                 <text x='{}' y='{y}' dy='10'>{}</text>\n",
                palette.hex(colour),
                left + LINE + GAP,
                fitted(colour.meaning(), WIDEST_LABEL),
            );
        }
        let widest = pair.iter().map(|colour| text_width(colour.meaning())).fold(0.0, f64::max);
        left += widest.ceil() + 2.5 * LINE;
    }
    (svg, left)
}

impl ColourMap<'_> {
    pub(super) fn svg(
        &self,
        title: &str,
        columns: &[ColumnGroup],
        palette: Palette,
    ) -> Result<String> {
        let columns: Vec<(&str, &[usize])> =
            columns.iter().map(|group| (&group.label[..], &group.members[..])).collect();
        let rows: Vec<(&str, &[usize])> =
            self.rows.iter().map(|group| (group.label, &group.members[..])).collect();
        let (rows, down) = strips(&rows, HEIGHT + GAP * rows.len() as f64);
        let row_labels = self.row_labels(&rows);
        let left = MARGIN + LINE + room_for(&row_labels);
        let (columns, across) = strips(&columns, WIDTH - left);
        let column_labels: Vec<(&str, f64)> =
            columns.iter().map(|strip| (strip.label, strip.middle())).collect();
        let top = 2.0 * (MARGIN + LINE) + room_for(&column_labels);

        let mut body = format!(
            "<text y='{}'>{ACROSS}</text>\n\
             <text transform='translate({} {}) rotate(-90)' text-anchor='middle'>setups</text>\n",
            MARGIN + 2.0 * LINE + GAP - top,
            LINE - left,
            down / 2.0,
        );
        for (label, y) in row_labels {
            body += &format!(
                "<text x='{}' y='{y}' dy='4' text-anchor='end'>{}</text>\n",
                -2.0 * GAP,
                fitted(label, WIDEST_LABEL),
            );
        }
        for (label, x) in column_labels {
            body += &format!(
                "<text transform='translate({x} {}) rotate(-90)' dy='4'>{}</text>\n",
                -2.0 * GAP,
                fitted(label, WIDEST_LABEL),
            );
        }
        for row in &rows {
            for column in &columns {
                body += &self.image(row, column, palette)?;
            }
        }
        let (legend, legend_width) = legend(palette, top + down + MARGIN);
        let title_width = (MARGIN + 1.2 * text_width(title)).ceil();
        let width =
            (left + across.max(text_width(ACROSS))).max(legend_width).max(title_width) + MARGIN;
        let height = top + down + 2.0 * (MARGIN + LINE) + GAP;
        Ok(format!(
            "<svg xmlns='http://www.w3.org/2000/svg' xmlns:xlink='http://www.w3.org/1999/xlink' \
             width='{width}' height='{height}' viewBox='0 0 {width} {height}' \
             font-family='system-ui,sans-serif' font-size='12'>\n\
             <rect width='100%' height='100%' fill='#fff'/>\n\
             <text x='{MARGIN}' y='17' font-weight='600'>{}</text>\n\
             <g transform='translate({left} {top})'>\n{body}</g>\n{legend}</svg>\n",
            fitted(title, f64::INFINITY),
        ))
    }

    /// Each label and its height on the map: the setups if each has a line, or else the optimizers.
    fn row_labels<'a>(&'a self, rows: &[Strip<'a>]) -> Vec<(&'a str, f64)> {
        let setups = &self.benchmark.setups;
        if setups.len() as f64 * LINE > HEIGHT {
            return rows.iter().map(|strip| (strip.label, strip.middle())).collect();
        }
        let mut labels = Vec::new();
        for strip in rows {
            for (line, &setup) in strip.members.iter().enumerate() {
                labels.push((setups[setup].as_str(), strip.start + (line as f64 + 0.5) * LINE));
            }
        }
        labels
    }

    /// The cells where two strips cross.
    fn image(&self, row: &Strip, column: &Strip, palette: Palette) -> Result<String> {
        let (wide, high) = (column.pixels_per_cell(), row.pixels_per_cell());
        let mut raster = Raster::new(wide * column.members.len(), high * row.members.len());
        for (x, &test) in column.members.iter().enumerate() {
            let colours = self.benchmark.column(test);
            for (y, &setup) in row.members.iter().enumerate() {
                if let Some(colour) = colours[setup] {
                    raster.fill([x * wide, y * high], [wide, high], colour);
                }
            }
        }
        Ok(format!(
            "<image x='{}' y='{}' width='{}' height='{}' preserveAspectRatio='none' \
             image-rendering='optimizeSpeed' xlink:href='data:image/png;base64,{}'/>\n",
            column.start,
            row.start,
            column.length,
            row.length,
            STANDARD.encode(raster.png(palette)?),
        ))
    }
}
