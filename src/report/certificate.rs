//! A certificate's page, and the files that go with it.

use std::path::Path;

use askama::Template;
use itertools::Itertools;

use super::answers::{Answer, anchor, answers};
use super::attractors::{GRAPH_FILE, Section, dot};
use super::markdown::markdown;
use super::markup::with_code;
use super::summary::Summary;
use super::{Files, Folder, FolderKind, check, margins, proof, prose, training};
use crate::adversary::{Attack, Counterexample};
use crate::certificate::{Certificate, Evidence};
use crate::chain::Failure;
use crate::numeric::text::brief;
use crate::optimizer::Registry;
use crate::score::{Colour, Property, column_groups};
use crate::{ComparedMargins, Error, Result, json};

/// What a report may point to, besides its own files.
#[derive(Clone, Copy, Default)]
pub(crate) struct Links<'a> {
    /// The address of the comparison that it is part of.
    pub comparison: Option<&'a str>,
    /// Whether scripts will be saved with it, if its optimizer is in Python.
    pub scripts: bool,
}

#[derive(Template)]
#[template(path = "certificate.html")]
struct Page<'a> {
    certificate: &'a Certificate,
    summary: &'a Summary,
    answers: [Answer; 5],
    comparison: Option<&'a str>,
    has_scripts: bool,
    training_chart: Option<String>,
    /// The one for the first screen comes first.
    margin_charts: Vec<String>,
    sections: Vec<Section>,
    groups: Vec<Group>,
    unscorable: Vec<&'a str>,
}

/// A row of the colour map.
struct Group {
    label: String,
    /// Each test's colour and the words for it.
    cells: Vec<(Colour, String)>,
}

fn number(number: &Option<f64>) -> String {
    // A score that is smaller than this is rounding.
    number.map_or("none".to_owned(), |score| brief(if score.abs() < 1e-12 { 0.0 } else { score }))
}

fn margin_charts(measured: &ComparedMargins) -> Vec<String> {
    let weakest = measured.weakest.as_ref().map(|weakest| &weakest.stress);
    let first = measured.weaknesses.first().or(measured.strengths.first()).or(weakest);
    let charts = margins::charts(std::slice::from_ref(measured)).into_iter();
    let charts =
        charts.zip(measured.own.margins.keys()).sorted_by_key(|(_, stress)| Some(*stress) != first);
    charts.map(|(chart, _)| chart.sized(336.0, 300.0).to_string()).collect()
}

pub(super) fn counterexample_file(name: &str) -> String {
    format!("counterexamples/{name}.json")
}

/// The name of a search's worst chain, if a report keeps it beside the shrunk ones.
pub(super) fn worst_name(attack: &Attack) -> Option<String> {
    (attack.failure == Failure::Divergence)
        .then(|| format!("{}-{}-worst", attack.pool, attack.failure))
}

impl Evidence {
    pub(super) fn file(&self) -> String {
        counterexample_file(&self.name)
    }
}

impl Page<'_> {
    /// How to see the failure in `file` again, with any command in backticks.
    fn replay(&self, file: &str, needs_network: bool) -> String {
        let is_built_in = Registry::default().registered(&self.certificate.optimizer).is_ok();
        let command = match (self.has_scripts, is_built_in && !needs_network) {
            (true, _) => format!("python {}.py", file.trim_end_matches(".json")),
            (false, true) => format!("optgauntlet replay {file}"),
            (false, false) => {
                return format!(
                    "To see it again, give {file} to the replay command, with your optimizer or network."
                );
            }
        };
        format!("To see it again, run `{command}` in this report's folder.")
    }

    fn replay_chain(&self, name: &str, found: &Counterexample) -> String {
        let network = found.chain.links[0].network();
        self.replay(
            &counterexample_file(name),
            network.is_some_and(|network| !network.is_built_in()),
        )
    }
}

impl Certificate {
    fn page(&self, summary: &Summary, links: Links) -> Result<String> {
        let cell = |&index: &usize| {
            let score = &self.scores[index];
            Some((score.colour?, format!("{} {}", score.test, number(&score.median_score))))
        };
        let groups = column_groups(
            self.scores.iter().map(|score| (&score.test, score.reference)),
            Property::Difficulty,
        );

        let page = Page {
            certificate: self,
            summary,
            answers: answers(self),
            comparison: links.comparison,
            has_scripts: links.scripts && self.is_in_python(),
            training_chart: self.training.as_ref().map(|own| {
                training::score_chart(std::slice::from_ref(own)).sized(336.0, 300.0).to_string()
            }),
            margin_charts: self.margins.iter().flat_map(margin_charts).collect(),
            sections: Section::all_of(self),
            groups: groups
                .into_iter()
                .map(|group| Group {
                    cells: group.members.iter().filter_map(cell).collect(),
                    label: group.label,
                })
                .collect(),
            unscorable: self
                .scores
                .iter()
                .filter(|score| score.colour.is_none())
                .map(|score| score.test.name())
                .collect(),
        };
        page.render().map_err(|error| Error::Invalid(format!("cannot lay out the report: {error}")))
    }

    /// Its report, to be saved in exactly this folder.
    pub(crate) fn folder(&self, path: &Path, links: Links) -> Result<Folder> {
        Ok(Folder {
            scripts_of: (links.scripts && self.is_in_python()).then(|| self.optimizer.clone()),
            ..Folder::new(FolderKind::Report, path, self.files(links)?)
        })
    }

    pub(crate) fn files(&self, links: Links) -> Result<Files> {
        let summary = Summary::of(self);
        let shrunk = self
            .evidence
            .iter()
            .map(|evidence| (evidence.name.clone(), &evidence.finding.counterexample));
        let worst =
            self.attacks().filter_map(|attack| worst_name(attack).zip(attack.worst.as_ref()));
        let counterexamples = shrunk
            .chain(worst)
            .chain(self.weakest_run())
            .map(|(name, found)| (counterexample_file(&name), json::to_text(found)));
        let proofs = self.proofs().filter_map(|(name, attempt)| {
            Some((proof::file_name(name), attempt.proof.as_ref()?.to_json()))
        });
        let documents = [
            ("report.html", self.page(&summary, links)?),
            ("summary.md", markdown(self, &summary)),
            ("certificate.json", json::to_text(self)),
        ];
        let graph = self.long_run.as_ref().map(|long_run| (GRAPH_FILE.to_owned(), dot(long_run)));
        let all = counterexamples
            .chain(proofs)
            .chain(graph)
            .chain(documents.map(|(name, text)| (name.to_owned(), text)));
        let defects = self.check.iter().flat_map(|check| check.defect_files());
        Ok(defects.chain(all.map(|(name, text)| (name, text.into_bytes()))).collect())
    }

    /// Writes `report.html`, `summary.md`, `certificate.json`, `graph.dot`, `counterexamples/` and
    /// any proofs in `folder`. If the gate failed against the certificate that is there, they go in
    /// `folder/failed`. A file that is not of an earlier report is never replaced.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.folder(&self.place(folder.as_ref()), Links::default())?.save()
    }
}
