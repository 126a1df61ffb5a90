//! One stored experiment, and running it again.

use std::sync::Arc;

use serde::Serialize;

use crate::error::ensure;
use crate::landscape::TableTest;
use crate::{Colour, Error, Gauntlet, Reference, Registry, Result, Run, Settings, Suite, Test};

/// One setup's result on one test.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The setup's name.
    pub optimizer: String,
    /// The test's name.
    pub test: String,
    /// None if the test is unscorable.
    pub colour: Option<Colour>,
    /// None if the test is unscorable.
    pub median_score: Option<f64>,
    /// What tuned SGD achieves.
    #[serde(flatten)]
    pub reference: Reference,
    /// The progress of each run.
    pub progress: Vec<f64>,
    /// How the runs were made and judged.
    pub settings: Settings,
    /// Tells apart setups that have had the same name.
    pub optimizer_identity: Arc<str>,
    /// Tells apart tests that have had the same name.
    pub test_identity: Arc<str>,
    /// The test's table as JSON, if it is one.
    #[serde(skip)]
    pub(super) definition: Option<Arc<str>>,
}

impl Gauntlet {
    /// Records run number `run` of a row, under the row's settings. `registry` must have its
    /// optimizer, and `suite` its test if that is written as code.
    pub fn rerun(&self, row: &Row, run: usize, registry: &Registry, suite: &Suite) -> Result<Run> {
        let runs = row.settings.runs;
        ensure!(run < runs, "the row has runs 0 to {}, not {run}", runs.saturating_sub(1));
        let setup = registry.registered(&row.optimizer).map_err(|error| {
            error.within(
                "a database can name only a registered optimizer, so give any other to `run`",
            )
        })?;
        let mut suite = suite.clone();
        if let Some(definition) = &row.definition {
            let table: TableTest = serde_json::from_str(definition).map_err(|error| {
                Error::Invalid(format!("the stored table of `{}` is damaged: {error}", row.test))
            })?;
            suite.define(Test::of_table(&table)?);
        }
        let test = suite.test(&row.test)?;
        for (now, stored) in
            [(&*setup.identity(), &row.optimizer_identity), (test.identity(), &row.test_identity)]
        {
            ensure!(
                now == &**stored,
                "the row was made with `{stored}`, which has since become `{now}`"
            );
        }
        self.with_settings(row.settings)?.run(&setup, &test, run as u64)
    }
}
