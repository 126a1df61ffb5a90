//! What a command shows on stderr while it runs. The bar is drawn only on a terminal.

use std::io::Write;
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

#[derive(Clone)]
pub(super) struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:28} {percent:>3}%  {prefix}{wide_msg}");
        let bar = ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_finish(ProgressFinish::AndClear);
        Self(bar)
    }

    pub fn show(&self, task: &str, done: usize, size: usize) {
        self.0.set_length(size as u64);
        self.0.set_position(done as u64);
        self.0.set_message(task.to_owned());
    }

    pub fn say(&self, line: &str) {
        self.0.suspend(|| writeln!(std::io::stderr(), "{line}").ok());
    }

    /// Says what came, if anything, of one part of a job, which has taken `elapsed` and is done to this `share`.
    pub fn finished(&self, result: Option<&str>, elapsed: Duration, share: f64) {
        // The first parts say too little about the rest.
        let left = (0.15..1.0).contains(&share).then(|| elapsed.mul_f64(1.0 / share - 1.0));
        let left = left.map(|left| format!("about {} left", HumanDuration(left)));
        self.0.set_prefix(left.as_ref().map(|left| format!("{left}  ")).unwrap_or_default());
        let left = left.map(|left| format!(", {left}")).unwrap_or_default();
        if let Some(result) = result {
            self.say(&format!("[{} s{left}] {result}", elapsed.as_secs()));
        }
    }
}
