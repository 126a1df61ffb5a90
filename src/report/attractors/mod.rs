//! Attractors in words, tables and pictures, for the terminal and the pages alike.

mod basin_pictures;
mod basin_words;
mod dot;
mod joined_cycles;
mod relay_pictures;
mod relay_words;
mod words;

use askama::Template;

pub(crate) use self::dot::{GRAPH_FILE, dot};
pub(crate) use self::relay_words::{long_run_summary, rarity_text, short_rarity};
use super::chart::Chart;
use crate::Result;
use crate::attractor::{Basins, Bifurcation, LongRun};
use crate::certificate::{Certificate, Evidence};

/// One analysis.
pub(crate) struct Section {
    pub title: String,
    /// Where most runs end, in one plain sentence.
    pub opening: Option<String>,
    /// A table with its header first, or nothing.
    pub rows: Vec<Vec<String>>,
    pub lines: Vec<String>,
    pub(super) figures: Vec<Figure>,
}

pub(super) struct Figure {
    pub chart: Chart,
    pub caption: &'static str,
}

impl Section {
    /// Those of `evidence` that come from the same pool are drawn over the states.
    pub fn under_chaining(long_run: &LongRun, evidence: &[Evidence]) -> Self {
        Self {
            title: format!("In long chains of {} tests", long_run.pool),
            opening: long_run_summary(long_run),
            rows: relay_words::rows(long_run),
            lines: relay_words::lines(long_run),
            figures: relay_pictures::figures(long_run, evidence),
        }
    }

    pub fn on_one_test(basins: &Basins, bifurcation: Option<&Bifurcation>) -> Vec<Self> {
        let basins = &basins.with_cycles_joined();
        let own = Self {
            title: format!("On {}", basins.test),
            opening: None,
            rows: basin_words::rows(basins),
            lines: basin_words::lines(basins),
            figures: basin_pictures::figures(basins),
        };
        let varied = bifurcation.map(|bifurcation| Self {
            title: format!("On {}, as {} varies", basins.test, bifurcation.key),
            opening: None,
            rows: Vec::new(),
            lines: basin_words::changes(bifurcation),
            figures: basin_pictures::diagrams(bifurcation),
        });
        [own].into_iter().chain(varied).collect()
    }

    /// Only the study of long chains has an opening, and a graph.
    fn has_graph(&self) -> bool {
        self.opening.is_some()
    }

    pub(super) fn all_of(certificate: &Certificate) -> Vec<Self> {
        let Certificate { long_run, basins, bifurcation, evidence, .. } = certificate;
        // The report opens its section with that sentence.
        let chained = long_run
            .iter()
            .map(|own| Self { opening: None, ..Self::under_chaining(own, evidence) });
        let alone =
            basins.iter().flat_map(|basins| Self::on_one_test(basins, bifurcation.as_ref()));
        chained.chain(alone).collect()
    }
}

#[derive(Template)]
#[template(path = "attractors.html")]
struct Page<'a> {
    optimizer: &'a str,
    seed: u64,
    sections: &'a [Section],
}

pub(crate) fn page(optimizer: &str, seed: u64, sections: &[Section]) -> Result<String> {
    super::rendered(&Page { optimizer, seed, sections })
}
