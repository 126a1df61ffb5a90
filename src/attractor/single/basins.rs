//! The attractors on one test, and the starts that reach each.

use itertools::{Itertools, izip};
use schemars::JsonSchema;
use serde::Serialize;

use super::end::End;
use super::pursuit::Pursuit;
use super::starts::{scattered, usual_region};
use super::{Bursts, Orbit};
use crate::attractor::{Attractor, affordable_runs};
use crate::error::ensure;
use crate::landscape::Test;
use crate::optimizer::{Pace, Setup, StateAccess};
use crate::score::Gauntlet;
use crate::{Result, limits};

const FEWEST_STEPS: usize = 512;
/// Starts further out than this leave no digits for the test's own features.
const FURTHEST: f64 = 1e12;

/// Where runs begin, and how long they are followed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BasinsOptions {
    /// How many starts to scatter. The default depends on the test and on the optimizer's pace.
    pub starts: Option<usize>,
    /// The range of each of their coordinates. By default, the test's features and a margin.
    pub region: Option<[f64; 2]>,
    /// Starts to use in place of scattered ones.
    pub at: Vec<Vec<f64>>,
    /// How many steps a run gets to settle, with a default like that of `starts`.
    pub steps: Option<usize>,
}

/// The long run of one setup on one test.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Basins {
    /// The setup's name.
    pub optimizer: String,
    /// The test.
    pub test: Test,
    /// How many steps a run had to settle.
    pub steps: usize,
    /// Where the runs end, the largest share first. Escaping and undecided runs are listed too.
    pub attractors: Vec<Attractor<Orbit>>,
    /// Set if runs left a point at which they had come to rest.
    pub bursts: Option<Bursts>,
    /// The test's own start, which counts towards no share.
    pub own_start: Destination,
    /// The other starts.
    pub starts: Vec<Destination>,
    /// What was left out, and why.
    pub notes: Vec<String>,
    /// Steps, each with how far the run from the test's own start ranged at that time.
    #[serde(skip)]
    pub(crate) motions: Vec<[f64; 2]>,
}

/// A start, and where it leads.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Destination {
    /// The start.
    pub x: Vec<f64>,
    /// An index into [`Basins::attractors`].
    pub attractor: usize,
    /// The first parameter over the first steps.
    #[serde(skip)]
    pub(crate) opening: Vec<f64>,
}

impl BasinsOptions {
    pub(crate) fn check(&self, test: &Test) -> Result<()> {
        ensure!(self.starts != Some(0), "--starts must be at least 1");
        limits::STARTS.check(self.starts.unwrap_or(0).max(self.at.len()))?;
        let steps = self.steps.unwrap_or(FEWEST_STEPS);
        ensure!(steps >= FEWEST_STEPS, "--steps must be at least {FEWEST_STEPS}, not {steps}");
        limits::FOLLOWED_STEPS.check(steps)?;
        if let Some([low, high]) = self.region {
            ensure!(
                -FURTHEST <= low && low < high && high <= FURTHEST,
                "--region needs a lower and a higher number, both within ±{FURTHEST:e}, not {low},{high}"
            );
        }
        for start in &self.at {
            ensure!(
                start.len() == test.dims() && start.iter().all(|x| x.abs() <= FURTHEST),
                "a start on `{test}` is {} within ±{FURTHEST:e}, not {start:?}",
                crate::numeric::text::counted(test.dims(), "number")
            );
        }
        Ok(())
    }

    /// The default numbers of starts and of steps. Each step under noise needs a draw for each run.
    fn usual_size(test: &Test, pace: Pace) -> (usize, usize) {
        let (dims, random, usual) =
            (test.dims(), test.is_random(), pace.budgets().attractors.basins);
        match dims {
            _ if pace != Pace::Native => (usual.count, usual.length),
            1 => (usual.count / if random { 4 } else { 1 }, usual.length),
            2..=32 => (usual.count / if random { 8 } else { 4 }, 2 * usual.length / dims),
            _ => (usual.count / 32, (2 * usual.length / dims).max(2_048)),
        }
    }
}

impl Gauntlet {
    /// Follows a setup on one test from many starts, and finds where the runs end.
    pub fn basins(&self, setup: &Setup, test: &Test, options: &BasinsOptions) -> Result<Basins> {
        options.check(test)?;
        let (count, steps) = BasinsOptions::usual_size(test, setup.abilities().pace);
        let usual = usual_region(test);
        let region = options.region.map_or_else(|| usual.clone(), |side| vec![side; test.dims()]);
        let mut starts = match options.at.is_empty() {
            true => scattered(
                &region,
                options.starts.unwrap_or(affordable_runs(setup, count)),
                self.settings().seed,
            ),
            false => options.at.clone(),
        };
        let counted = starts.len();
        starts.push(test.start().to_vec());

        let extent = usual.iter().map(|[low, high]| (high - low) / 2.0).fold(0.0, f64::max);
        let steps = options.steps.unwrap_or(steps);
        let pursuit = Pursuit::new(self, setup, test, &starts, extent, steps);
        let reference = self.references(std::slice::from_ref(test))?[0];
        let mut ends = pursuit.follow(&starts)?;
        let groups = pursuit.group(&mut ends)?;
        let describe = |group: &Vec<usize>| pursuit.describe(&ends, group, counted, reference);
        let mut attractors = groups.iter().map(describe).collect_vec();

        let mut reached = vec![0; ends.len()];
        for (attractor, runs) in groups.iter().enumerate() {
            runs.iter().for_each(|&run| reached[run] = attractor);
        }
        let destination = |(x, attractor, end): (_, _, &End)| Destination {
            x,
            attractor,
            opening: end.opening.clone(),
        };
        let mut starts = izip!(starts, reached, &ends).map(destination).collect_vec();
        let own_start = starts.remove(counted);
        if test.dims() == 1 {
            let in_order = starts.iter().sorted_by(|a, b| a.x[0].total_cmp(&b.x[0])).collect_vec();
            for row in in_order.chunk_by(|a, b| a.attractor == b.attractor) {
                let ends = [row[0].x[0], row[row.len() - 1].x[0]];
                attractors[row[0].attractor].detail.basin.push(ends);
            }
        }
        Ok(Basins {
            optimizer: setup.name(),
            test: test.clone(),
            steps: pursuit.budget,
            attractors,
            bursts: Bursts::among(&ends[..counted].iter().map(|end| &end.watch).collect_vec()),
            own_start,
            starts,
            notes: Vec::from_iter(pursuit.shortcoming().map(String::from)),
            motions: ends[counted].watch.motions.clone(),
        })
    }
}

impl Pursuit<'_> {
    fn shortcoming(&self) -> Option<&'static str> {
        match self.setup.abilities().state {
            StateAccess::Hidden => Some(
                "This optimizer's state cannot be read, so a rest cannot be told from a slow passage. \
                 The points show where the parameters were at the end.",
            ),
            _ if self.can_measure_exponents() => None,
            _ => Some(
                "No Lyapunov exponent is given: it needs state that can be written, in float32 or finer.",
            ),
        }
    }
}
