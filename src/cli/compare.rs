use itertools::Itertools;

use super::{Context, Output};
use crate::numeric::text::{brief, counted, exact, rounded};
use crate::score::{Comparison, Parting, Side};
use crate::{Result, Settings};

/// Ordinary, tiny, huge and missing gradients, and several coordinates.
const TESTS: [&str; 6] = [
    "quad_bowl",
    "cliff:noise=gauss_add_normal",
    "line:scale=-1e-6,noise=gauss_mul_normal",
    "abs:scale=-100,noise=gauss_mul_low",
    "quad_bowl:noise=maskout_high",
    "abs+quad_bowl@9:noise=gauss_add_normal,rotate",
];

/// Find the first step at which two implementations of one rule part ways
#[derive(clap::Args)]
#[command(after_help = "Example:\n  optgauntlet compare adam amsgrad")]
pub(super) struct Arguments {
    /// NAME[:key=value,...]; both optimizers are given this one's parameters and gradients
    first: String,
    /// NAME[:key=value,...]
    second: String,
    /// A test to run on [default: six, with gradients of many sizes]
    #[arg(long, value_name = "TEST", default_values = TESTS, hide_default_value = true)]
    on: Vec<String>,
    /// How many steps to take on each
    #[arg(long, default_value_t = 300, value_name = "N")]
    steps: usize,
    /// The gap allowed, as a share of the largest move so far [default: by number format]
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f64>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setups =
            [&context.registry.setup(&self.first)?, &context.registry.setup(&self.second)?];
        let names = context.names();
        let tests = self.on.iter().map(|name| names.test(name)).try_collect()?;
        let settings = Settings { steps: self.steps, ..context.gauntlet.settings() };
        let gauntlet = context.gauntlet.with_settings(settings)?;
        let comparison = gauntlet.compare(setups, tests, self.tolerance)?;
        Ok(Output::new(&comparison, describe(&comparison)))
    }
}

fn describe(comparison: &Comparison) -> String {
    let [first, second] = &comparison.optimizers;
    let Some(Parting { test, step, x, gradient, sides }) = &comparison.parting else {
        return format!(
            "{first} and {second} agree to {} for {} on {}.",
            brief(comparison.tolerance),
            counted(comparison.steps, "step"),
            counted(comparison.tests.len(), "test"),
        );
    };
    format!(
        "They part ways at step {step} of {test}, at x = {} with gradient {}.\n{}\n{}",
        numbers(x),
        numbers(gradient),
        describe_side(first, &sides[0]),
        describe_side(second, &sides[1]),
    )
}

fn describe_side(name: &str, side: &Side) -> String {
    if let Some(message) = &side.raised {
        return format!("{name} raises {message}");
    }
    let parts = side.state.iter().map(|(part, state)| format!("\n  {part}: {}", numbers(state)));
    format!("{name} moves by {}{}", numbers(&side.moved), parts.format(""))
}

fn numbers(numbers: &[f64]) -> String {
    numbers.iter().map(|&number| exact(rounded(number, 10))).join(" ")
}
