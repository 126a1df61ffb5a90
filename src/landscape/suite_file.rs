//! The TOML format of suites: families with wildcards, and tables.

use std::ops::Range;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantNames;
use toml::{Spanned, Value};
use wildmatch::WildMatch;

use super::name::SCALES;
use super::{Drift, Noise, Piece, Recipe, Shapes, Suite, Test};
use crate::error::ensure;
use crate::{Error, Result, files, limits};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteFile {
    format: Option<u32>,
    #[serde(default)]
    family: Vec<Spanned<Family>>,
    #[serde(default)]
    test: Vec<Spanned<TableTest>>,
}

/// A test given as (position, slope) points, joined by straight lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TableTest {
    pub name: String,
    pub gradient: Vec<[f64; 2]>,
    #[serde(default)]
    pub start: f64,
}

/// Every combination of the listed values. Each key takes one value or a list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Family {
    shapes: Value,
    scale: Option<Value>,
    noise: Option<Value>,
    norm: Option<Value>,
    rotate: Option<Value>,
    curl: Option<Value>,
    drift: Option<Value>,
    mirror: Option<Value>,
}

pub(super) fn read(text: &str, suite: &mut Suite) -> Result<()> {
    // Nothing in a suite depends on letter case, and this keeps every position for messages.
    let text = text.to_ascii_lowercase();
    let file: SuiteFile =
        toml::from_str(&text).map_err(|error| files::toml_error(&text, &error))?;
    files::check_format("suite", file.format.unwrap_or(1))?;
    let at_line =
        |span: Range<usize>, error: Error| error.within(files::line_at(&text, span.start));

    for table in &file.test {
        let added = Test::of_table(table.get_ref()).and_then(|test| suite.add(test));
        added.map_err(|error| at_line(table.span(), error))?;
    }
    let defined = suite.defined_names().into_iter().map(str::to_owned).collect_vec();
    let defined = defined.iter().map(String::as_str).collect_vec();
    let mut size = Size { tests: file.test.len(), pieces: 0 };
    let mut recipes = Vec::new();
    for family in &file.family {
        let members = family.get_ref().members(&defined, &mut size);
        recipes.push(members.map_err(|error| at_line(family.span(), error))?);
    }
    for (family, members) in file.family.iter().zip(recipes) {
        let added = members.into_iter().try_for_each(|recipe| suite.add(suite.build(recipe)?));
        added.map_err(|error| at_line(family.span(), error))?;
    }
    Ok(())
}

/// What the families read so far expand to, counted before any of it is built.
struct Size {
    tests: usize,
    pieces: usize,
}

impl Size {
    fn grow(&mut self, tests: usize, shapes: &Shapes) -> Result<()> {
        let pieces = match shapes {
            Shapes::Pieces(dimensions) => dimensions.iter().map(Vec::len).sum(),
            Shapes::Named(_) => 1,
        };
        self.tests = self.tests.saturating_add(tests);
        self.pieces = self.pieces.saturating_add(tests.saturating_mul(pieces));
        limits::TESTS.check(self.tests)?;
        limits::SUITE_PIECES.check(self.pieces)
    }
}

impl Family {
    fn members(&self, defined: &[&str], size: &mut Size) -> Result<Vec<Recipe>> {
        let names = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect_vec();
        let keys = [
            ("scale", &self.scale, names(&SCALES.map(|(name, _)| name))),
            ("noise", &self.noise, Noise::names()),
            ("norm", &self.norm, Vec::new()),
            ("rotate", &self.rotate, names(&["false", "true"])),
            ("curl", &self.curl, names(&["false", "true"])),
            ("drift", &self.drift, names(Drift::VARIANTS)),
            ("mirror", &self.mirror, names(&["false", "true"])),
        ];
        let mut options = Vec::new();
        for (key, given, known) in keys {
            if let Some(given) = given {
                options.push((key, choices(key, given, &known)?));
            }
        }
        let combinations =
            options.iter().fold(1_usize, |count, (_, values)| count.saturating_mul(values.len()));

        let (mut members, mut pointless) = (Vec::new(), Ok(()));
        for shapes in choices("shapes", &self.shapes, &names(Piece::VARIANTS))? {
            let shapes = Shapes::parse(&shapes, defined)?;
            size.grow(combinations, &shapes)?;
            for values in options.iter().map(|(_, values)| values).multi_cartesian_product() {
                let mut recipe = Recipe::plain(shapes.clone());
                options
                    .iter()
                    .zip(values)
                    .try_for_each(|((key, _), value)| recipe.set(key, value))?;
                // A product of lists is bound to hold some, such as drifting noise without noise.
                match recipe.check() {
                    Ok(()) => members.push(recipe),
                    Err(error) => pointless = Err(error),
                }
            }
        }
        if members.is_empty() {
            pointless?;
        }
        Ok(members)
    }
}

/// The texts that a key's value stands for, with each wildcard replaced by the names it matches.
fn choices(key: &str, given: &Value, known: &[String]) -> Result<Vec<String>> {
    let values = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
    ensure!(!values.is_empty(), "`{key}` is an empty list; give a value, or leave the key out");
    let mut texts = Vec::new();
    for value in values {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        limits::NAME_BYTES.check(text.len())?;
        let (mut expanded, mut rest) = (vec![String::new()], &text[..]);
        while !rest.is_empty() {
            let end = rest.find(['+', '-', '@']).unwrap_or(rest.len());
            let (word, joiner) = (&rest[..end], rest.get(end..end + 1).unwrap_or_default());
            let words = matches(key, word, known)?;
            let count = expanded.len() * words.len();
            limits::TESTS.check(texts.len() + count)?;
            limits::FILE_BYTES
                .check(count * text.len())
                .map_err(|error| error.within("wildcards expand too far"))?;
            expanded = itertools::iproduct!(&expanded, &words)
                .map(|(before, word)| format!("{before}{word}{joiner}"))
                .collect();
            rest = &rest[end + joiner.len()..];
        }
        texts.append(&mut expanded);
    }
    Ok(texts)
}

fn matches<'a>(key: &str, word: &'a str, known: &'a [String]) -> Result<Vec<&'a str>> {
    if !word.contains(['*', '?']) {
        return Ok(vec![word]);
    }
    let wildcard = WildMatch::new(word.trim());
    let found =
        known.iter().map(String::as_str).filter(|name| wildcard.matches(name)).collect_vec();
    if found.is_empty() {
        return Err(Error::unknown(format!("pattern for `{key}`"), word, known));
    }
    Ok(found)
}
