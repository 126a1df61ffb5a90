//! Says what a chain of unit tests does, and finds its cause by resetting one part at a time.

use itertools::Itertools;

use crate::Result;
use crate::chain::explanation::{Explanation, Suspect, carriers};
use crate::chain::{
    Case, Controls, Criterion, Judge, Kind, Link, LoopCriterion, RelayCriterion, Replay,
};
use crate::engine::Moment;
use crate::landscape::Test;
use crate::numeric::text::{brief, brief_score, counted};
use crate::optimizer::StateAccess;

impl Suspect {
    /// Its number of largest size.
    fn value(&self, moment: &Moment) -> f64 {
        let numbers = self.indices.iter().filter_map(|&index| moment.state.get(index).copied());
        numbers.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
    }
}

pub(super) fn explain(judge: &Judge, links: &[Link], replay: &Replay) -> Result<Explanation> {
    let parts = Suspect::each(judge.setup.parts(links[0].task.dims()));
    let moments = judge.trace_alone(links)?;
    if judge.failure.criterion() == Criterion::Relay(RelayCriterion::Finiteness) {
        return Ok(first_non_finite(&parts, &moments, links));
    }
    let (behaviour, what_happens) = behaviour(judge, links, &moments, replay)?;
    if links.len() == 1 {
        return Ok(Explanation::plain("fails alone", format!("A fresh optimizer {what_happens}.")));
    }
    let opening = format!("It {what_happens}.");
    if judge.setup.abilities().state < StateAccess::Writable {
        return Ok(Explanation::plain(
            behaviour,
            format!("{opening} Its state cannot be reset in part, so the cause is not traced."),
        ));
    }

    let fresh = &moments[0];
    let suspects = Suspect::with_counters_as_one(parts);
    let cured = carriers(replay, &suspects, |resets| {
        let to_fresh =
            |reset: &&Vec<usize>| reset.iter().map(|&at| (at, fresh.state[at])).collect_vec();
        let resets = resets.iter().map(to_fresh).collect_vec();
        let cases = resets.iter().map(|overwrite| Case { overwrite, ..Case::of(links) });
        judge.judge(&cases.collect_vec(), Controls::AsNeeded)
    })?;
    let Some((carrier, after)) = cured.first() else {
        return Ok(Explanation::plain(
            &format!("{behaviour}, carried by several parts"),
            format!(
                "{opening} No one part of the state carries this: resetting any alone leaves it."
            ),
        ));
    };

    let (entry, when, reset) = match judge.failure.kind() {
        Kind::Relay | Kind::Course => (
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
    Ok(Explanation::carried(behaviour, &cured, text))
}

/// What the run does, as a label and as words to follow "it".
fn behaviour(
    judge: &Judge,
    links: &[Link],
    moments: &[Moment],
    replay: &Replay,
) -> Result<(&'static str, String)> {
    let probe = &links[links.len() - 1].task;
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
        Criterion::Relay(RelayCriterion::Score { .. } | RelayCriterion::Finiteness)
        | Criterion::Course(_) => {
            let end = &moments[moments.len() - 1].x;
            let uphill = probe.test().map_or(Ok(0.0), |test| ascent(test, end))?;
            let (label, words) = if uphill > 0.0 {
                ("is pushed uphill", "ends uphill of the probe's start")
            } else {
                ("overshoots", "overshoots on the probe")
            };
            (label, format!("{words} and scores {score}, where a fresh optimizer scores {control}"))
        }
    })
}

/// How far the loss would rise from a test's start to `end`, if it kept its slope.
fn ascent(test: &Test, end: &[f64]) -> Result<f64> {
    let (gradient, moves) = (test.at(test.start())?.1, end.iter().zip(test.start()));
    Ok(gradient.iter().zip(moves).map(|(slope, (end, start))| slope * (end - start)).sum())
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
        return Explanation::plain("non-finite state", text);
    };
    let what = if value.is_nan() { "NaN" } else { "infinite" };
    let steps =
        moments[1..=moment.step].iter().filter(|earlier| earlier.link == moment.link).count();
    let text = format!(
        "The {name} turns {what} after {} on `{}`, though every gradient is finite.",
        counted(steps, "step"),
        links[moment.link].task
    );
    let explanation = Explanation::plain(&format!("{what} {name}"), text);
    Explanation { carriers: vec![name], ..explanation }
}
