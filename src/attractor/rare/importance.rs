//! Importance sampling, whose bias is refitted to the failures after each round (the cross-entropy
//! method). Each round is unbiased whatever the earlier ones found.

use itertools::Itertools;

use super::bias::{Bias, Example};
use super::runner::{BATCH, FAILED, Runner};
use crate::Result;

/// Each round's share of the budget, in sixteenths, and whether it counts towards the estimate.
const ROUNDS: [(usize, bool); 6] =
    [(1, false), (1, false), (2, false), (3, true), (4, true), (5, true)];
/// The share of the bias that the first examples keep, lest a kind of failure be forgotten.
const KEPT: f64 = 0.2;
/// How many of a round's failures are kept as examples.
const MOST_EXAMPLES: usize = 20_000;

/// The same examples with weights that sum to `total`, and none so heavy as to hide the others.
fn scaled(examples: &[Example], total: f64) -> impl Iterator<Item = Example> {
    let weights = examples.iter().map(|(_, weight)| weight);
    let most = weights.clone().sum::<f64>() / (examples.len() as f64).sqrt();
    let sum: f64 = weights.map(|weight| weight.min(most)).sum();
    examples.iter().map(move |(relay, weight)| (relay.clone(), weight.min(most) * total / sum))
}

impl Runner<'_> {
    /// Spends the rest of the budget. Returns what each failure adds to the chance of failing.
    pub fn sample_like(&mut self, first: &[Example]) -> Result<Vec<f64>> {
        let (mut found, mut weights, mut counted) = (Vec::new(), Vec::new(), 0);
        let mut shares_left: usize = ROUNDS.iter().map(|(share, _)| share).sum();
        for (share, counts) in ROUNDS {
            let examples = scaled(first, KEPT).chain(scaled(&found, 1.0 - KEPT)).collect_vec();
            let bias = Bias::towards(&examples, self.stock);
            let (size, room) = (self.left() / shares_left * share, found.len() + MOST_EXAMPLES);
            for done in (0..size).step_by(BATCH) {
                let relays = (done..size.min(done + BATCH)).map(|_| bias.draw(&mut self.random));
                let relays = relays.collect_vec();
                let distances = self.distances(&relays)?;
                for (relay, _) in
                    relays.into_iter().zip(distances).filter(|(_, far)| *far == FAILED)
                {
                    let weight = bias.weight(&relay);
                    weights.extend(counts.then_some(weight));
                    found.extend((found.len() < room).then_some((relay, weight)));
                }
            }
            (shares_left, counted) = (shares_left - share, counted + if counts { size } else { 0 });
        }
        Ok(weights.into_iter().map(|weight| weight / counted as f64).collect())
    }
}
