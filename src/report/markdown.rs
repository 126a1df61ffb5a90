//! A certificate's summary for a pull request.

use itertools::Itertools;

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
    let rows = summary
        .rows
        .iter()
        .map(|row| [&row.pool, &row.check, &row.verdict, &row.detail].map(String::clone).to_vec());
    format!(
        "## optgauntlet: {}\n\n{}{}\n\n{gate}{}{}{}{}{}{}{}<details><summary>Every verdict</summary>\n\n{}\n\
         `unrefuted` means that the stated search found nothing, not that nothing exists.\n\n</details>\n",
        escaped(&certificate.optimizer),
        escaped(&summary.headline.text),
        summary
            .headline
            .file
            .as_ref()
            .map_or(String::new(), |file| format!(" [That chain]({file})")),
        list("Is the code right?", &summary.code),
        list(
            "How well it does",
            &[
                &summary.training[..],
                std::slice::from_ref(&summary.scores),
                summary.stepped.as_slice(),
                summary.long_run.as_slice()
            ]
            .concat()
        ),
        list("What breaks it", &summary.breaks),
        list("What to change", &summary.changes),
        list("Rates on the unit tests", &summary.unit_test_rates),
        list("Proofs", &summary.proofs),
        list("Notes", &certificate.notes),
        table(&["pool", "check", "verdict", "detail"].map(String::from), rows),
    )
}
