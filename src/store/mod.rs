//! The experiment database, the benchmark that fills it, and queries over it.

mod bench;
mod catalogue;
mod database;
mod merge;
mod patience;
mod query;
mod ranking;
mod results;
mod row;

pub use bench::Benchmark;
pub use database::Database;
pub(crate) use patience::Patience;
pub use query::Query;
pub(crate) use ranking::Ranking;
pub use row::Row;
