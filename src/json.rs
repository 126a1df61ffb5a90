//! JSON in which non-finite numbers are the strings `"inf"`, `"-inf"` and `"nan"`.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::{Error, Result, files};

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

/// Reads a file's text. An error names the line.
pub fn from_text<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Error::Invalid(error.to_string()))
}

/// Refuses a later format before any of its new fields can be called a mistake.
pub(crate) fn check_format(kind: &str, text: &str) -> Result<()> {
    files::check_format(kind, format_of(text)?)
}

pub(crate) fn format_of(text: &str) -> Result<u32> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object in braces")]
    struct Versioned {
        #[serde(default, deserialize_with = "optional_format")]
        format: Option<u32>,
    }
    Ok(from_text::<Versioned>(text)?.format.unwrap_or(1))
}

/// [`optional_count`], for a file's format.
pub(crate) fn optional_format<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<Option<u32>, D::Error> {
    optional_count(source)?.map(|format| format.try_into().map_err(D::Error::custom)).transpose()
}

/// Reads a number that may have been written as a string.
pub(crate) fn optional_number<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<Option<f64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number")]
    enum Written {
        Finite(f64),
        Spelt(String),
    }
    let number = |written| match written {
        Written::Finite(number) => Ok(number),
        Written::Spelt(text) => {
            text.trim().parse().map_err(|_| D::Error::custom(format!("`{text}` is not a number")))
        }
    };
    Option::<Written>::deserialize(source)?.map(number).transpose()
}

/// [`optional_number`], for one that must be there.
pub(crate) fn number<'de, D: Deserializer<'de>>(source: D) -> Result<f64, D::Error> {
    optional_number(source)?.ok_or_else(|| D::Error::custom("expected a number, not null,"))
}

/// Reads a whole number, which may have been typed as `100.0` or `1E2`.
pub(crate) fn optional_count<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<Option<usize>, D::Error> {
    let count = |number: f64| match number >= 0.0 && number.fract() == 0.0 {
        true => Ok(number as usize),
        false => Err(D::Error::custom(format!("expected a whole number, not {number},"))),
    };
    optional_number(source)?.map(count).transpose()
}
