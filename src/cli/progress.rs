//! The progress bar, which draws on stderr when that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(super) fn listener() -> impl Fn(&str, usize, usize) + Send + Sync + 'static {
    let style = ProgressStyle::with_template("{bar:28} {percent:>3}%  {wide_msg}");
    let bar = ProgressBar::no_length()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    move |task, done, size| {
        bar.set_length(size as u64);
        bar.set_position(done as u64);
        bar.set_message(task.to_owned());
    }
}
