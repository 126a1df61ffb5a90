//! The threads that do the work, and the flag that stops them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::ensure;
use crate::optimizer::Threading;
use crate::{Error, Result, limits};

#[derive(Clone, Default)]
pub(crate) struct Workers {
    /// None for rayon's global pool.
    pub pool: Option<Arc<ThreadPool>>,
    pub interrupt: Arc<AtomicBool>,
}

impl Workers {
    /// By default, as many as rayon's global pool would have.
    pub fn with_threads(self, threads: Option<usize>) -> Result<Self> {
        ensure!(threads != Some(0), "--threads must be at least 1");
        let threads = threads.unwrap_or(0);
        limits::THREADS.check(threads)?;
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        let pool =
            pool.map_err(|error| Error::Invalid(format!("cannot start the threads: {error}")))?;
        Ok(Self { pool: Some(Arc::new(pool)), ..self })
    }

    pub fn threads(&self) -> usize {
        self.pool
            .as_ref()
            .map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads())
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
        match &self.pool {
            _ if threading == Threading::Caller || self.threads() == 1 => (first(), second()),
            Some(pool) => pool.join(first, second),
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
        let in_parallel = || jobs.par_iter().with_max_len(1).map(work).collect();
        match &self.pool {
            Some(pool) => pool.install(in_parallel),
            None => in_parallel(),
        }
    }
}
