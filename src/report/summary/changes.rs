//! What should I change?

use itertools::Itertools;

use super::training::{HARDLY, NEAR_ADAMW, beside_adamw};
use super::{Answer, Point, first_of};
use crate::certificate::{Certificate, Repair};
use crate::numeric::text::{exact, rounded};
use crate::report::margins;
use crate::training::Training;

const NOTHING: &str = "None of the changes tried in training.";
const UNTRIED: &str = "Repairs such as clipping were not tried, so one may yet help.";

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

pub(super) fn answer(certificate: &Certificate) -> Answer {
    let advice = [
        on_code(certificate),
        on_rule(certificate),
        on_own_rate(certificate),
        on_margin(certificate),
        on_divergence(certificate),
        on_rate_beside_adamw(certificate),
    ];
    let advice = advice.into_iter().flatten().collect_vec();
    let verdict = match advice.iter().find(|each| each.verdict != NOTHING) {
        Some(first) => &first.verdict,
        _ if certificate.partial => "Too little was tried to say.",
        _ => NOTHING,
    };
    Answer {
        question: "What would help?".to_owned(),
        verdict: verdict.to_owned(),
        tone: None,
        section: Some(advice.first().map_or("findings", |first| first.section)),
        points: advice.into_iter().flat_map(|each| each.points).collect(),
    }
}

fn on_code(certificate: &Certificate) -> Option<Advice> {
    let defects = certificate.check.as_ref()?.defects.iter().filter(|defect| defect.fails_check());
    let points = defects.map(|defect| {
        let hint = defect.law.definition().usual_cause.map(|cause| format!(" Look for {cause}."));
        Point::shown(format!("Fix {}.{}", defect.key, hint.unwrap_or_default()), defect.file_name())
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

fn on_margin(certificate: &Certificate) -> Option<Advice> {
    let measured = certificate.margins.as_ref()?;
    let weakest = measured.weakest.as_ref()?;
    let best = weakest.repairs.first().filter(|best| best.helps);
    let verdict = match best {
        Some(best) => format!("To take more, try {}.", best.change),
        None if measured.weaknesses.is_empty() => NOTHING.to_owned(),
        None => "No repair was found.".to_owned(),
    };
    let untried = || (!measured.weaknesses.is_empty()).then(|| UNTRIED.to_owned());
    let point = margins::advice(measured).or_else(untried)?;
    let mut on_tests = certificate.repairs.iter().filter(|own| !own.side_effects.is_empty());
    let on_tests = on_tests.find(|own| best.is_some_and(|best| best.change == own.change));
    let cost = "On test functions that brings a new failure.";
    let cost = on_tests.map(|_| Point::essential(Point::at(cost.to_owned(), "repairs")));
    let mut advice = Advice::new(&verdict, point, "margins");
    advice.points.extend(cost);
    Some(advice)
}

/// A repair of a divergence on the first pool, if no margins say what matters in training.
fn on_divergence(certificate: &Certificate) -> Option<Advice> {
    let (_, pool) = certificate.pools.first().filter(|_| !certificate.is_of_matrices())?;
    let failure = Repair::name_of(&pool.relay);
    if certificate.margins.is_some() || !pool.standing.fails() {
        return None;
    }
    let mut repairs = certificate.repairs.iter();
    let Some(repair) = repairs.find(|repair| repair.survives && repair.mends.contains(&failure))
    else {
        let why = match certificate
            .repairs
            .iter()
            .any(|own| own.remains.contains(&failure) || own.mends.contains(&failure))
        {
            true => {
                "None of the usual repairs, such as clipping, ends its failures without bringing another."
            }
            false => UNTRIED,
        };
        return Some(Advice::new("No repair was found.", why.to_owned(), "findings"));
    };
    let rate = repair.change.strip_prefix("lr=").and_then(|rate| rate.parse().ok());
    let change = rate.map_or(repair.change.clone(), |rate| rate_in_words(rate, certificate));
    let point = format!(
        "With {change}, the same search on test functions found no divergence. It was not tried in training."
    );
    Some(Advice::new(&format!("Try {change}."), point, "repairs"))
}
