//! Turns the chains that a search found into a few distinct, shrunk and weighed findings.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::confirm::{Confirmation, confirm};
use super::repairs::{TriedRepair, try_repairs};
use super::shrink::shrink;
use super::space::SearchSpace;
use super::{AttackOptions, Counterexample};
use crate::Result;
use crate::chain::{Case, Chain, Controls, Judge, Link, Losses, Replay};
use crate::optimizer::Pace;

const MOST_EXAMINED: usize = 16;
/// A line and a bowl of slope 1, and a flat line.
const MILDEST: usize = 3;

/// A shrunk counterexample, with its cause and its cost.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// A few words for the cause. No two findings of a search share them.
    pub mechanism: String,
    /// The size of the largest gradient that its run met.
    pub largest_gradient: f64,
    /// What happens and why, computed from the run.
    pub explanation: String,
    /// The parts of the state whose reset ends the failure, the most telling first.
    pub carriers: Vec<String>,
    /// The chain, as in its file.
    pub counterexample: Counterexample,
    /// How far the loss ends above where the probe began, or a network's whole run, if it does.
    pub loss_cost: Option<f64>,
    /// On a network, where the held-out loss ends, beside the control's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub losses: Option<Losses>,
    /// The steps that the probe needs in all to get its loss back, or to end a stall.
    pub steps_to_recover: Option<usize>,
    /// How long the probe was run on for that. None if recovery does not apply.
    pub recovery_tried_for: Option<usize>,
    /// For a noisy chain, its failure rate on draws that the search never saw.
    pub confirmation: Option<Confirmation>,
    /// The error that the optimizer raised, with its traceback.
    pub raised: Option<String>,
    /// For an optimizer in a coarser format, whether the chain fails in float64 too.
    pub also_in_float64: Option<bool>,
    /// For such an optimizer, whether it passes in float64, by steps mostly too small for the format.
    pub format_too_coarse: Option<bool>,
    /// On networks, the usual repairs and whether each mends it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    pub repairs: Vec<TriedRepair>,
}

/// A chain that fails on a lone instance and, if it is noisy, on unseen draws.
pub(super) struct Established {
    pub chain: Chain,
    pub replay: Replay,
    confirmation: Option<Confirmation>,
}

pub(super) fn establish(judge: &Judge, chain: Chain) -> Result<Option<Established>> {
    let replay = judge.judge_one(&chain.links)?;
    if !replay.is_counterexample() {
        return Ok(None);
    }
    let confirmation = chain.is_random().then(|| confirm(judge, &chain.links)).transpose()?;
    Ok(confirmation.is_none_or(|confirmation| confirmation.holds()).then_some(Established {
        chain,
        replay,
        confirmation,
    }))
}

/// One finding for each mechanism among `chains`, which come worst first, and `typical` ones.
pub(super) fn distinct(
    space: &SearchSpace,
    worst: &Established,
    chains: &[Chain],
    typical: &[Chain],
    options: &AttackOptions,
) -> Result<Vec<Finding>> {
    let judge = &space.judge;
    let most = judge.pace().budgets().search.findings;
    let (mut findings, mut examined): (Vec<Finding>, Vec<String>) = Default::default();
    let by_probe = chains
        .iter()
        .unique_by(|chain| chain.links.last().map(|probe| probe.task.unmirrored().to_string()));
    // The worst chains tend to share one cause, so the sample is spread over milder ones too.
    let by_probe = by_probe.collect_vec();
    let spread = by_probe.iter().copied().step_by(by_probe.len().div_ceil(MOST_EXAMINED).max(1));
    // Where tests come in order of scale, the first few are the ordinary ones, which matter most.
    let mildest = by_probe.iter().copied().take(if judge.rules.has_scores { 0 } else { MILDEST });
    for chain in mildest.chain(spread).chain(typical) {
        let replay = if *chain == worst.chain {
            worst.replay.clone()
        } else {
            judge.judge_one(&chain.links)?
        };
        let mechanism = match findings.is_empty() && most == 1 {
            true => String::new(),
            false => judge.explain(&chain.links, &replay)?.mechanism,
        };
        if !findings.is_empty() && examined.contains(&mechanism) {
            continue;
        }
        examined.push(mechanism);
        let shrunk = shrink(space, chain.clone(), &replay, options.shrinking_calls)?;
        let established = match establish(judge, shrunk)? {
            None => establish(judge, chain.clone())?,
            shrunk => shrunk,
        };
        let mut finding = established.map(|established| weigh(judge, established)).transpose()?;
        if let Some(finding) =
            finding.as_mut().filter(|_| judge.tactics().tries_repairs && options.repairs)
        {
            let chains = [&finding.counterexample.chain, chain];
            finding.repairs = try_repairs(judge, chains)?;
        }
        findings.extend(
            finding.filter(|new| findings.iter().all(|old| old.mechanism != new.mechanism)),
        );
        if findings.len() == most || examined.len() > 2 * most {
            break;
        }
    }
    Ok(findings)
}

fn weigh(
    judge: &Judge,
    Established { chain, replay, confirmation }: Established,
) -> Result<Finding> {
    let explanation = judge.explain(&chain.links, &replay)?;
    let (steps_to_recover, recovery_tried_for) = recovery(judge, &chain, &replay)?;
    let (also_in_float64, format_too_coarse) = in_float64(judge, &chain)?.unzip();
    let format = match (also_in_float64, format_too_coarse) {
        (None, _) => "",
        (Some(true), _) => " It also happens in float64.",
        (_, Some(true)) => {
            " It does not happen in float64: the number format is too coarse for steps this small."
        }
        _ => " It does not happen in float64.",
    };
    let explanation_text = format!("{}{format}", explanation.text);
    let counterexample =
        Counterexample::new(judge, chain.clone(), &replay).explained(&explanation_text);
    Ok(Finding {
        mechanism: explanation.mechanism,
        largest_gradient: judge.rules.domain.largest_gradient(judge, &chain.links)?,
        explanation: explanation_text,
        carriers: explanation.carriers,
        counterexample,
        loss_cost: (replay.progress < 0.0).then_some(-replay.progress),
        losses: replay.losses,
        steps_to_recover,
        recovery_tried_for,
        confirmation,
        raised: replay.raised,
        also_in_float64,
        format_too_coarse,
        repairs: Vec::new(),
    })
}

/// The steps that the probe needs to heal, and how long it was run on for that. Neither is given
/// where healing does not apply.
pub(super) fn recovery(
    judge: &Judge,
    chain: &Chain,
    replay: &Replay,
) -> Result<(Option<usize>, Option<usize>)> {
    if !chain.failure.is_scored() || !replay.score.is_finite() || !judge.rules.has_scores {
        return Ok((None, None));
    }
    let horizon = judge.setup.abilities().pace.budgets().search.recovery_steps;
    Ok((steps_to_recover(judge, chain, horizon)?, Some(horizon)))
}

/// Tries ever longer probes, each a little longer than the last.
fn steps_to_recover(judge: &Judge, chain: &Chain, horizon: usize) -> Result<Option<usize>> {
    let Some((probe, primers)) = chain.links.split_last() else { return Ok(None) };
    let growth = if judge.setup.abilities().pace >= Pace::OneByOne { 1 } else { 10 };
    let longer = |&steps: &usize| (steps < horizon).then(|| horizon.min(steps + steps / growth));
    let lengths = std::iter::successors(Some(probe.steps), longer).collect_vec();
    let chains = lengths
        .iter()
        .map(|&steps| [primers, &[Link { steps, ..probe.clone() }]].concat())
        .collect_vec();
    let replays = judge
        .judge(&chains.iter().map(|links| Case::of(links)).collect_vec(), Controls::AsNeeded)?;
    let recovered = chain.failure.least_control().unwrap_or(0.0);
    Ok(lengths
        .into_iter()
        .zip(replays)
        .find(|(_, replay)| replay.score >= recovered)
        .map(|(steps, _)| steps))
}

/// Whether the chain fails in float64 too, and if not, whether the format loses most of its steps.
fn in_float64(judge: &Judge, chain: &Chain) -> Result<Option<(bool, bool)>> {
    let Some(precise) = judge.setup.in_float64() else { return Ok(None) };
    let epsilon = judge.setup.abilities().epsilon;
    let precise = Judge { setup: &precise, ..*judge };
    if precise.judge_one(&chain.links)?.is_counterexample() {
        return Ok(Some((true, false)));
    }
    Ok(Some((false, judge.rules.domain.loses_steps(&precise, &chain.links, epsilon)?)))
}
