//! Which files are ours in a folder without a record, as version 0.1 left them. The result's main
//! file tells.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use itertools::{Itertools, chain};
use serde_json::Value;

use super::{FolderKind, GRAPH_FILE, counterexample_file, proof, with_scripts};
use crate::certificate::{StoredCertificate, is_in_python};
use crate::chain::Kind;
use crate::check::defect_file_name;
use crate::{files, json, limits};

pub(super) fn files(kind: FolderKind, folder: &Path) -> Vec<String> {
    let names = kind.fixed_names().iter().map(|&name| name.to_owned());
    let main = folder.join(kind.fixed_names()[0]);
    let is_titled = |title: &str| begins_with(&main, &format!("{title} · optgauntlet</title>"));
    match kind {
        _ if !main.is_file() => None,
        FolderKind::Report => of_report(&main),
        FolderKind::Check => of_check(&main),
        FolderKind::Margins | FolderKind::Diagnosis => None,
        FolderKind::Training => is_titled("").then(|| names.collect()),
        FolderKind::Benchmark => is_titled("Benchmark").then(|| names.collect()),
        FolderKind::Comparison => is_titled("side by side").then(|| names.collect()),
        FolderKind::Attractors => is_titled("").then(|| {
            let has_graph = begins_with(&folder.join(GRAPH_FILE), "// optgauntlet state graph")
                && !folder.join("certificate.json").exists();
            names.filter(|name| has_graph || name != GRAPH_FILE).collect()
        }),
    }
    .unwrap_or_default()
}

/// Whether `mark` is in its first kilobyte.
fn begins_with(file: &Path, mark: &str) -> bool {
    let mut head = Vec::new();
    File::open(file).and_then(|file| file.take(1024).read_to_end(&mut head)).is_ok()
        && String::from_utf8_lossy(&head).contains(mark)
}

fn defects(check: &Value) -> impl Iterator<Item = String> {
    let defects = check["defects"].as_array().into_iter().flatten();
    defects.filter_map(|defect| defect["key"].as_str()).map(defect_file_name)
}

/// With their scripts, if the optimizer of `result` has any.
fn findings(result: &Value, files: impl Iterator<Item = String>) -> Vec<String> {
    match is_in_python(&serde_json::from_value(result["facts"].clone()).unwrap_or_default()) {
        true => with_scripts(files).collect(),
        false => files.collect(),
    }
}

fn of_check(file: &Path) -> Option<Vec<String>> {
    let check: Value = json::from_text(&files::read_text(file).ok()?).ok()?;
    (check["laws"].is_object() && check["defects"].is_array())
        .then(|| chain!(["check.json".to_owned()], findings(&check, defects(&check))).collect())
}

fn of_report(file: &Path) -> Option<Vec<String>> {
    let text = files::read_text_within(file, &limits::CERTIFICATE_BYTES).ok()?;
    let stored = StoredCertificate::from_json(&text).ok()?;
    let fields: Value = json::from_text(&text).ok()?;
    let counterexamples = stored.attacks().flat_map(|attack| {
        let place = if attack.failure.kind() == Kind::Loop { "loop" } else { &attack.pool };
        let numbers = (1..=attack.findings.len()).map(|number| number.to_string());
        chain!(numbers, attack.worst.iter().map(|_| "worst".to_owned()))
            .map(move |which| counterexample_file(&format!("{place}-{}-{which}", attack.failure)))
    });
    let attempts = stored.pools.keys().map(|name| (&name[..], &fields["pools"][name]["proof"]));
    let proofs = chain!(attempts, [("stability", &fields["stability"])])
        .filter(|(_, attempt)| attempt["verdict"] == "proved")
        .map(|(name, _)| proof::file_name(name));
    let fixed = FolderKind::Report.fixed_names().iter().map(|&name| name.to_owned());
    let fixed = fixed.filter(|name| name != GRAPH_FILE || !fields["long_run"].is_null());
    let found = findings(&fields, counterexamples.chain(defects(&fields["check"])));
    Some(chain!(fixed, proofs, found).collect_vec())
}
