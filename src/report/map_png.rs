//! Colour maps as pictures, with at least a pixel for each experiment.

use itertools::Itertools;

use super::ColourMap;
use super::raster::{LETTER_HEIGHT, LETTER_WIDTH, Raster};
use crate::Colour;
use crate::score::ColumnGroup;

const MARGIN: usize = 16;
const GAP: usize = 4;
const LONGEST_LABEL: usize = 32;
/// Cells grow, up to a letter's height, while the map stays within this width and height.
const ROOM: [usize; 2] = [1_600, 900];

/// Groups of rows or of columns, laid along one side of the map.
struct Side {
    /// The label, and the pixel at which it begins.
    labels: Vec<(String, usize)>,
    /// Which setup or test, its first pixel and its thickness.
    cells: Vec<[usize; 3]>,
    length: usize,
}

impl Side {
    /// A group of few members is stretched to hold its label.
    fn new(groups: &[(&str, &[usize])], room: usize) -> Self {
        let count: usize = groups.iter().map(|(_, members)| members.len()).sum();
        let mut side = Self { labels: Vec::new(), cells: Vec::new(), length: 0 };
        for &(label, members) in groups {
            let thickness =
                (room / count).clamp(LETTER_HEIGHT.div_ceil(members.len()), LETTER_HEIGHT);
            let (first, length) = (side.length, thickness * members.len());
            let cut = label.chars().count().saturating_sub(LONGEST_LABEL);
            side.labels
                .push((label.chars().skip(cut).collect(), first + (length - LETTER_HEIGHT) / 2));
            let starts = (first..).step_by(thickness);
            side.cells
                .extend(members.iter().zip(starts).map(|(&member, at)| [member, at, thickness]));
            side.length += length + GAP;
        }
        side
    }

    fn label_room(&self) -> usize {
        let letters = self.labels.iter().map(|(label, _)| label.chars().count());
        letters.max().unwrap_or(0) * LETTER_WIDTH + 2 * GAP
    }
}

impl ColourMap<'_> {
    pub(super) fn raster(&self, title: &str, columns: &[ColumnGroup]) -> Raster {
        let columns =
            columns.iter().map(|group| (&group.label[..], &group.members[..])).collect_vec();
        let rows = self.rows.iter().map(|group| (group.label, &group.members[..])).collect_vec();
        let (columns, rows) = (Side::new(&columns, ROOM[0]), Side::new(&rows, ROOM[1]));
        let title = format!(
            "{title}. Columns by rising reference rate, rows by falling score on a noisy bowl."
        );
        let legend = Colour::ALL.map(|colour| (colour, colour.meaning()));
        let entry_width = |meaning: &str| (meaning.len() + 6) * LETTER_WIDTH;
        let legend_width: usize = legend.iter().map(|(_, meaning)| entry_width(meaning)).sum();

        let (left, top) =
            (MARGIN + rows.label_room(), 2 * MARGIN + LETTER_HEIGHT + columns.label_room());
        let width =
            (left + columns.length).max(MARGIN + legend_width.max(title.len() * LETTER_WIDTH));
        let bottom = top + rows.length + MARGIN;
        let mut raster = Raster::new(width + MARGIN, bottom + LETTER_HEIGHT + MARGIN);
        raster.write([MARGIN, MARGIN], &title);
        for (label, y) in &rows.labels {
            raster.write([left - 2 * GAP - label.chars().count() * LETTER_WIDTH, top + y], label);
        }
        for (label, x) in &columns.labels {
            raster.write_upwards([left + x, top - 2 * GAP], label);
        }
        for &[test, x, width] in &columns.cells {
            let column = self.benchmark.column(test);
            for &[setup, y, height] in &rows.cells {
                if let Some(colour) = column[setup] {
                    raster.fill([left + x, top + y], [width, height], colour);
                }
            }
        }
        let mut x = MARGIN;
        for (colour, meaning) in legend {
            raster.fill([x, bottom], [LETTER_HEIGHT; 2], colour);
            raster.write([x + LETTER_HEIGHT + GAP, bottom], meaning);
            x += entry_width(meaning);
        }
        raster
    }
}
