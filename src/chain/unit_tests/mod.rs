//! Chains of unit tests: relays and loops, which the engine runs in lanes.

mod episodes;
mod explain;
mod loops;
mod relays;
mod screening;

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;

pub(super) use loops::check_loop;
pub(crate) use loops::{LOOP_STEPS, fits_loop, is_loop_family};

use super::domain::{Domain, Recording, Screening};
use super::explanation::Explanation;
use super::{Case, Controls, Criterion, Judge, Kind, Link, Pool, Replay, Seeds, Tactics};
use crate::engine::{run_episodes, trace};
use crate::landscape::Test;
use crate::optimizer::{Pace, filtered};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct UnitTests;

impl Domain for UnitTests {
    fn judge(&self, judge: &Judge, cases: &[Case], controls: Controls) -> Result<Vec<Replay>> {
        match judge.failure.criterion() {
            Criterion::Relay(criterion) => judge.judge_relays(criterion, cases, controls),
            Criterion::Loop(criterion) => judge.judge_loops(criterion, cases),
            Criterion::Course(_) => Err(Error::Invalid("a course needs a network".to_owned())),
        }
    }

    fn record(&self, judge: &Judge, links: &[Link]) -> Result<Recording> {
        let (setup, episode) = (&**judge.setup, judge.episode(&Case::of(links)));
        let (moments, outcome) = trace(setup, &episode, judge.config())?;
        let control =
            |leg| Ok(trace(setup, &judge.control(&episode, &outcome, leg), judge.config())?.0);
        let controlled =
            if judge.failure.kind() == Kind::Relay { outcome.endings.len() } else { 0 };
        let controls = (0..controlled).map(control).collect::<Result<_>>()?;
        Ok((moments, controls, setup.parts(links[0].task.dims())))
    }

    fn explain(&self, judge: &Judge, links: &[Link], replay: &Replay) -> Result<Explanation> {
        explain::explain(judge, links, replay)
    }

    fn largest_gradient(&self, judge: &Judge, links: &[Link]) -> Result<f64> {
        let largest = Arc::new(Mutex::new(0.0_f64));
        let seen = largest.clone();
        let watched = filtered(judge.setup, String::new(), move |gradient| {
            let mut seen = seen.lock();
            *seen = gradient.iter().fold(*seen, |most, slope| most.max(slope.abs()));
        });
        run_episodes(&*watched, &[judge.episode(&Case::of(links))], judge.config())?;
        Ok(*largest.lock())
    }

    fn loses_steps(&self, judge: &Judge, links: &[Link], epsilon: f64) -> Result<bool> {
        let (moments, origin) = (judge.trace_alone(links)?, judge.gauntlet.settings().origin);
        let moving = moments
            .iter()
            .filter(|moment| moment.step_size > 0.0 && moment.link + 1 == links.len())
            .collect_vec();
        let lost = moving.iter().filter(|moment| {
            moment.x.iter().all(|x| moment.step_size < (x + origin).abs() * epsilon / 2.0)
        });
        Ok(2 * lost.count() > moving.len())
    }

    fn screen(&self, judge: &Judge, pool: &Pool) -> Result<Screening> {
        Screening::of_tests(judge, pool.tests())
    }

    fn budget(&self, pace: Pace, _: &Pool, long: bool) -> usize {
        let search = &pace.budgets().search;
        if long { search.long_chains } else { search.relays }
    }

    fn runs(&self, _: &Judge, _: &[Link], seeds: Seeds) -> Range<u64> {
        seeds.first(if seeds == Seeds::Retest { 16 } else { 200 })
    }

    fn tactics(&self) -> &'static Tactics {
        &Tactics {
            least_pace: Pace::Native,
            has_mirrors: true,
            reserve: 0.0,
            seeks_worst: true,
            retested_failures: None,
            round_lengths: None,
            tries_repairs: false,
        }
    }
}

fn tests_of(links: &[Link]) -> impl DoubleEndedIterator<Item = &Test> {
    links.iter().filter_map(|link| link.task.test())
}
