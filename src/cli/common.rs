//! The options that every command takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::package::{Defaults, Package};
use super::progress::Progress;
use crate::report::{Folder, save_all};
use crate::store::Patience;
use crate::{Database, Gauntlet, Registry, Result, Settings, Setup, Suite};

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Common {
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    settings: GivenSettings,
    /// How many threads to use, which changes no result [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// paper, extras, predictive, quick, tiny or a TOML file [default: paper, or a smaller one for a slow optimizer]
    #[arg(long, global = true)]
    suite: Option<PathBuf>,
    #[command(flatten)]
    pub defaults: Defaults,
}

#[derive(Clone, Copy, clap::Args)]
pub(super) struct GivenSettings {
    /// Decides all noise and every search [default: 0]
    #[arg(long, global = true, value_name = "N")]
    pub seed: Option<u64>,
    /// A run diverges when its score is below this; -inf counts only blow-ups [default: -0.1]
    #[arg(long, global = true, allow_hyphen_values = true, value_name = "SCORE")]
    pub diverged_below: Option<f64>,
    /// Move the first start here, for optimizers that scale by the size of the parameters [default: 0]
    #[arg(long, global = true, allow_hyphen_values = true, value_name = "X")]
    pub origin: Option<f64>,
}

impl GivenSettings {
    /// These settings where they were given, and `others` elsewhere.
    pub fn over(self, others: Settings) -> Settings {
        Settings {
            seed: self.seed.unwrap_or(others.seed),
            diverged_below: self.diverged_below.unwrap_or(others.diverged_below),
            origin: self.origin.unwrap_or(others.origin),
            ..others
        }
    }
}

/// What knows the optimizers.
#[derive(Clone, Copy)]
pub(crate) enum Host<'a> {
    Rust(&'a Registry),
    Python(&'a dyn Package),
}

pub(crate) enum Caller {
    /// It owns the process, and so its signals.
    Program,
    /// It stops a command by setting this flag.
    Library(Arc<AtomicBool>),
}

/// What a command works with.
pub(super) struct Context<'a> {
    pub registry: &'a Registry,
    pub package: Option<&'a dyn Package>,
    pub gauntlet: Gauntlet,
    pub owns_process: bool,
    pub progress: Progress,
    pub given: GivenSettings,
    /// The suite that `--suite` gave.
    pub chosen_suite: Option<Suite>,
    /// Its name or path, for commands that we suggest.
    pub suite_argument: Option<&'a Path>,
}

impl Common {
    pub fn with_context<R>(
        &self,
        host: Host,
        caller: Caller,
        command: impl FnOnce(&Context) -> Result<R>,
    ) -> Result<R> {
        let settings = self.settings.over(Settings::default());
        let (owns_process, interrupt) = match caller {
            Caller::Program => (true, Arc::default()),
            Caller::Library(flag) => (false, flag),
        };
        let progress = Progress::new();
        let bar = progress.clone();
        let gauntlet = Gauntlet::default()
            .with_settings(settings)?
            .with_interrupt(interrupt)
            .with_progress(move |task, done, size| bar.show(task, done, size))
            .with_own_threads(self.threads)?;
        let chosen_suite = self.suite.as_ref().map(Suite::load).transpose()?;
        let (registry, package) = match host {
            Host::Rust(registry) => (registry, None),
            Host::Python(package) => (&package.registry(&self.defaults)?, Some(package)),
        };
        command(&Context {
            registry,
            package,
            gauntlet,
            owns_process,
            progress,
            given: self.settings,
            chosen_suite,
            suite_argument: self.suite.as_deref(),
        })
    }
}

impl Context<'_> {
    pub fn suite(&self) -> Result<Suite> {
        self.chosen_suite.clone().map_or_else(|| Suite::load("paper"), Ok)
    }

    /// Whether a Python function asked, whose result keeps its files to save them later.
    pub fn returns_files(&self) -> bool {
        self.package.is_some() && !self.owns_process
    }

    /// Adds the scripts that the folders lack, and writes everything or nothing.
    pub fn save(&self, folders: &mut [Folder], files: &[(PathBuf, Vec<u8>)]) -> Result<()> {
        for folder in &mut *folders {
            if let Some((package, optimizer)) = self.package.zip(folder.scripts_of.take()) {
                let scripts = package.scripts(&optimizer, &folder.files)?;
                folder.files.extend(scripts);
            }
        }
        save_all(folders, files)
    }

    /// Opens a database. One that is to be written is made if need be.
    pub fn database(&self, path: &Path, writes: bool) -> Result<Database> {
        if let Some(package) = self.package.filter(|_| !self.owns_process) {
            package.guard(path, writes)?;
        }
        let open = if writes { Database::open_or_create_with } else { Database::open_with };
        open(path, self.patience())
    }

    /// Says on stderr when a database is locked, and stops waiting for it on an interrupt.
    pub fn patience(&self) -> Patience {
        let progress = self.progress.clone();
        Patience {
            interrupt: self.gauntlet.workers().interrupt.clone(),
            announce: Arc::new(move |message| progress.say(message)),
        }
    }

    /// The suite to score this setup on.
    pub fn suite_for(&self, setup: &Setup) -> Result<Suite> {
        let suite = setup.abilities().pace.suite();
        self.chosen_suite.clone().map_or_else(|| Suite::load(suite), Ok)
    }

    /// A suite that knows the names of tests, which is quicker to get than the default one.
    pub fn names(&self) -> Suite {
        self.chosen_suite.clone().unwrap_or_default()
    }
}
