//! Which folder a report goes in.

use std::path::{Path, PathBuf};

use super::Certificate;
use crate::files;

/// A subfolder of `folder` for each of these optimizers.
pub fn folders_within(folder: &Path, optimizers: &[String]) -> Vec<PathBuf> {
    let mut names: Vec<String> = Vec::new();
    for optimizer in optimizers {
        let name = files::safe_name(optimizer);
        let numbered = (names.len() + 1..).map(|number| format!("{name}-{number}"));
        // Some file systems ignore letter case.
        let is_free = |name: &String| !names.iter().any(|taken| taken.eq_ignore_ascii_case(name));
        let free = [name.clone()].into_iter().chain(numbered).find(is_free);
        names.extend(free);
    }
    names.iter().map(|name| folder.join(name)).collect()
}

/// Where a report goes when `wanted` is asked for. A partial one never replaces another, which may
/// be whole. Nor does one replace the baseline that it `failed_against`, or the same command would
/// pass the next time.
pub fn place_of_report(wanted: &Path, is_partial: bool, failed_against: Option<&Path>) -> PathBuf {
    match wanted.join("certificate.json").canonicalize() {
        Ok(_) if is_partial => wanted.join("partial"),
        Ok(there)
            if failed_against.and_then(|file| file.canonicalize().ok()).as_ref()
                == Some(&there) =>
        {
            wanted.join("failed")
        }
        _ => wanted.to_owned(),
    }
}

impl Certificate {
    pub(crate) fn place(&self, wanted: &Path) -> PathBuf {
        let failed = self.gate.as_ref().filter(|gate| !gate.passed);
        place_of_report(wanted, self.partial, failed.and_then(|gate| gate.baseline.as_deref()))
    }
}
