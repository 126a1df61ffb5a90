//! The options that every command takes.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::progress;
use crate::{Gauntlet, Pace, Registry, Result, Settings, Setup, Suite};

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Common {
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// Decides all noise and every search
    #[arg(long, global = true, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// How many threads to use, which changes no result [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// paper, extras, quick or a TOML file [default: paper, or quick for a slow optimizer]
    #[arg(long, global = true)]
    suite: Option<PathBuf>,
    /// A run diverges when its score is below this; -inf counts only blow-ups
    #[arg(long, global = true, default_value_t = Settings::default().diverged_below, allow_hyphen_values = true, value_name = "SCORE")]
    diverged_below: f64,
    /// Move the first start here, for optimizers that scale by the size of the parameters
    #[arg(
        long,
        global = true,
        default_value_t = 0.0,
        allow_hyphen_values = true,
        value_name = "X"
    )]
    origin: f64,
}

/// What a command works with.
pub(super) struct Context<'a> {
    pub registry: &'a Registry,
    pub gauntlet: Gauntlet,
    /// The suite that `--suite` gave.
    pub chosen_suite: Option<Suite>,
}

impl Common {
    pub fn with_context<R>(
        &self,
        registry: &Registry,
        interrupt: Arc<AtomicBool>,
        command: impl FnOnce(&Context) -> Result<R>,
    ) -> Result<R> {
        let settings = Settings {
            seed: self.seed,
            diverged_below: self.diverged_below,
            origin: self.origin,
            ..Settings::default()
        };
        let mut gauntlet = Gauntlet::default()
            .with_settings(settings)?
            .with_interrupt(interrupt)
            .with_progress(progress::listener());
        if let Some(threads) = self.threads {
            gauntlet = gauntlet.with_threads(threads)?;
        }
        let chosen_suite = self.suite.as_ref().map(Suite::load).transpose()?;
        command(&Context { registry, gauntlet, chosen_suite })
    }
}

impl Context<'_> {
    pub fn suite(&self) -> Result<Suite> {
        self.chosen_suite.clone().map_or_else(|| Suite::load("paper"), Ok)
    }

    /// The suite to score this setup on.
    pub fn suite_for(&self, setup: &Setup) -> Result<Suite> {
        match (&self.chosen_suite, setup.abilities().pace) {
            (None, Pace::OneByOne) => Suite::load("quick"),
            _ => self.suite(),
        }
    }

    /// A suite that knows the names of tests, which is quicker to get than the default one.
    pub fn names(&self) -> Suite {
        self.chosen_suite.clone().unwrap_or_default()
    }
}
