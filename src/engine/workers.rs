//! The threads that do the work, and the flag that stops them.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::ensure;
use crate::optimizer::Threading;
use crate::{Error, Result, limits};

#[derive(Clone, Default)]
pub(crate) struct Workers {
    /// None for rayon's global pool.
    pub own: Option<Arc<OwnThreads>>,
    pub interrupt: Arc<AtomicBool>,
}

/// They start when they are first needed, so that Python can fork its workers before that.
pub(crate) struct OwnThreads {
    count: usize,
    /// None if they cannot be started. The caller's thread then does the work.
    pool: OnceLock<Option<ThreadPool>>,
}

impl OwnThreads {
    fn pool(&self) -> Option<&ThreadPool> {
        self.pool
            .get_or_init(|| ThreadPoolBuilder::new().num_threads(self.count).build().ok())
            .as_ref()
    }
}

impl Workers {
    /// By default, as many as rayon's global pool would have.
    pub fn with_threads(self, threads: Option<usize>) -> Result<Self> {
        let usual = || {
            let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
            asked.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
        };
        ensure!(threads != Some(0), "--threads must be at least 1");
        limits::THREADS.check(threads.unwrap_or(1))?;
        let own = OwnThreads { count: threads.unwrap_or_else(usual), pool: OnceLock::new() };
        Ok(Self { own: Some(Arc::new(own)), ..self })
    }

    pub fn threads(&self) -> usize {
        self.own.as_ref().map_or_else(rayon::current_num_threads, |own| own.count)
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Runs both closures, in parallel if `threading` allows.
    pub fn both<A: Send, B: Send>(
        &self,
        threading: Threading,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if threading == Threading::Caller || self.threads() == 1 {
            return (first(), second());
        }
        match self.own.as_deref().map(OwnThreads::pool) {
            Some(Some(pool)) => pool.join(first, second),
            Some(None) => (first(), second()),
            None => rayon::join(first, second),
        }
    }

    /// Does every job, and keeps their order.
    pub fn each<J: Sync, R: Send>(
        &self,
        threading: Threading,
        jobs: &[J],
        work: impl Fn(&J) -> Result<R> + Sync + Send,
    ) -> Result<Vec<R>> {
        if threading == Threading::Caller || jobs.len() < 2 || self.threads() == 1 {
            return jobs.iter().map(work).collect();
        }
        let in_parallel = || jobs.par_iter().with_max_len(1).map(&work).collect();
        match self.own.as_deref().map(OwnThreads::pool) {
            Some(Some(pool)) => pool.install(in_parallel),
            Some(None) => jobs.iter().map(&work).collect(),
            None => in_parallel(),
        }
    }
}
