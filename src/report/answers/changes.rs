//! What should I change?

use std::cmp::Reverse;

use itertools::Itertools;

use super::weaknesses::{Weaknesses, place};
use super::{Answer, HARDLY, NEAR_ADAMW, Point, beside_adamw, first_of};
use crate::adversary::Attack;
use crate::certificate::{Certificate, Repair};
use crate::chain::Failure;
use crate::numeric::text::{exact, rounded};
use crate::training::Training;

const MOST_CURES: usize = 2;
const NOTHING: &str = "Nothing, by what was tried.";

/// One thing to change: a few words for it, and the points that say why.
struct Advice {
    verdict: String,
    points: Vec<Point>,
    section: &'static str,
}

impl Advice {
    fn new(verdict: &str, point: String, section: &'static str) -> Self {
        Self { verdict: verdict.to_owned(), points: vec![point.into()], section }
    }
}

pub(super) fn answer(certificate: &Certificate, weaknesses: &Weaknesses) -> Answer {
    let advice = [
        on_code(certificate),
        on_rule(certificate),
        on_own_rate(certificate),
        on_cures(certificate, weaknesses),
        on_rate_beside_adamw(certificate),
    ];
    let advice = advice.into_iter().flatten().collect_vec();
    let verdict = match advice.first() {
        Some(first) if first.verdict != NOTHING => &first.verdict,
        _ if certificate.partial => "Too little was tried to say.",
        _ => NOTHING,
    };
    Answer {
        question: "What should I change?".to_owned(),
        verdict: verdict.to_owned(),
        tone: None,
        section: Some(advice.first().map_or("verdicts", |first| first.section)),
        points: advice.into_iter().flat_map(|each| each.points).collect(),
    }
}

fn on_code(certificate: &Certificate) -> Option<Advice> {
    let defects = certificate.check.as_ref()?.defects.iter().filter(|defect| !defect.expected);
    let points = defects.map(|defect| Point {
        text: match defect.law.definition().usual_cause {
            Some(cause) => format!("Fix the bug {}. Look for {cause}.", defect.key),
            None => format!("Fix the bug {}.", defect.key),
        },
        file: Some(defect.file_name()),
    });
    let points = first_of(points.collect());
    (!points.is_empty()).then(|| Advice {
        verdict: "Fix the code first.".to_owned(),
        points,
        section: "defects",
    })
}

fn on_rule(certificate: &Certificate) -> Option<Advice> {
    let training =
        certificate.training.as_ref().filter(|own| beside_adamw(own, own.score) < NEAR_ADAMW)?;
    let tuning = if training.best_lr.is_some() { "No rate makes it" } else { "It does not" };
    let point = format!("{tuning} train these networks nearly as well as AdamW.");
    Some(Advice::new("The update rule, or a setting other than the rate.", point, "training"))
}

fn trained(certificate: &Certificate) -> Option<&Training> {
    certificate.training.as_ref().filter(|own| beside_adamw(own, own.score) >= HARDLY)
}

fn on_own_rate(certificate: &Certificate) -> Option<Advice> {
    trained(certificate).filter(|_| certificate.trains_own_networks)?;
    let point = format!("Try lr={}.", exact(certificate.other_rate_in_training()?));
    Some(Advice::new("The learning rate.", point, "training"))
}

/// A rate that suits a small network can ruin another model, so only its ratio to AdamW's is given.
fn on_rate_beside_adamw(certificate: &Certificate) -> Option<Advice> {
    let training = trained(certificate).filter(|_| !certificate.trains_own_networks)?;
    let (best, theirs) = training.best_lr.zip(training.adamw.best_lr)?;
    let verdict = match half_decades(best / theirs) {
        0 => NOTHING,
        _ => "The learning rate, if you come from AdamW.",
    };
    let point = format!(
        "Start from {}, and tune it. The rates of these small networks may ruin another model.",
        rate_in_words(best, certificate)
    );
    Some(Advice::new(verdict, point, "training"))
}

fn half_decades(ratio: f64) -> i32 {
    (2.0 * libm::log10(ratio)).round() as i32
}

/// A rate that was chosen on the built-in networks is given as a multiple of AdamW's best.
fn rate_in_words(rate: f64, certificate: &Certificate) -> String {
    let training = certificate.training.as_ref().filter(|_| !certificate.trains_own_networks);
    let Some(theirs) = training.and_then(|training| training.adamw.best_lr) else {
        return format!("lr={}", exact(rate));
    };
    let steps = half_decades(rate / theirs);
    let factor = exact(rounded(libm::pow(10.0, f64::from(steps.abs()) / 2.0), 1));
    let share = match steps {
        1.. => format!("{factor} times"),
        0 => return "about the rate that you use with AdamW".to_owned(),
        -1 => "a third of".to_owned(),
        -2 => "a tenth of".to_owned(),
        _ => format!("1/{factor} of"),
    };
    format!("about {share} the rate that you use with AdamW")
}

fn on_cures(certificate: &Certificate, weaknesses: &Weaknesses) -> Option<Advice> {
    let failures = weaknesses.attacks_without_bug().map(Repair::name_of).collect_vec();
    let mended =
        |repair: &Repair| failures.iter().map(|own| repair.mends.contains(own)).collect_vec();
    let cures = certificate.repairs.iter().filter(|repair| mended(repair).contains(&true));
    let cures = cures.sorted_by_key(|repair| Reverse((mended(repair), repair.survives)));
    let cures = cures.take(MOST_CURES).collect_vec();
    if let Some(best) = cures.first() {
        let points = cures.iter().map(|cure| effects(cure, certificate, weaknesses).into());
        return Some(Advice {
            verdict: format!("Try {}.", in_words(best, certificate)),
            points: points.collect(),
            section: "repairs",
        });
    }
    let remains = |own| certificate.repairs.iter().any(|repair| repair.remains.contains(own));
    let why = match weaknesses.alone.is_none() && failures.iter().all(remains) {
        true => "None of the usual cures, such as clipping, ends its weaknesses.",
        false => "Cures such as clipping were not tried on every weakness, so one may yet help.",
    };
    let needs_cure = !failures.is_empty() || weaknesses.alone.is_some();
    let section = if certificate.repairs.is_empty() { "findings" } else { "repairs" };
    needs_cure.then(|| Advice::new("No cure was found.", why.to_owned(), section))
}

fn effects(cure: &Repair, certificate: &Certificate, weaknesses: &Weaknesses) -> String {
    let mended = by_place(&cure.mends, weaknesses.attacks(), " or ").join(", and no ");
    let brought = by_place(&cure.side_effects, certificate.attacks(), " and ").join(", and ");
    let brought = if brought.is_empty() { brought } else { format!(" But it brought {brought}.") };
    let caveat = match cure.mends.iter().any(|failure| failure.ends_with("(networks)")) {
        true => " In training it met only the failures already found, so certify it before use.",
        false
            if certificate.other_rate_in_training().is_some()
                && !cure.change.starts_with("lr=") =>
        {
            " That holds at your rate only."
        }
        false => "",
    };
    let change = in_words(cure, certificate);
    format!("With {change}, the same tests showed no {mended}.{brought}{caveat}")
}

/// A repair's change, with any rate as `rate_in_words` gives it.
fn in_words(Repair { change, .. }: &Repair, certificate: &Certificate) -> String {
    let rate = |text: &str| text.parse().ok().map(|rate| rate_in_words(rate, certificate));
    let at_rate = change.split_once(Repair::AT_RATE);
    let at_rate = at_rate.and_then(|(change, text)| Some(format!("{change} and {}", rate(text)?)));
    at_rate.or_else(|| rate(change.strip_prefix("lr=")?)).unwrap_or_else(|| change.clone())
}

/// A phrase for each place, of the failures of those of `attacks` that a repair has `named`.
fn by_place<'a>(
    named: &[String],
    attacks: impl Iterator<Item = &'a Attack>,
    link: &str,
) -> Vec<String> {
    let attacks = attacks.filter(|attack| named.contains(&Repair::name_of(attack)));
    let by_place = attacks.chunk_by(|attack| place(&attack.pool));
    let phrases = by_place.into_iter().map(|(place, attacks)| {
        format!("{} {place}", attacks.map(|attack| noun(attack.failure)).join(link))
    });
    phrases.collect()
}

fn noun(failure: Failure) -> &'static str {
    match failure {
        Failure::Divergence => "divergence",
        Failure::Blowup => "blow-ups",
        Failure::Nonfinite => "non-finite numbers",
        Failure::Stall => "stalls",
        Failure::Spike => "huge steps",
        Failure::Resonance => "growing swings",
        Failure::WrongWay => "drift uphill",
    }
}
