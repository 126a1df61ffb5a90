use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Output;
use super::output::table;
use crate::report::{FolderKind, SideBySide};
use crate::{Result, StoredCertificate};

/// Set saved certificates side by side
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  optgauntlet tabulate optgauntlet-adam optgauntlet-lion --out ."
)]
pub(super) struct Arguments {
    /// Certificates, or the folders that hold them
    #[arg(required = true, value_name = "CERTIFICATE")]
    paths: Vec<PathBuf>,
    /// Where to write index.html and comparison.md, which link to the reports inside it
    #[arg(long, default_value = "optgauntlet-comparison", value_name = "DIR")]
    out: PathBuf,
}

impl Arguments {
    pub fn execute(self) -> Result<Output> {
        let read = |path: &PathBuf| Ok((StoredCertificate::load(path)?, self.link_to_report(path)));
        let certificates = self.paths.iter().map(read).collect::<Result<Vec<_>>>()?;
        FolderKind::Comparison.claim(&self.out)?;
        let comparison = SideBySide::new(&certificates);
        let (lines, page) = (table(comparison.lines()), self.out.join("index.html"));
        let text = format!("{lines}\nWrote {}", page.display());
        let output = Output::new(&comparison.document(), text);
        Ok(Output { folders: vec![comparison.folder(&self.out)?], ..output })
    }

    fn link_to_report(&self, path: &Path) -> Option<String> {
        let report = if path.is_dir() {
            path.join("report.html")
        } else {
            path.with_file_name("report.html")
        };
        let (report, folder) = (report.canonicalize().ok()?, self.out.canonicalize().ok()?);
        Some(report.strip_prefix(folder).ok()?.iter().map(|part| part.to_string_lossy()).join("/"))
    }
}
