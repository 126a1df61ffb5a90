//! Margins in words.

use itertools::Itertools;

use crate::chain::course::{LEAST_KEPT, describe};
use crate::numeric::text::{brief, counted, exact, percent, rounded};
use crate::report::prose::at_lr;
use crate::{ComparedMargins, Losses, Margin, Margins, Scheduling, Stress, Weakest};

/// The name, without a rate that tuning replaced.
pub(crate) fn label(margins: &Margins) -> String {
    let (name, values) = margins.optimizer.split_once(':').unwrap_or((&margins.optimizer, ""));
    let is_replaced = |value: &str| {
        margins.is_tuned && ["lr=", "learning_rate="].iter().any(|key| value.starts_with(key))
    };
    let values = values.split(',').filter(|value| !is_replaced(value)).join(",");
    if values.is_empty() { name.to_owned() } else { format!("{name}:{values}") }
}

/// To two digits, which is more than seeds agree on.
pub(crate) fn size(dose: f64) -> String {
    match rounded(dose, 2) {
        dose @ 1e3..1e6 => indicatif::HumanCount(dose as u64).to_string(),
        dose => exact(dose),
    }
}

pub(crate) fn dose(margin: &Margin) -> String {
    let bound = match margin {
        Margin { at_least: true, .. } => "at least ",
        Margin { at_most: true, .. } => "at most ",
        _ => "",
    };
    format!("{bound}{}", size(margin.dose))
}

/// None if all seeds agree.
pub(super) fn interval(margin: &Margin) -> Option<[String; 2]> {
    Some([margin.low, margin.high].map(size)).filter(|[low, high]| low != high)
}

/// The interval in brackets, after a space.
pub(crate) fn over_seeds(margin: &Margin) -> String {
    interval(margin).map(|[low, high]| format!(" ({low} to {high})")).unwrap_or_default()
}

pub(crate) fn meaning(stress: Stress) -> &'static str {
    match stress {
        Stress::Rate => "the rate times d",
        Stress::ColdStart => "the rate times d, with no warm-up",
        Stress::Spike => "the loss of one step times d",
        Stress::Outliers => "the loss of one step in 20 times d",
        Stress::Quiet => "the loss divided by d for the first two fifths",
        Stress::Adversary => "the loss times 1/d to d in a few phases",
    }
}

/// What the numbers are, and how they were measured.
pub(crate) fn setting(margins: &Margins) -> String {
    format!(
        "A margin is the dose at which a run first keeps less than {} of its undisturbed fall in held-out loss.\n\
         Each is the median of {} (the worst to the best), in {} on {}.",
        percent(LEAST_KEPT),
        counted(margins.seeds, "seed"),
        counted(margins.steps, "step"),
        margins.network
    )
}

fn headline(own: &Margins) -> String {
    let name = label(own);
    let losses = format!("from {} to {}", brief(own.start_loss), brief(own.loss));
    match own.margins.get(&Stress::Spike) {
        Some(spike) => format!(
            "{name} survives one gradient of {}{} times the usual size{}.",
            if spike.at_least || spike.at_most { "" } else { "about " },
            dose(spike),
            over_seeds(spike)
        ),
        None if own.trains => format!("{name} takes the held-out loss {losses} when undisturbed."),
        None => format!(
            "{name} does not train {}, so it has no margins: undisturbed, the held-out loss goes {losses}{}.",
            own.network,
            if own.is_tuned { " at its best rate" } else { "" }
        ),
    }
}

/// Margins are shares of its own fall in loss, so they flatter an optimizer that learns little.
pub(crate) fn less_to_lose(
    ComparedMargins { own, against, .. }: &ComparedMargins,
) -> Option<String> {
    let share = against.score_of(own.fall());
    (own.trains && share < LEAST_KEPT).then(|| {
        let (share, name) = (percent(share), label(against));
        format!("Undisturbed, its loss falls only {share} as far as with {name}, so it has less to lose.")
    })
}

/// What it survives, and where it stands against the yardstick.
pub(crate) fn sentences(compared: &ComparedMargins) -> Vec<String> {
    let ComparedMargins { own, strengths, weaknesses, against, .. } = compared;
    let (mut lines, yardstick) = (vec![headline(own)], label(against));
    let beside = |stress: &Stress| {
        format!(
            "{stress} ({} against {})",
            dose(&own.margins[stress]),
            dose(&against.margins[stress])
        )
    };
    for (kind, stresses) in [("Strengths", strengths), ("Weaknesses", weaknesses)] {
        if !stresses.is_empty() {
            let stresses = stresses.iter().map(beside).format(", ");
            lines.push(format!("{kind} against {yardstick}: {stresses}."));
        }
    }
    if own.trains && !against.trains {
        lines.push(format!("{yardstick} does not train this network, so nothing is compared."));
    } else if own.trains && lines.len() == 1 {
        lines
            .push(format!("It has no strength or weakness against {yardstick} in these stresses."));
    }
    if let Some(found) = compared.counterexamples.get(&Stress::Adversary) {
        lines.push(format!("The adversary's best chain: {}.", describe(&found.chain.links)));
    }
    if own.schedule == Scheduling::Own {
        lines.push(match against.schedule {
            Scheduling::Borrowed => format!("It runs on its own schedule, and so does {yardstick}."),
            Scheduling::Own => format!("It runs on its own schedule, and {yardstick} on another."),
            _ => format!(
                "It runs on its own schedule, which cannot be read, so {yardstick} has the usual one."
            ),
        });
    }
    lines.extend(own.raised.iter().map(|error| format!("Some runs raised {error}")));
    lines
}

/// Where a disturbed run ends.
pub(crate) fn losses(Losses { untrained, chain, control, .. }: Losses) -> String {
    let (control, untrained) = (brief(control), brief(untrained));
    match chain.is_finite() {
        true => format!(
            "Its held-out loss ends at {}, and undisturbed at {control} (untrained: {untrained}).",
            brief(chain)
        ),
        false => {
            format!("Undisturbed, its held-out loss ends at {control} (untrained: {untrained}).")
        }
    }
}

/// Where it stands worst, what that costs and why. Empty if it does not train, or nothing broke it.
pub(crate) fn explanation(compared: &ComparedMargins) -> Vec<String> {
    let ComparedMargins { own, weakest, against, .. } = compared;
    let Some(weakest @ Weakest { stress, losses: Some(ending), .. }) = weakest else {
        return Vec::new();
    };
    let theirs = against.margins.get(stress).filter(|_| !compared.is_yardstick());
    let beside = theirs.map(|theirs| format!(", and that of {} {}", label(against), dose(theirs)));
    let opening = format!(
        "Under {stress}, the margin of {}{} is {}{}.",
        label(own),
        at_lr(own.best_lr),
        dose(&own.margins[stress]),
        beside.unwrap_or_default()
    );
    vec![opening, weakest.explanation.clone(), losses(*ending)]
}

/// The best repair, or that none helps. None if none was tried.
pub(crate) fn advice(compared: &ComparedMargins) -> Option<String> {
    let Weakest { stress, repairs, training_score, .. } = compared.weakest.as_ref()?;
    let best = repairs.first()?;
    let Some(margin) = best.margin.as_ref().filter(|_| best.helps) else {
        return Some(format!(
            "No change clearly raises its {stress} margin without training worse (tried: {}).",
            repairs.iter().map(|repair| &repair.change).format("; ")
        ));
    };
    let ratio = best.best_lr.zip(compared.own.best_lr).map_or(1.0, |(new, old)| new / old);
    let rate = match ratio {
        1.0 if compared.own.is_tuned => ", at its best rate".to_owned(),
        1.0 => String::new(),
        _ => format!(", at {} times its best rate", size(ratio)),
    };
    let scores = (!training_score.is_nan()).then(|| {
        match [*training_score, best.training_score].map(score) {
            [old, new] if old == new => format!(", and its training score stays at {old}"),
            [old, new] => format!(", and its training score from {old} to {new}"),
        }
    });
    Some(format!(
        "Try {}{rate}: it takes its {stress} margin from {} to {}{}.",
        best.change,
        dose(&compared.own.margins[stress]),
        dose(margin),
        scores.unwrap_or_default()
    ))
}

pub(super) fn score(training_score: f64) -> String {
    if training_score.is_finite() { format!("{training_score:.2}") } else { "-".to_owned() }
}
