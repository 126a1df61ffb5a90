//! How many relays are run, and how long they are.

use itertools::Itertools;

use crate::attractor::affordable_runs;
use crate::chain::Pool;
use crate::error::ensure;
use crate::landscape::Test;
use crate::numeric::text::counted;
use crate::optimizer::{Pace, Setup};
use crate::{Result, limits};

const FEWEST_RUNS: usize = 2;
const FEWEST_LINKS: usize = 16;

/// The relays to run. The defaults depend on the optimizer's pace and on the dimension count.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LongRunOptions {
    /// How many relays.
    pub runs: Option<usize>,
    /// How many links each has. Scores come from the second half.
    pub links: Option<usize>,
    /// Which of the pool's tests to use. By default, those of its commonest dimension count.
    pub dims: Option<usize>,
}

impl LongRunOptions {
    pub(crate) fn check(&self) -> Result<()> {
        let (runs, links) = (self.runs.unwrap_or(FEWEST_RUNS), self.links.unwrap_or(FEWEST_LINKS));
        ensure!(runs >= FEWEST_RUNS, "--runs must be at least {FEWEST_RUNS}, not {runs}");
        ensure!(links >= FEWEST_LINKS, "--links must be at least {FEWEST_LINKS}, not {links}");
        limits::STARTS.check(runs)?;
        limits::RELAY_LINKS.check(links)?;
        limits::LINK_ENDS.check(runs * links)
    }

    pub(crate) fn dims_in(&self, pool: &Pool) -> Result<usize> {
        ensure!(
            pool.rules().has_scores,
            "the {} pool has no scores; choose mild, noisy or full",
            pool.name()
        );
        ensure!(!pool.tests().is_empty(), "the {} pool has no tests", pool.name());
        let counts =
            pool.tests().iter().map(Test::dims).counts().into_iter().sorted().collect_vec();
        let commonest = counts.iter().rev().max_by_key(|(_, count)| count).map(|&(dims, _)| dims);
        let dims = self.dims.or(commonest).unwrap_or(1);
        ensure!(
            counts.iter().any(|&(some, _)| some == dims),
            "no test of the {} pool has {}; its tests have {}",
            pool.name(),
            counted(dims, "dimension"),
            counts.iter().map(|(dims, _)| dims).join(" or ")
        );
        Ok(dims)
    }

    /// The numbers of runs and of links.
    pub(super) fn size(&self, setup: &Setup, dims: usize) -> Result<(usize, usize)> {
        let pace = setup.abilities().pace;
        let usual = pace.budgets().attractors.long_run;
        let (runs, links) = match dims {
            2..=3 if pace == Pace::Native => (usual.count / 3, usual.length / 2),
            4.. if pace == Pace::Native => {
                (usual.count / 6, (4 * usual.length / dims).clamp(FEWEST_LINKS, usual.length / 2))
            }
            _ => (usual.count, usual.length),
        };
        let runs = self.runs.unwrap_or(affordable_runs(setup, runs));
        let links = self.links.unwrap_or(links.min(limits::LINK_ENDS.most / runs));
        let runs = self.runs.unwrap_or(runs.min(limits::LINK_ENDS.most / links));
        limits::LINK_ENDS.check(runs * links).map(|()| (runs, links))
    }
}
