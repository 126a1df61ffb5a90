//! Says what a chain of phases does, and finds its cause.
//!
//! A part of the state is replaced by a healthy one, and not reset: a second moment of 0 late in
//! training is itself a fault. The control's state after the probe stands for a healthy one.

use indexmap::IndexMap;
use itertools::Itertools;

use super::judge::judge_mended;
use super::runs::{At, run_chain, run_control};
use super::{as_part, course};
use crate::Result;
use crate::chain::explanation::{Explanation, Suspect, carriers};
use crate::chain::{Case, Criterion, Judge, Link, RelayCriterion, Replay};
use crate::numeric::text::brief;
use crate::optimizer::StateAccess;
use crate::training::Run;

pub(super) fn explain(judge: &Judge, links: &[Link], replay: &Replay) -> Result<Explanation> {
    let (score, control) = (brief(replay.score), brief(replay.control_score.unwrap_or(f64::NAN)));
    let scores = format!(
        "it scores {score}, where a fresh optimizer from the same parameters scores {control}"
    );
    let (behaviour, what_happens) = match judge.failure.criterion() {
        Criterion::Course(_) => return course::explain(judge, links, replay),
        Criterion::Relay(RelayCriterion::StepRatio { .. }) => {
            ("spikes", format!("take a step {score} times too long"))
        }
        Criterion::Relay(RelayCriterion::Finiteness) => (
            "turns non-finite",
            "turn NaN or infinite, which a fresh optimizer does not".to_owned(),
        ),
        Criterion::Relay(RelayCriterion::Score { least_control: Some(_), .. }) => {
            ("stalls", format!("barely learn: {scores}"))
        }
        Criterion::Relay(RelayCriterion::Score { .. }) | Criterion::Loop(_) => {
            ("diverges", format!("end worse than the untrained network: {scores}"))
        }
    };
    let phases =
        links.iter().filter_map(|link| Some((link, link.task.phase()?))).map(|(link, phase)| {
            format!(
                "{}{}",
                if link.checkpoint { "a save and load, and " } else { "" },
                phase.describe(link.steps)
            )
        });
    let mut phases = phases.collect_vec();
    let probe = phases.pop().unwrap_or_default();
    let network = links[0].network().map_or("", |network| network.name());
    let opening = format!(
        "On the network {network}, after {}, the next {probe} make it {what_happens}.",
        phases.join(" and then ")
    );

    let healthy = healthy_parts(judge, links)?;
    let parts = healthy.iter().map(|(name, _)| as_part(judge.setup, name)).collect();
    let suspects = Suspect::with_counters_as_one(Suspect::each(parts));
    let cured = carriers(replay, &suspects, |resets| {
        let threading = judge.setup.abilities().threading_on(links[0].network());
        judge.gauntlet.workers().each(threading, resets, |reset| {
            let mend = |run: &mut Run| {
                reset.iter().try_for_each(|&at| run.driver.replace(&healthy[at].0, &healthy[at].1))
            };
            judge_mended(judge, links, mend)
        })
    })?;
    let Some((carrier, after)) = cured.first() else {
        let text = format!("{opening} No one part of its state was found to carry this.");
        return Ok(Explanation::plain(behaviour, text));
    };
    let text = format!(
        "{opening} The {} carries this: with a healthy one in its place, the {} is {}.",
        carrier.name,
        judge.failure.measure(),
        brief(after.score)
    );
    Ok(Explanation::carried(behaviour, &cured, text))
}

/// The parts of a healthy state that can replace the chain's as its probe begins, and differ.
fn healthy_parts(judge: &Judge, links: &[Link]) -> Result<Vec<(String, Vec<f64>)>> {
    if judge.setup.abilities().state < StateAccess::Writable {
        return Ok(Vec::new());
    }
    let (mut own, mut healthy) = (IndexMap::new(), IndexMap::new());
    let (_, handed_over) = run_chain(judge, &Case::of(links), &mut |run, at| {
        if at == At::Probe {
            own = run.driver.state()?;
        }
        Ok(())
    })?;
    if let Some(start) = handed_over {
        run_control(judge, start, links, &mut |run, at| {
            if at == At::End {
                healthy = run.driver.state()?;
            }
            Ok(())
        })?;
    }
    healthy
        .retain(|name, new| own.get(name).is_some_and(|old| old.len() == new.len() && old != new));
    Ok(healthy.into_iter().collect())
}
