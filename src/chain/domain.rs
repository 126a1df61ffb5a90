//! All that differs between chains of unit tests and chains of phases of training.

use std::fmt::Debug;
use std::ops::Range;

use super::explanation::Explanation;
use super::{Case, Controls, Judge, Link, Pool, Replay, Task};
use crate::Result;
use crate::engine::Moment;
use crate::optimizer::{Pace, Part};

/// How chains of one kind of task are run and understood. The search, shrinking and confirmation
/// know no more of them than this.
pub(crate) trait Domain: Debug + Sync {
    /// Runs chains beside their controls.
    fn judge(&self, judge: &Judge, cases: &[Case], controls: Controls) -> Result<Vec<Replay>>;

    /// Runs a chain and its controls step by step.
    fn record(&self, judge: &Judge, links: &[Link]) -> Result<Recording>;

    /// Says what a failing chain does, and which part of the state carries it.
    fn explain(&self, judge: &Judge, links: &[Link], replay: &Replay) -> Result<Explanation>;

    /// The size of the largest gradient that a chain meets.
    fn largest_gradient(&self, judge: &Judge, links: &[Link]) -> Result<f64>;

    /// Whether most of the probe's steps are known to be too small for a format with this epsilon.
    fn loses_steps(&self, _judge: &Judge, _links: &[Link], _epsilon: f64) -> Result<bool> {
        Ok(false)
    }

    /// Runs a pool's tasks alone, and leaves out those that fail.
    fn screen(&self, judge: &Judge, pool: &Pool) -> Result<Screening>;

    /// The chains that a guided search tries first.
    fn openings(&self, _judge: &Judge, _usable: &[Usable], _max_steps: usize) -> Vec<Vec<Link>> {
        Vec::new()
    }

    /// How many chains a search tries by default. Loops and long links make `long` ones.
    fn budget(&self, pace: Pace, pool: &Pool, long: bool) -> usize;

    /// The numbers of the runs in one of a noisy chain's sets of draws.
    fn runs(&self, judge: &Judge, links: &[Link], seeds: Seeds) -> Range<u64>;

    fn tactics(&self) -> &'static Tactics;
}

/// A chain's moments, those of each link's control, and how their state is laid out.
pub(super) type Recording = (Vec<Moment>, Vec<Vec<Moment>>, Vec<Part>);

/// How a search spends its runs.
pub(crate) struct Tactics {
    /// A run counts as at least this costly, whatever the optimizer.
    pub least_pace: Pace,
    /// Whether a task's mirror differs from it.
    pub has_mirrors: bool,
    /// The share of the budget that the opening leaves for running failures on other seeds.
    pub reserve: f64,
    /// Whether a search goes on after a failure, to find a worse one.
    pub seeks_worst: bool,
    /// If set, only failing chains are run on other seeds, and this many of each generation.
    pub retested_failures: Option<usize>,
    /// If set, the only lengths that shrinking cuts a link to.
    pub round_lengths: Option<&'static [usize]>,
    /// Whether each finding gets the usual repairs tried on it.
    pub tries_repairs: bool,
}

#[derive(Default)]
pub(crate) struct Screening {
    /// Each task and then its mirror.
    pub usable: Vec<Usable>,
    pub fails_alone: Vec<Task>,
    /// Over the whole pool, the tasks that fail alone included.
    pub median_score: Option<f64>,
}

/// A task that chains may use, with what a search knows of it.
#[derive(Clone)]
pub(crate) struct Usable {
    pub task: Task,
    /// 1 where there is none.
    pub reference: f64,
    /// A fresh optimizer's median score, where there is one.
    pub fresh_score: Option<f64>,
    pub may_probe: bool,
    /// The sign of the gradient's first coordinate at the start.
    pub direction: f64,
    /// The logarithms of the gradient's size at the start, a little way downhill and further on.
    pub loudness: [f64; 3],
    /// The logarithm of the score that a move uphill costs, over the score that there is to lose.
    pub fragility: f64,
}

/// Sets of draws. The unseen ones overlap no others, and none meet the runs that tests are scored on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Seeds {
    /// A few, for ranking chains.
    Retest,
    /// For deciding during the search and while shrinking, with room to spare.
    Search,
    /// For the confirmation that is reported, and for nothing else.
    Unseen,
}

impl Seeds {
    pub(super) fn first(self, count: usize) -> Range<u64> {
        let first = (self as u64 + 1) << 32;
        first..first + count as u64
    }
}
