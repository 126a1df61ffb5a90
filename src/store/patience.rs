//! Waiting for a database that another connection has locked.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(20);
/// A second, which ordinary writes stay well within.
const QUIET_PAUSES: i32 = 50;
/// Ten minutes. Another process holds the file longest when it merges.
const MOST_PAUSES: i32 = 600 * QUIET_PAUSES;

#[derive(Clone)]
pub(crate) struct Patience {
    pub interrupt: Arc<AtomicBool>,
    pub announce: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Default for Patience {
    fn default() -> Self {
        Self { interrupt: Arc::default(), announce: Arc::new(|_| ()) }
    }
}

impl Patience {
    /// SQLite's busy handler: given how often it has been called, whether to try again.
    pub(super) fn handler(self, path: &Path) -> impl FnMut(i32) -> bool + Send + use<> {
        let message = format!(
            "Waiting up to 10 minutes for {}, which another program has locked.",
            path.display()
        );
        move |pauses| {
            if pauses == QUIET_PAUSES {
                (self.announce)(&message);
            }
            std::thread::sleep(PAUSE);
            pauses < MOST_PAUSES && !self.interrupt.load(Ordering::Relaxed)
        }
    }
}
