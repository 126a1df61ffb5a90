//! A benchmark laid out as the paper's Figures 5 and 6.

use itertools::Itertools;
use serde::Serialize;

use crate::landscape::Drift;
use crate::score::{ColumnGroup, Property, column_groups};
use crate::{Benchmark, Test};

/// An optimizer's setups, from the highest score on the noisy bowl down.
#[derive(Serialize)]
pub(super) struct RowGroup<'a> {
    pub label: &'a str,
    pub members: Vec<usize>,
}

pub(crate) struct ColourMap<'a> {
    pub(super) benchmark: &'a Benchmark,
    pub(super) rows: Vec<RowGroup<'a>>,
}

impl<'a> ColourMap<'a> {
    /// `row_scores` has one score for each setup.
    pub fn new(benchmark: &'a Benchmark, row_scores: &[f64]) -> Self {
        let sorted = |(label, mut members): (&'a str, Vec<usize>)| {
            members.sort_by(|&a, &b| row_scores[b].total_cmp(&row_scores[a]));
            RowGroup { label, members }
        };
        Self { benchmark, rows: benchmark.by_optimizer().into_iter().map(sorted).collect_vec() }
    }

    pub(super) fn columns(&self, property: Property) -> Vec<ColumnGroup> {
        let Benchmark { tests, references, .. } = self.benchmark;
        column_groups(tests.iter().zip(references.iter().copied()), property)
    }
}

/// Whether a test belongs in Figure 5, and not in Figure 6.
pub(super) fn is_stationary_in_one_dimension(test: &Test) -> bool {
    test.dims() == 1 && test.recipe().drift == Drift::None
}
