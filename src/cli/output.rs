//! What a command has to show and to save.

use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use crate::report::save_files;
use crate::{Result, to_json};

/// The result of a command.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// What `--json` prints.
    pub json: serde_json::Value,
    /// What is printed otherwise.
    pub text: String,
    /// The files that the command makes, by path.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// Whether a gate that was asked for failed, which is exit status 1.
    pub gate_failed: bool,
}

impl Output {
    pub(super) fn new(result: &impl Serialize, text: String) -> Self {
        Self { json: to_json(result), text, files: Vec::new(), gate_failed: false }
    }

    /// Writes the files, each in one step.
    pub fn save(&self) -> Result<()> {
        save_files(&self.files)
    }
}

/// Lines up rows of cells in columns.
pub(super) fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows = rows.into_iter().collect_vec();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| cell.chars().count())
            .max()
    };
    let widths = (0..columns).filter_map(width).collect_vec();
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).join("  ");
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
