use itertools::Itertools;

use super::{Context, Output};
use crate::check::ScenarioParting;
use crate::numeric::text::{brief, counted, exact, rounded};
use crate::score::{Comparison, Parting, Side};
use crate::{Result, Settings, to_json};

const STEPS: usize = 300;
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
    /// Run only on this test [default: six with gradients of many sizes, and the fixed scenarios of `check`]
    #[arg(long, value_name = "TEST")]
    on: Vec<String>,
    /// The most steps to take on each [default: 300 on a test, and up to 2000 in a scenario]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// The gap allowed, as a share of the largest move so far [default: by number format]
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f64>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let setups =
            [&context.registry.setup(&self.first)?, &context.registry.setup(&self.second)?];
        let names = context.names();
        let on = if self.on.is_empty() {
            TESTS.to_vec()
        } else {
            self.on.iter().map(String::as_str).collect()
        };
        let tests = on.into_iter().map(|name| names.test(name)).try_collect()?;
        let settings =
            Settings { steps: self.steps.unwrap_or(STEPS), ..context.gauntlet.settings() };
        let gauntlet = context.gauntlet.with_settings(settings)?;
        let comparison = gauntlet.compare(setups, tests, self.tolerance)?;
        let mut output = Output::new(&comparison, describe(&comparison));
        if comparison.agree && self.on.is_empty() {
            let (parting, tried) =
                gauntlet.compare_on_scenarios(setups, self.tolerance, self.steps)?;
            output.text = match &parting {
                Some(ScenarioParting { test, step, summary, .. }) => {
                    format!("They part ways at step {step} of the scenario `{test}`.\n{summary}")
                }
                None => format!(
                    "{} They also agree on {} of a model's tensors.",
                    output.text,
                    counted(tried, "scenario")
                ),
            };
            (output.json["agree"], output.json["parting"]) =
                (parting.is_none().into(), to_json(&parting));
        }
        Ok(output)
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
