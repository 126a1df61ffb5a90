//! Judging chains of phases. Scores are training scores, so 0 is the untrained network.

use itertools::Itertools;

use super::runs::{At, Visit, network_of, run_chain, run_control};
use crate::chain::{Case, Criterion, Judge, Link, Losses, RelayCriterion, Replay};
use crate::network::Network;
use crate::training::{History, Run};
use crate::{Error, Result};

/// How far below its control's a chain's score must end to have done harm.
pub(super) const LEAST_HARM: f64 = 0.05;

pub(super) fn judge_all(judge: &Judge, cases: &[Case]) -> Result<Vec<Replay>> {
    let networks = cases.iter().filter_map(|case| case.links[0].network());
    let networks: Vec<&Network> = networks.unique_by(|network| network.name()).collect();
    let threading = judge.setup.abilities().threading_on(networks.iter().copied());
    let workers = judge.gauntlet.workers();
    let references = workers.each(threading, &networks, |own| judge.gauntlet.tuned_fall(own))?;
    workers.each(threading, cases, |case| {
        let place = networks.iter().position(|&own| Some(own) == case.links[0].network());
        compare(judge, case.links, &histories(judge, case)?, references[place.unwrap_or(0)])
    })
}

/// Judges a chain whose optimizer `mend` changes as the probe begins.
pub(super) fn judge_mended(
    judge: &Judge,
    links: &[Link],
    mend: impl Fn(&mut Run) -> Result<()>,
) -> Result<Replay> {
    let visit = &mut |run: &mut Run, at| if at == At::Probe { mend(run) } else { Ok(()) };
    let histories = with_control(judge, &Case::of(links), visit)?;
    compare(judge, links, &histories, judge.gauntlet.tuned_fall(network_of(links)?)?)
}

/// Remembered, since searches for different failures try many of the same chains.
pub(super) fn histories(judge: &Judge, case: &Case) -> Result<[History; 2]> {
    let links = case.links.iter().map(|link| format!("{link} from {}", link.stream)).join(", ");
    let key = format!("{} meets {links} in run {}", judge.setup.identity(), case.run);
    judge.gauntlet.remembered(key, || with_control(judge, case, &mut |_, _| Ok(())))
}

/// The chain's history and then its control's, which for a lone link is the same.
fn with_control(judge: &Judge, case: &Case, visit: Visit) -> Result<[History; 2]> {
    let (chain, handed_over) = run_chain(judge, case, visit)?;
    let begun = &case.links[..chain.endings.len()];
    let control = match handed_over {
        Some(start) => run_control(judge, start, begun, &mut |_, _| Ok(()))?,
        None => chain.clone(),
    };
    Ok([chain, control])
}

fn compare(
    judge: &Judge,
    links: &[Link],
    [chain, control]: &[History; 2],
    reference: f64,
) -> Result<Replay> {
    let Criterion::Relay(criterion) = judge.failure.criterion() else {
        return Err(Error::Invalid(format!("training has no loops, so no {}", judge.failure)));
    };
    let [score, control_score] = [chain, control].map(|own| own.last().fall / reference);
    let (untrained, did_harm) = (chain.untrained_loss, score < control_score - LEAST_HARM);
    let [own, theirs] = [chain, control].map(|own| untrained - own.last().fall);
    let measured = Replay {
        losses: Some(Losses { untrained, chain: own, control: theirs, did_harm }),
        score,
        control_score: Some(control_score),
        links_run: chain.endings.len(),
        raised: chain.raised.clone(),
        margin: (score - control_score).max(-1.0),
        progress: chain.last().fall,
        ..Replay::default()
    };
    let settings = judge.gauntlet.settings();
    let (failed, control_failed) = match criterion {
        // A control that ends just short of the threshold does not make the state the cause.
        RelayCriterion::Score { least_control: None, .. } => (
            judge.fails_at(score),
            judge.fails_at(control_score) || judge.fails_at(score) && control_score < 0.0,
        ),
        RelayCriterion::Score { .. } if settings.diverges(score) => {
            // A run that diverges is no step towards a stall.
            return Ok(Replay { margin: f64::INFINITY, ..measured });
        }
        RelayCriterion::Score { least_control: Some(least), .. } => {
            (judge.fails_at(score) && control_score >= least, false)
        }
        RelayCriterion::Finiteness => (chain.last().corrupt, control.last().corrupt),
        RelayCriterion::StepRatio { above } => {
            let usual = usual_step(links, chain).max(control.last().largest_step);
            let replay = Replay::of_steps(chain.last().largest_step, usual, above, measured);
            return Ok(match replay.failed && judge.needs_harm && !did_harm {
                true => Replay { failed: false, margin: f64::INFINITY, ..replay },
                false => replay,
            });
        }
    };
    // Failing chains rank ahead of all others.
    Ok(Replay { failed, control_failed, margin: measured.margin - f64::from(failed), ..measured })
}

/// The longest mean step of a primer. A rule that warms up by its own state, as RAdam does, takes
/// short steps as a control, beside which a run that had warmed up would seem to spike.
fn usual_step(links: &[Link], chain: &History) -> f64 {
    let primers = links[..chain.endings.len() - 1].iter().zip(&chain.endings);
    let steps = primers.filter_map(|(link, ending)| {
        let phase = link.task.phase().filter(|phase| !phase.is_shock() && phase.rate > 0.0)?;
        Some(ending.travel / link.steps as f64 / phase.rate)
    });
    steps.fold(0.0, f64::max)
}
