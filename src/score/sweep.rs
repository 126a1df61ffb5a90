//! Runs many setups on many tests.

use itertools::Itertools;

use super::Gauntlet;
use crate::Result;
use crate::engine::{Course, Engine, Leg, run_courses};
use crate::landscape::Test;
use crate::optimizer::{Optimizer, Pace, RuleSetup, Setup, fuse};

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
        let mut record = |(test, run): Trial, setup: usize, value: f64| {
            progress[test][setup * self.distinct_runs(&tests[test]) + run] = value;
        };

        let rules = setups
            .iter()
            .enumerate()
            .filter_map(|(index, setup)| Some((index, setup.as_rule()?)))
            .collect_vec();
        for group in rules.chunks(ELEMENTS) {
            let lanes = group.iter().map(|&(_, rule)| rule).collect_vec();
            let blocks = trials
                .chunk_by(|a, b| tests[a.0].dims() == tests[b.0].dims())
                .flat_map(|same| {
                    same.chunks((ELEMENTS / (lanes.len() * tests[same[0].0].dims())).max(1))
                })
                .collect_vec();
            let results = self
                .crew()
                .each(Pace::Native, &blocks, |block| self.run_fused(&lanes, tests, block))?;
            for (&trial, values) in
                trials.iter().zip(results.iter().flat_map(|block| block.chunks(lanes.len())))
            {
                group
                    .iter()
                    .zip(values)
                    .for_each(|(&(setup, _), &value)| record(trial, setup, value));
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
        rules: &[&RuleSetup],
        tests: &[Test],
        trials: &[Trial],
    ) -> Result<Vec<f64>> {
        let courses =
            trials.iter().map(|&trial| self.course(tests, trial, rules.len())).collect_vec();
        let courses = courses.iter().collect_vec();
        let batch = fuse(tests[trials[0].0].dims(), &rules.repeat(trials.len()));
        let mut engine = Engine::new(batch, &courses, self.terms(rules[0] as &dyn Optimizer))?;
        engine.run()?;
        let endings = engine.into_outcomes().into_iter().flat_map(|outcome| outcome.endings);
        Ok(endings.map(|ending| ending.progress).collect())
    }
}
