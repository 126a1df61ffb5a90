//! One setup's scores, and its runs in full.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Colour, Gauntlet, Reference, Settings};
use crate::Result;
use crate::engine::{Episode, Fate, Leg, Moment, trace};
use crate::landscape::Test;
use crate::numeric::statistics::median;
use crate::optimizer::{Pace, Setup};

/// How a setup did on one test.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Score {
    /// The test.
    pub test: Test,
    /// None if the test is unscorable.
    pub colour: Option<Colour>,
    /// The median of progress over reference. None if the test is unscorable.
    pub median_score: Option<f64>,
    /// What tuned SGD achieves.
    #[serde(flatten)]
    pub reference: Reference,
}

impl Score {
    /// Whether any run diverged.
    pub(crate) fn diverges(&self) -> bool {
        self.colour.is_some_and(|colour| colour.diverges())
    }
}

impl Reference {
    /// The colour and the median score of runs that made this progress, if the test is scorable.
    pub(crate) fn judge(&self, progress: &[f64], settings: &Settings) -> Option<(Colour, f64)> {
        self.is_scorable().then(|| {
            let mut scores: Vec<f64> =
                progress.iter().map(|progress| progress / self.progress).collect();
            let median = median(&mut scores);
            (Colour::of(&scores, median, settings), median)
        })
    }
}

/// One run of a test, step by step.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// The setup's name.
    pub optimizer: String,
    /// The test.
    pub test: Test,
    /// The loss at the start minus the loss at the end: -inf after a blow-up, and at most 1e10.
    pub progress: f64,
    /// Progress over the test's reference. None if the test is unscorable.
    pub score: Option<f64>,
    /// Why it ended early, if it did.
    pub stopped: Option<String>,
    /// From step 0.
    pub trajectory: Vec<Moment>,
}

impl Gauntlet {
    /// Scores a setup on each test.
    pub fn score(&self, setup: &Setup, tests: &[Test]) -> Result<Vec<Score>> {
        let Some(memory) = &self.scores else { return self.score_afresh(setup, tests) };
        let (name, known) = (setup.identity(), || memory.lock());
        let key = |test: &Test| (name.clone(), test.identity().to_owned());
        let missing: Vec<Test> =
            tests.iter().filter(|test| !known().contains_key(&key(test))).cloned().collect();
        let scores = self.score_afresh(setup, &missing)?;
        let mut known = known();
        known.extend(missing.iter().map(key).zip(scores));
        Ok(tests.iter().map(|test| known[&key(test)].clone()).collect())
    }

    /// The scores on each test and on its mirror.
    pub(crate) fn score_both_ways(&self, setup: &Setup, tests: &[Test]) -> Result<Vec<[Score; 2]>> {
        let is_symmetric = setup.abilities().symmetric && self.settings().origin == 0.0;
        let other = |test: &Test| match is_symmetric && test.start().iter().all(|&x| x == 0.0) {
            true => None,
            false => Some(test.mirrored()),
        };
        let others = tests.iter().map(other).collect_vec();
        let all = tests.iter().chain(others.iter().flatten()).cloned().collect_vec();
        let mut scores = self.score(setup, &all)?;
        let mut mirrored = scores.split_off(tests.len()).into_iter();
        let pair = |(score, other): (Score, Option<Test>)| {
            let twin = other.and_then(|_| mirrored.next());
            let twin =
                twin.unwrap_or_else(|| Score { test: score.test.mirrored(), ..score.clone() });
            [score, twin]
        };
        Ok(scores.into_iter().zip(others).map(pair).collect())
    }

    fn score_afresh(&self, setup: &Setup, tests: &[Test]) -> Result<Vec<Score>> {
        let references = self.references(tests)?;
        let chunk_size = if setup.abilities().pace >= Pace::OneByOne { 20 } else { 1_000 };
        let mut scores = Vec::with_capacity(tests.len());
        for chunk in tests.chunks(chunk_size) {
            self.report("Scoring each test", scores.len(), tests.len());
            for (test, progress) in
                chunk.iter().zip(self.sweep(std::slice::from_ref(setup), chunk)?)
            {
                let reference = references[scores.len()];
                let (colour, median_score) = reference.judge(&progress, &self.settings()).unzip();
                scores.push(Score { test: test.clone(), colour, median_score, reference });
            }
        }
        Ok(scores)
    }

    /// Records run number `run` of a test, which is the run that scores are made from.
    pub fn run(&self, setup: &Setup, test: &Test, run: u64) -> Result<Run> {
        let Settings { seed, steps, .. } = self.settings();
        let episode = Episode::fresh(vec![Leg::new(test, steps, (seed, run, 0))]);
        let (trajectory, outcome) = trace(&**setup, &episode, self.config(&**setup))?;
        let reference = self.references(std::slice::from_ref(test))?[0];
        let ending = *outcome.last();
        let stopped = match (ending.fate, outcome.raised) {
            (_, Some(message)) => Some(format!("the optimizer raised an error: {message}")),
            (Fate::BlewUp, _) => Some("it blew up".to_owned()),
            (Fate::Fell, _) => Some("the loss fell by over 1e10".to_owned()),
            (Fate::Completed, _) => None,
        };
        Ok(Run {
            optimizer: setup.name(),
            test: test.clone(),
            progress: ending.progress,
            score: reference.is_scorable().then(|| ending.progress / reference.progress),
            stopped,
            trajectory,
        })
    }
}
