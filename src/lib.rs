//! Crash-tests stochastic gradient optimizers.

mod error;
mod files;
mod json;
mod limits;

pub use error::{Error, Result};
pub use json::to_json;
