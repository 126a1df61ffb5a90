//! Runs many setups on many tests.

use itertools::Itertools;

use super::Gauntlet;
use crate::Result;
use crate::engine::{Course, Engine, Leg, Terms, run_courses};
use crate::landscape::Test;
use crate::optimizer::{Fusion, Pace, Setup};

/// How many lanes, times dimensions, are stepped together.
const ELEMENTS: usize = 512;

/// One run of one test, by its index.
type Trial = (usize, usize);

impl Gauntlet {
    /// How many runs of a test differ: without noise or drift, one stands for all.
    pub(crate) fn distinct_runs(&self, test: &Test) -> usize {
        if test.is_random() { self.settings().runs } else { 1 }
    }

    /// For each test, the progress of every distinct run, by setup and then run.
    pub(crate) fn sweep(&self, setups: &[Setup], tests: &[Test]) -> Result<Vec<Vec<f64>>> {
        let mut progress = tests
            .iter()
            .map(|test| vec![0.0; setups.len() * self.distinct_runs(test)])
            .collect_vec();
        let by_dims = (0..tests.len()).sorted_by_key(|&test| tests[test].dims());
        let trials = by_dims
            .flat_map(|test| (0..self.distinct_runs(&tests[test])).map(move |run| (test, run)))
            .collect_vec();
        let runs = tests.iter().map(|test| self.distinct_runs(test)).collect_vec();
        let mut record = |(test, run): Trial, setup: usize, value: f64| {
            progress[test][setup * runs[test] + run] = value;
        };

        let rules = setups
            .iter()
            .enumerate()
            .filter_map(|(index, setup)| Some((index, setup.as_rule()?)))
            .collect_vec();
        for group in rules.chunks(ELEMENTS) {
            let (fusion, terms) =
                (Fusion::new(group, self.settings().steps), self.terms(group[0].1));
            let lanes = &fusion.lanes;
            let blocks = trials
                .chunk_by(|a, b| tests[a.0].dims() == tests[b.0].dims())
                .flat_map(|same| {
                    same.chunks((ELEMENTS / (lanes.len() * tests[same[0].0].dims())).max(1))
                })
                .collect_vec();
            let results = self.crew().each(Pace::Native, &blocks, |block| {
                self.run_fused(&fusion, terms, tests, block)
            })?;
            for (&trial, values) in
                trials.iter().zip(results.iter().flat_map(|block| block.chunks(lanes.len())))
            {
                let runs = lanes.iter().zip(values);
                for (setup, &value) in runs.filter_map(|(&setup, value)| Some((setup?, value))) {
                    record(trial, setup, value);
                }
            }
        }

        for (index, setup) in
            setups.iter().enumerate().filter(|(_, setup)| setup.as_rule().is_none())
        {
            let courses = trials.iter().map(|&trial| self.course(tests, trial, 1)).collect_vec();
            for (&trial, outcome) in
                trials.iter().zip(run_courses(&**setup, &courses, self.terms(&**setup))?)
            {
                record(trial, index, outcome.last().progress);
            }
        }
        Ok(progress)
    }

    fn course<'a>(&self, tests: &'a [Test], (test, run): Trial, lanes: usize) -> Course<'a> {
        let leg =
            Leg::new(&tests[test], self.settings().steps, (self.settings().seed, run as u64, 0));
        Course { lanes, ..Course::fresh(vec![leg]) }
    }

    /// Gives each trial a lane for every rule, so that they share its test and its draws.
    fn run_fused(
        &self,
        fusion: &Fusion,
        terms: Terms,
        tests: &[Test],
        trials: &[Trial],
    ) -> Result<Vec<f64>> {
        let courses =
            trials.iter().map(|&trial| self.course(tests, trial, fusion.lanes.len())).collect_vec();
        let courses = courses.iter().collect_vec();
        let batch = fusion.batch(tests[trials[0].0].dims(), trials.len());
        let mut engine = Engine::new(batch, &courses, terms)?;
        engine.run()?;
        let endings = engine.into_outcomes().into_iter().flat_map(|outcome| outcome.endings);
        Ok(endings.map(|ending| ending.progress).collect())
    }
}
