//! What is read back from a certificate's file. No name in it is ever imported or run.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

use super::Certificate;
use crate::adversary::{Scope, Standing, verdict};
use crate::chain::{Failure, StandardPool};
use crate::json::{self, optional_number};
use crate::score::Settings;
use crate::{Margin, Result, Stress, files, limits};

/// A certificate as it was saved, to use as a baseline or to set beside others.
#[derive(Clone, Debug, Deserialize)]
#[serde(expecting = "a certificate")]
pub struct StoredCertificate {
    /// The file that it was read from.
    #[serde(skip)]
    pub(crate) source: Option<PathBuf>,
    #[serde(default)]
    pub(crate) version: String,
    pub(crate) optimizer: String,
    pub(crate) identity: Option<String>,
    pub(crate) facts: IndexMap<String, String>,
    pub(crate) settings: serde_json::Value,
    pub(crate) suite: String,
    #[serde(default)]
    pub(crate) partial: bool,
    pub(crate) check: Option<StoredCheck>,
    pub(crate) training: Option<StoredTraining>,
    #[serde(default)]
    pub(crate) margins: IndexMap<Stress, Margin>,
    pub(crate) under_stress: Option<StoredRun>,
    /// The rates at which no chain diverged, which only older files have.
    pub(crate) rates: Option<StoredRates>,
    pub(crate) pools: IndexMap<String, StoredPool>,
    pub(crate) loops: IndexMap<Failure, StoredAttack>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredCheck {
    pub defects: Vec<StoredDefect>,
    #[serde(default)]
    pub laws: IndexMap<String, Standing>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredTraining {
    pub score: f64,
    pub best_lr: Option<f64>,
    pub good_rates: Option<crate::GoodRates>,
}

/// What the margins were measured on.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredRun {
    pub network: String,
    pub steps: usize,
    pub best_lr: Option<f64>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredDefect {
    pub key: String,
    #[serde(default)]
    pub also: Vec<String>,
    #[serde(default)]
    pub in_framework: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredRates {
    pub safe_ranges: Vec<crate::adversary::SafeRange>,
    pub scope: Option<Scope>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredPool {
    pub relay: StoredAttack,
    pub others: IndexMap<Failure, StoredAttack>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredAttack {
    #[serde(default)]
    pub optimizer: String,
    pub pool: String,
    pub failure: Failure,
    #[serde(rename = "verdict", deserialize_with = "verdict::read")]
    pub chains: Standing,
    #[serde(default, deserialize_with = "optional_number")]
    pub median_score: Option<f64>,
    #[serde(deserialize_with = "optional_number")]
    pub worst_score: Option<f64>,
    pub worst: Option<serde_json::Value>,
    pub findings: Vec<StoredFinding>,
    #[serde(default)]
    links: usize,
    #[serde(default)]
    max_steps: usize,
    #[serde(default)]
    pub budget: usize,
    #[serde(default)]
    tests_used: usize,
    #[serde(default)]
    fails_alone: Vec<String>,
    #[serde(default)]
    fails_alone_elsewhere: Vec<String>,
    pub scope: Option<Scope>,
}

impl StoredAttack {
    pub fn lone_failures(&self) -> impl Iterator<Item = &String> {
        self.fails_alone.iter().chain(&self.fails_alone_elsewhere)
    }

    pub fn tried_chains(&self) -> bool {
        self.chains != Standing::NotTried
    }

    pub fn standing(&self) -> Standing {
        Standing::of(self.failure, self.chains, self.lone_failures().count())
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct StoredFinding {
    #[serde(default)]
    pub mechanism: String,
    pub counterexample: serde_json::Value,
}

impl StoredCertificate {
    /// Reads a `certificate.json`, or the one in a folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path = if path.is_dir() { &path.join("certificate.json") } else { path };
        let text = files::read_text_within(path, &limits::CERTIFICATE_BYTES)?;
        let stored = Self::from_json(&text)
            .map_err(|error| error.within(format!("the certificate {}", path.display())))?;
        Ok(Self { source: path.canonicalize().ok(), ..stored })
    }

    /// Reads the text of a `certificate.json`.
    pub fn from_json(text: &str) -> Result<Self> {
        json::check_format("certificate", text)?;
        json::from_text(text)
    }

    pub(crate) fn of(certificate: &Certificate) -> Result<Self> {
        Self::from_json(&json::to_text(certificate))
    }

    /// What a search covered. Where the file does not say, as much of it as its other fields tell.
    pub(crate) fn scope_of(&self, attack: &StoredAttack) -> Scope {
        attack.scope.clone().unwrap_or_else(|| {
            let on_pool = self.pools.get(&attack.pool).map_or(attack, |pool| &pool.relay);
            let tests = on_pool.tests_used + on_pool.fails_alone.len();
            let is_whole = StandardPool::named(&attack.pool).is_ok_and(|pool| pool.size == tests);
            let setting = |name: &str| json::number(&self.settings[name]).ok();
            let usual = Settings::default();
            Scope {
                suite: (!is_whole).then(|| self.suite.clone()),
                tests,
                tests_left_out: attack.fails_alone.len(),
                links: attack.links,
                max_steps: attack.max_steps,
                diverged_below: setting("diverged_below").unwrap_or(usual.diverged_below),
                origin: setting("origin").unwrap_or(usual.origin),
                ..Scope::default()
            }
        })
    }

    pub(crate) fn attacks(&self) -> impl Iterator<Item = &StoredAttack> {
        let relays = self
            .pools
            .values()
            .flat_map(|pool| [&pool.relay].into_iter().chain(pool.others.values()));
        relays.chain(self.loops.values())
    }
}
