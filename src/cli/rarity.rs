use super::search::Search;
use super::{Context, Output};
use crate::Result;
use crate::report::attractors::rarity_text;

/// Estimate how often a random chain fails, down to about 1e-7
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  optgauntlet rarity adam                                       By splitting and importance sampling
  optgauntlet rarity adam --strategy random --budget 10000000   By brute force
  optgauntlet rarity rmsprop --find stall --pool noisy")]
pub(super) struct Arguments {
    /// NAME[:key=value,...]
    optimizer: String,
    #[command(flatten)]
    search: Search,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let (setup, options) = (context.registry.setup(&self.optimizer)?, self.search.options()?);
        options.check_for_rarity(self.search.pool.rules())?;
        let rarity = context.gauntlet.rarity(&setup, &self.search.pool.pool(context)?, &options)?;
        Ok(Output::new(&rarity, rarity_text(&rarity)))
    }
}
