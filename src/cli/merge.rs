use std::path::PathBuf;

use serde_json::json;

use super::{Context, Output};
use crate::numeric::text::counted;
use crate::{Database, Result};

/// Copy the experiments of several databases into one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  optgauntlet merge --db all.db shard-*.db")]
pub(super) struct Arguments {
    /// The databases to copy from
    #[arg(required = true, value_name = "FILE")]
    sources: Vec<PathBuf>,
    /// The database to copy into, which is made if need be
    #[arg(long, value_name = "FILE")]
    db: PathBuf,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let (gauntlet, open) =
            (&context.gauntlet, |path: &PathBuf| Database::open_with(path, context.patience()));
        // Checked first, and not kept open, since an array may have more jobs than we may open files.
        self.sources.iter().try_for_each(|source| open(source).map(drop))?;
        let (mut database, mut added) = (context.database(&self.db, true)?, 0);
        for (index, source) in self.sources.iter().enumerate() {
            gauntlet.report("Merging", index, self.sources.len());
            gauntlet.workers().check_interrupt()?;
            added += database.merge(&open(source)?)?;
        }
        let experiments = database.experiments()?;
        let text = format!(
            "Added {}. {} now holds {}.",
            counted(added, "experiment"),
            self.db.display(),
            counted(experiments, "experiment")
        );
        Ok(Output::new(&json!({ "added": added, "experiments": experiments }), text))
    }
}
