//! Finds which part of the state carries a failure, by resetting one part at a time.

use itertools::{Itertools, izip};

use crate::Result;
use crate::chain::{
    Case, Controls, Criterion, Judge, Kind, Link, LoopCriterion, RelayCriterion, Replay,
};
use crate::engine::{Moment, parts_on};
use crate::landscape::Test;
use crate::numeric::text::{brief, brief_score, counted};
use crate::optimizer::{Part, StateAccess};

pub(super) struct Explanation {
    /// A few words, which findings with the same cause share.
    pub mechanism: String,
    /// The parts whose reset ends the failure, the most telling first.
    pub carriers: Vec<String>,
    pub text: String,
}

/// Numbers of the state that are reset together.
struct Suspect {
    name: String,
    indices: Vec<usize>,
    counter: bool,
}

fn each_part(judge: &Judge, test: &Test) -> Vec<Suspect> {
    let mut next = 0;
    let suspect = |part: Part| {
        let first = next;
        next += part.width;
        Suspect { name: part.name, indices: (first..next).collect(), counter: part.counter }
    };
    parts_on(&**judge.setup, test).into_iter().map(suspect).collect()
}

/// Each part that remembers gradients, and then all the counters as one.
fn suspects(judge: &Judge, test: &Test) -> Vec<Suspect> {
    let (counters, mut suspects): (Vec<_>, Vec<_>) =
        each_part(judge, test).into_iter().partition(|part| part.counter);
    let indices = counters.into_iter().flat_map(|counter| counter.indices).collect();
    suspects.push(Suspect { name: "step count".to_owned(), indices, counter: true });
    suspects.retain(|suspect| !suspect.indices.is_empty());
    suspects
}

impl Suspect {
    /// Its number of largest size.
    fn value(&self, moment: &Moment) -> f64 {
        let numbers = self.indices.iter().filter_map(|&index| moment.state.get(index).copied());
        numbers.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
    }
}

pub(super) fn explain(judge: &Judge, links: &[Link], replay: &Replay) -> Result<Explanation> {
    let plain = |mechanism: &str, text: String| Explanation {
        mechanism: mechanism.to_owned(),
        carriers: Vec::new(),
        text,
    };
    if let Some(error) = &replay.raised {
        let last_line = error.trim().lines().last().unwrap_or_default();
        return Ok(plain(
            "raises an error",
            format!("In link {} the optimizer raises {last_line}", replay.links_run),
        ));
    }
    let links = &links[..replay.links_run];
    let suspects = suspects(judge, &links[0].test);
    if judge.rules.trains {
        return in_training(judge, links, replay, &suspects);
    }
    let moments = judge.trace_alone(links)?;
    if judge.failure.criterion() == Criterion::Relay(RelayCriterion::Finiteness) {
        return Ok(first_non_finite(&each_part(judge, &links[0].test), &moments, links));
    }
    let (behaviour, what_happens) = behaviour(judge, links, &moments, replay)?;
    if links.len() == 1 {
        return Ok(plain("fails alone", format!("A fresh optimizer {what_happens}.")));
    }
    let opening = format!("It {what_happens}.");
    if judge.setup.abilities().state < StateAccess::Writable {
        return Ok(plain(
            behaviour,
            format!("{opening} Its state cannot be reset in part, so the cause is not traced."),
        ));
    }

    let fresh = &moments[0];
    let cured = carriers(judge, links, replay, &suspects, &fresh.state)?;
    let Some((carrier, after)) = cured.first() else {
        return Ok(plain(
            &format!("{behaviour}, carried by several parts"),
            format!(
                "{opening} No one part of the state carries this: resetting any alone leaves it."
            ),
        ));
    };

    let (entry, when, reset) = match judge.failure.kind() {
        Kind::Relay => (
            moments.iter().rfind(|moment| moment.link + 1 < links.len()),
            "enters the probe",
            "there",
        ),
        Kind::Loop => (moments.last(), "ends the loop", "each period"),
    };
    let others = cured[1..].iter().map(|(suspect, _)| format!("the {}", suspect.name)).join(" or ");
    let text = format!(
        "{opening} The {} carries this: it {when} at {}, against {} when fresh, and resetting it {reset} brings the {} from {} to {}{}.",
        carrier.name,
        brief(carrier.value(entry.unwrap_or(fresh))),
        brief(carrier.value(fresh)),
        judge.failure.measure(),
        brief_score(replay.score),
        brief(after.score),
        if others.is_empty() {
            String::new()
        } else {
            format!(" (resetting {others} also ends the failure)")
        },
    );
    let carriers = cured.iter().map(|(suspect, _)| suspect.name.clone()).collect();
    Ok(Explanation {
        mechanism: format!("{behaviour}, carried by the {}", carrier.name),
        carriers,
        text,
    })
}

/// The suspects that end the failure when they take their numbers from `sound`, the most telling
/// first, each with the replay after that.
fn carriers<'a>(
    judge: &Judge,
    links: &[Link],
    replay: &Replay,
    suspects: &'a [Suspect],
    sound: &[f64],
) -> Result<Vec<(&'a Suspect, Replay)>> {
    let resets = suspects
        .iter()
        .map(|suspect| suspect.indices.iter().map(|&index| (index, sound[index])).collect_vec())
        .collect_vec();
    let all_but = |kept: usize| {
        let others = suspects
            .iter()
            .zip(&resets)
            .enumerate()
            .filter(|(index, (suspect, _))| *index != kept && !suspect.counter);
        others.flat_map(|(_, (_, reset))| reset.clone()).collect_vec()
    };
    let kept_alone = (0..suspects.len()).map(all_but).collect_vec();
    // With few parts many of these are the same, or reset nothing. The counters' rank is fixed.
    let others = suspects.iter().zip(&kept_alone).filter(|(suspect, _)| !suspect.counter);
    let distinct = resets.iter().chain(others.map(|(_, reset)| reset));
    let distinct = distinct
        .filter(|reset| !reset.is_empty())
        .unique_by(|reset| reset.iter().map(|&(index, _)| index).collect_vec())
        .collect_vec();
    let cases = distinct.iter().map(|overwrite| Case { overwrite, ..Case::of(links) });
    let replays = judge.judge(&cases.collect_vec(), Controls::AsNeeded)?;
    let after = |reset: &Vec<(usize, f64)>| {
        let same = |other: &&Vec<(usize, f64)>| {
            other.iter().map(|at| at.0).eq(reset.iter().map(|at| at.0))
        };
        distinct.iter().position(same).map_or(replay, |index| &replays[index])
    };
    let (without, alone) = (resets.iter().map(after), kept_alone.iter().map(after));

    // A reset can end a failure by luck, so a part that also causes it unaided ranks first.
    let cured = izip!(suspects, without, alone)
        .filter(|(_, without, _)| !without.failed && without.raised.is_none())
        .sorted_by(|a, b| {
            (a.0.counter, !a.2.failed)
                .cmp(&(b.0.counter, !b.2.failed))
                .then(a.2.margin.total_cmp(&b.2.margin))
        })
        .map(|(suspect, without, _)| (suspect, without.clone()))
        .collect_vec();
    Ok(cured)
}

/// A part is replaced by a healthy one here, and not reset: a second moment of 0 late in training
/// is itself a fault.
fn in_training(
    judge: &Judge,
    links: &[Link],
    replay: &Replay,
    suspects: &[Suspect],
) -> Result<Explanation> {
    let (score, control) = (brief(replay.score), brief(replay.control_score.unwrap_or(f64::NAN)));
    let scores = format!(
        "it scores {score}, where a fresh optimizer from the same parameters scores {control}"
    );
    let (behaviour, what_happens) = match judge.failure.criterion() {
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
        links.iter().filter_map(|link| Some((link, link.test.phase()?))).map(|(link, phase)| {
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

    let is_writable = judge.setup.abilities().state == StateAccess::Writable;
    let healthy = if is_writable { judge.healthy_state(links)? } else { None };
    let cured = healthy
        .map(|healthy| carriers(judge, links, replay, suspects, &healthy))
        .transpose()?
        .unwrap_or_default();
    let Some((carrier, after)) = cured.first() else {
        let text = format!("{opening} No one part of its state was found to carry this.");
        return Ok(Explanation { mechanism: behaviour.to_owned(), carriers: Vec::new(), text });
    };
    Ok(Explanation {
        mechanism: format!("{behaviour}, carried by the {}", carrier.name),
        carriers: cured.iter().map(|(suspect, _)| suspect.name.clone()).collect(),
        text: format!(
            "{opening} The {} carries this: with a healthy one in its place, the {} is {}.",
            carrier.name,
            judge.failure.measure(),
            brief(after.score)
        ),
    })
}

/// What the run does, as a label and as words to follow "it".
fn behaviour(
    judge: &Judge,
    links: &[Link],
    moments: &[Moment],
    replay: &Replay,
) -> Result<(&'static str, String)> {
    let probe = &links[links.len() - 1].test;
    let on_probe =
        moments[1..].iter().filter(|moment| moment.link + 1 == links.len()).collect_vec();
    let (score, control) =
        (brief_score(replay.score), brief(replay.control_score.unwrap_or(f64::NAN)));
    Ok(match judge.failure.criterion() {
        Criterion::Loop(LoopCriterion::DistanceRatio { .. }) if replay.score.is_finite() => (
            "resonates",
            format!(
                "settles on each bowl alone, but in turn they drive it to {score} times its starting distance"
            ),
        ),
        Criterion::Loop(LoopCriterion::DistanceRatio { .. }) => {
            ("resonates", "settles on each bowl alone, but in turn they make it blow up".to_owned())
        }
        Criterion::Loop(LoopCriterion::ShareDownhill { .. }) => (
            "drifts uphill",
            format!(
                "moves against the summed gradient, with a net {}% of its travel uphill",
                brief(-100.0 * replay.score)
            ),
        ),
        Criterion::Relay(RelayCriterion::StepRatio { .. }) => {
            let step = on_probe.iter().map(|moment| moment.step_size).fold(0.0, f64::max);
            (
                "spikes",
                format!(
                    "takes a step of {} on the probe, {score} times the largest that it takes when fresh",
                    brief(step)
                ),
            )
        }
        Criterion::Relay(_) if replay.score == f64::NEG_INFINITY => {
            ("blows up", format!("blows up on `{probe}` after {}", counted(on_probe.len(), "step")))
        }
        Criterion::Relay(RelayCriterion::Score { least_control: Some(_), .. })
            if !judge.gauntlet.settings().diverges(replay.score) =>
        {
            (
                "stalls",
                format!("scores {score} on the probe, where a fresh optimizer scores {control}"),
            )
        }
        Criterion::Relay(RelayCriterion::Score { .. } | RelayCriterion::Finiteness) => {
            let (gradient, end) = (probe.at(probe.start())?.1, &moments[moments.len() - 1].x);
            let uphill: f64 = gradient
                .iter()
                .zip(end)
                .zip(probe.start())
                .map(|((slope, end), start)| slope * (end - start))
                .sum();
            let (label, words) = if uphill > 0.0 {
                ("is pushed uphill", "ends uphill of the probe's start")
            } else {
                ("overshoots", "overshoots on the probe")
            };
            (label, format!("{words} and scores {score}, where a fresh optimizer scores {control}"))
        }
    })
}

fn first_non_finite(suspects: &[Suspect], moments: &[Moment], links: &[Link]) -> Explanation {
    let spoilt = |moment: &Moment| {
        let parts = suspects.iter().map(|suspect| (suspect.name.clone(), suspect.value(moment)));
        parts
            .chain(moment.x.iter().map(|&x| ("parameter".to_owned(), x)))
            .find(|(_, value)| !value.is_finite())
    };
    let Some((moment, (name, value))) =
        moments.iter().find_map(|moment| Some((moment, spoilt(moment)?)))
    else {
        let text =
            "Part of the state turns non-finite, though every gradient is finite.".to_owned();
        return Explanation {
            mechanism: "non-finite state".to_owned(),
            carriers: Vec::new(),
            text,
        };
    };
    let what = if value.is_nan() { "NaN" } else { "infinite" };
    let steps =
        moments[1..=moment.step].iter().filter(|earlier| earlier.link == moment.link).count();
    let text = format!(
        "The {name} turns {what} after {} on `{}`, though every gradient is finite.",
        counted(steps, "step"),
        links[moment.link].test
    );
    Explanation { mechanism: format!("{what} {name}"), carriers: vec![name], text }
}
