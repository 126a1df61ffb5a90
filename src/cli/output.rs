//! What a command has to show and to save.

use std::io::Write;
use std::path::PathBuf;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::report::{Files, Folder};
use crate::{Moment, Result, to_json};

/// The result of a command.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// What `--json` prints.
    pub json: serde_json::Value,
    /// What is printed otherwise.
    pub text: String,
    /// The files that the user named.
    pub(super) files: Vec<(PathBuf, Vec<u8>)>,
    pub(super) folders: Vec<Folder>,
    /// The files of a check or a report, for a Python result to keep.
    pub(crate) kept: Files,
    /// Whether this is only what there was when the command was interrupted.
    pub(crate) is_partial: bool,
    /// Whether a gate that was asked for failed, which is exit status 1.
    pub gate_failed: bool,
    /// The last field of `json`, kept apart since it is ten times the size as a tree.
    pub(super) trajectory: Option<Vec<Moment>>,
}

impl Output {
    pub(super) fn new(result: &impl Serialize, text: String) -> Self {
        Self { json: to_json(result), text, ..Self::default() }
    }

    /// With all of its JSON in `json`.
    pub(crate) fn whole(mut self) -> Self {
        if let Some(moments) = self.trajectory.take() {
            self.json["trajectory"] = moments.iter().map(to_json).collect();
        }
        self
    }

    pub(super) fn write_json(&self, out: impl Write) -> std::io::Result<()> {
        struct Moments<'a>(&'a [Moment]);
        impl Serialize for Moments<'_> {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_seq(self.0.iter().map(to_json))
            }
        }
        #[derive(Serialize)]
        struct Document<'a> {
            #[serde(flatten)]
            json: &'a serde_json::Value,
            trajectory: Moments<'a>,
        }
        Ok(match &self.trajectory {
            None => serde_json::to_writer_pretty(out, &self.json),
            Some(moments) => serde_json::to_writer_pretty(
                out,
                &Document { json: &self.json, trajectory: Moments(moments) },
            ),
        }?)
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
