//! What is reported of an attractor on one test.

use schemars::JsonSchema;
use serde::Serialize;

use crate::attractor::Interval;

/// The shape and the stability of an attractor on one test.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Orbit {
    /// The largest Lyapunov exponent of parameters and state together, per step.
    pub lyapunov: Option<f64>,
    /// Its interval over the starts, where the motion does not repeat.
    pub lyapunov_interval: Option<Interval>,
    /// Whether this is a family of neighbouring fixed points or cycles, of which `points` is one.
    pub continuum: bool,
    /// The least value of each parameter. Empty for an escape, as are the next two.
    pub low: Vec<f64>,
    /// The greatest value of each parameter.
    pub high: Vec<f64>,
    /// The mean of each parameter.
    pub mean: Vec<f64>,
    /// The variance of each parameter, for irregular and stationary motion.
    pub variance: Vec<f64>,
    /// Its intervals, if more than one start leads here.
    pub variance_intervals: Vec<Interval>,
    /// In one dimension, the first and last of each unbroken row of starts that lead here.
    pub basin: Vec<[f64; 2]>,
    /// For each of its points, the first parameter and its next move.
    #[serde(skip)]
    pub(crate) phases: Vec<[f64; 2]>,
}
