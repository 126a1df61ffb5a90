//! The long run under chaining and the rarity of failures, in words.

use itertools::Itertools;

use super::words::{MOST_SHOWN, doubts, estimate, label, share};
use crate::attractor::{Attractor, Behaviour, Habit, LongRun, Method, Rarity, Shock};
use crate::numeric::text::{brief, counted, rounded};
use crate::report::prose::{percent, some_of};

/// With fewer effective failures than this, an interval from steered relays is rough.
const FEW_FAILURES: f64 = 10.0;

pub(super) fn rows(long_run: &LongRun) -> Vec<Vec<String>> {
    let Some(fresh) = long_run.fresh else { return Vec::new() };
    let header = ["ends in", "share of chains", "median score", "mean score", "tests that diverge"];
    let row = |(index, attractor): (usize, &Attractor<Habit>)| {
        let habit = &attractor.detail;
        [
            label(index, attractor),
            share(attractor),
            estimate(habit.median_score, habit.median_score_interval, brief),
            estimate(attractor.mean_score, habit.mean_score_interval, brief),
            estimate(habit.divergence_rate, habit.divergence_interval, percent),
        ]
    };
    let fresh = [
        "fresh on each test".to_owned(),
        String::new(),
        brief(fresh.median_score),
        brief(fresh.mean_score),
        percent(fresh.divergence_rate),
    ];
    let rows = long_run.attractors.iter().enumerate().take(MOST_SHOWN).map(row);
    [header.map(String::from)].into_iter().chain(rows).chain([fresh]).map(Vec::from).collect()
}

fn shock(shock: &Shock) -> String {
    let part = shock.remembered_by.as_ref().map(|part| format!(" (longest in its {part})"));
    let memory = match shock.steps_to_forget {
        _ if shock.blown_up > 0.5 => format!("blows up {} of the runs", percent(shock.blown_up)),
        Some(0) => "leaves no trace in the state".to_owned(),
        Some(steps) => format!("is forgotten after {}", counted(steps, "step")),
        None => format!("is still remembered after {}", counted(shock.followed_for, "step")),
    };
    format!("One gradient of {} {memory}{}.", brief(shock.gradient), part.unwrap_or_default())
}

pub(super) fn lines(long_run: &LongRun) -> Vec<String> {
    let mut lines = doubts(&long_run.attractors, "--links");
    for (index, attractor) in long_run.attractors.iter().enumerate() {
        if attractor.mean_score.is_none() {
            let links = counted(attractor.detail.median_links, "test");
            lines.push(format!("{}: half of them end within {links}.", label(index, attractor)));
        }
    }
    lines.extend(long_run.shock.iter().map(shock));
    lines.extend(long_run.graph.iter().map(|_| {
        format!(
            "It ran {} of {} each, drawn from {} and their mirror images. Scores are from the second half of each chain.",
            counted(long_run.runs, "chain"),
            counted(long_run.links, "test"),
            counted(long_run.tests_used, "test"),
        )
    }));
    lines.extend(left_out(&long_run.fails_alone));
    [lines, long_run.notes.clone()].concat()
}

fn left_out(tests: &[crate::Test]) -> Option<String> {
    (!tests.is_empty())
        .then(|| format!("Left out, since they fail without any chain: {}.", some_of(tests)))
}

/// What becomes of most relays, in one sentence.
pub(crate) fn long_run_summary(long_run: &LongRun) -> Option<String> {
    let (most, fresh) = (long_run.attractors.first()?, long_run.fresh?);
    let relays = match long_run.attractors.len() {
        1 => "long chains of tests".to_owned(),
        _ => format!("{} of long chains", percent(most.share)),
    };
    let (Some(median), Some(rate)) = (most.detail.median_score, most.detail.divergence_rate) else {
        return Some(format!("In {relays} it blows up."));
    };
    let sizes =
        long_run.parts.iter().zip(&long_run.scales).filter(|(_, scale)| scale.typical > 0.0);
    let sizes = sizes
        .map(|(part, scale)| format!("its {part} around {}", brief(rounded(scale.typical, 2))));
    let sizes = Some(sizes.format(" and ").to_string()).filter(|sizes| !sizes.is_empty());
    let end = match (most.kind, sizes) {
        (Behaviour::Stationary, Some(sizes)) if long_run.attractors.len() == 1 => {
            format!("its state stays bounded and fluctuates, with {sizes} in size")
        }
        (Behaviour::Stationary, _) => "its state stays bounded".to_owned(),
        (Behaviour::Escape, _) => "its state never settles".to_owned(),
        _ => "it is undecided where its state ends".to_owned(),
    };
    Some(format!(
        "In {relays} {end}. Late tests score a median of {} ({} when fresh), and {} of them diverge.",
        brief(median),
        brief(fresh.median_score),
        percent(rate)
    ))
}

fn chance(probability: f64) -> String {
    if probability == 0.0 || probability >= 0.01 {
        brief(probability)
    } else {
        format!("{:e}", rounded(probability, 2))
    }
}

/// As in "about 1 in 40,000", if any relay failed.
pub(crate) fn short_rarity(rarity: &Rarity) -> Option<String> {
    let probability = rarity.probability.filter(|&probability| probability > 0.0)?;
    Some(format!("about 1 in {}", indicatif::HumanCount(rounded(1.0 / probability, 2) as u64)))
}

pub(crate) fn rarity_text(rarity: &Rarity) -> String {
    let title = format!("{}, {} on the {} pool", rarity.optimizer, rarity.failure, rarity.pool);
    let (Some(interval), Some(uniform)) = (rarity.interval, rarity.uniform) else {
        let none = "The tests that are left make no relay.".to_owned();
        return [title, none].into_iter().chain(left_out(&rarity.fails_alone)).join("\n");
    };
    let answer = match short_rarity(rarity) {
        Some(odds) => format!(
            "A random relay fails with probability {}: {odds}. Brackets hold the 95% interval.",
            estimate(rarity.probability, Some(interval), chance)
        ),
        None => format!(
            "No relay failed, so the probability is under {} (exact, 95% confidence).",
            chance(interval.high)
        ),
    };
    let counting =
        format!("{} of {}", uniform.count, counted(uniform.trials as usize, "uniform relay"));
    let tried = counted(rarity.chains_tried, "relay");
    let grounds = match (rarity.method, rarity.effective_failures, rarity.depth) {
        (_, Some(failures), _) => format!(
            "It ran {tried}, steered towards failure and worth {} independent failures; {counting} failed.{}",
            brief(rounded(failures, 2)),
            if failures < FEW_FAILURES { " That is rough; raise --budget." } else { "" }
        ),
        (Some(Method::Bound), _, Some(depth)) => format!(
            "It ran {tried}; {counting} failed, and splitting found none down to a rarity of {}.",
            chance(depth)
        ),
        _ => format!("{counting} failed."),
    };
    let relays = format!(
        "Relays had up to {}, drawn from {} and their mirrors.",
        counted(rarity.links, "link"),
        counted(rarity.tests_used, "test")
    );
    [title, answer, grounds, relays].into_iter().chain(left_out(&rarity.fails_alone)).join("\n")
}
