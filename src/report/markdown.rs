//! A certificate's summary for a pull request.

use itertools::Itertools;

use super::answers::{Answer, Point, answers};
use super::summary::Summary;
use crate::certificate::Certificate;

/// Keeps users' names from being read as Markdown or HTML.
pub(super) fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '#' | '~' | '$' => {
            format!("\\{c}")
        }
        c if c.is_control() => " ".to_owned(),
        c => c.to_string(),
    };
    text.chars().map(escape).collect()
}

pub(super) fn table(header: &[String], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line =
        |cells: &[String]| format!("| {} |\n", cells.iter().map(|cell| escaped(cell)).join(" | "));
    format!(
        "{}|{}\n{}",
        line(header),
        " --- |".repeat(header.len()),
        rows.map(|row| line(&row)).join("")
    )
}

pub(super) fn markdown(certificate: &Certificate, summary: &Summary) -> String {
    let list = |title: &str, items: &[String]| match items {
        [] => String::new(),
        _ => format!(
            "**{title}**\n\n{}\n",
            items.iter().map(|item| format!("- {}\n", escaped(item))).join("")
        ),
    };
    let gate = certificate.gate.as_ref().map_or(String::new(), |gate| {
        let title = if gate.passed { "The gate passed" } else { "The gate failed" };
        match [&gate.faults[..], &gate.remarks].concat() {
            none if none.is_empty() => format!("**{title}**\n\n"),
            lines => list(title, &lines),
        }
    });
    let rows = summary.rows.iter().map(|row| row.cells());
    let answer = |answer: &Answer| {
        let point = |point: &Point| {
            let link = point.file.as_ref().map(|file| format!(" [Evidence]({file})"));
            format!("- {}{}\n", escaped(&point.text), link.unwrap_or_default())
        };
        let link =
            answer.section.map(|id| format!(" [Details](report.html#{id})")).unwrap_or_default();
        let points = answer.points.iter().map(point).join("");
        format!(
            "**{}** {}{link}\n\n{points}\n",
            escaped(&answer.question),
            escaped(&answer.verdict)
        )
    };
    let partial = if certificate.partial {
        format!("{}\n\n", escaped(&summary.headline.text))
    } else {
        String::new()
    };
    format!(
        "## optgauntlet: {}\n\n{partial}{gate}{}<details><summary>Details</summary>\n\n{}{}\n\n{}{}{}{}{}{}\n\
         “None found” means that the stated search found nothing, not that nothing exists.\n\n</details>\n",
        escaped(&certificate.optimizer),
        answers(certificate).iter().map(answer).join(""),
        escaped(&summary.headline.text),
        summary
            .headline
            .file
            .as_ref()
            .map_or(String::new(), |file| format!(" [That chain]({file})")),
        list(
            "Scores",
            &[
                std::slice::from_ref(&summary.scores),
                summary.stepped.as_slice(),
                summary.long_run.as_slice()
            ]
            .concat()
        ),
        list("Every failure", &summary.breaks),
        list("Repairs tried", &summary.changes),
        list("Proofs", &summary.proofs),
        list("Notes", &certificate.notes),
        table(&["pool", "failure", "result", "detail"].map(String::from), rows),
    )
}
