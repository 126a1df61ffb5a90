//! A short search among chains of phases that the caller runs in its own way.

use super::Search;
use crate::Result;
use crate::adversary::AttackOptions;
use crate::adversary::prefixes::prefix_keys;
use crate::adversary::space::{Gene, SearchSpace};
use crate::adversary::trial::Trial;
use crate::chain::Replay;

/// Tries the openings and then generations of these sizes, and gives the chain of least margin.
pub(crate) fn worst_descendant(
    space: &SearchSpace,
    mut chains: Vec<Vec<Gene>>,
    generations: &[usize],
    margins: impl Fn(&[Vec<Gene>]) -> Result<Vec<f64>>,
) -> Result<Vec<Gene>> {
    let options = AttackOptions::default();
    let mut search = Search::new(space, &options, usize::MAX);
    chains.retain(|genes| search.is_new(genes));
    for &size in generations.iter().chain(&[0]) {
        let trial = |(genes, margin): (&Vec<Gene>, f64)| {
            let cell = prefix_keys(genes).last().unwrap_or_default();
            Trial::of(&Replay { margin, ..Replay::default() }, cell)
        };
        let trials = chains.iter().zip(margins(&chains)?).map(trial).collect();
        search.rank((chains, trials))?;
        let child = |_| search.offspring().filter(|genes| search.is_new(genes));
        chains = (0..40 * size).filter_map(child).take(size).collect();
    }
    Ok(search.archive.entries.first().map(|entry| entry.genes.clone()).unwrap_or_default())
}
