//! An optimizer defined outside optgauntlet, which gets every command:
//!
//!     cargo run --release --example own_rule -- certify adabelief:lr=1e-3

use std::process::ExitCode;

use optgauntlet::{Real, Registry, Rule, State, Step, Value, cli};

/// Adam, with the spread of the gradient around its average in place of its size (Zhuang et al.,
/// 2020).
struct AdaBelief;

impl Rule<4, 4> for AdaBelief {
    const NAME: &'static str = "adabelief";
    const SUMMARY: &'static str = "Momentum over the gradient's spread";
    const VALUES: [Value; 4] = [
        Value::non_negative("lr", 1e-3),
        Value::fraction("beta1", 0.9),
        Value::fraction("beta2", 0.999),
        Value::non_negative("eps", 1e-8),
    ];
    const STATE: [State; 4] = [
        State::memory("mean"),
        State::memory("spread"),
        State::counter("weight of the mean"),
        State::counter("weight of the spread"),
    ];

    #[inline(always)]
    fn step<T: Real>([lr, beta1, beta2, eps]: [T; 4], state: &mut [T; 4], step: Step<T>) -> T {
        let [mean, spread, mean_weight, spread_weight] = state;
        *mean = mean.blend(beta1, step.gradient);
        *spread = spread.blend(beta2, (step.gradient - *mean).square()) + eps;
        *mean_weight = mean_weight.blend(beta1, T::from(1.0));
        *spread_weight = spread_weight.blend(beta2, T::from(1.0));
        -lr * (*mean / *mean_weight) / ((*spread / *spread_weight).sqrt() + eps)
    }
}

fn main() -> ExitCode {
    let mut registry = Registry::default();
    registry.add(AdaBelief);
    cli::main(std::env::args_os().skip(1), &registry).into()
}
