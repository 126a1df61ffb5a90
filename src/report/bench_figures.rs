//! The figures and the table that a benchmark gives to a paper.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Files;
use super::chart::{Axis, Chart, Ink, figure};
use super::colour_map::is_stationary_in_one_dimension;
use super::paper_table::{Column, PaperTable};
use super::{ColourMap, Palette};
use crate::numeric::statistics::median_of;
use crate::score::Property;
use crate::store::Ranking;
use crate::{Result, Setup};

/// Names and contents.
impl ColourMap<'_> {
    /// Each map as PNG and as SVG. One that would have no column is left out.
    pub fn pictures(&self, palette: Palette) -> Result<Files> {
        let maps = [
            (true, "stationary", "Stationary tests in one dimension"),
            (false, "drift-and-dimensions", "Tests with drift or several dimensions"),
        ];
        let mut files = Vec::new();
        for (stationary, stem, title) in maps {
            let mut columns = self.columns(Property::Difficulty);
            columns.retain_mut(|group| {
                group.members.retain(|&test| {
                    is_stationary_in_one_dimension(&self.benchmark.tests[test]) == stationary
                });
                !group.members.is_empty()
            });
            if !columns.is_empty() {
                let svg = self.svg(title, &columns, palette)?;
                files.push((format!("{stem}.png"), self.raster(title, &columns).png(palette)?));
                files.push((format!("{stem}.svg"), svg.into_bytes()));
            }
        }
        Ok(files)
    }

    /// A chart for each optimizer that has a rate, if any has.
    pub fn rate_figure(&self, setups: &[Setup]) -> Option<(String, Vec<u8>)> {
        let rates: FxHashMap<String, f64> =
            setups.iter().filter_map(|setup| Some((setup.name(), setup.value("lr")?))).collect();
        let (benchmark, mut charts) = (self.benchmark, Vec::new());
        let tests = benchmark.scorable();
        for (optimizer, members) in benchmark.by_optimizer() {
            let point = |&setup: &usize| {
                let rate = *rates.get(&benchmark.setups[setup])?;
                Some([rate, benchmark.percent_passed(setup, &tests)])
            };
            let points: Vec<[f64; 2]> = members.iter().filter_map(point).collect();
            if !points.is_empty() {
                charts.push(rate_chart(optimizer, points));
            }
        }
        let drawn = || figure("Share of the unit tests passed, by learning rate", &charts);
        (!charts.is_empty()).then(|| ("passed-by-rate.svg".to_owned(), drawn().into_bytes()))
    }

    /// How each optimizer's best setup does on each family of tests.
    pub fn family_tables(&self, rankings: &[Ranking]) -> Result<Files> {
        let mut families = vec![("all".to_owned(), self.benchmark.scorable())];
        let groups = self.columns(Property::Difficulty);
        families.extend(groups.into_iter().map(|group| (group.label, group.members)));
        let row = |ranking: &Ranking| {
            let best = self.benchmark.setups.iter().position(|name| *name == ranking.best_setup)?;
            let shares = families.iter().map(|(_, tests)| {
                (!tests.is_empty()).then(|| self.benchmark.percent_passed(best, tests))
            });
            Some((ranking.best_setup.clone(), shares.collect_vec()))
        };
        let table = PaperTable {
            meaning: "The percentage of each family's tests that an optimizer's best setup passes.",
            corner: "best setup",
            columns: families
                .iter()
                .map(|(name, _)| Column { name: name.clone(), shown: |x| format!("{x:.0}") })
                .collect(),
            rows: rankings.iter().filter_map(row).collect(),
        };
        Ok(table.files("families")?.into())
    }
}

/// `points` has each setup's rate and the percentage of tests that it passes.
fn rate_chart(optimizer: &str, mut points: Vec<[f64; 2]>) -> Chart {
    points.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    let spread = |same: &[[f64; 2]]| {
        let median = median_of(same.iter().map(|point| point[1]));
        (Some(same[0][0]), [median, same[0][1], same[same.len() - 1][1]])
    };
    let spreads = points.chunk_by(|a, b| a[0] == b[0]).map(spread).collect_vec();
    let passed = Axis::linear("tests passed (%)").within(0.0, 100.0);
    let chart = Chart::new(optimizer, Axis::log("learning rate"), passed).low();
    match spreads.len() == points.len() {
        true => chart.with_intervals("", Ink::Series(0), &spreads),
        false => chart
            .with_intervals("median over its other values", Ink::Series(0), &spreads)
            .bands_are("worst to best"),
    }
}
