//! Reading and writing the results of one test.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension};

use crate::{Colour, Reference};

/// Rows that one statement inserts, which spares SQLite opening the table for each.
const ROWS_AT_ONCE: usize = 50;

/// The ids of the settings and of the test.
pub(super) type Place = (i64, i64);

/// A setup's colour and median score, unless the test is unscorable.
pub(super) type Judgement = Option<(Colour, f64)>;

/// Newly computed results on one test.
pub(super) struct Fresh {
    pub place: Place,
    pub reference: Reference,
    /// With the setups' ids.
    pub judgements: Vec<(i64, Judgement)>,
    /// By setup and then run.
    pub progress: Vec<f64>,
}

impl Fresh {
    /// Another process may have stored some of the same results meanwhile, and those stay.
    pub fn insert(&self, connection: &Connection) -> rusqlite::Result<()> {
        let ((settings, test), Reference { progress: reference, lr }) =
            (self.place, self.reference);
        connection
            .prepare_cached("INSERT OR IGNORE INTO test_references VALUES (?, ?, ?, ?)")?
            .execute((settings, test, reference, lr))?;

        let runs = self.progress.len() / self.judgements.len();
        let bytes: Vec<[u8; 8]> = self.progress.iter().map(|run| run.to_le_bytes()).collect();
        for (rows, bytes) in
            self.judgements.chunks(ROWS_AT_ONCE).zip(bytes.chunks(ROWS_AT_ONCE * runs))
        {
            let mut insert = connection.prepare_cached(&format!(
                "INSERT OR IGNORE INTO results VALUES (?1,?2,?,?,?,?){}",
                ",(?1,?2,?,?,?,?)".repeat(rows.len() - 1)
            ))?;
            insert.raw_bind_parameter(1, settings)?;
            insert.raw_bind_parameter(2, test)?;
            for (index, ((setup, judgement), bytes)) in
                rows.iter().zip(bytes.chunks(runs)).enumerate()
            {
                let (first, (colour, median_score)) = (3 + 4 * index, judgement.unzip());
                insert.raw_bind_parameter(first, setup)?;
                insert.raw_bind_parameter(first + 1, colour.map(Colour::name))?;
                insert.raw_bind_parameter(first + 2, median_score)?;
                insert.raw_bind_parameter(first + 3, bytes.as_flattened())?;
            }
            insert.raw_execute()?;
        }
        Ok(())
    }
}

pub(super) fn reference(
    connection: &Connection,
    place: Place,
) -> rusqlite::Result<Option<Reference>> {
    connection
        .prepare_cached(
            "SELECT reference, reference_lr FROM test_references WHERE (settings, test) = (?, ?)",
        )?
        .query_row(place, |row| Ok(Reference { progress: row.get(0)?, lr: row.get(1)? }))
        .optional()
}

/// Calls `visit` with the id, the judgement and the stored progress of each setup in a range of ids.
pub(super) fn scan(
    connection: &Connection,
    (settings, test): Place,
    (first, last): (i64, i64),
    mut visit: impl FnMut(i64, Judgement, &[[u8; 8]]),
) -> rusqlite::Result<()> {
    let mut select = connection.prepare_cached(
        "SELECT setup, colour, median_score, progress FROM results
         WHERE settings = ? AND test = ? AND setup BETWEEN ? AND ? ORDER BY setup",
    )?;
    let mut rows = select.query((settings, test, first, last))?;
    while let Some(row) = rows.next()? {
        // SQLite stores NaN as null.
        let median_score = row.get::<_, Option<f64>>(2)?.unwrap_or(f64::NAN);
        let colour: Option<StoredColour> = row.get(1)?;
        let judgement = colour.map(|StoredColour(colour)| (colour, median_score));
        visit(row.get(0)?, judgement, row.get_ref(3)?.as_blob()?.as_chunks().0);
    }
    Ok(())
}

struct StoredColour(Colour);

impl FromSql for StoredColour {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let name = value.as_bytes()?;
        let known = Colour::ALL.into_iter().find(|colour| colour.name().as_bytes() == name);
        known.map(Self).ok_or(FromSqlError::InvalidType)
    }
}
