//! The sizes past which input is refused. `docs/limits.md` lists them.

use crate::{Error, Result};

pub(crate) struct Limit {
    what: &'static str,
    pub most: usize,
}

pub(crate) const DIMENSIONS: Limit = Limit { what: "dimensions", most: 1_000 };
pub(crate) const PIECES: Limit = Limit { what: "pieces in a shape", most: 100 };
pub(crate) const NAME_BYTES: Limit = Limit { what: "bytes in a name", most: 20_000 };
pub(crate) const TABLE_POINTS: Limit = Limit { what: "points in a table", most: 100_000 };
pub(crate) const TESTS: Limit = Limit { what: "tests in a suite", most: 100_000 };
pub(crate) const SUITE_PIECES: Limit = Limit { what: "pieces in a suite", most: 2_000_000 };
pub(crate) const LINKS: Limit = Limit { what: "links in a chain", most: 1_000 };
pub(crate) const STEPS: Limit = Limit { what: "steps", most: 1_000_000 };
pub(crate) const RUNS: Limit = Limit { what: "runs of a test", most: 10_000 };
pub(crate) const BUDGET: Limit = Limit { what: "chains in a budget", most: 1_000_000_000 };
pub(crate) const FRONTIER_VALUES: Limit = Limit { what: "values of a frontier", most: 1_000 };
pub(crate) const STARTS: Limit = Limit { what: "starts or relays to follow", most: 10_000 };
pub(crate) const FOLLOWED_STEPS: Limit = Limit { what: "steps to follow", most: 20_000_000 };
pub(crate) const RELAY_LINKS: Limit = Limit { what: "links in a long relay", most: 100_000 };
pub(crate) const LINK_ENDS: Limit = Limit { what: "link ends (runs times links)", most: 4_000_000 };
pub(crate) const DIAGRAM_VALUES: Limit =
    Limit { what: "values of a bifurcation diagram", most: 1_000 };
pub(crate) const TRACED_NUMBERS: Limit = Limit { what: "numbers in a trajectory", most: 4_000_000 };
pub(crate) const SETUPS: Limit = Limit { what: "setups", most: 100_000 };
pub(crate) const EXPERIMENTS: Limit =
    Limit { what: "experiments (setups times tests)", most: 100_000_000 };
pub(crate) const RUNS_ON_A_TEST: Limit =
    Limit { what: "runs on one test (setups times runs)", most: 10_000_000 };
pub(crate) const PRINTED_ROWS: Limit = Limit { what: "rows in a table or in JSON", most: 250_000 };
pub(crate) const PROOF_WORK: Limit =
    Limit { what: "interval steps in a proof", most: 1_000_000_000 };
pub(crate) const PROOF_CELLS: Limit = Limit { what: "cells in a layer of a proof", most: 4_000 };
pub(crate) const PROOF_ALL_CELLS: Limit = Limit { what: "cells in a proof", most: 50_000 };
pub(crate) const PROOF_SLICES: Limit =
    Limit { what: "slices times steps in a run of a proof", most: 2_000_000 };
pub(crate) const PROOF_DEPTH: Limit = Limit { what: "nested cuts in a proof", most: 100 };
pub(crate) const PROOF_CORNERS: Limit = Limit { what: "corners of a polygon", most: 4_000 };
pub(crate) const SCENARIO_NUMBERS: Limit =
    Limit { what: "numbers in a scenario (parameters times steps)", most: 10_000_000 };
pub(crate) const SCENARIOS: Limit = Limit { what: "scenarios to search", most: 10_000 };
pub(crate) const PARAMETERS: Limit = Limit { what: "parameters in a network", most: 5_000_000 };
pub(crate) const BATCH: Limit = Limit { what: "examples in a batch", most: 4_096 };
pub(crate) const TRAINING_RATES: Limit = Limit { what: "rates to train at", most: 200 };
pub(crate) const TRAINING_SEEDS: Limit = Limit { what: "seeds to train with", most: 100 };
pub(crate) const THREADS: Limit = Limit { what: "threads", most: 1_024 };
pub(crate) const CERTIFICATE_BYTES: Limit =
    Limit { what: "bytes in a certificate", most: 64 << 20 };
pub(crate) const FILE_BYTES: Limit = Limit { what: "bytes in a file", most: 16 << 20 };

impl Limit {
    pub fn check(&self, given: usize) -> Result<()> {
        if given <= self.most {
            return Ok(());
        }
        Err(Error::Limit { what: self.what, given: given as u64, limit: self.most as u64 })
    }
}
