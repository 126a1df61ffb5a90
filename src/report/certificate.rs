//! A certificate's page, and the files that go with it.

use std::path::Path;

use askama::Template;

use super::attractors::{GRAPH_FILE, Section, dot};
use super::chart::Chart;
use super::markdown::markdown;
use super::markup::with_code;
use super::summary::{Summary, anchor};
use super::{Files, Folder, FolderKind, check, margins, proof, prose, rendered, training};
use crate::adversary::{Attack, Counterexample};
use crate::certificate::{Certificate, Evidence};
use crate::chain::Failure;
use crate::numeric::text::brief;
use crate::optimizer::Registry;
use crate::score::{Colour, Property, column_groups};
use crate::{Result, json};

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
    summary: &'a Summary<'a>,
    links: Links<'a>,
    training_chart: Option<Chart>,
    margin_charts: Vec<Chart>,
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

pub(super) fn counterexample_file(name: &str) -> String {
    format!("counterexamples/{name}.json")
}

/// The name of a search's worst chain, if a report keeps it beside the shrunk ones.
fn worst_name(attack: &Attack) -> Option<String> {
    (attack.failure == Failure::Divergence)
        .then(|| format!("{}-{}-worst", attack.pool, attack.failure))
}

impl Evidence {
    pub(super) fn file(&self) -> String {
        counterexample_file(&self.name)
    }

    /// The rate that it was found at, if that is not the certificate's.
    pub(super) fn rate_beside(&self, certificate: &Certificate) -> String {
        let found = self.finding.counterexample.optimizer.as_deref().unwrap_or_default();
        prose::at_other_rate(found, &certificate.optimizer)
    }
}

impl Certificate {
    fn is_built_in(&self) -> bool {
        Registry::default().registered(&self.optimizer).is_ok()
    }

    /// What shows the failure in `file` again, when run in the report's folder.
    pub(super) fn command(&self, file: &str, links: Links, needs_network: bool) -> Option<String> {
        match (links.scripts && self.is_in_python(), self.is_built_in() && !needs_network) {
            (true, _) => Some(format!("python {}.py", file.trim_end_matches(".json"))),
            (false, true) => Some(format!("optgauntlet replay {file}")),
            (false, false) => None,
        }
    }
}

impl Page<'_> {
    /// How to see the failure in `file` again, with any command in backticks.
    fn replay(&self, file: &str, needs_network: bool) -> String {
        match self.certificate.command(file, self.links, needs_network) {
            Some(command) => format!("To see it again, run `{command}` in this report's folder."),
            None => format!(
                "To see it again, give {file} to the replay command, with your optimizer or network."
            ),
        }
    }

    /// How to draw a run on a test that diverges alone.
    fn rerun(&self) -> String {
        let own = self.certificate;
        let test = own.diverging_tests().next().filter(|test| test.table().is_none());
        match test.filter(|_| own.settings.seed == 0) {
            Some(test) if own.is_built_in() => format!(
                "To draw one, run `optgauntlet run {} {test} --worst --out run.svg`.",
                own.optimizer
            ),
            Some(test) => format!(
                "To draw one, give the run command your optimizer and `{test} --worst --out run.svg`."
            ),
            None => "To draw one, give it to the run command, with --worst and --out.".to_owned(),
        }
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
            links,
            training_chart: self
                .training
                .as_ref()
                .map(std::slice::from_ref)
                .map(training::score_chart),
            margin_charts: self
                .margins
                .iter()
                .flat_map(|own| margins::charts(std::slice::from_ref(own)))
                .collect(),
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
        rendered(&page)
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
            ("summary.md", markdown(&summary, links)),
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
