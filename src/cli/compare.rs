use itertools::Itertools;

use super::{Context, Output};
use crate::Result;
use crate::check::Comparison;
use crate::numeric::text::{brief, counted};

/// Find the first step at which two implementations of one rule part ways
#[derive(clap::Args)]
#[command(after_help = "Example:\n  optgauntlet compare adam amsgrad")]
pub(super) struct Arguments {
    /// NAME[:key=value,...]
    first: String,
    /// NAME[:key=value,...]
    second: String,
    /// The most steps to take in each scenario [default: up to 2000]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// The gap allowed, as a share of the largest move so far [default: by number format]
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f64>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let [first, second] =
            [&self.first, &self.second].map(|name| context.registry.supervised(name));
        let comparison =
            context.gauntlet.compare([&first?, &second?], self.tolerance, self.steps)?;
        Ok(Output::new(&comparison, describe(&comparison)))
    }
}

fn describe(comparison: &Comparison) -> String {
    let Comparison { optimizers: names @ [first, second], tolerance, scenarios, .. } = comparison;
    let Some(parting) = &comparison.parting else {
        let scenarios = counted(*scenarios, "scenario");
        return format!("{first} and {second} agree to {} on {scenarios}.", brief(*tolerance));
    };
    let states = names.iter().zip(&parting.sides).filter(|(_, side)| !side.state.is_empty());
    let states = states.map(|(name, side)| {
        let parts = side.state.iter().map(|(part, &sum)| format!("{part} {}", brief(sum)));
        format!("\nThe state of {name}, each part summed: {}.", parts.format(", "))
    });
    format!(
        "They part ways at step {} of the scenario `{}`.\n{}{}",
        parting.step,
        parting.test,
        parting.summary,
        states.format("")
    )
}
