//! Results that are saved as folders. Only a file that we recorded as ours is ever replaced or removed.

mod earlier;
mod record;

use std::fs::File;
use std::path::{Path, PathBuf};

use itertools::{Itertools, iproduct};
use strum::VariantArray;

use super::attractors::GRAPH_FILE;
use super::certificate::counterexample_file;
use super::proof;
use crate::chain::{Failure, StandardPool};
use crate::check::{DEFECTS_FOLDER, Law};
use crate::error::ensure;
use crate::{Result, Stress, files};

/// Contents, by path within a folder.
pub type Files = Vec<(String, Vec<u8>)>;

/// A kind of result. One replaces the last of its kind, and may share a folder with other kinds.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum FolderKind {
    /// Of `certify`.
    Report,
    /// Of `check`.
    Check,
    /// Of `train`.
    Training,
    /// Of `margins`.
    Margins,
    /// Of `diagnose`.
    Diagnosis,
    /// Of `bench`, apart from its database.
    Benchmark,
    /// Of `tabulate`, or of `certify` with several optimizers.
    Comparison,
    /// Of `attractors`.
    Attractors,
}

/// One result's files, and where they go.
#[derive(Clone, Debug)]
pub struct Folder {
    pub(crate) kind: FolderKind,
    pub(crate) path: PathBuf,
    pub(crate) files: Files,
    /// The optimizer in Python whose scripts are still to be added.
    pub(crate) scripts_of: Option<String>,
}

/// The scripts beside these findings' files, and the files.
fn with_scripts(findings: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    findings.flat_map(|file| [format!("{}.py", file.trim_end_matches(".json")), file])
}

impl FolderKind {
    /// The files whose names are the same in every result. The first is always written.
    fn fixed_names(self) -> &'static [&'static str] {
        match self {
            Self::Report => &["certificate.json", "report.html", "summary.md", GRAPH_FILE],
            Self::Check => &["check.json"],
            Self::Training => &[
                "training.html",
                "training.json",
                "training.svg",
                "score-by-rate.svg",
                "networks.csv",
                "networks.tex",
            ],
            Self::Margins => &[
                "margins.html",
                "margins.json",
                "margins.svg",
                "margins.csv",
                "margins.tex",
                "curves.csv",
                "curves.tex",
            ],
            Self::Diagnosis => &["diagnosis.html", "diagnosis.json", "diagnosis.svg"],
            Self::Benchmark => &[
                "index.html",
                "stationary.png",
                "stationary.svg",
                "drift-and-dimensions.png",
                "drift-and-dimensions.svg",
                "passed-by-rate.svg",
                "families.csv",
                "families.tex",
            ],
            Self::Comparison => &["index.html", "comparison.md"],
            Self::Attractors => &["attractors.html", GRAPH_FILE],
        }
    }

    /// The files of `folder` that such a result might write, among others that are not there.
    fn possible_names(self, folder: &Path) -> Vec<String> {
        let mut names = self.fixed_names().iter().map(|&name| name.to_owned()).collect_vec();
        if self == Self::Report {
            let places = StandardPool::names().chain(["loop"]);
            let found = iproduct!(places, Failure::VARIANTS, ["1", "2", "3", "worst"]);
            names.extend(with_scripts(found.map(|(place, failure, which)| {
                counterexample_file(&format!("{place}-{failure}-{which}"))
            })));
            let of_margins = Stress::VARIANTS.iter().map(|stress| format!("margin-{stress}"));
            names.extend(with_scripts(of_margins.map(|name| counterexample_file(&name))));
            names.extend(StandardPool::names().chain(["stability"]).map(proof::file_name));
        }
        if self == Self::Margins {
            let found = iproduct!(["", "1-", "2-"], Stress::VARIANTS);
            names.extend(
                found.map(|(place, stress)| counterexample_file(&format!("{place}{stress}"))),
            );
        }
        if matches!(self, Self::Report | Self::Check) {
            let is_of_a_law = |name: &String| {
                Law::VARIANTS.iter().any(|law| name.starts_with(&format!("{law}-")))
                    && (name.ends_with(".json") || name.ends_with(".py"))
            };
            let entries = folder.join(DEFECTS_FOLDER).read_dir().into_iter().flatten().flatten();
            let present = entries.filter_map(|entry| entry.file_name().into_string().ok());
            names
                .extend(present.filter(is_of_a_law).map(|name| format!("{DEFECTS_FOLDER}/{name}")));
        }
        names
    }

    /// Our files of this kind in `folder`, as they were written.
    fn own_files(self, folder: &Path) -> Vec<String> {
        let mut names = record::read(self, folder).unwrap_or_else(|| earlier::files(self, folder));
        names.retain(|name| folder.join(name).is_file());
        names
    }

    /// The files that a new result replaces. Refuses if any of `names` is not among them.
    fn replaceable(self, folder: &Path, names: &[String]) -> Result<Vec<String>> {
        let (own, advice) = (self.own_files(folder), "or give another folder");
        let is_in_the_way =
            |name: &&String| !own.contains(name) && folder.join(name).symlink_metadata().is_ok();
        let obstacle = names.iter().find(is_in_the_way);
        // Both kinds keep their defects in one subfolder, which `replay` reads whole.
        let shares_defects = |kind| matches!(kind, Self::Report | Self::Check);
        for &other in Self::VARIANTS.iter().filter(|&&other| other != self) {
            let clashes = shares_defects(self) && shares_defects(other);
            if clashes || obstacle.is_some() {
                ensure!(
                    !other.own_files(folder).iter().any(|name| clashes || Some(name) == obstacle),
                    "{} holds another kind of result ({other}), which this one would spoil; remove that, {advice}",
                    folder.display()
                );
            }
        }
        let Some(path) = obstacle.map(|name| folder.join(name)) else { return Ok(own) };
        files::check_file(&path)?;
        Err(crate::Error::Invalid(format!(
            "{} was not written by optgauntlet, or has been changed since, so it is left as it is; move it, {advice}",
            path.display()
        )))
    }

    /// Fails now, before any long work, if such a result could not be saved in `folder` afterwards.
    pub fn claim(self, folder: &Path) -> Result<()> {
        let _lock = Lock::of(folder)?;
        self.replaceable(folder, &self.possible_names(folder)).map(drop)
    }
}

/// Makes programs that save in one folder take turns, where the file system has such locks.
struct Lock(Option<File>);

impl Lock {
    fn of(folder: &Path) -> Result<Self> {
        files::check_folder(folder)?;
        Ok(Self(File::open(folder).and_then(|opened| opened.lock().map(|()| opened)).ok()))
    }
}

impl Drop for Lock {
    /// Closing would not do, since a process that was forked meanwhile shares the lock.
    fn drop(&mut self) {
        self.0.as_ref().map(File::unlock);
    }
}

impl Folder {
    /// A result that is to be saved in `path`.
    pub fn new(kind: FolderKind, path: &Path, files: Files) -> Self {
        Self { kind, path: path.to_owned(), files, scripts_of: None }
    }

    /// Replaces the result of its kind, or else changes nothing.
    pub fn save(&self) -> Result<()> {
        save_all(std::slice::from_ref(self), &[])
    }
}

/// Writes all of the folders and of the `loose` files, which users named themselves, or none.
pub(crate) fn save_all(folders: &[Folder], loose: &[(PathBuf, Vec<u8>)]) -> Result<()> {
    folders.iter().try_for_each(|folder| files::check_folder(&folder.path))?;
    // In one order and once each, so that nobody waits for ever.
    let places = folders.iter().filter_map(|folder| folder.path.canonicalize().ok());
    let _locks: Vec<Lock> = places.sorted().dedup().map(|place| Lock::of(&place)).try_collect()?;

    let records = folders.iter().map(record::of).collect_vec();
    let (mut new, mut stale) = (Vec::new(), Vec::new());
    for Folder { kind, path, files, .. } in folders {
        let names = files.iter().map(|(name, _)| name.clone()).collect_vec();
        let old = kind.replaceable(path, &names)?;
        stale.extend(old.iter().filter(|name| !names.contains(name)).map(|name| path.join(name)));
        new.extend(files.iter().map(|(name, contents)| (path.join(name), contents)));
    }
    new.extend(records.iter().chain(loose).map(|(path, contents)| (path.clone(), contents)));
    files::replace(&new, &stale)
}
