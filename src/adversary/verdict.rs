//! The field `verdict` of JSON, which gives a standing in fewer words.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Standing;

/// Null if nothing was tried.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    /// Here is a failure that replays.
    Refuted,
    /// A stated search found none, which does not show that there is none.
    Unrefuted,
    /// No test fails alone and no chain of any length fails, by a proof that a checker accepts.
    Proved,
}

/// One standing as two fields.
#[derive(Serialize, JsonSchema)]
pub(crate) struct WithStanding {
    /// A test that fails alone refutes too.
    verdict: Option<Verdict>,
    /// The same, with tests that fail alone told apart from chains.
    standing: Standing,
}

fn of(standing: Standing) -> Option<Verdict> {
    match standing {
        Standing::Proved => Some(Verdict::Proved),
        Standing::Passed => Some(Verdict::Unrefuted),
        Standing::FailsAlone | Standing::Refuted => Some(Verdict::Refuted),
        Standing::NotTried => None,
    }
}

pub(crate) fn write<S: Serializer>(&standing: &Standing, to: S) -> Result<S::Ok, S::Error> {
    of(standing).serialize(to)
}

pub(crate) fn write_both<S: Serializer>(&standing: &Standing, to: S) -> Result<S::Ok, S::Error> {
    WithStanding { verdict: of(standing), standing }.serialize(to)
}

pub(crate) fn read<'de, D: Deserializer<'de>>(source: D) -> Result<Standing, D::Error> {
    Ok(match Option::deserialize(source)? {
        Some(Verdict::Proved) => Standing::Proved,
        Some(Verdict::Unrefuted) => Standing::Passed,
        Some(Verdict::Refuted) => Standing::Refuted,
        None => Standing::NotTried,
    })
}
