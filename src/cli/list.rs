use itertools::Itertools;
use serde_json::json;

use super::output::table;
use super::{Context, Output};
use crate::numeric::text::exact;
use crate::{Result, to_json};

/// Name the tests or the optimizers
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  optgauntlet list optimizers\n  optgauntlet list tests --pool mild --tests 'cliff*'"
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// The tests of the suite, or of a pool
    Tests {
        /// mild, noisy, full, extreme or networks
        #[arg(long)]
        pool: Option<String>,
        /// Only tests that match, with * and ? as wildcards
        #[arg(long, value_name = "PATTERN")]
        tests: Vec<String>,
    },
    /// The optimizers, with their default values
    Optimizers,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        match self.what {
            What::Tests { pool, tests } => {
                let suite = context.suite()?;
                let suite = if tests.is_empty() { suite } else { suite.filtered(&tests)? };
                let tests = match pool {
                    Some(pool) => context.gauntlet.pool(&pool, &suite)?.tasks(),
                    None => suite.tests().iter().map(crate::Task::from).collect(),
                };
                Ok(Output::new(&json!({ "tests": tests }), tests.iter().join("\n")))
            }
            What::Optimizers => {
                let listings = context.registry.listings();
                let rows = listings.iter().flat_map(|listing| {
                    let defaults = listing
                        .defaults
                        .iter()
                        .map(|(key, &value)| format!("{key}={}", exact(value)));
                    [
                        vec![listing.name.clone(), listing.summary.clone()],
                        vec![String::new(), defaults.format(",").to_string()],
                    ]
                });
                let names = listings.iter().map(|listing| &listing.name).collect_vec();
                Ok(Output::new(
                    &json!({ "optimizers": names, "details": to_json(&listings) }),
                    table(rows),
                ))
            }
        }
    }
}
