//! Proof files. `docs/proofs.md` describes them.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chain::Failure;
use crate::error::ensure;
use crate::landscape::TableTest;
use crate::numeric::enclosure::Enclosure;
use crate::numeric::sampler::Key;
use crate::numeric::text::{counted, exact};
use crate::optimizer::Setup;
use crate::{Result, json};

/// A claim about one setup, with all that [`Gauntlet::verify`](crate::Gauntlet::verify) needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    /// Always 1.
    format: u32,
    /// NAME:key=value,... with every value.
    pub(super) optimizer: String,
    /// Of all other fields, to show that the file has not been altered.
    checksum: String,
    #[serde(flatten)]
    pub(super) body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(super) enum Body {
    Relays(RelayProof),
    Stability(StabilityProof),
}

/// No relay of these tests shows this failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RelayProof {
    pub failure: Failure,
    /// `mild` if the tests are exactly the paper's mild pool, and else `custom`.
    pub pool: String,
    #[serde(deserialize_with = "threshold")]
    pub diverged_below: f64,
    pub origin: f64,
    /// The most steps in a primer.
    pub max_steps: usize,
    pub tests: Vec<String>,
    /// The tables that tests are defined by.
    pub tables: Vec<TableTest>,
    pub states: States,
    /// For each test and then its mirror, a tree of cases, with each cut before its two sides.
    pub cases: Vec<Vec<Case>>,
}

/// States that hold the fresh one, and that no step with one of these gradients can leave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct States {
    pub gradients: Enclosure,
    /// The axis along which a layer's cells lie. 0 is position, 1 the step count, 2 the first part.
    pub sorted_by: usize,
    /// By step count, the last for all later counts too: cells, each a range for each part.
    pub layers: Vec<Vec<Vec<Enclosure>>>,
}

/// What is done with a set of states.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Case {
    /// It is split on this axis at this value.
    Cut(usize, f64),
    /// The test is run from its hull, with so many slices on each axis.
    Run(Vec<usize>),
}

/// On quadratic bowls, every step from the second on shrinks a polygon.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StabilityProof {
    pub curvatures: Enclosure,
    /// The factor, below 1.
    pub shrinks_to: f64,
    /// Points (distance from the minimum, state), which with their negatives span the polygon.
    pub corners: Vec<[f64; 2]>,
}

fn threshold<'de, D: serde::Deserializer<'de>>(source: D) -> Result<f64, D::Error> {
    json::optional_number(source)?.ok_or_else(|| serde::de::Error::missing_field("diverged_below"))
}

impl Proof {
    pub(super) fn new(setup: &Setup, body: Body) -> Self {
        let proof = Self { format: 1, optimizer: setup.identity(), checksum: String::new(), body };
        Self { checksum: proof.digest(), ..proof }
    }

    pub(super) fn from_json(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        json::check_format("proof", text)?;
        json::from_text(text)
    }

    pub(super) fn check_unaltered(&self) -> Result<()> {
        ensure!(self.checksum == self.digest(), "it was altered: its checksum does not match");
        Ok(())
    }

    fn digest(&self) -> String {
        let unsealed = Self { checksum: String::new(), ..self.clone() };
        format!("{:016x}", absorb(Key::new(0), &json::to_json(&unsealed)).bits())
    }

    /// What it claims, in one sentence.
    pub fn statement(&self) -> String {
        match &self.body {
            Body::Relays(relays) => {
                let outcome = match relays.failure {
                    Failure::Divergence if relays.diverged_below.is_finite() => {
                        format!(
                            "blows up, turns non-finite or scores below {}",
                            exact(relays.diverged_below)
                        )
                    }
                    Failure::Stall => "blows up, turns non-finite or stalls".to_owned(),
                    _ => "blows up or turns non-finite".to_owned(),
                };
                let pool =
                    if relays.pool == "mild" { "of the mild pool" } else { "that the proof lists" };
                let origin = (relays.origin != 0.0)
                    .then(|| format!(", from origin {}", exact(relays.origin)));
                format!(
                    "On the {} {pool}, mirrored too, no run on one alone, or on any number in a row with up to {} on each before the last, {outcome}{}.",
                    counted(relays.tests.len(), "test"),
                    counted(relays.max_steps, "step"),
                    origin.unwrap_or_default()
                )
            }
            Body::Stability(StabilityProof { curvatures, shrinks_to, .. }) => format!(
                "On quadratic bowls that share their minimum, with curvatures from {} to {} switched in any way, \
                 the distance to the minimum falls to 0 in real arithmetic, by a factor of at most {} a step in the long run. \
                 This says nothing of other bowls, or of how far a run swings first, so it does not rule out resonance.",
                exact(curvatures.low),
                exact(curvatures.high),
                exact(*shrinks_to)
            ),
        }
    }

    /// The text of its file, with one field, test or tree of cases on a line.
    pub fn to_json(&self) -> String {
        let field = |(name, value): (&String, &Value)| match value.as_array() {
            Some(items) if items.iter().any(|item| !item.is_number()) => {
                format!("  \"{name}\": [\n    {}\n  ]", items.iter().format(",\n    "))
            }
            _ => format!("  \"{name}\": {value}"),
        };
        let fields = json::to_json(self);
        format!("{{\n{}\n}}\n", fields.as_object().into_iter().flatten().map(field).format(",\n"))
    }
}

/// Takes in values rather than text, so that neither layout nor the spelling of numbers counts.
fn absorb(key: Key, value: &Value) -> Key {
    match value {
        Value::Number(number) => key.child(number.as_f64().map_or(0, |x| (x + 0.0).to_bits())),
        Value::String(text) => key.child(text.len() as u64).named(text),
        Value::Array(items) => items.iter().fold(key.child(items.len() as u64), absorb),
        Value::Object(fields) => {
            fields.iter().fold(key, |key, (name, value)| absorb(key.named(name), value))
        }
        Value::Null | Value::Bool(_) => key.named(&value.to_string()),
    }
}
