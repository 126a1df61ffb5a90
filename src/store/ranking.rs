//! Optimizers compared by their best setup, and by how much tuning matters.

use itertools::Itertools;
use serde::Serialize;

use super::Benchmark;
use crate::numeric::statistics::median_of;
use crate::{Colour, ColourCounts};

/// How an optimizer's setups did. Shares are of the scorable tests, and to pass is to be green or
/// blue.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Ranking {
    /// Its name, without values.
    pub optimizer: String,
    /// How many setups it has in the benchmark.
    pub setups: usize,
    /// The setup that passes most tests.
    pub best_setup: String,
    /// The setups that pass as many: its own others, and then the best of other optimizers.
    pub ties: Vec<String>,
    /// That setup's colours.
    pub best_colours: ColourCounts,
    /// The share that it passes.
    pub best_share: f64,
    /// The median over setups of the share passed.
    pub median_share: f64,
    /// The share that some setup passes, as if it were tuned for each test.
    pub tuned_share: f64,
    /// The share on which some setup is blue.
    pub blue_share: f64,
    /// `1 - median_share / best_share`, which is 0 if tuning gains nothing. It depends on the
    /// ranges swept. None if there is one setup, or none passes a test.
    pub sensitivity: Option<f64>,
}

fn passed(counts: &ColourCounts) -> usize {
    counts.of(Colour::Green) + counts.of(Colour::Blue)
}

impl Benchmark {
    /// The positions of the tests that have colours.
    pub(crate) fn scorable(&self) -> Vec<usize> {
        self.references.iter().positions(|tuned| tuned.is_scorable()).collect()
    }

    pub(crate) fn percent_passed(&self, setup: usize, tests: &[usize]) -> f64 {
        let counts: ColourCounts =
            tests.iter().filter_map(|&test| self.column(test)[setup]).collect();
        100.0 * passed(&counts) as f64 / tests.len().max(1) as f64
    }

    /// Every optimizer, from the highest [`best_share`](Ranking::best_share) down.
    pub(crate) fn rankings(&self) -> Vec<Ranking> {
        let scorable = self.scorable();
        let share = |tests: usize| tests as f64 / scorable.len().max(1) as f64;
        let rank = |(optimizer, setups): (&str, Vec<usize>)| {
            let mut counts = vec![ColourCounts::default(); setups.len()];
            let (mut tuned, mut blue) = (0, 0);
            for column in scorable.iter().map(|&test| self.column(test)) {
                let on_test: ColourCounts =
                    setups.iter().filter_map(|&setup| column[setup]).collect();
                tuned += usize::from(passed(&on_test) > 0);
                blue += usize::from(on_test.of(Colour::Blue) > 0);
                counts.iter_mut().zip(&setups).for_each(|(own, &setup)| own.extend(column[setup]));
            }
            let best = counts.iter().map(passed).position_min_by_key(|tests| usize::MAX - tests);
            let best = best.unwrap_or_default();
            let best_share = share(passed(&counts[best]));
            let median_share = median_of(counts.iter().map(passed).map(share));
            let level =
                (best + 1..setups.len()).filter(|&at| passed(&counts[at]) == passed(&counts[best]));
            Ranking {
                ties: level.map(|at| self.setups[setups[at]].clone()).collect(),
                optimizer: optimizer.to_owned(),
                setups: setups.len(),
                best_setup: self.setups[setups[best]].clone(),
                best_colours: counts[best],
                best_share,
                median_share,
                tuned_share: share(tuned),
                blue_share: share(blue),
                sensitivity: (setups.len() > 1 && best_share > 0.0)
                    .then(|| 1.0 - median_share / best_share),
            }
        };
        let rankings = self.by_optimizer().into_iter().map(rank);
        let mut rankings =
            rankings.sorted_by(|a, b| b.best_share.total_cmp(&a.best_share)).collect_vec();
        for level in rankings.chunk_by_mut(|a, b| a.best_share == b.best_share) {
            let names = level.iter().map(|ranking| ranking.best_setup.clone()).collect_vec();
            for Ranking { ties, best_setup, .. } in level {
                ties.extend(names.iter().filter(|name| *name != best_setup).cloned());
            }
        }
        rankings
    }
}
