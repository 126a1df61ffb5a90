use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::json;

use super::networks::NetworkChoice;
use super::output::table;
use super::partial::certify_each;
use super::search::SearchSize;
use super::{Context, Output};
use crate::report::{Comparison, Summary, answers, prose};
use crate::{
    Certificate, CertifyOptions, ProofOptions, Result, Setup, StoredCertificate, files, to_json,
};

const EXAMPLES: &str = "\
Examples:
  optgauntlet certify adam:lr=1e-3,beta2=0.95
  optgauntlet certify sgd:lr=0.01 --pool mild --require mild    A gate for CI
  optgauntlet certify adam --baseline old/certificate.json      Fail if anything got worse
  optgauntlet certify adam:lr=1e-4,beta2=0.95 --prove           Try harder for a proof
  optgauntlet certify adam lion rmsprop --out compared          Side by side";

/// Score an optimizer, attack it in every way, try repairs, and write a report
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// NAME[:key=value,...]; several are compared side by side
    #[arg(required = true)]
    optimizers: Vec<String>,
    /// Where to write the report [default: optgauntlet-NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Attack only these pools [default: mild, noisy, full, extreme and networks; fewer for a very slow optimizer]
    #[arg(long, value_delimiter = ',')]
    pool: Vec<String>,
    /// Use only tests that match, with * and ? as wildcards
    #[arg(long, value_name = "PATTERN")]
    tests: Vec<String>,
    #[command(flatten)]
    size: SearchSize,
    #[command(flatten)]
    networks: NetworkChoice,
    /// The largest gradient on the extreme pool [default: 1e30]
    #[arg(long, value_name = "X")]
    max_scale: Option<f64>,
    /// A finding is a weakness if this optimizer does not share it [default: adamw]
    #[arg(long, value_name = "OPT")]
    against: Option<String>,
    /// Do not train networks, nor attack them unless --pool or --require says so
    #[arg(long)]
    no_training: bool,
    /// Do not check its code
    #[arg(long)]
    no_check: bool,
    /// Accept the defect with this key; * is a wildcard
    #[arg(long, value_name = "KEY", conflicts_with = "no_check")]
    expect: Vec<String>,
    /// Do not look for the rates at which no chain of unit tests diverges
    #[arg(long)]
    no_rates: bool,
    /// Do not try repairs
    #[arg(long)]
    no_repairs: bool,
    /// Try as hard for a proof as `prove` does, which can take a minute
    #[arg(long, conflicts_with = "proof_budget")]
    prove: bool,
    /// About how many steps on intervals the search for proofs may take; 0 tries none
    #[arg(long, default_value_t = CertifyOptions::default().proof_budget, value_name = "N")]
    proof_budget: usize,
    /// Do not look for attractors, nor estimate how rare a failure is
    #[arg(long)]
    no_attractors: bool,
    /// Exit 1 if this pool does not pass, its median score is under --min-score, or the code has a defect at its own values
    #[arg(long, value_delimiter = ',', value_name = "POOL")]
    require: Vec<String>,
    /// The least median score that --require accepts
    #[arg(long, default_value_t = CertifyOptions::default().min_score, allow_hyphen_values = true, requires = "require", value_name = "SCORE")]
    min_score: f64,
    /// Exit 1 if anything is worse than in this earlier certificate
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setups: Vec<Setup> =
            self.optimizers.iter().map(|name| context.registry.setup(name)).try_collect()?;
        let options = CertifyOptions {
            suite: match &self.tests[..] {
                [] => context.chosen_suite.clone(),
                patterns => Some(context.suite()?.filtered(patterns)?),
            },
            pools: self.pool,
            attack: self.size.options(),
            check: !self.no_check,
            training: !self.no_training,
            max_scale: self.max_scale,
            against: self.against.map(|name| context.registry.setup(&name)).transpose()?,
            networks: self.networks.given(context)?,
            expect: self.expect,
            rates: !self.no_rates,
            repairs: !self.no_repairs,
            proof_budget: if self.prove {
                ProofOptions::default().budget
            } else {
                self.proof_budget
            },
            attractors: !self.no_attractors,
            require: self.require,
            min_score: self.min_score,
            baseline: self.baseline.map(StoredCertificate::load).transpose()?,
            ..CertifyOptions::default()
        };
        setups
            .iter()
            .try_for_each(|setup| options.checked_pools(setup.abilities().pace).map(drop))?;
        let name = if setups.len() == 1 {
            files::safe_name(&self.optimizers[0])
        } else {
            "comparison".to_owned()
        };
        let folder = self.out.unwrap_or_else(|| format!("optgauntlet-{name}").into());
        files::check_folder(&folder)?;

        let folders = folders(&setups, &folder);
        folders
            .iter()
            .filter(|own| own.exists())
            .try_for_each(|own| files::check_file(&own.join("certificate.json")))?;

        let jobs = setups.into_iter().zip(folders.clone()).collect_vec();
        certify_each(context, &jobs, &options, |certificates| {
            present(certificates, &folders, &folder)
        })
    }
}

fn present(certificates: &[Certificate], folders: &[PathBuf], folder: &Path) -> Result<Output> {
    let mut output = match certificates {
        [certificate] => {
            let folder = certificate.folder_for(folder);
            Output {
                files: certificate.files(&folder)?,
                ..Output::new(certificate, screen(certificate, &folder))
            }
        }
        several => side_by_side(several, folders, folder)?,
    };
    let mut gates = certificates.iter().filter_map(|certificate| certificate.gate.as_ref());
    output.gate_failed = gates.any(|gate| !gate.passed);
    Ok(output)
}

/// Where each setup's report goes.
fn folders(setups: &[Setup], folder: &Path) -> Vec<PathBuf> {
    if setups.len() == 1 {
        return vec![folder.to_owned()];
    }
    let mut folders = Vec::new();
    for (setup, number) in setups.iter().zip(1..) {
        let name = files::safe_name(&setup.name());
        let is_taken = folders.contains(&folder.join(&name));
        folders.push(folder.join(if is_taken { format!("{name}-{number}") } else { name }));
    }
    folders
}

fn side_by_side(
    certificates: &[Certificate],
    folders: &[PathBuf],
    folder: &Path,
) -> Result<Output> {
    let (mut stored, mut all_files) = (Vec::new(), Vec::new());
    for (certificate, own) in certificates.iter().zip(folders) {
        let own = certificate.folder_for(own);
        let depth = own.strip_prefix(folder).map_or(1, |inner| inner.iter().count());
        all_files
            .extend(certificate.files_with(&own, Some(&("../".repeat(depth) + "index.html")))?);
        let report = own.strip_prefix(folder).unwrap_or(&own).join("report.html");
        let link = report.iter().map(|part| part.to_string_lossy()).join("/");
        stored.push((StoredCertificate::of(certificate)?, Some(link)));
    }
    let comparison = Comparison::new(&stored);
    all_files.extend(comparison.files(folder)?);
    let verdicts = certificates.iter().map(|certificate| {
        let each = answers(certificate)
            .map(|answer| format!("  {} {}\n", answer.question, answer.verdict));
        format!("{}\n{}{}", certificate.optimizer, each.concat(), gate(certificate))
    });
    let text = format!("{}\nWrote {}", verdicts.format(""), folder.join("index.html").display());
    Ok(Output {
        files: all_files,
        ..Output::new(&json!({ "certificates": to_json(&certificates) }), text)
    })
}

fn gate(certificate: &Certificate) -> String {
    certificate.gate.as_ref().map_or(String::new(), prose::gate)
}

fn first_screen(certificate: &Certificate, folder: &Path) -> String {
    let each = answers(certificate).map(|answer| {
        let points = answer.points.iter().map(|point| {
            let file =
                point.file.as_ref().map(|file| format!(" [{}]", folder.join(file).display()));
            format!("  {}{}\n", point.text, file.unwrap_or_default())
        });
        format!("{} {}\n{}\n", answer.question, answer.verdict, points.format(""))
    });
    let notes = certificate.notes.iter().map(|note| format!("{note}\n\n"));
    each.into_iter().chain(notes).collect()
}

fn screen(certificate: &Certificate, folder: &Path) -> String {
    let summary = Summary::of(certificate);
    let lines = |lines: &[String]| lines.iter().map(|line| format!("{line}\n")).join("");
    let rows = summary
        .rows
        .iter()
        .map(|row| [&row.pool, &row.check, &row.verdict, &row.detail].map(String::clone).to_vec());
    let chain = summary
        .headline
        .file
        .as_ref()
        .map(|file| format!("That chain: {}", folder.join(file).display()));
    format!(
        "{}\n\n{}Details\n{}\n{}\n{}\n{}{}\n{}\n{}{}{}{}{}\nWrote {}",
        certificate.optimizer,
        first_screen(certificate, folder),
        summary.headline.text,
        lines(chain.as_slice()),
        summary.scores,
        lines(summary.stepped.as_slice()),
        lines(summary.long_run.as_slice()),
        table(rows),
        lines(&summary.breaks),
        lines(&summary.unit_test_rates),
        lines(&summary.proofs),
        lines(&summary.changes),
        gate(certificate),
        folder.join("report.html").display()
    )
}
