//! A certificate in words that need no manual, for the terminal, `summary.md` and the page alike.

mod breaks;
mod changes;
mod code;
mod margins;
mod searches;
mod terminal;
mod training;

use itertools::Itertools;

pub(super) use self::margins::name_of;
use self::searches::Searches;
use super::attractors::long_run_summary;
use crate::certificate::Certificate;
use crate::numeric::text::{brief, counted};
use crate::score::Colour;

const MOST_POINTS: usize = 3;

pub(crate) struct Summary<'a> {
    pub certificate: &'a Certificate,
    /// What it lacks, if it was interrupted.
    pub partial: Option<String>,
    /// The first screen.
    pub answers: [Answer; 5],
    pub searches: Searches,
    pub attractors: Option<String>,
    pub scores: String,
}

pub(crate) struct Answer {
    pub question: String,
    /// A few words.
    pub verdict: String,
    pub tone: Option<Colour>,
    pub points: Vec<Point>,
    /// The id of the section with its evidence, if the page has one.
    pub section: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Point {
    pub text: String,
    /// The id of its plot, cause and command on the page.
    pub anchor: Option<String>,
    /// The file that replays it, within the report's folder.
    pub file: Option<String>,
    /// Whether the answer would mislead without it.
    is_essential: bool,
}

impl From<String> for Point {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Point {
    fn shown(text: String, file: String) -> Self {
        Self { anchor: Some(anchor(&file)), file: Some(file), ..text.into() }
    }

    fn at(text: String, anchor: &str) -> Self {
        Self { anchor: Some(anchor.to_owned()), ..text.into() }
    }

    fn essential(point: impl Into<Self>) -> Self {
        Self { is_essential: true, ..point.into() }
    }
}

pub(super) fn anchor(file: &str) -> String {
    file.trim_end_matches(".json").replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

impl<'a> Summary<'a> {
    pub fn of(certificate: &'a Certificate) -> Self {
        let partial = certificate.partial.then(|| {
            let stages = &certificate.unfinished;
            let missing = if stages.is_empty() { "plots".to_owned() } else { stages.join(", ") };
            format!("Partial: it was interrupted, so there is no verdict. Not finished: {missing}.")
        });
        let answers =
            [code::answer, training::answer, margins::answer, breaks::answer, changes::answer];
        Self {
            certificate,
            partial,
            answers: answers.map(|answer| answer(certificate)),
            searches: Searches::of(certificate),
            attractors: certificate.long_run.as_ref().and_then(long_run_summary),
            scores: scores(certificate),
        }
    }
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

fn scores(certificate: &Certificate) -> String {
    let Some(median) = certificate.median_score else {
        return "No unit test was scored.".to_owned();
    };
    let facts = [
        ("shapes", "Shapes stepped"),
        ("groups", "Parameter groups"),
        ("no effect", "Values with no effect there"),
    ];
    let stepped = facts
        .iter()
        .filter_map(|(name, title)| Some(format!(" {title}: {}.", certificate.facts.get(*name)?)));
    format!(
        "Fresh and at your settings, it makes {} times the progress of tuned SGD, as the median over {} of the {} suite, and some of its runs diverge on {} of them. SGD is tuned for each test anew, so this is no measure of training.{}",
        brief(median),
        counted(certificate.colours.total(), "unit test"),
        certificate.suite,
        indicatif::HumanCount(certificate.diverging_tests().count() as u64),
        stepped.format("")
    )
}
