//! A last act before Ctrl-C or SIGTERM ends the program.

/// Runs `work`. On a signal, `last_act` runs on another thread, whatever `work` is waiting for.
#[cfg(unix)]
pub(super) fn with_last_act<R>(last_act: impl FnOnce() + Send, work: impl FnOnce() -> R) -> R {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Arc, LazyLock};

    use signal_hook::consts::{SIGINT, SIGTERM};
    use signal_hook::iterator::{Handle, Signals};

    /// Writing scripts runs the optimizer, which may hang.
    const LONGEST_ACT: std::time::Duration = std::time::Duration::from_secs(60);
    const SIGNALS: [i32; 2] = [SIGINT, SIGTERM];
    /// A handler stays installed for good, so this one does what the default would while it is set.
    static ENDS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let flag = Arc::new(AtomicBool::new(true));
        for signal in SIGNALS {
            signal_hook::flag::register_conditional_default(signal, flag.clone()).ok();
        }
        flag
    });

    struct Listening(Handle);
    impl Drop for Listening {
        fn drop(&mut self) {
            ENDS_AT_ONCE.store(true, Ordering::SeqCst);
            self.0.close();
        }
    }

    let Ok(mut signals) = Signals::new(SIGNALS) else { return work() };
    ENDS_AT_ONCE.store(false, Ordering::SeqCst);
    let handle = signals.handle();
    std::thread::scope(|scope| {
        let _listening = Listening(handle);
        scope.spawn(move || {
            if let Some(signal) = signals.forever().next().or_else(|| signals.pending().next()) {
                let end = move || signal_hook::low_level::emulate_default_handler(signal).ok();
                std::thread::spawn(move || {
                    std::thread::sleep(LONGEST_ACT);
                    end()
                });
                last_act();
                end();
            }
        });
        work()
    })
}

/// A signal ends the program only once `work` is done.
pub(super) fn uninterrupted<R>(work: impl FnOnce() -> R) -> R {
    let busy = parking_lot::Mutex::new(());
    let working = busy.lock();
    with_last_act(
        || drop(busy.lock()),
        || {
            let _working = working;
            work()
        },
    )
}

#[cfg(not(unix))]
pub(super) fn with_last_act<R>(_: impl FnOnce() + Send, work: impl FnOnce() -> R) -> R {
    work()
}
