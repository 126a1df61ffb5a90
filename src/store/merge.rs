//! Joining the databases of a job array.

use super::Database;

use crate::{Error, Result};

impl Database {
    /// Copies in, all or nothing, the experiments that this database lacks. Returns how many.
    pub fn merge(&mut self, other: &Self) -> Result<usize> {
        let [own, source] = [&self.path, &other.path]
            .map(|path| path.canonicalize().map_err(|source| Error::file("read", path, source)));
        let source = source?;
        if own? == source {
            return Ok(0);
        }
        let source = source.as_os_str().as_encoded_bytes();
        other.read(|_| self.connection.execute("ATTACH CAST(? AS TEXT) AS other", [source]))?;
        let copy = || {
            // Deferred, since an immediate transaction would lock the source for writing too.
            let transaction = self.connection.unchecked_transaction()?;
            transaction.execute_batch(include_str!("merge.sql"))?;
            let added = transaction.changes() as usize;
            transaction.commit().map(|()| added)
        };
        let (added, detached) = (copy(), self.connection.execute_batch("DETACH other"));
        added
            .and_then(|added| detached.map(|()| added))
            .map_err(|error| self.failure("merge into", error))
    }

    /// How many experiments it holds, under all settings.
    pub fn experiments(&self) -> Result<usize> {
        let count = |row: &rusqlite::Row| row.get(0).map(|count: i64| count as usize);
        self.read(|connection| connection.query_row("SELECT count(*) FROM results", [], count))
    }
}
