//! Runs setups on tests, computing only what a database lacks.

use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Database;
use super::catalogue::Ids;
use super::results::{self, Fresh, Judgement};
use crate::error::ensure;
use crate::optimizer::Threading;
use crate::{Colour, ColourCounts, Gauntlet, Reference, Result, Settings, Setup, Test, limits};

/// The test whose median scores order a colour map's rows.
const ROW_ORDER: &str = "quad_bowl:noise=gauss_add_normal";

/// The colour of every setup on every test. Scores and runs are in the [`Database`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Benchmark {
    /// The setups' names, each once.
    pub setups: Vec<String>,
    /// The tests, each once.
    pub tests: Vec<Test>,
    /// One for each test.
    pub references: Vec<Reference>,
    /// How the runs were made and judged.
    pub settings: Settings,
    /// How many experiments the database lacked.
    pub computed: usize,
    /// By test and then setup.
    colours: Vec<Option<Colour>>,
    /// Each setup's median score on [`ROW_ORDER`], if that is among the tests.
    row_scores: Option<Vec<f64>>,
}

impl Benchmark {
    /// The colour at these positions among the setups and the tests. None if the test is
    /// unscorable, or either is out of range.
    pub fn colour(&self, setup: usize, test: usize) -> Option<Colour> {
        *self.colours.chunks(self.setups.len()).nth(test)?.get(setup)?
    }

    /// How many experiments have each colour.
    pub(crate) fn colours(&self) -> ColourCounts {
        self.colours.iter().flatten().copied().collect()
    }

    /// Every setup's colour on one test.
    pub(crate) fn column(&self, test: usize) -> &[Option<Colour>] {
        &self.colours[test * self.setups.len()..][..self.setups.len()]
    }

    /// The positions of each optimizer's setups.
    pub(crate) fn by_optimizer(&self) -> IndexMap<&str, Vec<usize>> {
        let mut groups: IndexMap<&str, Vec<usize>> = IndexMap::new();
        for (index, name) in self.setups.iter().enumerate() {
            groups.entry(super::catalogue::optimizer_of(name)).or_default().push(index);
        }
        groups
    }

    fn note(&mut self, test: usize, setup: usize, judgement: Judgement) {
        self.colours[test * self.setups.len() + setup] = judgement.map(|(colour, _)| colour);
        if let Some((_, score)) = judgement.filter(|_| self.tests[test].identity() == ROW_ORDER) {
            self.row_scores.get_or_insert_with(|| vec![0.0; self.setups.len()])[setup] = score;
        }
    }
}

/// Tests that lack the same setups, by their positions.
type Gaps = IndexMap<Vec<usize>, Vec<usize>>;

/// What is to be run, and what the database calls it.
struct Plan {
    setups: Vec<Setup>,
    ids: Ids,
    setup_of_id: FxHashMap<i64, usize>,
    /// The lowest and the highest id of a setup.
    span: (i64, i64),
}

fn distinct(setups: &[Setup]) -> Vec<Setup> {
    setups.iter().unique_by(|setup| setup.identity()).cloned().collect()
}

impl Gauntlet {
    /// Enters the setups and tests in the database. The benchmark has no results yet.
    fn plan(
        &self,
        database: &mut Database,
        setups: &[Setup],
        tests: &[Test],
    ) -> Result<(Plan, Benchmark)> {
        let (settings, setups) = (self.settings(), distinct(setups));
        let tests = tests.iter().unique_by(|test| test.identity()).cloned().collect_vec();
        ensure!(!setups.is_empty(), "a benchmark needs at least one setup");
        limits::SETUPS.check(setups.len())?;
        limits::EXPERIMENTS.check(setups.len().saturating_mul(tests.len()))?;
        limits::RUNS_ON_A_TEST.check(setups.len() * settings.runs)?;

        let ids = database.enter(settings, &setups, &tests)?;
        let benchmark = Benchmark {
            setups: setups.iter().map(|setup| setup.name()).collect(),
            references: Vec::with_capacity(tests.len()),
            settings,
            computed: 0,
            colours: vec![None; setups.len() * tests.len()],
            row_scores: None,
            tests,
        };
        let plan = Plan {
            setup_of_id: ids.setups.iter().copied().zip(0..).collect(),
            span: ids.setups.iter().copied().minmax().into_option().unwrap_or_default(),
            setups,
            ids,
        };
        Ok((plan, benchmark))
    }

    /// Whether [`bench`](Self::bench) would have to run anything.
    pub(crate) fn lacks(
        &self,
        database: &mut Database,
        setups: &[Setup],
        tests: &[Test],
    ) -> Result<bool> {
        let (plan, mut benchmark) = self.plan(database, setups, tests)?;
        Ok(!self.recall(database, &plan, 0..benchmark.tests.len(), &mut benchmark)?.is_empty())
    }

    /// Scores every setup on every test. What `database` holds under the same settings is reused,
    /// and the rest is stored as it is computed, so an interrupted call can be resumed.
    pub fn bench(
        &self,
        database: &mut Database,
        setups: &[Setup],
        tests: &[Test],
    ) -> Result<Benchmark> {
        let (plan, mut benchmark) = self.plan(database, setups, tests)?;
        let threading =
            setups.iter().map(|setup| setup.abilities().threading()).fold(Threading::All, Ord::min);

        // One stretch of tests is written while the next is computed.
        let (count, stride) = (benchmark.tests.len(), self.tests_in_a_stretch(&plan.setups));
        let mut unwritten = Vec::new();
        for first in (0..count).step_by(stride) {
            self.report("Running the benchmark", first, count);
            let stretch = first..count.min(first + stride);
            let gaps = self.recall(database, &plan, stretch.clone(), &mut benchmark)?;
            let (written, fresh) = self.workers().both(
                threading,
                || store(database, &unwritten),
                || self.fill(&plan, stretch, &gaps, &mut benchmark),
            );
            unwritten = written.and(fresh)?;
        }
        store(database, &unwritten)?;
        Ok(benchmark)
    }

    /// About a second's work at most, which is what an interruption can lose. With less, the waits
    /// for the disk at each commit would show.
    fn tests_in_a_stretch(&self, setups: &[Setup]) -> usize {
        const NATIVE_STEPS: usize = 400_000_000;
        const MOST_RUNS: usize = 1_000_000;
        const MOST_TESTS: usize = 500;
        let cost = |setup: &Setup| setup.abilities().pace.budgets().step_cost;
        let Settings { runs, steps, .. } = self.settings();
        let by_time = NATIVE_STEPS / setups.iter().map(cost).sum::<usize>() / runs / steps;
        by_time.min(MOST_RUNS / setups.len() / runs).clamp(1, MOST_TESTS)
    }

    /// Notes the stored results of some tests, and returns what is missing.
    fn recall(
        &self,
        database: &Database,
        plan: &Plan,
        stretch: Range<usize>,
        benchmark: &mut Benchmark,
    ) -> Result<Gaps> {
        database.read(|connection| {
            let (_lock, mut gaps) = (connection.unchecked_transaction()?, Gaps::new());
            for test in stretch {
                let place = (plan.ids.settings, plan.ids.tests[test]);
                if let Some(reference) = results::reference(connection, place)? {
                    self.remember_reference(&benchmark.tests[test], reference);
                }
                let mut stored = vec![false; plan.setups.len()];
                results::scan(connection, place, plan.span, |id, judgement, _| {
                    if let Some(&setup) = plan.setup_of_id.get(&id) {
                        stored[setup] = true;
                        benchmark.note(test, setup, judgement);
                    }
                })?;
                let missing = stored.iter().positions(|stored| !stored).collect_vec();
                if !missing.is_empty() {
                    gaps.entry(missing).or_default().push(test);
                }
            }
            Ok(gaps)
        })
    }

    fn fill(
        &self,
        plan: &Plan,
        stretch: Range<usize>,
        gaps: &Gaps,
        benchmark: &mut Benchmark,
    ) -> Result<Vec<Fresh>> {
        benchmark.references.extend(self.quietly().references(&benchmark.tests[stretch])?);
        let mut fresh = Vec::new();
        for (missing, positions) in gaps {
            let setups = missing.iter().map(|&setup| plan.setups[setup].clone()).collect_vec();
            let tests = positions.iter().map(|&test| benchmark.tests[test].clone()).collect_vec();
            let swept = positions.iter().copied().zip(self.sweep(&setups, &tests)?).collect_vec();
            let judged = self.workers().each(Threading::All, &swept, |(test, progress)| {
                let judge = |runs| benchmark.references[*test].judge(runs, &benchmark.settings);
                let judgements = progress.chunks(progress.len() / missing.len()).map(judge);
                Ok(missing
                    .iter()
                    .map(|&setup| plan.ids.setups[setup])
                    .zip(judgements)
                    .collect_vec())
            })?;
            for ((test, progress), judgements) in swept.into_iter().zip(judged) {
                for (&setup, &(_, judgement)) in missing.iter().zip(&judgements) {
                    benchmark.note(test, setup, judgement);
                }
                let place = (plan.ids.settings, plan.ids.tests[test]);
                fresh.push(Fresh {
                    place,
                    reference: benchmark.references[test],
                    judgements,
                    progress,
                });
            }
            benchmark.computed += missing.len() * positions.len();
        }
        Ok(fresh)
    }

    /// The median score on the test that orders a map's rows, for the setups of a benchmark.
    pub(crate) fn row_scores(&self, benchmark: &Benchmark, setups: &[Setup]) -> Result<Vec<f64>> {
        if let Some(scores) = &benchmark.row_scores {
            return Ok(scores.clone());
        }
        let tests = [Test::named(ROW_ORDER)?];
        let (reference, progress) =
            (self.references(&tests)?[0], self.sweep(&distinct(setups), &tests)?);
        let score = |runs| reference.judge(runs, &self.settings()).map_or(0.0, |(_, score)| score);
        Ok(progress[0].chunks(self.settings().runs).map(score).collect())
    }
}

fn store(database: &mut Database, fresh: &[Fresh]) -> Result<()> {
    if fresh.is_empty() {
        return Ok(());
    }
    database.write(|transaction| fresh.iter().try_for_each(|test| test.insert(transaction)))
}
