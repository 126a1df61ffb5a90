//! Chains of phases of training, through which the model and the optimizer's state both carry on.
//!
//! A relay's control is a fresh optimizer that takes over the model as the probe begins, and meets
//! the same batches at the same place in the schedule. Searches make only relays, so a [`course`]
//! is only judged and explained.

pub(crate) mod course;
mod explain;
mod judge;
mod recording;
mod runs;

use std::ops::Range;

use itertools::Itertools;

use super::domain::{Domain, Recording, Screening};
use super::explanation::Explanation;
use super::{Case, Controls, Judge, Kind, Link, Pool, Replay, Seeds, Tactics, Task, Usable};
use crate::Result;
use crate::network::Phase;
use crate::numeric::Real;
use crate::numeric::statistics::median_of;
use crate::optimizer::{Pace, Part, Setup};
use crate::score::STANDARD_STEPS;

/// Enough to leave the start behind, and too few to have learnt much.
const STEPS_BEFORE_A_SHOCK: usize = 20;
/// Undisturbed training seldom fails, so a small budget goes to this many other phases first.
const RANK_OF_ORDINARY: usize = 3;
const RETESTS: usize = 4;

#[derive(Debug)]
pub(super) struct Phases;

impl Domain for Phases {
    fn judge(&self, judge: &Judge, cases: &[Case], _: Controls) -> Result<Vec<Replay>> {
        match judge.failure.kind() {
            Kind::Course => course::judge_all(judge, cases),
            Kind::Relay | Kind::Loop => judge::judge_all(judge, cases),
        }
    }

    fn record(&self, judge: &Judge, links: &[Link]) -> Result<Recording> {
        recording::record(judge, links)
    }

    fn explain(&self, judge: &Judge, links: &[Link], replay: &Replay) -> Result<Explanation> {
        explain::explain(judge, links, replay)
    }

    fn largest_gradient(&self, judge: &Judge, links: &[Link]) -> Result<f64> {
        Ok(judge::histories(judge, &Case::of(links))?[0].largest_gradient)
    }

    /// Leaves out the networks on which ordinary training diverges. Probes are ordinary phases.
    fn screen(&self, judge: &Judge, pool: &Pool) -> Result<Screening> {
        let (Judge { gauntlet, setup, .. }, networks) = (judge, pool.networks());
        let threading = setup.abilities().threading_on(networks);
        let scores = gauntlet
            .workers()
            .each(threading, networks, |own| gauntlet.training_score(setup, own))?;
        let median_score = Some(median_of(scores.clone()));
        let mut screening = Screening { median_score, ..Screening::default() };
        for (network, score) in networks.iter().zip(scores) {
            if gauntlet.settings().diverges(score) {
                screening.fails_alone.push(Phase::ordinary(network).into());
                continue;
            }
            screening.usable.extend(Phase::all_of(network).into_iter().flat_map(Usable::of_phase));
        }
        Ok(screening)
    }

    /// Each phase as the only disturbance, network by network: a shock for one step, at the start and
    /// a little later, and any other phase for as long as it may last.
    fn openings(&self, judge: &Judge, usable: &[Usable], max_steps: usize) -> Vec<Vec<Link>> {
        let link =
            |task: &Task, steps| Link { task: task.clone(), steps, stream: 0, checkpoint: false };
        let mut chains = Vec::new();
        for phases in usable.chunk_by(|a, b| a.task.chains_with(&b.task)) {
            let probe = link(&phases[0].task, STANDARD_STEPS);
            let early = link(&phases[0].task, STEPS_BEFORE_A_SHOCK.min(max_steps));
            for (place, Usable { task, may_probe, .. }) in phases.iter().step_by(2).enumerate() {
                let rank = if *may_probe { RANK_OF_ORDINARY } else { place };
                if task.phase().is_some_and(Phase::is_shock) {
                    chains.push((rank, vec![link(task, 1), probe.clone()]));
                    chains.push((rank, vec![early.clone(), link(task, 1), probe.clone()]));
                    continue;
                }
                chains.push((rank, vec![link(task, max_steps), probe.clone()]));
                if *may_probe && judge.setup.abilities().checkpoints {
                    let resumed = Link { checkpoint: true, ..probe.clone() };
                    chains.push((rank, vec![link(task, max_steps), resumed]));
                }
            }
        }
        chains.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, links)| links).collect()
    }

    fn budget(&self, pace: Pace, pool: &Pool, _long: bool) -> usize {
        pace.on_networks(pool.networks()).chains
    }

    fn runs(&self, judge: &Judge, links: &[Link], seeds: Seeds) -> Range<u64> {
        let budget = judge.setup.abilities().pace.on_networks(links[0].network());
        match seeds {
            // Runs are too costly not to count a retest's towards the decision.
            Seeds::Retest => Seeds::Search.first(RETESTS),
            Seeds::Search => seeds.first(budget.search_seeds),
            Seeds::Unseen => seeds.first(budget.unseen_seeds),
        }
    }

    fn tactics(&self) -> &'static Tactics {
        &Tactics {
            // One run's parameters fill the vectors, so runs never share a step.
            least_pace: Pace::OneByOne,
            has_mirrors: false,
            reserve: 0.25,
            seeks_worst: false,
            retested_failures: Some(3),
            round_lengths: Some(&[1, 5, 20, 100, 500, 1_000, 1_500]),
            tries_repairs: true,
        }
    }
}

impl Usable {
    /// A phase has no mirror, so it stands in both places.
    pub fn of_phase(phase: Phase) -> [Self; 2] {
        [1.0, -1.0].map(|direction| Self {
            reference: 1.0,
            fresh_score: None,
            may_probe: phase.is_ordinary(),
            direction,
            loudness: [Real::ln(phase.loss_scale()); 3],
            fragility: 0.0,
            task: phase.clone().into(),
        })
    }
}

/// A part of a model's state, taken as one number.
fn as_part(setup: &Setup, name: &str) -> Part {
    let counter = setup.parts(1).iter().any(|part| part.counter && part.name == name);
    Part { name: name.to_owned(), width: 1, counter }
}
