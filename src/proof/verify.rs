//! Reads a proof and says whether it holds.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::Proof;
use super::check::{check_relays, check_stability};
use super::file::Body;
use crate::optimizer::{Registry, Setup};
use crate::score::Gauntlet;
use crate::{Error, Result, files};

/// Whether a proof holds.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Verification {
    /// Whether it holds, and is as it was written.
    pub valid: bool,
    /// The name of the setup that a valid proof is about.
    pub optimizer: Option<String>,
    /// What a valid proof shows.
    pub statement: Option<String>,
    /// What is wrong with any other.
    pub reason: Option<String>,
    /// How many steps of the rule it took to check a valid proof.
    pub work: usize,
}

impl Verification {
    /// Bad contents make a proof invalid. Any other error says nothing of the proof.
    fn of(checked: Result<Self>) -> Result<Self> {
        checked.or_else(|error| match error {
            Error::Invalid(_) | Error::Unknown { .. } | Error::Limit { .. } => {
                Ok(Self { reason: Some(error.to_string()), ..Self::default() })
            }
            other => Err(other),
        })
    }
}

impl Gauntlet {
    /// Checks the proof in a file, under the settings that it states. Its optimizer is looked up
    /// in `registry`. A file that is not a proof is invalid; one that cannot be opened is an error.
    pub fn verify(&self, path: impl AsRef<Path>, registry: &Registry) -> Result<Verification> {
        let text = files::read_text(path.as_ref());
        Verification::of(text.and_then(|text| self.verify_json(&text, registry)))
    }

    /// [`verify`](Self::verify) for the text of a file.
    pub fn verify_json(&self, text: &str, registry: &Registry) -> Result<Verification> {
        Verification::of(Proof::from_json(text).and_then(|proof| {
            proof.check_unaltered()?;
            let setup = registry.registered(&proof.optimizer)?;
            let work = self.check_proof(&setup, &proof)?;
            let (optimizer, statement) = (Some(setup.name()), Some(proof.statement()));
            Ok(Verification { valid: true, optimizer, statement, reason: None, work })
        }))
    }

    pub(super) fn check_proof(&self, setup: &Setup, proof: &Proof) -> Result<usize> {
        match &proof.body {
            Body::Relays(relays) => check_relays(self, setup, relays),
            Body::Stability(stability) => check_stability(setup, stability),
        }
    }
}
