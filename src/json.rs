//! JSON in which non-finite numbers are the strings `"inf"`, `"-inf"` and `"nan"`.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Any result of this crate as JSON. Use this rather than `serde_json`, which writes `null` for
/// the infinite score of a blow-up.
pub fn to_json(result: &impl Serialize) -> Value {
    // CBOR's value tree keeps both the order of fields and non-finite numbers.
    ciborium::Value::serialized(result).map_or(Value::Null, from_tree)
}

fn from_tree(tree: ciborium::Value) -> Value {
    use ciborium::Value as Tree;
    match tree {
        Tree::Float(number) if !number.is_finite() => number.to_string().to_lowercase().into(),
        Tree::Array(items) => items.into_iter().map(from_tree).collect(),
        Tree::Map(fields) => fields
            .into_iter()
            .filter_map(|(key, value)| Some((key.into_text().ok()?, from_tree(value))))
            .collect(),
        leaf => serde_json::to_value(leaf).unwrap_or_default(),
    }
}

/// The text of a JSON file.
pub(crate) fn to_text(result: &impl Serialize) -> String {
    format!("{:#}\n", to_json(result))
}

/// Reads back a number that may have been written as a string.
pub(crate) fn number<'de, D: Deserializer<'de>>(source: D) -> Result<f64, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a number")]
    enum Written {
        Finite(f64),
        Spelt(String),
    }
    match Written::deserialize(source)? {
        Written::Finite(number) => Ok(number),
        Written::Spelt(text) => text.trim().parse().map_err(serde::de::Error::custom),
    }
}
