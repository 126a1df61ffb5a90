//! What all analyses share: settings, the references computed so far, and progress reports.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Reference, Score};
use crate::engine::{RunConfig, Workers};
use crate::error::ensure;
use crate::optimizer::Optimizer;
use crate::{Result, limits};

pub(crate) const STANDARD_STEPS: usize = 100;
const STANDARD_RUNS: usize = 10;

/// How runs are made and judged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Settings {
    /// Decides all noise and every search.
    pub seed: u64,
    /// Runs of each test. Chains need the default, 10.
    pub runs: usize,
    /// Steps of each run. Chains need the default, 100.
    pub steps: usize,
    /// A run diverges when its score is below this.
    pub diverged_below: f64,
    /// Added to every coordinate of the first start, which the test is moved to.
    pub origin: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 0,
            runs: STANDARD_RUNS,
            steps: STANDARD_STEPS,
            diverged_below: -0.1,
            origin: 0.0,
        }
    }
}

impl Settings {
    /// A blow-up diverges at any threshold, -inf included.
    pub(crate) fn diverges(&self, score: f64) -> bool {
        score < self.diverged_below || score == f64::NEG_INFINITY
    }

    fn check(&self) -> Result<()> {
        limits::RUNS.check(self.runs)?;
        limits::STEPS.check(self.steps)?;
        ensure!(self.runs > 0 && self.steps > 0, "runs and steps must be at least 1");
        ensure!(
            self.diverged_below <= 0.0,
            "--diverged-below must be 0 or less, or -inf, not {}",
            self.diverged_below
        );
        ensure!(self.origin.is_finite(), "--origin must be a finite number, not {}", self.origin);
        Ok(())
    }
}

/// Seed, runs, steps and the test's identity.
pub(super) type ReferenceKey = (u64, usize, usize, String);
/// The setup's identity and the test's.
type ScoreKey = (String, String);
type Memory<Key, Value> = Arc<Mutex<HashMap<Key, Value>>>;
type Listener = dyn Fn(&str, usize, usize) + Send + Sync;

/// Runs the analyses. It remembers the references that it computes, and its clones share them.
#[derive(Clone, Default)]
pub struct Gauntlet {
    settings: Settings,
    pub(super) references: Memory<ReferenceKey, Reference>,
    /// Kept for as long as no setup or test can be edited: within one certificate.
    pub(super) scores: Option<Memory<ScoreKey, Score>>,
    /// Runs of networks, kept within one analysis.
    runs: Option<Memory<String, Box<dyn Any + Send>>>,
    listener: Option<Arc<Listener>>,
    workers: Workers,
}

impl Gauntlet {
    /// The same gauntlet under other settings.
    pub fn with_settings(&self, settings: Settings) -> Result<Self> {
        settings.check()?;
        Ok(Self { settings, scores: None, runs: None, ..self.clone() })
    }

    /// Calls `listener` with the present task, how much of it is done, and its size.
    pub fn with_progress(
        self,
        listener: impl Fn(&str, usize, usize) + Send + Sync + 'static,
    ) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Ends any analysis with [`Error::Interrupted`](crate::Error) once `flag` is set.
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { workers: Workers { interrupt: flag, ..self.workers }, ..self }
    }

    /// Works on this many threads of its own, not on rayon's global pool. No result depends on it.
    pub fn with_threads(self, threads: usize) -> Result<Self> {
        self.with_own_threads(Some(threads))
    }

    /// Rayon's global pool has no threads in a forked process, so work sent to it there never ends.
    pub(crate) fn with_own_threads(self, threads: Option<usize>) -> Result<Self> {
        Ok(Self { workers: self.workers.with_threads(threads)?, ..self })
    }

    /// Its settings.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    pub(crate) fn remembering_scores(&self) -> Self {
        Self { scores: Some(self.scores.clone().unwrap_or_default()), ..self.remembering_runs() }
    }

    pub(crate) fn remembering_runs(&self) -> Self {
        Self { runs: Some(self.runs.clone().unwrap_or_default()), ..self.clone() }
    }

    /// What `run` gives, or gave before under this key.
    pub(crate) fn remembered<T: Clone + Send + 'static>(
        &self,
        key: String,
        run: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(known) = &self.runs else { return run() };
        if let Some(result) = known.lock().get(&key).and_then(|known| known.downcast_ref::<T>()) {
            return Ok(result.clone());
        }
        let result = run()?;
        known.lock().insert(key, Box::new(result.clone()));
        Ok(result)
    }

    /// For an analysis inside another, which reports the progress of both.
    pub(crate) fn quietly(&self) -> Self {
        Self { listener: None, ..self.clone() }
    }

    pub(crate) fn report(&self, task: &str, done: usize, size: usize) {
        if let Some(listener) = &self.listener {
            listener(task, done, size);
        }
    }

    pub(crate) fn workers(&self) -> &Workers {
        &self.workers
    }

    pub(crate) fn config(&self, optimizer: &dyn Optimizer) -> RunConfig<'_> {
        RunConfig { origin: self.settings.origin, ..RunConfig::standard(optimizer, &self.workers) }
    }

    pub(crate) fn require_standard_runs(&self) -> Result<()> {
        ensure!(
            (self.settings.runs, self.settings.steps) == (STANDARD_RUNS, STANDARD_STEPS),
            "chains are scored on the standard {STANDARD_RUNS} runs of {STANDARD_STEPS} steps"
        );
        Ok(())
    }
}
