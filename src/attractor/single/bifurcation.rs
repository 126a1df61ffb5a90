//! How the long run on one test changes with a hyper-parameter.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{BasinsOptions, Orbit};
use crate::attractor::{Attractor, Behaviour};
use crate::error::ensure;
use crate::landscape::Test;
use crate::numeric::text::rounded;
use crate::optimizer::{Pace, Setup};
use crate::score::Gauntlet;
use crate::{Error, Result, limits};

const MOST_CHANGES: usize = 8;
/// Changes are narrowed down to this share of their value.
const SHARPNESS: f64 = 1e-3;
const MOST_HALVINGS: usize = 16;
/// Motion that does not repeat keeps one in this many of its usual sample of points.
const SPARSER: usize = 3;

/// Which hyper-parameter to vary, and over what.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BifurcationOptions {
    /// The hyper-parameter.
    pub key: String,
    /// The lowest and highest value. By default 0 to 0.99 for a fraction, or else 1e-4 to 10,
    /// widened to take in the setup's own value.
    pub between: Option<[f64; 2]>,
    /// Values to use in place of a grid.
    pub values: Vec<f64>,
    /// The runs at each value. By default they are far fewer and shorter than for one setup.
    pub runs: BasinsOptions,
}

impl Default for BifurcationOptions {
    fn default() -> Self {
        Self {
            key: "lr".to_owned(),
            between: None,
            values: Vec::new(),
            runs: BasinsOptions::default(),
        }
    }
}

/// The attractors on one test at each value of a hyper-parameter.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Bifurcation {
    /// The hyper-parameter.
    pub key: String,
    /// How many steps a run had to settle.
    pub steps: usize,
    /// The first few places where the run from the test's own start changes its behaviour.
    pub changes: Vec<Change>,
    /// Each value tried, from the lowest.
    pub branches: Vec<Branch>,
}

/// The attractors at one value.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Branch {
    /// The value.
    pub value: f64,
    /// Where the runs end.
    pub attractors: Vec<Attractor<Orbit>>,
    /// Which of them the test's own start reaches.
    pub own_start: usize,
}

/// Where one behaviour gives way to another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// Midway between `last_before` and `first_after`.
    pub value: f64,
    /// The highest value seen to keep the first behaviour.
    pub last_before: f64,
    /// The lowest value seen to have another. Any tried in between were undecided.
    pub first_after: f64,
    /// The behaviour below.
    pub from: Behaviour,
    /// Its period.
    pub from_period: Option<usize>,
    /// The behaviour above.
    pub to: Behaviour,
    /// Its period.
    pub to_period: Option<usize>,
}

type Label = (Behaviour, Option<usize>);

impl Branch {
    pub(crate) fn label(&self) -> Label {
        let reached = &self.attractors[self.own_start];
        (reached.kind, reached.period)
    }
}

impl BifurcationOptions {
    /// The values to try, each of which the setup accepts.
    pub(crate) fn grid(&self, setup: &Setup) -> Result<Vec<f64>> {
        let known = setup.values();
        let Some(&(_, own)) = known.iter().find(|(key, _)| *key == self.key) else {
            let keys = known.iter().map(|(key, _)| key);
            return Err(Error::unknown(format!("value of {}", setup.name()), &self.key, keys));
        };
        limits::DIAGRAM_VALUES.check(self.values.len())?;
        let accepts = |value: &f64| setup.with_value(&self.key, *value).map(drop);
        self.values.iter().chain(self.between.iter().flatten()).try_for_each(accepts)?;
        if !self.values.is_empty() {
            ensure!(self.values.iter().all(|x| x.is_finite()), "--values must be finite numbers");
            return Ok(self.values.iter().copied().sorted_by(f64::total_cmp).dedup().collect());
        }
        let [low, high] = self.between.unwrap_or_else(|| match (accepts(&0.5), accepts(&2.0)) {
            (Ok(()), Err(_)) => [0.0, own.max(0.99)],
            (Err(_), Err(_)) => [0.0, 1.0],
            (Err(_), Ok(())) => [1.01, own.max(3.0)],
            _ if own > 0.0 && own.is_finite() => [own.min(1e-4), own.max(10.0)],
            _ => [1e-4, 10.0],
        });
        ensure!(
            low < high && (high - low).is_finite(),
            "--between needs a lower and a higher finite number, not {low},{high}"
        );
        let count = [64, 12, 6, 6][setup.abilities().pace as usize];
        let value = |index: u32| match f64::from(index) / f64::from(count - 1) {
            share if spans_decades(low, high) => low * libm::pow(high / low, share),
            share => low + share * (high - low),
        };
        let values = (0..count).map(|index| rounded(value(index), 6).clamp(low, high));
        Ok(values.dedup().filter(|value| accepts(value).is_ok()).collect())
    }
}

impl Gauntlet {
    /// Finds the attractors on one test at many values of a hyper-parameter, and where they change.
    pub fn bifurcation(
        &self,
        setup: &Setup,
        test: &Test,
        options: &BifurcationOptions,
    ) -> Result<Bifurcation> {
        options.runs.check(test)?;
        let (values, pace) = (options.grid(setup)?, setup.abilities().pace);
        let usual = pace.budgets().attractors.bifurcation;
        let steps = match pace == Pace::Native {
            true => (usual.length / test.dims()).max(2_048) >> u8::from(test.is_random()),
            false => usual.length,
        };
        let runs = BasinsOptions {
            starts: options.runs.starts.or(Some(usual.count)),
            steps: options.runs.steps.or(Some(steps)),
            ..options.runs.clone()
        };
        let quiet = self.quietly();
        let branch = |value: f64, runs: &BasinsOptions| {
            let mut basins = quiet.basins(&setup.with_value(&options.key, value)?, test, runs)?;
            for sampled in basins.attractors.iter_mut().filter(|end| end.period.is_none()) {
                sampled.points = sampled.points.iter().step_by(SPARSER).cloned().collect();
            }
            let own_start = basins.own_start.attractor;
            Ok(Branch { value, attractors: basins.attractors, own_start })
        };
        let mut branches = Vec::new();
        for round in values.chunks(4 * self.workers().threads()) {
            self.report("Varying the value", branches.len(), values.len());
            branches.extend(self.workers().each(
                setup.abilities().threading(),
                round,
                |&value| branch(value, &runs),
            )?);
        }

        let decided = branches.iter().filter(|branch| branch.label().0 != Behaviour::Undecided);
        let brackets = decided.tuple_windows().filter(|(a, b)| a.label() != b.label());
        let alone = BasinsOptions { at: vec![test.start().to_vec()], ..runs.clone() };
        let changes = self.workers().each(
            setup.abilities().threading(),
            &brackets.take(MOST_CHANGES).collect_vec(),
            |&(a, b)| narrow(a, b, |value| Ok(branch(value, &alone)?.label())),
        )?;
        Ok(Bifurcation {
            key: options.key.clone(),
            steps: runs.steps.unwrap_or(steps),
            changes,
            branches,
        })
    }
}

/// Bisects for the end of the first behaviour and then for the beginning of the next, since runs
/// settle ever more slowly near a change and leave a band of undecided values around it.
fn narrow(below: &Branch, above: &Branch, label: impl Fn(f64) -> Result<Label>) -> Result<Change> {
    let (from, mut to) = (below.label(), above.label());
    let (mut last_before, mut first_after) = (below.value, above.value);
    let mut undecided: Option<[f64; 2]> = None;
    for _ in 0..2 * MOST_HALVINGS {
        let [lowest, highest] = undecided.unwrap_or([first_after; 2]);
        let mut gaps = [[last_before, lowest], [highest, first_after]].into_iter();
        let Some([low, high]) = gaps.find(|[low, high]| high - low > SHARPNESS * high.abs()) else {
            break;
        };
        let middle = low.midpoint(high);
        match label(middle)? {
            (Behaviour::Undecided, _) => {
                undecided = Some(
                    undecided.map_or([middle; 2], |_| [lowest.min(middle), highest.max(middle)]),
                );
            }
            same if same == from => last_before = middle,
            other => (first_after, to) = (middle, other),
        }
        undecided.take_if(|&mut [lowest, highest]| lowest < last_before || highest > first_after);
    }
    Ok(Change {
        value: last_before.midpoint(first_after),
        last_before,
        first_after,
        from: from.0,
        from_period: from.1,
        to: to.0,
        to_period: to.1,
    })
}

/// Whether values over this range are spread, and drawn, on a log scale.
pub(crate) fn spans_decades(low: f64, high: f64) -> bool {
    low > 0.0 && high > 30.0 * low
}
