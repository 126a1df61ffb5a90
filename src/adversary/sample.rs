//! Chains drawn uniformly, which show how often and how an optimizer fails with no adversary.

use super::AttackOptions;
use super::breeder::Breeder;
use super::space::SearchSpace;
use super::trials::Trials;
use crate::Result;
use crate::chain::Chain;
use crate::numeric::Rate;
use crate::numeric::sampler::Key;
use crate::optimizer::Pace;

const MOST_CHAINS: usize = 100_000;
const MOST_TYPICAL: usize = 4;

#[derive(Default)]
pub(super) struct Sample {
    pub rate: Option<Rate>,
    /// The first few that fail without noise. The worst chains may all have another cause.
    pub typical: Vec<Chain>,
    /// How many had been drawn when the first of those was.
    pub first_failure: Option<usize>,
    /// The first few that fail with noise, which may be by luck.
    pub noisy: Vec<Chain>,
}

impl Sample {
    /// Its size is a share of the search's budget.
    pub fn draw(space: &SearchSpace, options: &AttackOptions, budget: usize) -> Result<Self> {
        let (judge, mut sample) = (&space.judge, Self::default());
        let too_costly = judge.rules.has_long_links() && judge.pace() != Pace::Native;
        if options.is_hasty() || too_costly {
            return Ok(sample);
        }
        let count = (budget / judge.rules.chains_per_sample).clamp(1, MOST_CHAINS);
        let key = Key::new(judge.gauntlet.settings().seed).named("random chains");
        let mut breeder = Breeder::new(space, key.generator());

        let (mut failures, mut tried) = (0, 0);
        for chains in breeder.uniform_batches(count) {
            judge.gauntlet.report("Trying random chains", tried, count);

            for (genes, trial) in chains.iter().zip(Trials::new(space).run(&chains)?) {
                tried += 1;
                failures += usize::from(trial.failed);
                if trial.failed && sample.typical.len() < MOST_TYPICAL && !space.is_random(genes) {
                    sample.first_failure.get_or_insert(tried);
                    sample.typical.push(space.chain(genes));
                }
                if trial.failed && sample.noisy.len() < MOST_TYPICAL && space.is_random(genes) {
                    sample.noisy.push(space.chain(genes));
                }
            }
        }
        sample.rate = (tried > 0).then(|| Rate::new(failures, tried, 0.95));
        Ok(sample)
    }
}
