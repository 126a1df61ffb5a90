//! Opening the file, and telling ours from any other.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::Patience;
use crate::error::ensure;
use crate::{Error, Result, files};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"OGnt");
const FORMAT: u32 = 1;
/// With SQLite's default of 4096, rows take half as long again to write.
const PAGE_SIZE: u32 = 16384;

/// An experiment database: one SQLite file, whose schema `docs/benchmark.md` gives.
///
/// Every write is a transaction, so a crash loses only the work in hand, and several processes may
/// share a file.
#[derive(Debug)]
pub struct Database {
    pub(super) connection: Connection,
    pub(super) path: PathBuf,
    interrupt: Arc<AtomicBool>,
}

impl Database {
    /// Opens a database that exists.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path.as_ref(), Patience::default())
    }

    pub(crate) fn open_with(path: &Path, patience: Patience) -> Result<Self> {
        let kind = path.metadata().map_err(|source| Error::file("read", path, source))?;
        ensure!(kind.is_file(), "{} is not a file; give a database's name", path.display());
        let database = Self::connect(path, OpenFlags::empty(), patience)?;
        ensure!(
            !database.is_blank()?,
            "{} is empty; `bench --db` fills a database",
            path.display()
        );
        Ok(database)
    }

    /// Opens a database, and makes it and its folder if there is no such file.
    pub fn open_or_create(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_or_create_with(path.as_ref(), Patience::default())
    }

    pub(crate) fn open_or_create_with(path: &Path, patience: Patience) -> Result<Self> {
        files::check_place(path)?;
        let mut database = Self::connect(path, OpenFlags::SQLITE_OPEN_CREATE, patience)?;
        if database.is_blank()? {
            database.read(|connection| connection.pragma_update(None, "page_size", PAGE_SIZE))?;
            database.write(|transaction| {
                // Another process may have got here first.
                if header(transaction)?.0 == APPLICATION_ID {
                    return Ok(());
                }
                transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
                transaction.pragma_update(None, "user_version", FORMAT)?;
                transaction.execute_batch(include_str!("schema.sql"))
            })?;
        }
        Ok(database)
    }

    fn connect(path: &Path, flags: OpenFlags, patience: Patience) -> Result<Self> {
        // SQLite gives relative names such as `:memory:` and `file:x` meanings of its own.
        let whole =
            std::path::absolute(path).map_err(|source| Error::file("open", path, source))?;
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let interrupt = patience.interrupt.clone();
        let connect = || {
            let mut connection = Connection::open_with_flags(&whole, flags)?;
            connection.busy_handler(Some(patience.handler(path)))?;
            // Closing would otherwise fold another program's write-ahead log into its file.
            let mut log = whole.clone().into_os_string();
            log.push("-wal");
            for (option, on) in [
                (DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, Path::new(&log).exists()),
                (DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false),
                (DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false),
            ] {
                connection.set_db_config(option, on)?;
            }
            Ok(connection)
        };
        let connection = connect().map_err(|error| {
            Error::file("open", path, std::io::Error::other::<rusqlite::Error>(error))
        })?;
        Ok(Self { connection, path: path.to_owned(), interrupt })
    }

    /// Whether nothing has been written yet. Refuses whatever is neither that nor ours.
    fn is_blank(&self) -> Result<bool> {
        // The header is read under a lock, which keeps it and the file's length in step.
        let (mark, length, page) = self.read(|connection| {
            let _lock = connection.unchecked_transaction()?;
            let mark = match header(connection) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => (0, 0),
                read => read?,
            };
            let page = connection.pragma_query_value(None, "page_size", |row| row.get::<_, u32>(0));
            Ok((mark, self.path.metadata().map(|file| file.len()).ok(), page.ok()))
        })?;
        if length == Some(0) {
            return Ok(true);
        }
        ensure!(
            mark.0 == APPLICATION_ID,
            "{} is not an optgauntlet database, and is left as it is; give another file",
            self.path.display()
        );
        files::check_format("database", mark.1)
            .map_err(|error| error.within(self.path.display()))?;
        // SQLite notices missing pages, but fills up a last page that is cut short with zeros.
        ensure!(
            length.zip(page).is_none_or(|(length, page)| length.is_multiple_of(page.into())),
            "{} is damaged: it ends in the middle of a page, as after a copy that was cut short. It is left as it is; copy it again, or give another file",
            self.path.display()
        );
        Ok(false)
    }

    pub(super) fn read<R>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<R>,
    ) -> Result<R> {
        work(&self.connection).map_err(|error| self.failure("read", error))
    }

    /// Does all of `work` or none of it.
    pub(super) fn write<R>(
        &mut self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<R>,
    ) -> Result<R> {
        let begun = self.connection.transaction_with_behavior(TransactionBehavior::Immediate);
        let done = begun.and_then(|transaction| {
            let result = work(&transaction)?;
            transaction.commit().map(|()| result)
        });
        done.map_err(|error| self.failure("write", error))
    }

    pub(super) fn failure(&self, action: &'static str, error: rusqlite::Error) -> Error {
        match self.interrupt.load(Ordering::Relaxed) {
            true => Error::Interrupted,
            false => Error::file(action, &self.path, std::io::Error::other(error)),
        }
    }
}

/// The application's id and its format.
fn header(connection: &Connection) -> rusqlite::Result<(i32, u32)> {
    let field = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    Ok((field("application_id")?, field("user_version")?.cast_unsigned()))
}
