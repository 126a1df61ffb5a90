//! How much can it take, beside the yardstick?

use itertools::{Itertools, chain};

use super::{Answer, Point, not_tried};
use crate::certificate::Certificate;
use crate::report::margins::{dose, label, less_to_lose, over_seeds};
use crate::report::prose::at_lr;
use crate::score::Colour;
use crate::{ComparedMargins, Margins, Stress};

/// What the report calls the yardstick.
pub(in crate::report) fn name_of(yardstick: &Margins) -> String {
    Some(label(yardstick)).filter(|name| name != "adamw").unwrap_or("AdamW".to_owned())
}

/// A stress at a dose, in a trainer's words.
pub(super) fn disturbance(own: &Margins, stress: Stress, dose: &str) -> String {
    let rate = if own.is_tuned { "best rate" } else { "rate" };
    match stress {
        Stress::Rate => format!("{dose} times its {rate}"),
        Stress::ColdStart => format!("{dose} times its {rate} and no warm-up"),
        Stress::Spike => format!("one gradient of {dose} times the usual size"),
        Stress::Outliers => format!("outliers of {dose} times the usual gradient, one step in 20"),
        Stress::Quiet => format!("gradients that are at first {dose} times too small"),
        Stress::Adversary => format!("gradients that are {dose} times too large or too small"),
    }
}

fn noun(stress: &Stress) -> &'static str {
    match stress {
        Stress::Rate => "a high rate",
        Stress::ColdStart => "a cold start without warm-up",
        Stress::Spike => "a gradient spike",
        Stress::Outliers => "repeated outliers",
        Stress::Quiet => "a quiet start on tiny gradients",
        Stress::Adversary => "an adversary's mix of gradients",
    }
}

pub(super) fn answer(certificate: &Certificate) -> Answer {
    let question = "How much can it take?".to_owned();
    let Some(measured) = &certificate.margins else { return not_tried(question) };
    let ComparedMargins { own, strengths, weaknesses, against, .. } = measured;
    let name = name_of(against);
    let [more, less] =
        [strengths, weaknesses].map(|stresses| stresses.iter().map(noun).join(" and "));
    let is_yardstick = measured.is_yardstick();
    let (verdict, tone) = match (strengths.len(), weaknesses.len()) {
        _ if !own.trains => (format!("Nothing: it does not train {}.", own.network), Colour::Red),
        _ if !against.trains => (
            format!("{name} does not train {}, so these stand alone.", own.network),
            Colour::Yellow,
        ),
        (0, 0) if is_yardstick => (format!("As much as {name}, the yardstick."), Colour::Green),
        (0, 0) => (format!("About as much as {name}."), Colour::Green),
        (_, 0) => (format!("More than {name}: it better survives {more}."), Colour::Blue),
        (0, _) => (format!("Less than {name}: it suffers more from {less}."), Colour::Orange),
        _ => (format!("It survives {more} better than {name}, and {less} worse."), Colour::Yellow),
    };
    let shown = chain!(weaknesses, strengths, [&Stress::Spike, &Stress::Rate], own.margins.keys());
    let shown = shown.unique().filter_map(|stress| Some((stress, own.margins.get(stress)?)));
    let points =
        shown.take((strengths.len() + weaknesses.len()).max(2)).map(|(&stress, margin)| {
            let theirs = against.margins.get(&stress).filter(|_| !is_yardstick);
            let theirs = theirs.map(|own| format!("; {name}: {}", dose(own)));
            let limit = if margin.at_least || margin.at_most { "" } else { "up to " };
            let own = disturbance(own, stress, &format!("{limit}{}", dose(margin)));
            let seeds = over_seeds(margin);
            format!("It survives {own}{seeds}{}.", theirs.unwrap_or_default())
        });
    let caveat = less_to_lose(measured);
    let tone = if caveat.is_some() && weaknesses.is_empty() { Colour::Yellow } else { tone };
    let tuned = if own.is_tuned && own.best_lr.is_some() { ", its best there" } else { "" };
    let theirs = against.best_lr.filter(|_| !is_yardstick);
    let theirs = theirs.map(|rate| format!("; {name}{}", at_lr(Some(rate)))).unwrap_or_default();
    let rate = at_lr(own.best_lr);
    let setting =
        format!("Medians of {} seeds, on {}{rate}{tuned}{theirs}.", own.seeds, own.network);
    let remarks = chain!(caveat, [setting]).map(Point::essential);
    let points = points.map(Point::from).chain(remarks).collect();
    Answer { question, verdict, tone: Some(tone), points, section: Some("margins") }
}
