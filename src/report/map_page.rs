//! Colour maps as a page to explore.

use askama::Template;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::ColourMap;
use super::colour_map::is_stationary_in_one_dimension;
use super::prose::some_of;
use crate::numeric::text::{brief, counted, exact};
use crate::score::Property;
use crate::store::Ranking;
use crate::{Benchmark, Colour, ColourCounts, Result, Settings, Setup};

/// What the command that reruns a cell needs besides the benchmark's settings.
pub(crate) struct Rerun<'a> {
    /// The argument of `--suite`, if one was given.
    pub suite: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "map.html")]
struct Page<'a> {
    benchmark: &'a Benchmark,
    colours: ColourCounts,
    by_best_setup: &'a [Ranking],
    by_sensitivity: Vec<(&'a Ranking, f64)>,
    unscorable: Vec<&'a str>,
    /// The figures and tables beside the page.
    files: Vec<&'a str>,
    /// JSON for the script, which the template escapes like any other text.
    data: String,
    /// One digit for each experiment, by test and then setup: its place in [`Colour::ALL`].
    cells: String,
}

fn percent(share: &f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// To follow the name of its best setup.
pub(crate) fn ties(ranking: &Ranking) -> String {
    let ties = &ranking.ties;
    if ties.is_empty() { String::new() } else { format!(" ties with {}", some_of(ties)) }
}

impl Page<'_> {
    fn summary(&self) -> String {
        let Benchmark { setups, tests, settings, .. } = self.benchmark;
        format!(
            "{} on {}, each with {} of {} and seed {}.",
            counted(setups.len(), "setup"),
            counted(tests.len(), "test"),
            counted(settings.runs, "run"),
            counted(settings.steps, "step"),
            settings.seed,
        )
    }

    fn share_of(&self, colour: &Colour) -> String {
        percent(&(self.colours.of(*colour) as f64 / self.colours.total().max(1) as f64))
    }
}

impl Rerun<'_> {
    /// The options that differ from their defaults.
    fn options(&self, settings: Settings) -> Vec<String> {
        let spelt = |Settings { seed, runs, steps, origin, .. }: Settings| {
            [
                format!("--seed={seed}"),
                format!("--runs={runs}"),
                format!("--steps={steps}"),
                format!("--origin={}", exact(origin)),
            ]
        };
        let defaults = spelt(Settings::default());
        let changed = spelt(settings).into_iter().filter(|option| !defaults.contains(option));
        changed.chain(self.suite.map(|suite| format!("--suite={suite}"))).collect()
    }
}

impl ColourMap<'_> {
    pub fn page(
        &self,
        given: &[Setup],
        rankings: &[Ranking],
        rerun: &Rerun,
        files: Vec<&str>,
    ) -> Result<String> {
        let Benchmark { setups, tests, references, settings, .. } = self.benchmark;
        // A name leaves out the values that are at their defaults, and a filter may ask for those.
        let spelt = |setup: &Setup| {
            let values =
                setup.values().into_iter().map(|(key, own)| format!("{key}={}", exact(own)));
            (setup.name(), values.format(",").to_string())
        };
        let values: FxHashMap<String, String> = given.iter().map(spelt).collect();
        let data = json!({
            "setups": setups,
            "values": setups.iter().map(|name| values.get(name)).collect_vec(),
            "tests": tests,
            "rates": references.iter().map(|reference| brief(reference.lr)).collect_vec(),
            "stationary": tests.iter().map(|test| u8::from(is_stationary_in_one_dimension(test))).collect_vec(),
            "rows": self.rows,
            "columns": Property::ALL.map(|(property, _)| self.columns(property)),
            "colours": Colour::ALL.map(|colour| [colour.name(), colour.meaning()]),
            "options": rerun.options(*settings),
        });
        let digit = |cell: &Option<Colour>| {
            let place = Colour::ALL.iter().position(|&colour| Some(colour) == *cell);
            char::from(b'0' + place.unwrap_or(Colour::ALL.len()) as u8)
        };
        let sensitive = rankings.iter().filter_map(|ranking| Some((ranking, ranking.sensitivity?)));
        let unscorable = tests.iter().zip(references).filter(|(_, tuned)| !tuned.is_scorable());
        let page = Page {
            benchmark: self.benchmark,
            colours: self.benchmark.colours(),
            by_best_setup: rankings,
            by_sensitivity: sensitive.sorted_by(|a, b| a.1.total_cmp(&b.1)).collect(),
            unscorable: unscorable.map(|(test, _)| test.name()).collect(),
            files,
            data: data.to_string(),
            cells: (0..tests.len())
                .flat_map(|test| self.benchmark.column(test))
                .map(digit)
                .collect(),
        };
        super::rendered(&page)
    }
}
