//! Runs many setups on many tests.

use itertools::Itertools;
use parking_lot::Mutex;

use super::{Gauntlet, Settings};
use crate::Result;
use crate::engine::{Ending, Engine, Episode, Leg, run_episodes};
use crate::landscape::{NoiseTable, Test};
use crate::numeric::simd::block::BLOCK;
use crate::optimizer::{Fusion, Setup, Threading};

/// How many lanes, times dimensions, are stepped together.
const ELEMENTS: usize = 512;
const JOBS_A_THREAD: usize = 16;
const MOST_ROUNDS: usize = 32;
const MOST_TABLED_DRAWS: usize = 1 << 20;

/// One run of one test, by its index.
type TestRun = (usize, usize);

/// Cuts runs into jobs, each with how many of its runs share a batch. A job fills its batch several
/// times over, unless that would leave each thread too few jobs.
fn share_out(
    test_runs: &[TestRun],
    together: usize,
    threads: usize,
) -> impl Iterator<Item = (&[TestRun], usize)> {
    let (whole, rest) = test_runs.split_at(test_runs.len() / together * together);
    let rounds = (whole.len() / together / (JOBS_A_THREAD * threads)).clamp(1, MOST_ROUNDS);
    let jobs = whole.chunks(rounds * together).map(move |job| (job, together));
    jobs.chain((!rest.is_empty()).then_some((rest, rest.len())))
}

impl Gauntlet {
    /// How many runs of a test differ: without noise or drift, one stands for all.
    pub(crate) fn distinct_runs(&self, test: &Test) -> usize {
        if test.is_random() { self.settings().runs } else { 1 }
    }

    /// For each test, the progress of every distinct run, by setup and then run.
    #[doc(hidden)] // Public for the speed benchmark.
    pub fn sweep(&self, setups: &[Setup], tests: &[Test]) -> Result<Vec<Vec<f64>>> {
        let Settings { seed, steps, .. } = self.settings();
        let blank = |test| Mutex::new(vec![0.0; setups.len() * self.distinct_runs(test)]);
        let progress = tests.iter().map(blank).collect_vec();
        let by_dims = (0..tests.len()).sorted_by_key(|&test| tests[test].dims());
        let test_runs = by_dims
            .flat_map(|test| (0..self.distinct_runs(&tests[test])).map(move |run| (test, run)))
            .collect_vec();
        // `lanes` says which setup each ending belongs to, if any.
        let record = |(test, run): TestRun, lanes: &[Option<usize>], endings: &[Ending]| {
            let mut progress = progress[test].lock();
            let (runs, progress) = (self.distinct_runs(&tests[test]), &mut progress[run..]);
            for (setup, ending) in lanes.iter().zip(endings) {
                if let Some(setup) = setup {
                    progress[setup * runs] = ending.progress;
                }
            }
        };

        let rules = setups
            .iter()
            .enumerate()
            .filter_map(|(index, setup)| Some((index, setup.as_rule()?)))
            .collect_vec();
        let noise_tables = self.noise_tables(tests)?;
        let episode = |(test, run): TestRun, lanes: usize| {
            let leg = Leg::new(&tests[test], steps, (seed, run as u64, 0));
            Episode {
                lanes,
                ..Episode::fresh(vec![Leg { noise_table: noise_tables.get(run), ..leg }])
            }
        };
        for test_runs in test_runs.chunk_by(|a, b| tests[a.0].dims() == tests[b.0].dims()) {
            let dims = tests[test_runs[0].0].dims();
            let most_lanes = ELEMENTS.div_ceil(dims).next_multiple_of(BLOCK);
            let fusions = Fusion::arrange(&rules, most_lanes, steps);
            let jobs = fusions.iter().flat_map(|fusion| {
                let jobs =
                    share_out(test_runs, most_lanes / fusion.lanes.len(), self.workers().threads());
                jobs.map(move |(test_runs, together)| (fusion, test_runs, together))
            });
            // Each test run gets a lane for every setup, so that they share its test and its draws.
            let run = |&(fusion, test_runs, together): &(&Fusion, &[TestRun], usize)| {
                let episodes =
                    test_runs.iter().map(|&test_run| episode(test_run, fusion.lanes.len()));
                let episodes = episodes.collect_vec();
                let (episodes, config) = (episodes.iter().collect_vec(), self.config(rules[0].1));
                let batch = fusion.batch(dims, together);
                let mut engine = Engine::new(batch, &episodes[..together], config)?;
                for first in (0..test_runs.len()).step_by(together) {
                    if first > 0 {
                        engine.reuse_for(&episodes[first..][..together])?;
                    }
                    engine.run()?;
                    for (&test_run, outcome) in test_runs[first..].iter().zip(engine.outcomes()) {
                        record(test_run, &fusion.lanes, &outcome.endings);
                    }
                }
                Ok(())
            };
            self.workers().each(Threading::All, &jobs.collect_vec(), run)?;
        }

        for (index, setup) in
            setups.iter().enumerate().filter(|(_, setup)| setup.as_rule().is_none())
        {
            let episodes = test_runs.iter().map(|&test_run| episode(test_run, 1)).collect_vec();
            for (&test_run, outcome) in
                test_runs.iter().zip(run_episodes(&**setup, &episodes, self.config(&**setup))?)
            {
                record(test_run, &[Some(index)], &outcome.endings);
            }
        }
        Ok(progress.into_iter().map(Mutex::into_inner).collect())
    }

    /// A table of draws for each run, or none if they would be too large.
    fn noise_tables(&self, tests: &[Test]) -> Result<Vec<NoiseTable>> {
        let Settings { seed, runs, steps, .. } = self.settings();
        let dims = tests.iter().filter(|test| test.is_random()).map(Test::dims).max();
        let Some(dims) = dims.filter(|dims| dims * runs * steps <= MOST_TABLED_DRAWS) else {
            return Ok(Vec::new());
        };
        let noise_table = |&run: &u64| Ok(NoiseTable::new(Leg::key(seed, run, 0), steps, dims));
        self.workers().each(Threading::All, &(0..runs as u64).collect_vec(), noise_table)
    }
}
