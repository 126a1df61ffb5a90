//! What is read back from a certificate's file. No name in it is ever imported or run.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

use super::Certificate;
use crate::adversary::Verdict;
use crate::chain::Failure;
use crate::json::{self, optional_number};
use crate::score::Colour;
use crate::{Result, files, limits};

/// A certificate as it was saved, to use as a baseline or to set beside others.
#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "a certificate")]
pub struct StoredCertificate {
    pub(crate) optimizer: String,
    pub(crate) facts: IndexMap<String, String>,
    pub(crate) settings: serde_json::Value,
    pub(crate) suite: String,
    pub(crate) colours: IndexMap<Colour, usize>,
    pub(crate) rates: Option<StoredRates>,
    pub(crate) pools: IndexMap<String, StoredPool>,
    pub(crate) loops: IndexMap<Failure, StoredAttack>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredRates {
    pub safe_ranges: Vec<crate::adversary::SafeRange>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredPool {
    pub fails_alone: Vec<String>,
    #[serde(deserialize_with = "optional_number")]
    pub median_score: Option<f64>,
    pub relay: StoredAttack,
    pub others: IndexMap<Failure, StoredAttack>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredAttack {
    pub pool: String,
    pub failure: Failure,
    pub verdict: Option<Verdict>,
    #[serde(deserialize_with = "optional_number")]
    pub worst_score: Option<f64>,
    pub worst: Option<serde_json::Value>,
    pub findings: Vec<StoredFinding>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredFinding {
    pub counterexample: serde_json::Value,
}

impl StoredCertificate {
    /// Reads a `certificate.json`, or the one in a folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path = if path.is_dir() { &path.join("certificate.json") } else { path };
        let text = files::read_text_within(path, &limits::CERTIFICATE_BYTES)?;
        Self::from_json(&text)
            .map_err(|error| error.within(format!("the certificate {}", path.display())))
    }

    /// Reads the text of a `certificate.json`.
    pub fn from_json(text: &str) -> Result<Self> {
        json::check_format("certificate", text)?;
        json::from_text(text)
    }

    pub(crate) fn of(certificate: &Certificate) -> Result<Self> {
        Self::from_json(&json::to_text(certificate))
    }

    pub(crate) fn attacks(&self) -> impl Iterator<Item = &StoredAttack> {
        let relays = self
            .pools
            .values()
            .flat_map(|pool| [&pool.relay].into_iter().chain(pool.others.values()));
        relays.chain(self.loops.values())
    }
}
