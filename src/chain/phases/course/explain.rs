//! Says what a course costs, and which parts of the state carry that harm.
//!
//! Once a disturbance is over, a part is replaced by the undisturbed run's at the same step. It is
//! never zeroed, since a second moment of 0 late in training is itself a fault.

use indexmap::IndexMap;
use itertools::{Itertools, iproduct};

use super::{CourseRunner, LEAST_HARM, Schedule, control_of, in_run, length, share_kept};
use crate::Result;
use crate::chain::explanation::Explanation;
use crate::chain::{Judge, Link, Replay};
use crate::error::last_line;
use crate::network::Phase;
use crate::numeric::statistics::mean;
use crate::numeric::text::{counted, exact, percent};
use crate::optimizer::StateAccess;

const BEHAVIOUR: &str = "falls short";
/// Any change to a run shifts its end a little, so a smaller share of the harm says nothing.
pub(crate) const LEAST_SHARE: f64 = 0.25;
/// A part must also carry the harm in those of the first so many runs that suffer it.
const RUNS: u64 = 3;
const MOST_LINKS_TOLD: usize = 10;

/// A part, and how long after each disturbance it is replaced.
#[derive(Clone, Copy)]
struct Mending<'a> {
    part: &'a str,
    delay: usize,
}

/// A course in a trainer's words. A long one is told by the steps that each phase has in all.
pub(crate) fn describe(links: &[Link]) -> String {
    let phases = links.iter().filter_map(|link| Some((link.task.phase()?, link.steps)));
    let mut has_scaled = false;
    let told = |(phase, steps): (&Phase, usize)| {
        let scale = phase.loss_scale();
        if scale == 1.0 || *phase != Phase::scaled(&phase.network, scale, 1.0) {
            phase.describe(steps)
        } else if std::mem::replace(&mut has_scaled, true) {
            format!("{steps} with {}", exact(scale))
        } else {
            format!("{} with the loss times {}", counted(steps, "step"), exact(scale))
        }
    };
    if links.len() <= MOST_LINKS_TOLD {
        return phases.map(told).join(", then ");
    }
    let mut totals = IndexMap::<String, (&Phase, usize)>::new();
    for (phase, steps) in phases {
        totals.entry(phase.to_string()).or_insert((phase, 0)).1 += steps;
    }
    totals.into_values().map(told).join(" mixed with ")
}

/// What happens, without its cause.
pub(crate) fn outcome(links: &[Link], replay: &Replay) -> String {
    let result = match (&replay.raised, replay.losses) {
        (Some(error), _) => format!("it raises {}", last_line(error).trim_end_matches('.')),
        (_, Some(losses)) if losses.chain.is_infinite() => "it blows up".to_owned(),
        _ if replay.score == 0.0 => "it ends no better than the untrained network".to_owned(),
        // Rounding up could make a share that falls short look like one that does not.
        _ => format!(
            "it keeps {} of its undisturbed fall in loss",
            percent((100.0 * replay.score).floor() / 100.0)
        ),
    };
    let network = links[0].network().map_or("", |network| network.name());
    format!("On the network {network}, in {}, {result}.", describe(links))
}

pub(in crate::chain) fn explain(
    judge: &Judge,
    links: &[Link],
    replay: &Replay,
) -> Result<Explanation> {
    let schedule = Schedule::of(judge.setup, None)?;
    let (runner, opening) = (CourseRunner::of(judge, &schedule), outcome(links, replay));
    let plain = |cause: &str| Ok(Explanation::plain(BEHAVIOUR, format!("{opening} {cause}")));
    let Some(&first) = moments(&links[..replay.links_run], 0).first() else {
        return plain(
            "It is disturbed to the end, so no part of its state was tried as the cause.",
        );
    };
    if judge.setup.abilities().state < StateAccess::Writable {
        return plain("Its state cannot be written, so no part of it was tried as the cause.");
    }
    let parts = runner.changed_parts(links, first)?;
    if parts.is_empty() {
        return plain("No state that it shows differs from the undisturbed run's afterwards.");
    }

    // One part may hide another for a while, as a spike in Adam's first moment does its second.
    let delays = [0, length(links) / 10];
    let mendings = iproduct!(&parts, delays).map(|(part, delay)| Mending { part, delay });
    let carriers = runner.carriers(links, &mendings.collect_vec())?;
    let Some((chief, _)) = carriers.first() else {
        return plain(&format!(
            "No one part of its state was found to carry this: with the undisturbed run's {} in its place, most of the harm stays on some seed.",
            parts.iter().format(" or ")
        ));
    };
    let causes = carriers.iter().map(|(Mending { part, delay }, share)| {
        let when = match delay {
            0 => "as soon as the disturbance is over".to_owned(),
            _ if moments(links, 0).len() > 1 => "some steps after each disturbance".to_owned(),
            _ => format!("{} after the disturbance", counted(*delay, "step")),
        };
        format!(
            "The {part} carries {} of the harm: that much goes when it is replaced by the undisturbed run's, {when}.",
            percent(*share)
        )
    });
    Ok(Explanation {
        mechanism: format!("{BEHAVIOUR}, carried by the {}", chief.part),
        carriers: carriers.iter().map(|(mending, _)| mending.part.to_owned()).collect(),
        shares: carriers.iter().map(|&(_, share)| share).collect(),
        text: format!("{opening} {}", causes.format(" ")),
    })
}

/// For each return to ordinary training, the step `delay` later, or else its last.
fn moments(links: &[Link], delay: usize) -> Vec<usize> {
    let is_ordinary = |at: usize| links[at].task.phase().is_some_and(Phase::is_ordinary);
    let returns = (1..links.len()).filter(|&at| is_ordinary(at) && !is_ordinary(at - 1));
    returns.map(|at| length(&links[..at]) + delay.min(links[at].steps - 1)).collect()
}

impl CourseRunner<'_> {
    /// Those that differ from the control's before this step.
    fn changed_parts(&self, links: &[Link], step: usize) -> Result<Vec<String>> {
        let states = self.each(&[links, &control_of(links)?], links, |links| {
            let mut state = IndexMap::new();
            self.run(links, step, |run, now| {
                if now == step {
                    state = run.driver.state()?;
                }
                Ok(())
            })?;
            Ok(state)
        })?;
        let changed = states[0].iter().filter(|(name, own)| {
            states[1].get(*name).is_some_and(|usual| usual.len() == own.len() && usual != *own)
        });
        Ok(changed.map(|(name, _)| name.clone()).collect())
    }

    /// Each part's best mending with its mean share of the harm, the largest first.
    fn carriers<'m>(
        &self,
        links: &[Link],
        mendings: &[Mending<'m>],
    ) -> Result<Vec<(Mending<'m>, f64)>> {
        let shares = self.each(mendings, links, |&mending| self.share_mended(links, mending))?;
        let likely = (mendings.iter().copied().zip(shares))
            .filter(|(_, share)| *share >= LEAST_SHARE)
            .sorted_by(|a, b| b.1.total_cmp(&a.1))
            .unique_by(|(mending, _)| mending.part);
        let mut others = Vec::new();
        for other in (0..RUNS).filter(|&run| run != links[0].stream).map(|run| in_run(links, run)) {
            let replay = self.replay(&other)?;
            others.extend(
                (replay.score < 1.0 - LEAST_HARM && !replay.control_failed).then_some(other),
            );
        }
        let mut carriers = Vec::new();
        for (mending, own) in likely {
            let shares = self.each(&others, links, |other| self.share_mended(other, mending))?;
            if shares.iter().all(|&share| share >= LEAST_SHARE) {
                carriers.push((mending, mean(shares.into_iter().chain([own]))));
            }
        }
        Ok(carriers.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1)).collect())
    }

    /// The share of the harm that goes, which is at most 1.
    fn share_mended(&self, links: &[Link], Mending { part, delay }: Mending) -> Result<f64> {
        let (moments, mut healthy) = (moments(links, delay), IndexMap::new());
        self.run(&control_of(links)?, moments.last().copied().unwrap_or(0), |run, step| {
            if moments.contains(&step) {
                healthy.extend(run.driver.state()?.swap_remove(part).map(|part| (step, part)));
            }
            Ok(())
        })?;
        let mended = self.run(links, usize::MAX, |run, step| {
            healthy.get(&step).map_or(Ok(()), |numbers| run.driver.replace(part, numbers))
        })?;
        let control = self.control(links)?;
        let [before, after] =
            [&self.history(links)?.0, &mended].map(|run| share_kept(run, &control));
        Ok(((after - before) / (1.0 - before)).min(1.0))
    }
}
