//! Runs of one setup at many rates, and the choice of those rates.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::{Itertools, iproduct};

use super::curve::Curve;
use crate::Result;
use crate::error::ensure;
use crate::network::Network;
use crate::numeric::statistics::mean;
use crate::numeric::text::rounded;
use crate::optimizer::{Registry, Setup};
use crate::score::Gauntlet;

/// The grid's rates are 10 to the power of half its index.
const USUAL_GRID: RangeInclusive<i32> = -10..=2;
pub(crate) const LIKELY_GRID: RangeInclusive<i32> = -6..=-2;
pub(crate) const WIDEST_GRID: RangeInclusive<i32> = -16..=8;
const ADAMW_BEGINS_AT: [i32; 2] = [-5, -4];
/// A rate that reaches this share of the best score may prove good, so it gets more work.
const PROMISING: f64 = 0.92;
/// So that one network's blow-up does not outweigh all the others.
const LOWEST_SCORE: f64 = -1.0;

#[derive(Clone, Copy)]
pub(super) enum Care {
    Thorough,
    Sketch,
    Climb,
}

pub(super) struct Point {
    /// None for a setup without a rate.
    pub rate: Option<f64>,
    setup: Setup,
    /// By network and then seed.
    pub runs: Vec<Vec<Curve>>,
    wanted_seeds: usize,
}

pub(super) struct Sweep<'a> {
    gauntlet: &'a Gauntlet,
    setup: Setup,
    pub networks: &'a [Network],
    pub seeds: usize,
    /// None for AdamW's own.
    yardstick: Option<&'a Self>,
    /// From the lowest rate.
    pub points: Vec<Point>,
}

pub(crate) fn grid_rate(index: i32) -> f64 {
    rounded(libm::pow(10.0, f64::from(index) / 2.0), 3)
}

impl Point {
    pub fn seeds(&self) -> usize {
        self.runs[0].len()
    }

    fn fall(&self, network: usize, seeds: usize) -> f64 {
        mean(self.runs[network].iter().take(seeds).map(Curve::fall))
    }
}

impl<'a> Sweep<'a> {
    pub fn new(
        gauntlet: &'a Gauntlet,
        setup: Setup,
        networks: &'a [Network],
        seeds: usize,
        yardstick: Option<&'a Self>,
    ) -> Self {
        Self { gauntlet, setup, networks, seeds, yardstick, points: Vec::new() }
    }

    /// Tunes AdamW on each network.
    pub fn of_adamw(gauntlet: &'a Gauntlet, networks: &'a [Network], seeds: usize) -> Result<Self> {
        let adamw = Registry::default().setup("adamw")?;
        let mut sweep = Self::new(gauntlet, adamw, networks, seeds, None);
        sweep.refine(ADAMW_BEGINS_AT.map(grid_rate), seeds)?;
        for (index, network) in networks.iter().enumerate() {
            ensure!(
                (1..=seeds).all(|seeds| sweep.reference(index, seeds) > 0.0),
                "AdamW does not lower the held-out loss of the network `{}` at any rate that was \
                 tried, so there is nothing to score against; check its loss and its data",
                network.name()
            );
        }
        Ok(sweep)
    }

    pub fn at_own_values(&mut self) -> Result<()> {
        self.add(None, self.setup.clone(), self.seeds);
        self.run()
    }

    pub fn at_rates(&mut self, rates: &[f64]) -> Result<()> {
        for &rate in rates {
            self.add(Some(rate), self.setup.with_value("lr", rate)?, self.seeds);
        }
        self.run()
    }

    /// The setup's own rate and the usual grid. A sketch begins with one seed at one rate in each
    /// decade, and a climb with only a few of those.
    pub fn explore(&mut self, own: f64, care: Care) -> Result<()> {
        let (grid, seeds) = match care {
            Care::Thorough => (USUAL_GRID.step_by(1), self.seeds),
            Care::Sketch => (USUAL_GRID.step_by(2), 1),
            Care::Climb => (LIKELY_GRID.step_by(2), 1),
        };
        self.refine(grid.map(grid_rate).chain((own > 0.0).then_some(own)), seeds)?;
        if self.points.is_empty() { self.at_own_values() } else { Ok(()) }
    }

    /// Trains at `rates` with `seeds`, and then at the neighbours of each rate that is promising,
    /// until the promising ones have all their neighbours and all their seeds.
    fn refine(&mut self, rates: impl IntoIterator<Item = f64>, seeds: usize) -> Result<()> {
        let (mut rates, mut tried) = (Vec::from_iter(rates), Vec::new());
        loop {
            for rate in rates {
                if !tried.contains(&rate) {
                    tried.push(rate);
                    match self.setup.with_value("lr", rate) {
                        Ok(setup) => self.add(Some(rate), setup, seeds),
                        Err(crate::Error::Interrupted) => return Err(crate::Error::Interrupted),
                        // An optimizer may refuse some rates.
                        Err(_) => {}
                    }
                }
            }
            self.run()?;
            let leading = self.leading();
            let promising = self.promising(&leading);
            rates = promising
                .iter()
                .flat_map(|at| self.neighbours(*at, leading.contains(at)))
                .collect();
            rates.retain(|rate| !tried.contains(rate));
            if rates.is_empty() {
                if promising.iter().all(|&at| self.points[at].seeds() == self.seeds) {
                    return Ok(());
                }
                promising.iter().for_each(|&at| self.points[at].wanted_seeds = self.seeds);
            }
        }
    }

    /// The best point, and for AdamW each network's best too.
    fn leading(&self) -> Vec<usize> {
        let networks = 0..if self.yardstick.is_none() { self.networks.len() } else { 0 };
        let best = self.best_by(|point| self.score(point));
        best.into_iter().chain(networks.filter_map(|network| self.best_on(network))).collect()
    }

    fn promising(&self, leading: &[usize]) -> Vec<usize> {
        let best = leading.first().map_or(0.0, |&at| self.score(&self.points[at]));
        let is_near = |at: usize| best > 0.0 && self.score(&self.points[at]) >= PROMISING * best;
        (0..self.points.len()).filter(|&at| leading.contains(&at) || is_near(at)).collect()
    }

    /// The next rate of the grid on each side. Only a leading point reaches past the usual grid.
    fn neighbours(&self, at: usize, is_leading: bool) -> impl Iterator<Item = f64> + use<> {
        let rate = self.points[at].rate.unwrap_or(f64::NAN);
        let grid = if is_leading { WIDEST_GRID } else { USUAL_GRID }.map(grid_rate);
        let below = grid.clone().rfind(|&other| other < rate);
        below.into_iter().chain(grid.clone().find(|&other| other > rate))
    }

    fn add(&mut self, rate: Option<f64>, setup: Setup, wanted_seeds: usize) {
        let runs = self.networks.iter().map(|_| Vec::new()).collect();
        let place = self.points.partition_point(|point| point.rate < rate);
        self.points.insert(place, Point { rate, setup, runs, wanted_seeds });
    }

    /// Does the runs that the points still want.
    fn run(&mut self) -> Result<()> {
        let wanted = self.points.iter().enumerate().flat_map(|(at, point)| {
            iproduct!([at], 0..self.networks.len(), point.seeds()..point.wanted_seeds)
        });
        let (jobs, done) = (wanted.collect_vec(), AtomicUsize::new(0));
        let task = if self.yardstick.is_some() { "Training networks" } else { "Tuning AdamW" };
        let threading = self.setup.abilities().threading_on(self.networks);
        let runs = self.gauntlet.workers().each(threading, &jobs, |&(at, network, seed)| {
            self.gauntlet.report(task, done.fetch_add(1, Ordering::Relaxed), jobs.len());
            Curve::of(self.gauntlet, &self.points[at].setup, &self.networks[network], seed)
        })?;
        for ((at, network, _), run) in jobs.into_iter().zip(runs) {
            self.points[at].runs[network].push(run);
        }
        Ok(())
    }

    /// Of equals, the one with the lowest rate.
    pub fn best_by(&self, merit: impl Fn(&Point) -> f64) -> Option<usize> {
        self.points.iter().position_min_by(|a, b| merit(b).total_cmp(&merit(a)))
    }

    pub fn best_on(&self, network: usize) -> Option<usize> {
        match self.yardstick {
            None => self.best_by(|point| point.fall(network, self.seeds)),
            Some(_) => self.best_by(|point| self.score_on(point, network)),
        }
    }

    /// Tuned AdamW's mean fall in loss on the first `seeds`.
    pub fn reference(&self, network: usize, seeds: usize) -> f64 {
        let adamw = self.yardstick.unwrap_or(self);
        adamw.best_on(network).map_or(f64::NAN, |best| adamw.points[best].fall(network, seeds))
    }

    /// The score of each seed.
    pub fn scores_on(&self, point: &Point, network: usize) -> Vec<f64> {
        let reference = self.reference(network, point.seeds());
        point.runs[network].iter().map(|run| (run.fall() / reference).max(LOWEST_SCORE)).collect()
    }

    pub fn score_on(&self, point: &Point, network: usize) -> f64 {
        mean(self.scores_on(point, network))
    }

    pub fn score(&self, point: &Point) -> f64 {
        mean((0..self.networks.len()).map(|network| self.score_on(point, network)))
    }

    pub fn all_runs(&self) -> impl Iterator<Item = &Curve> {
        self.points.iter().flat_map(|point| point.runs.iter().flatten())
    }

    pub fn error_of_every_run(&self) -> Option<&str> {
        let mut errors = self.all_runs().map(|run| run.raised.as_deref());
        errors.next()?.filter(|_| errors.all(|error| error.is_some()))
    }
}
