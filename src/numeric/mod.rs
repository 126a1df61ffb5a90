//! Arithmetic that gives the same bits on every machine, and the statistics built on it.

pub(crate) mod elementary;
pub(crate) mod enclosure;
mod real;
pub(crate) mod sampler;
pub(crate) mod simd;
pub(crate) mod statistics;
pub(crate) mod symbol;
pub(crate) mod text;

pub use real::Real;
pub use statistics::Rate;
