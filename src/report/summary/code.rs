//! Is the code right?

use itertools::{Itertools, chain};

use super::{Answer, Point, first_of, not_tried};
use crate::certificate::Certificate;
use crate::numeric::text::counted;
use crate::report::check;
use crate::score::Colour;

pub(super) fn answer(certificate: &Certificate) -> Answer {
    let question = "Is the code right?".to_owned();
    let Some(found) = &certificate.check else { return not_tried(question) };
    let (elsewhere, defects): (Vec<_>, Vec<_>) =
        found.defects.iter().partition(|defect| defect.in_framework);
    let count = counted(defects.len(), "defect");
    let (verdict, tone) = match defects.iter().any(|defect| defect.at_own_values) {
        true => (format!("No. It has {count}."), Colour::Red),
        false if found.defects.is_empty() => ("No defect was found.".to_owned(), Colour::Green),
        false if defects.is_empty() => {
            ("No defect was found at your settings.".to_owned(), Colour::Green)
        }
        false => (
            format!("No defect was found at your settings. At others it has {count}."),
            Colour::Orange,
        ),
    };
    let scope = defects.is_empty().then(|| {
        let passed = found.laws.values().filter(|standing| standing.passes()).count();
        let (all, untried) = (counted(found.laws.len(), "check"), found.reasons.len());
        format!("It passed {passed} of {all}; {untried} do not apply or were not tried.")
    });
    let of_framework = elsewhere.first().map(|first| {
        let count = counted(elsewhere.len(), "defect");
        let text =
            format!("The framework's own code has {count} under options that you did not choose.");
        Point::shown(text, first.file_name())
    });
    let twin = found.traits.nearest_rule.as_ref().filter(|rule| rule.departs_at.is_none());
    let twin = twin.filter(|_| defects.is_empty() && certificate.is_in_python());
    let twin = twin.map(|rule| format!("Its steps match those of our reference {}.", rule.name));
    let defects = defects.iter().map(|defect| {
        Point::shown(format!("{}: {}", check::title(defect), defect.summary), defect.file_name())
    });
    let points = chain!(
        first_of(defects.collect_vec()),
        chain!(scope, found.refusals()).map(Point::essential),
        of_framework.map(Point::essential),
        twin.map(Point::from)
    );
    let section = Some(if found.defects.is_empty() { "checks" } else { "defects" });
    Answer { question, verdict, tone: Some(tone), points: points.collect(), section }
}
