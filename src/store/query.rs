//! Choosing stored experiments.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rusqlite::Connection;
use wildmatch::WildMatch;

use super::catalogue::optimizer_of;
use super::{Database, Row, results};
use crate::error::ensure;
use crate::landscape::{Noise, Recipe};
use crate::optimizer::{assignments, parse_number};
use crate::{Colour, Error, Result, Settings};

/// Which rows to read. A row must pass every filter that is set, by matching any of its entries.
/// Patterns ignore letter case and take `*` and `?` as wildcards.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// An optimizer (adam), one setup (adam:lr=1e-3) or a pattern (ada*).
    pub optimizers: Vec<String>,
    /// A hyper-parameter's value (lr=0.01) or range (lr=1e-4..1e-2). Every key named must match.
    pub values: Vec<String>,
    /// A test's name, or a pattern.
    pub tests: Vec<String>,
    /// A test's name up to its colon, or a pattern.
    pub shapes: Vec<String>,
    /// A noise as names give it (noiseless, gauss_add_low), or a pattern.
    pub noises: Vec<String>,
    /// A scale as names give it (normal, steep), or a pattern.
    pub scales: Vec<String>,
    /// A number of dimensions, or a pattern.
    pub dimensions: Vec<String>,
    /// none, offset, scale, noise or a pattern.
    pub drifts: Vec<String>,
    /// red, violet, orange, yellow, green, blue, unscorable or a pattern.
    pub colours: Vec<String>,
    /// Only results with this many runs.
    pub runs: Option<usize>,
    /// Only results with this many steps.
    pub steps: Option<usize>,
    /// Only results with this seed.
    pub seed: Option<u64>,
    /// Only results judged by this threshold.
    pub diverged_below: Option<f64>,
    /// Only results from this origin.
    pub origin: Option<f64>,
    /// At most this many rows.
    pub limit: Option<usize>,
}

const UNSCORABLE: &str = "unscorable";

struct Patterns(Vec<WildMatch>);

impl Patterns {
    /// `respell` gives the stored spelling of an entry that can be spelt in several ways.
    fn new(entries: &[String], respell: impl Fn(&str) -> Option<String>) -> Self {
        let spellings =
            entries.iter().flat_map(|entry| [Some(entry.trim().to_owned()), respell(entry.trim())]);
        Self(spellings.flatten().map(|text| WildMatch::new_case_insensitive(&text)).collect())
    }

    /// For a filter with few possible values, where an entry that matches none is a mistake.
    fn among(kind: &str, entries: &[String], known: &[&str]) -> Result<Self> {
        let patterns = Self::new(entries, |_| None);
        let is_idle = |pattern: &WildMatch| !known.iter().any(|name| pattern.matches(name));
        match patterns.0.iter().position(is_idle) {
            Some(idle) => Err(Error::unknown(kind, &entries[idle], known)),
            None => Ok(patterns),
        }
    }

    fn admit(&self, text: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|pattern| pattern.matches(text))
    }
}

struct StoredSetup {
    name: String,
    identity: Arc<str>,
    values: Vec<(String, f64)>,
}

impl StoredSetup {
    fn value(&self, key: &str) -> Option<f64> {
        self.values.iter().find(|(own, _)| own.eq_ignore_ascii_case(key)).map(|&(_, value)| value)
    }

    /// Whether `given` names it, however the numbers are spelt. A name that leaves out the rate
    /// stands for every rate, and other values that it leaves out are at their defaults.
    fn is_named(&self, given: &str) -> Option<bool> {
        let keyed = |name: &str| format!("setup{}", &name[optimizer_of(name).len()..]);
        let (given_values, own_values) = (keyed(given), keyed(&self.name));
        let (wanted, own) = (assignments(&given_values).ok()?.1, assignments(&own_values).ok()?.1);
        let has = |&(key, text): &(&str, &str)| match parse_number(key, text) {
            Ok(number) => self.value(key) == Some(number),
            Err(_) => own.contains(&(key, text)),
        };
        let is_wanted =
            |key: &str| wanted.iter().any(|(wanted, _)| wanted.eq_ignore_ascii_case(key));
        Some(
            optimizer_of(given).trim().eq_ignore_ascii_case(optimizer_of(&self.name))
                && !wanted.is_empty()
                && wanted.iter().all(has)
                && own.iter().all(|&(key, _)| key == "lr" || is_wanted(key)),
        )
    }
}

struct StoredTest {
    id: i64,
    name: String,
    identity: Arc<str>,
    definition: Option<Arc<str>>,
}

fn value_range(filter: &str) -> Result<(String, [f64; 2])> {
    let (key, range) = filter.split_once('=').unwrap_or_default();
    ensure!(!key.is_empty(), "a value's filter is KEY=VALUE or KEY=LOW..HIGH, not `{filter}`");
    let range = if range.trim() == "*" { "-inf..inf" } else { range };
    let (from, to) = range.split_once("..").unwrap_or((range, range));
    let (from, to) = (parse_number(key, from.trim())?, parse_number(key, to.trim())?);
    Ok((key.trim().to_ascii_lowercase(), [from.min(to), from.max(to)]))
}

impl Query {
    fn chosen_settings(&self, connection: &Connection) -> rusqlite::Result<Vec<(i64, Settings)>> {
        let mut select = connection.prepare(
            "SELECT id, seed, runs, steps, diverged_below, origin FROM settings ORDER BY id",
        )?;
        let stored = select.query_map([], |row| {
            let seed =
                row.get::<_, String>(1)?.parse().map_err(rusqlite::types::FromSqlError::other)?;
            let [runs, steps] = [row.get::<_, u32>(2)?, row.get(3)?].map(|count| count as usize);
            Ok((
                row.get(0)?,
                Settings { seed, runs, steps, diverged_below: row.get(4)?, origin: row.get(5)? },
            ))
        })?;
        let is_chosen = |(_, settings): &(i64, Settings)| {
            self.seed.is_none_or(|seed| seed == settings.seed)
                && self.runs.is_none_or(|runs| runs == settings.runs)
                && self.steps.is_none_or(|steps| steps == settings.steps)
                && self.diverged_below.is_none_or(|below| below == settings.diverged_below)
                && self.origin.is_none_or(|origin| origin == settings.origin)
        };
        stored.filter_ok(is_chosen).collect()
    }

    fn chosen_tests(&self, database: &Database) -> Result<Vec<StoredTest>> {
        let parse = |name: &str| Recipe::parse(name, &[]).ok();
        let canonical = |name: &str| {
            let base = name.split(':').next().unwrap_or_default().trim().to_ascii_lowercase();
            let recipe = parse(name).or_else(|| Recipe::parse(name, &[&base]).ok());
            recipe.map(|recipe| recipe.to_string())
        };
        let filters = [
            Patterns::new(&self.tests, canonical),
            Patterns::new(&self.shapes, |shape| Some(parse(shape)?.shapes.to_string())),
            Patterns::new(&self.noises, |noise| Some(Noise::parse(noise).ok()?.to_string())),
            Patterns::new(&self.scales, |scale| {
                Some(parse(&format!("line:scale={scale}"))?.scale_name())
            }),
            Patterns::new(&self.dimensions, |_| None),
            Patterns::among("drift", &self.drifts, &["none", "offset", "scale", "noise"])?,
        ];
        database.read(|connection| {
            let mut select = connection.prepare(
                "SELECT name, shape, noise, scale, CAST(dimensions AS TEXT), drift, id, identity, definition
                 FROM tests ORDER BY id",
            )?;
            let stored = select.query_map([], |row| {
                for (column, filter) in filters.iter().enumerate() {
                    if !filter.admit(row.get_ref(column)?.as_str()?) {
                        return Ok(None);
                    }
                }
                let (name, id) = (row.get(0)?, row.get(6)?);
                Ok(Some(StoredTest { id, name, identity: row.get(7)?, definition: row.get(8)? }))
            })?;
            stored.flatten_ok().collect()
        })
    }

    fn chosen_setups(&self, database: &Database) -> Result<BTreeMap<i64, StoredSetup>> {
        let mut setups: BTreeMap<i64, StoredSetup> = database.read(|connection| {
            let mut values =
                connection.prepare("SELECT key, value FROM setup_values WHERE setup = ?")?;
            let mut select = connection.prepare("SELECT id, name, identity FROM setups")?;
            let stored = select.query_map([], |row| {
                let id: i64 = row.get(0)?;
                let values = values.query_map([id], |pair| pair.try_into())?.try_collect()?;
                Ok((id, StoredSetup { name: row.get(1)?, identity: row.get(2)?, values }))
            })?;
            stored.collect()
        })?;

        let ranges: Vec<_> = self.values.iter().map(|filter| value_range(filter)).try_collect()?;
        let ranges: BTreeMap<_, _> = ranges.into_iter().into_group_map().into_iter().collect();
        if let Some(key) =
            ranges.keys().find(|key| setups.values().all(|setup| setup.value(key).is_none()))
        {
            let known = setups.values().flat_map(|setup| &setup.values).map(|(key, _)| key);
            return Err(Error::unknown("hyper-parameter", key, known.unique()));
        }
        let names = Patterns::new(&self.optimizers, |_| None);
        setups.retain(|_, setup| {
            let in_range = |(key, ranges): (&String, &Vec<[f64; 2]>)| {
                let within =
                    |value| ranges.iter().any(|&[low, high]| low <= value && value <= high);
                setup.value(key).is_some_and(within)
            };
            let named = names.admit(&setup.name)
                || names.admit(optimizer_of(&setup.name))
                || self.optimizers.iter().any(|given| setup.is_named(given.trim()) == Some(true));
            named && ranges.iter().all(in_range)
        });
        Ok(setups)
    }
}

impl Database {
    /// The rows that a query chooses: by settings, then test, then setup, each in the order in
    /// which the database first met them.
    pub fn query(&self, query: &Query) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each_row(query, |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    /// Like [`query`](Self::query), for more rows than fit in memory. An error from `visit` ends it.
    pub(crate) fn each_row(
        &self,
        query: &Query,
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let known = Colour::ALL.map(Colour::name).into_iter().chain([UNSCORABLE]).collect_vec();
        let colours = Patterns::among("colour", &query.colours, &known)?;
        let colours = known.into_iter().filter(|name| colours.admit(name)).collect_vec();
        let (tests, setups) = (query.chosen_tests(self)?, query.chosen_setups(self)?);
        let Some(span) = setups.keys().copied().minmax().into_option() else { return Ok(()) };
        let all_settings = self.read(|connection| query.chosen_settings(connection))?;

        let mut room = query.limit.unwrap_or(usize::MAX);
        for (&(settings_id, settings), test) in all_settings.iter().cartesian_product(&tests) {
            crate::limits::RUNS.check(settings.runs)?;
            let (place, mut rows) = ((settings_id, test.id), Vec::new());
            self.read(|connection| {
                let Some(reference) = results::reference(connection, place)? else { return Ok(()) };
                results::scan(connection, place, span, |id, judgement, runs| {
                    let (colour, median_score) = judgement.unzip();
                    let has_colour = colours.contains(&colour.map_or(UNSCORABLE, Colour::name));
                    let Some(setup) = setups.get(&id).filter(|_| has_colour) else { return };
                    let runs = runs.iter().cycle().take(settings.runs);
                    rows.push(Row {
                        optimizer: setup.name.clone(),
                        test: test.name.clone(),
                        colour,
                        median_score,
                        reference,
                        progress: runs.copied().map(f64::from_le_bytes).collect(),
                        settings,
                        optimizer_identity: setup.identity.clone(),
                        test_identity: test.identity.clone(),
                        definition: test.definition.clone(),
                    });
                })
            })?;
            rows.truncate(room);
            room -= rows.len();
            rows.into_iter().try_for_each(&mut visit)?;
            if room == 0 {
                break;
            }
        }
        Ok(())
    }
}
