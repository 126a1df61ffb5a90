//! Stored experiments as CSV.

use itertools::Itertools;

use crate::numeric::text::exact;
use crate::{Colour, Database, Error, Query, Result, Settings};

const HEADER: [&str; 12] = [
    "optimizer",
    "test",
    "colour",
    "median_score",
    "reference",
    "reference_lr",
    "seed",
    "runs",
    "steps",
    "diverged_below",
    "origin",
    "progress",
];

/// A spreadsheet would take a cell that begins with one of these signs for a formula.
pub(super) fn as_text(name: String) -> String {
    if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name }
}

pub(super) fn csv_failure(error: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("cannot make the CSV: {error}"))
}

/// The text, and how many rows it has below its header.
pub(crate) fn rows_csv(database: &Database, query: &Query) -> Result<(String, usize)> {
    let (mut writer, mut count) = (csv::Writer::from_writer(Vec::new()), 0);
    writer.write_record(HEADER).map_err(csv_failure)?;
    database.each_row(query, |row| {
        let Settings { seed, runs, steps, diverged_below, origin } = row.settings;
        count += 1;
        let record = [
            as_text(row.optimizer),
            as_text(row.test),
            row.colour.map(Colour::name).unwrap_or_default().to_owned(),
            row.median_score.map(exact).unwrap_or_default(),
            exact(row.reference.progress),
            exact(row.reference.lr),
            seed.to_string(),
            runs.to_string(),
            steps.to_string(),
            exact(diverged_below),
            exact(origin),
            format!("[{}]", row.progress.into_iter().map(exact).format(" ")),
        ];
        writer.write_record(record).map_err(csv_failure)
    })?;
    let bytes = writer.into_inner().map_err(csv_failure)?;
    Ok((String::from_utf8(bytes).map_err(csv_failure)?, count))
}
