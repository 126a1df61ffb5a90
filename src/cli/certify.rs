use std::path::{Path, PathBuf};

use clap::ValueEnum;
use itertools::Itertools;
use serde_json::json;

use super::networks::{NetworkChoice, names_rate};
use super::partial::certify_each;
use super::search::SearchSize;
use super::{Context, Output};
use crate::certificate::{folders_within, place_of_report};
use crate::numeric::text;
use crate::report::{FolderKind, Links, SideBySide, Summary};
use crate::{
    Certificate, CertifyOptions, Error, ProofOptions, Result, Setup, StoredCertificate, Stress,
    files, to_json,
};

const EXAMPLES: &str = "\
Examples:
  optgauntlet certify adam:lr=1e-3,beta2=0.95
  optgauntlet certify sgd:lr=0.01 --pool mild --require mild    A gate for CI
  optgauntlet certify adam:beta2=0.95 --at-least spike=300      A gate on a margin
  optgauntlet certify adam --baseline old/certificate.json      Fail if anything got worse
  optgauntlet certify adam:lr=1e-4,beta2=0.95 --prove           Try harder for a proof
  optgauntlet certify adam lion rmsprop --out compared          Side by side";

/// Check, measure and attack an optimizer, and write one report
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// NAME[:key=value,...]; several are compared side by side
    #[arg(required = true)]
    optimizers: Vec<String>,
    /// Where to write the report [default: optgauntlet-NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Attack only these pools [default: mild, noisy, full, extreme and networks; fewer for a slow optimizer]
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
    /// The yardstick for strengths and weaknesses [default: adamw]
    #[arg(long, value_name = "OPT")]
    against: Option<String>,
    /// Leave out training, margins and shocks, unless --pool, --require or --at-least asks for them
    #[arg(long)]
    no_training: bool,
    /// Do not check its code
    #[arg(long)]
    no_check: bool,
    /// Accept the defect with this key; * is a wildcard
    #[arg(long, value_name = "KEY", conflicts_with = "no_check")]
    expect: Vec<String>,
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
    /// Exit 1 if the margin for this stress is under this dose
    #[arg(long, value_delimiter = ',', value_name = "STRESS=DOSE", value_parser = least_margin)]
    at_least: Vec<(Stress, f64)>,
    /// Exit 1 if anything is worse than in this earlier certificate
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

fn least_margin(text: &str) -> Result<(Stress, f64)> {
    let (name, dose) =
        text.split_once('=').ok_or_else(|| Error::Invalid("write it like spike=100".to_owned()))?;
    let known = Stress::value_variants().iter().map(Stress::to_string);
    let stress = Stress::from_str(&name.trim().replace('-', "_"), true)
        .map_err(|_| Error::unknown("stress", name.trim(), known))?;
    Ok((stress, text::parse("the dose", dose.trim())?))
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setups: Vec<Setup> =
            self.optimizers.iter().map(|name| context.registry.setup(name)).try_collect()?;
        let against = self.against.as_ref().map(|name| context.registry.setup(name)).transpose()?;
        let named = self.optimizers.iter().zip(&setups).chain(self.against.iter().zip(&against));
        let with_rates = named.filter(|(text, setup)| names_rate(text, setup));
        let options = CertifyOptions {
            given_rates: with_rates.map(|(_, setup)| setup.identity()).collect(),
            suite: match &self.tests[..] {
                [] => context.chosen_suite.clone(),
                patterns => Some(context.suite()?.filtered(patterns)?),
            },
            pools: self.pool,
            attack: self.size.options(),
            check: !self.no_check,
            training: !self.no_training,
            max_scale: self.max_scale,
            against,
            networks: self.networks.given(context)?,
            expect: self.expect,
            repairs: !self.no_repairs,
            proof_budget: if self.prove {
                ProofOptions::default().budget
            } else {
                self.proof_budget
            },
            attractors: !self.no_attractors,
            require: self.require,
            min_score: self.min_score,
            // Of two doses for one stress, both must be met.
            at_least: self.at_least.into_iter().sorted_by(|a, b| a.1.total_cmp(&b.1)).collect(),
            baseline: self.baseline.map(StoredCertificate::load).transpose()?,
        };
        setups
            .iter()
            .try_for_each(|setup| options.checked_pools(setup.abilities().pace).map(drop))?;
        let name = match &self.optimizers[..] {
            [one] => files::safe_name(one),
            _ => "comparison".to_owned(),
        };
        let default = || PathBuf::from(format!("optgauntlet-{name}"));
        let out = self.out.or_else(|| (!context.returns_files()).then(default));
        let folders = match (&out, &setups[..]) {
            (None, _) => Vec::new(),
            (Some(out), [_]) => vec![out.clone()],
            (Some(out), several) => {
                FolderKind::Comparison.claim(out)?;
                folders_within(out, &several.iter().map(|setup| setup.name()).collect_vec())
            }
        };
        let baseline = options.baseline.as_ref().and_then(|old| old.source.as_deref());
        folders.iter().try_for_each(|folder| claim_report(folder, baseline))?;

        let links = Links { comparison: None, scripts: context.package.is_some() };
        certify_each(context, &setups, &folders, &options, |certificates| {
            let mut output = match (certificates, &out) {
                ([certificate], Some(out)) => {
                    let folder = certificate.place(out);
                    let report = folder.join("report.html");
                    let screen = Summary::of(certificate).for_terminal(Some(&report));
                    let text = format!("{screen}Wrote the details to {}", report.display());
                    let folders = vec![certificate.folder(&folder, links)?];
                    Output { folders, ..Output::new(certificate, text) }
                }
                (several, Some(out)) => side_by_side(several, &folders, out, links)?,
                ([certificate], None) => Output {
                    kept: certificate.files(links)?,
                    ..Output::new(certificate, Summary::of(certificate).for_terminal(None))
                },
                (_, None) => {
                    return Err(Error::Invalid("several reports need a folder".to_owned()));
                }
            };
            let mut gates = certificates.iter().filter_map(|certificate| certificate.gate.as_ref());
            output.gate_failed = gates.any(|gate| !gate.passed);
            Ok(output)
        })
    }
}

/// Fails now if the report could not be saved, whether or not it then passes against `baseline`.
pub fn claim_report(folder: &Path, baseline: Option<&Path>) -> Result<()> {
    FolderKind::Report.claim(folder)?;
    let aside = place_of_report(folder, false, baseline);
    if aside != folder && aside.exists() { FolderKind::Report.claim(&aside) } else { Ok(()) }
}

fn side_by_side(
    certificates: &[Certificate],
    folders: &[PathBuf],
    folder: &Path,
    links: Links,
) -> Result<Output> {
    let (mut stored, mut saved) = (Vec::new(), Vec::new());
    for (certificate, own) in certificates.iter().zip(folders) {
        let own = certificate.place(own);
        let depth = own.strip_prefix(folder).map_or(1, |inner| inner.iter().count());
        let index = "../".repeat(depth) + "index.html";
        saved.push(certificate.folder(&own, Links { comparison: Some(&index), ..links })?);
        let report = own.strip_prefix(folder).unwrap_or(&own).join("report.html");
        let link = report.iter().map(|part| part.to_string_lossy()).join("/");
        stored.push((StoredCertificate::of(certificate)?, Some(link)));
    }
    saved.push(SideBySide::new(&stored).folder(folder)?);
    let verdicts = certificates.iter().map(|certificate| Summary::of(certificate).verdicts());
    let text = format!("{}\nWrote {}", verdicts.format(""), folder.join("index.html").display());
    Ok(Output {
        folders: saved,
        ..Output::new(&json!({ "certificates": to_json(&certificates) }), text)
    })
}
