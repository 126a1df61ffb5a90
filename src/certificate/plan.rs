//! How a certificate shares out its work, by how costly the optimizer's steps are.

use crate::chain::{Failure, Pool};
use crate::optimizer::Pace;

/// Each effort multiplies the default budget of an attack.
#[derive(Clone)]
pub(super) struct Plan {
    /// Those that are attacked unless others are named.
    pub pools: &'static [&'static str],
    /// For divergence on the first pool, and on each later one.
    pub first_pool: f64,
    pub later_pools: f64,
    /// What else is looked for on the first pool, and how hard.
    pub other_failures: (&'static [Failure], f64),
    /// None if loops are not tried, and so for rates and cures.
    pub loops: Option<f64>,
    pub extreme: f64,
    /// The most links on the extreme pool and their most steps, if fewer than usual.
    pub extreme_size: Option<(usize, usize)>,
    pub rates: Option<f64>,
    pub repairs: Option<f64>,
    pub note: Option<&'static str>,
}

const OTHERS: &[Failure] = &[Failure::Blowup, Failure::Nonfinite, Failure::Stall, Failure::Spike];

impl Plan {
    pub fn at(pace: Pace) -> Self {
        match pace {
            Pace::Native => Self {
                pools: &Pool::NAMES,
                first_pool: 0.6,
                later_pools: 0.2,
                other_failures: (OTHERS, 0.08),
                loops: Some(0.4),
                extreme: 0.1,
                extreme_size: None,
                rates: Some(0.5),
                repairs: Some(0.05),
                note: None,
            },
            Pace::Batched => Self {
                pools: &Pool::NAMES,
                first_pool: 0.8,
                later_pools: 0.2,
                other_failures: (OTHERS, 0.1),
                loops: Some(0.5),
                extreme: 0.3,
                extreme_size: Some((2, 2_000)),
                rates: Some(0.5),
                repairs: Some(0.05),
                note: Some(
                    "This optimizer is not compiled, so budgets are smaller, and chains on the extreme pool have at most two links of 2,000 steps.",
                ),
            },
            Pace::OneByOne => Self {
                pools: &Pool::NAMES,
                first_pool: 0.16,
                later_pools: 0.02,
                other_failures: (&[Failure::Stall], 0.02),
                loops: Some(0.1),
                extreme: 0.4,
                extreme_size: Some((4, 200)),
                rates: Some(0.08),
                repairs: None,
                note: Some(
                    "This optimizer needs an instance for each run, so by default it gets the quick suite and far smaller budgets, \
                     chains on the extreme pool have at most four links of 200 steps, and no repairs are tried. An unrefuted verdict means less here.",
                ),
            },
            // Confirming one noisy chain would take longer than all of this.
            Pace::Heavy => Self {
                pools: &["mild", "extreme"],
                first_pool: 0.2,
                later_pools: 0.04,
                other_failures: (&[], 0.0),
                loops: None,
                extreme: 0.4,
                extreme_size: Some((2, 100)),
                rates: None,
                repairs: None,
                note: Some(
                    "This optimizer needs an instance for each run and its steps are very costly, so by default it gets the tiny suite, \
                     only the mild and extreme pools, and a few dozen chains on each. Chains on the extreme pool have at most two links of 100 steps. \
                     Stalls, loops, safe rates and repairs are left out; `attack` and `frontier` look for the first three. An unrefuted verdict means little here.",
                ),
            },
        }
    }
}
