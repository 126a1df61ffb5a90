//! The arguments of commands that measure several optimizers in the same way.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::Value;

use super::{Context, Output};
use crate::report::{Files, Folder, FolderKind};
use crate::{Result, Setup};

#[derive(clap::Args)]
pub(super) struct SideBySide {
    /// NAME[:key=value,...]; several are compared side by side
    #[arg(required = true)]
    pub optimizers: Vec<String>,
    /// Save a page, figures, tables and the JSON here
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

impl SideBySide {
    /// Also refuses a folder in which a result of this kind could not be saved.
    pub fn setups(&self, context: &Context, kind: FolderKind) -> Result<Vec<Setup>> {
        let setups =
            self.optimizers.iter().map(|name| context.registry.setup(name)).try_collect()?;
        self.out.as_deref().map(|out| kind.claim(out)).transpose()?;
        Ok(setups)
    }

    pub fn output(
        &self,
        kind: FolderKind,
        json: Value,
        text: String,
        files: impl FnOnce() -> Result<Files>,
    ) -> Result<Output> {
        let mut output = Output { json, text, ..Output::default() };
        if let Some(folder) = &self.out {
            output.folders.push(Folder::new(kind, folder, files()?));
            output.text += &format!("\nWrote {}", folder.join(format!("{kind}.html")).display());
        }
        Ok(output)
    }
}
