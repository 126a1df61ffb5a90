//! The five questions that a report answers first, in words that need no manual.

mod breaks;
mod changes;
mod margins;

use itertools::Itertools;

use super::check;
use super::training::range;
use crate::certificate::Certificate;
use crate::numeric::text::{counted, exact};
use crate::score::Colour;
use crate::training::Training;

const MOST_POINTS: usize = 3;
/// Shares of AdamW's score: below the first it trains much worse, and below the second hardly at all.
const NEAR_ADAMW: f64 = 0.9;
const HARDLY: f64 = 0.1;

pub(crate) struct Answer {
    pub question: String,
    /// A few words.
    pub verdict: String,
    pub tone: Option<Colour>,
    pub points: Vec<Point>,
    /// The id of the section with its evidence, if the page has one.
    pub section: Option<&'static str>,
}

pub(crate) struct Point {
    pub text: String,
    /// The file that shows it, within the report's folder.
    pub file: Option<String>,
}

impl From<String> for Point {
    fn from(text: String) -> Self {
        Self { text, file: None }
    }
}

impl Point {
    /// The id of its evidence on the page.
    pub fn anchor(&self) -> Option<String> {
        self.file.as_deref().map(anchor)
    }
}

pub(super) fn anchor(file: &str) -> String {
    file.trim_end_matches(".json").replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

pub(crate) fn answers(certificate: &Certificate) -> [Answer; 5] {
    [
        code(certificate),
        training(certificate),
        margins::answer(certificate),
        breaks::answer(certificate),
        changes::answer(certificate),
    ]
}

fn not_tried(question: String) -> Answer {
    Answer {
        question,
        verdict: "Not tried.".to_owned(),
        tone: None,
        points: Vec::new(),
        section: None,
    }
}

/// The first few, and how many more there are.
fn first_of(mut points: Vec<Point>) -> Vec<Point> {
    if points.len() > MOST_POINTS + 1 {
        let more = format!("And {} more, in the details.", points.len() - MOST_POINTS);
        points.splice(MOST_POINTS.., [more.into()]);
    }
    points
}

fn code(certificate: &Certificate) -> Answer {
    let question = "Is the code right?".to_owned();
    let Some(found) = &certificate.check else { return not_tried(question) };
    let own = found.defects.iter().filter(|defect| defect.at_own_values).count();
    let counted_defects = found.defects.iter().filter(|defect| !defect.in_framework);
    let (verdict, tone) = match (own, counted_defects.clone().count()) {
        (_, 0) if !found.defects.is_empty() => {
            ("No bug was found on your path.".to_owned(), Colour::Green)
        }
        (_, 0) => ("No bug was found.".to_owned(), Colour::Green),
        (0, all) => (
            format!("No bug was found at your settings. At others it has {}.", counted(all, "bug")),
            Colour::Orange,
        ),
        (_, all) => (format!("No. It has {}.", counted(all, "bug")), Colour::Red),
    };
    let defects = counted_defects.map(|defect| Point {
        text: format!("{}: {}", check::title(defect), defect.summary),
        file: Some(defect.file_name()),
    });
    let mut points = first_of(defects.collect());
    if points.is_empty() {
        let scenarios = counted(found.scenarios, "short run");
        points.push(
            match found.defects.len() {
                0 => format!(
                    "It passed every check that applies, in {scenarios} on tensors of many shapes."
                ),
                others => format!(
                    "The framework's own code has {} on paths that you did not choose.",
                    counted(others, "bug")
                ),
            }
            .into(),
        );
        let twin = found.traits.nearest_rule.as_ref().filter(|rule| rule.departs_at.is_none());
        let twin = twin.filter(|_| certificate.is_in_python());
        points.extend(
            twin.map(|rule| {
                format!("Its steps match those of our reference {}.", rule.name).into()
            }),
        );
    }
    points.extend(found.refusals().map(Point::from));
    let section = Some(if found.defects.is_empty() { "checks" } else { "defects" });
    Answer { question, verdict, tone: Some(tone), points, section }
}

fn share(score: f64) -> String {
    format!("{:.0}%", 100.0 * score.max(0.0))
}

/// Its best score over that of AdamW at the one rate that suits all networks best.
fn beside_adamw(training: &Training, score: f64) -> f64 {
    score / training.adamw.score
}

fn training(certificate: &Certificate) -> Answer {
    let question = "How well does it train, and at which rates?".to_owned();
    let Some(training) = &certificate.training else { return not_tried(question) };
    let ratio = beside_adamw(training, training.score);
    let (verdict, tone) = match ratio {
        1.03.. => ("Better than AdamW.", Colour::Blue),
        0.97.. => ("As well as AdamW.", Colour::Green),
        NEAR_ADAMW.. => ("A little worse than AdamW.", Colour::Yellow),
        HARDLY.. => ("Much worse than AdamW.", Colour::Red),
        _ => ("It hardly trains at all.", Colour::Red),
    };
    let at = training.best_lr.map_or("It has no rate to tune. It".to_owned(), |rate| {
        format!("At its best rate, lr={}, it", exact(rate))
    });
    let networks = match &training.networks[..] {
        [only] => format!("the network {}", only.name),
        several => counted(several.len(), "small network"),
    };
    let best = format!(
        "{at} reaches {} of tuned AdamW's drop in held-out loss, on {networks}.",
        share(ratio)
    );
    let good = training.good_rates.map(|good| {
        let theirs = training.adamw.good_rates.map(|good| format!(" (AdamW's: {})", range(good)));
        format!(
            "Rates that score within 5% of its best: {}{}.",
            range(good),
            theirs.unwrap_or_default()
        )
    });
    let own =
        training.own_lr.zip(training.own_score).filter(|_| training.own_lr != training.best_lr);
    let own = own.map(|(rate, score)| {
        let theirs = training.adamw.rates.iter().find(|theirs| theirs.lr == Some(rate));
        let theirs = theirs.map(|theirs| {
            format!(" (AdamW at that rate: {})", share(beside_adamw(training, theirs.score)))
        });
        format!(
            "At your lr={} it reaches {}{}.",
            exact(rate),
            share(beside_adamw(training, score)),
            theirs.unwrap_or_default()
        )
    });
    let failed = training
        .networks
        .iter()
        .filter(|network| network.score < HARDLY)
        .map(|network| &network.name)
        .join(", ");
    let failed = (!failed.is_empty())
        .then(|| format!("Even at its best it learns little or blows up on: {failed}."));
    let [good, own] = [good, own].map(|point| point.filter(|_| ratio >= HARDLY));
    let points = [Some(best), failed, good, own].into_iter().flatten().map(Point::from).collect();
    Answer {
        question,
        verdict: verdict.to_owned(),
        tone: Some(tone),
        points,
        section: Some("training"),
    }
}
