//! Each finding's run beside its control's, step by step, for the report to draw.

use super::Certificate;
use crate::adversary::Finding;
use crate::chain::{Judge, Kind, course};
use crate::engine::Moment;
use crate::optimizer::{Part, Setup};
use crate::score::Gauntlet;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    /// The name of its file, without the ending.
    pub name: String,
    pub pool: String,
    pub finding: Finding,
    /// Empty if the run is too large to record, or the certificate is partial.
    pub moments: Vec<Moment>,
    /// One run for each link of a relay.
    pub controls: Vec<Vec<Moment>>,
    pub parts: Vec<Part>,
}

/// Each finding without its runs, those in training first. A chain that several pools find is given once.
pub(super) fn untraced(certificate: &Certificate) -> Vec<Evidence> {
    let mut gathered: Vec<Evidence> = Vec::new();
    for attack in certificate.attacks() {
        for (finding, number) in attack.findings.iter().zip(1..) {
            let chain = &finding.counterexample.chain;
            if gathered.iter().any(|earlier| earlier.finding.counterexample.chain == *chain) {
                continue;
            }
            let place = if attack.failure.kind() == Kind::Loop { "loop" } else { &attack.pool };
            gathered.push(Evidence {
                name: format!("{place}-{}-{number}", attack.failure),
                pool: attack.pool.clone(),
                finding: finding.clone(),
                moments: Vec::new(),
                controls: Vec::new(),
                parts: Vec::new(),
            });
        }
    }
    gathered.sort_by_key(|each| !each.finding.counterexample.chain.rules().trains);
    gathered
}

pub(super) fn gather(
    gauntlet: &Gauntlet,
    setup: &Setup,
    certificate: &Certificate,
) -> Result<Vec<Evidence>> {
    let all = untraced(certificate);
    let networks =
        all.iter().filter_map(|each| each.finding.counterexample.chain.links[0].network());
    gauntlet.workers().each(setup.abilities().threading_on(networks), &all, |evidence| {
        let found = &evidence.finding.counterexample;
        let (chain, setup) = (&found.chain, &found.at_its_rate(setup)?);
        let (moments, controls, parts) =
            match Judge::of(gauntlet, setup, chain).record(&chain.links) {
                Err(Error::Limit { .. } | Error::Raised(_)) => Default::default(),
                traced => traced?,
            };
        Ok(Evidence { moments, controls, parts, ..evidence.clone() })
    })
}

/// The held-out loss along the run just past the weakest margin, and along that run undisturbed.
pub(super) fn weakest_curves(
    gauntlet: &Gauntlet,
    setup: &Setup,
    certificate: &Certificate,
) -> Result<Vec<Vec<[f64; 2]>>> {
    let Some((_, found)) = certificate.weakest_run() else { return Ok(Vec::new()) };
    let (chain, setup) = (&found.chain, &found.at_its_rate(setup)?);
    course::loss_curves(&Judge::of(gauntlet, setup, chain), &chain.links)
}
