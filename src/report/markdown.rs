//! A certificate's summary for a pull request.

use itertools::Itertools;

use super::Links;
use super::markup::marked;
use super::summary::{Answer, Point, Summary};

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

pub(super) fn markdown(summary: &Summary, links: Links) -> String {
    let certificate = summary.certificate;
    let sentence = |text: &str| marked(text, escaped);
    let paragraphs = |lines: &[String]| lines.iter().map(|line| sentence(line) + "\n\n").join("");
    let gate = certificate.gate.as_ref().map_or(String::new(), |gate| {
        let lines = gate.faults.iter().chain(&gate.remarks);
        let lines = lines.map(|line| format!("- {}\n", sentence(line))).join("");
        format!("**The gate {}**\n\n{lines}\n", if gate.passed { "passed" } else { "failed" })
    });
    let point = |point: &Point| {
        let link = point.anchor.as_ref().map(|id| format!(" [See it](report.html#{id})"));
        let command = |file| certificate.command(file, links, certificate.trains_own_networks);
        let command = point.file.as_deref().and_then(command).map(|line| format!(" `{line}`"));
        let [link, command] = [link, command].map(Option::unwrap_or_default);
        format!("- {}{link}{command}\n", sentence(&point.text))
    };
    let answer = |Answer { question, verdict, points, section, .. }: &Answer| {
        let link = section.map(|id| format!(" [Details](report.html#{id})")).unwrap_or_default();
        let points = points.iter().map(point).join("");
        format!("**{question}** {}{link}\n\n{points}\n", escaped(verdict))
    };
    let header = ["pool", "failure", "result", "on what grounds"].map(String::from);
    format!(
        "## optgauntlet: {}\n\n{}{gate}{}{}\
         <details><summary>Chains of unit tests, attractors and scores</summary>\n\n{}{}\n{}{}</details>\n",
        escaped(&certificate.optimizer),
        paragraphs(summary.partial.as_slice()),
        summary.answers.iter().map(answer).join(""),
        paragraphs(&certificate.notes),
        paragraphs(&[summary.searches.sentences.join(" ")]),
        table(&header, summary.searches.rows.iter().map(|row| row.cells())),
        paragraphs(summary.attractors.as_slice()),
        paragraphs(std::slice::from_ref(&summary.scores)),
    )
}
