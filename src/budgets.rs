//! How much work each analysis does by default, by how costly the optimizer's steps are.

use crate::Stress::{self, ColdStart, Outliers, Quiet, Rate, Spike};
use crate::network::Network;
use crate::optimizer::Pace;

pub(crate) struct Budgets {
    suite: &'static str,
    /// The rough cost of one run's step, where a compiled rule's is 1.
    pub step_cost: usize,
    pub search: SearchBudget,
    pub attractors: AttractorBudget,
    pub certificate: CertificateBudget,
    pub networks: NetworkBudget,
}

pub(crate) struct SearchBudget {
    pub relays: usize,
    /// For loops and pools with long links, which run some ten times as many steps a chain.
    pub long_chains: usize,
    /// How many noisy chains are run again on enough draws to confirm them.
    pub confirmations: usize,
    pub findings: usize,
    /// How long a finding's probe is run on to see whether it heals.
    pub recovery_steps: usize,
    /// The values that a frontier tries in each decade, and how often it halves each edge.
    pub frontier_mantissas: &'static [f64],
    pub frontier_refinements: usize,
    /// What the budget of a search is multiplied by to estimate a failure's rarity.
    pub rarity_effort: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct NetworkBudget {
    /// For a training run at one rate.
    pub seeds: usize,
    /// Whether every rate gets all seeds. If not, only those near the best do, on a coarser grid.
    pub trains_thoroughly: bool,
    pub chains: usize,
    /// How many seeds a chain must fail on in a search, and how many unseen ones confirm it.
    pub search_seeds: usize,
    pub unseen_seeds: usize,
    /// The seeds that a certificate trains on.
    pub certified_seeds: usize,
    /// A certificate's chains for each failure, the most steps in a phase, and its networks.
    pub certified_chains: usize,
    pub certified_steps: usize,
    pub certified_networks: &'static [&'static str],
}

/// Sizes for one-dimensional tests. A compiled optimizer's shrink as dimensions are added.
pub(crate) struct AttractorBudget {
    pub long_run: Runs,
    pub basins: Runs,
    pub bifurcation: Runs,
}

#[derive(Clone, Copy)]
pub(crate) struct Runs {
    pub count: usize,
    /// In links for relays, and in steps on one test.
    pub length: usize,
}

/// Each effort multiplies the default budget of a search. None leaves the analysis out.
pub(crate) struct CertificateBudget {
    /// The suite that is scored, and the one for a brief certificate.
    pub suites: [&'static str; 2],
    pub stresses: &'static [Stress],
    /// Loops use one in this many of the first pool's tests, each of which they run often.
    pub thinning: usize,
    /// About how many calls of the optimizer's step may go to shrinking one chain.
    pub shrinking_calls: usize,
    /// For divergence on the first pool, and on each later one.
    pub first_pool: f64,
    pub later_pools: f64,
    /// For the other failures of relays on the first pool.
    pub other_failures: f64,
    pub loops: f64,
    pub long_links: f64,
    /// The most links on a pool with long ones and their most steps, if fewer than usual.
    pub long_chain_size: Option<(usize, usize)>,
    pub repairs: Option<f64>,
    pub long_run: Runs,
    pub basins: Runs,
    /// Tells the reader what was cut.
    pub note: Option<&'static str>,
}

const NATIVE: Budgets = Budgets {
    suite: "paper",
    step_cost: 1,
    search: SearchBudget {
        relays: 100_000,
        long_chains: 5_000,
        confirmations: 24,
        findings: 3,
        recovery_steps: 10_000,
        frontier_mantissas: &[1.0, 2.0, 5.0],
        frontier_refinements: 3,
        rarity_effort: 2.0,
    },
    attractors: AttractorBudget {
        long_run: Runs { count: 96, length: 2_000 },
        basins: Runs { count: 256, length: 1 << 18 },
        bifurcation: Runs { count: 7, length: 1 << 16 },
    },
    certificate: CertificateBudget {
        suites: ["paper"; 2],
        stresses: &[Rate, ColdStart, Spike, Outliers, Quiet],
        thinning: 1,
        shrinking_calls: usize::MAX,
        first_pool: 0.6,
        later_pools: 0.2,
        other_failures: 0.08,
        loops: 0.4,
        long_links: 0.1,
        long_chain_size: None,
        repairs: Some(0.05),
        long_run: Runs { count: 48, length: 1_000 },
        basins: Runs { count: 32, length: 1 << 17 },
        note: None,
    },
    networks: NetworkBudget {
        seeds: 5,
        trains_thoroughly: true,
        chains: 160,
        search_seeds: 8,
        unseen_seeds: 16,
        certified_seeds: 5,
        certified_chains: 32,
        certified_steps: 2_000,
        certified_networks: &["classifier", "autoencoder"],
    },
};

const BATCHED: Budgets = Budgets {
    suite: "paper",
    step_cost: 100,
    search: SearchBudget {
        relays: 30_000,
        long_chains: 1_000,
        confirmations: 4,
        findings: 1,
        recovery_steps: 1_000,
        frontier_mantissas: &[1.0],
        frontier_refinements: 3,
        rarity_effort: 1.0,
    },
    attractors: AttractorBudget {
        long_run: Runs { count: 128, length: 120 },
        basins: Runs { count: 32, length: 1 << 15 },
        bifurcation: Runs { count: 7, length: 2_048 },
    },
    certificate: CertificateBudget {
        suites: ["paper"; 2],
        stresses: NATIVE.certificate.stresses,
        thinning: 1,
        shrinking_calls: 8_000,
        first_pool: 0.8,
        later_pools: 0.1,
        other_failures: 0.1,
        loops: 0.5,
        long_links: 0.3,
        long_chain_size: Some((2, 1_200)),
        repairs: Some(0.05),
        long_run: Runs { count: 96, length: 32 },
        basins: Runs { count: 16, length: 1 << 11 },
        note: Some(
            "The searches for failures were smaller than for the optimizers built into optgauntlet, which run faster. Any search at extreme gradients ran for at most 2,400 steps.",
        ),
    },
    networks: NetworkBudget {
        seeds: 3,
        trains_thoroughly: false,
        chains: 32,
        search_seeds: 4,
        unseen_seeds: 10,
        certified_seeds: 2,
        certified_chains: 12,
        certified_steps: 200,
        certified_networks: &["classifier"],
    },
};

const ONE_BY_ONE: Budgets = Budgets {
    suite: "quick",
    step_cost: 20_000,
    search: SearchBudget {
        relays: 1_500,
        long_chains: 60,
        confirmations: 2,
        frontier_refinements: 1,
        ..BATCHED.search
    },
    attractors: AttractorBudget {
        long_run: Runs { count: 4, length: 32 },
        basins: Runs { count: 4, length: 1 << 11 },
        bifurcation: Runs { count: 1, length: 2_048 },
    },
    certificate: CertificateBudget {
        suites: ["predictive", "tiny"],
        stresses: NATIVE.certificate.stresses,
        thinning: 8,
        shrinking_calls: 10_000,
        first_pool: 0.1,
        later_pools: 0.008,
        other_failures: 0.02,
        loops: 0.06,
        long_links: 0.3,
        long_chain_size: Some((2, 200)),
        repairs: None,
        long_run: Runs { count: 4, length: 16 },
        basins: Runs { count: 2, length: 1 << 9 },
        note: Some(
            "This optimizer needs an instance for each run, which is slow, so by default it gets fewer tests and far smaller searches. \
             Finding nothing means less here. Searches with very large or small gradients ran for at most 400 steps, those for loops \
             used an eighth of the tests, and repairs were tried only for its margins.",
        ),
    },
    networks: NetworkBudget { certified_seeds: 1, ..BATCHED.networks },
};

const HEAVY: Budgets = Budgets {
    suite: "tiny",
    step_cost: 200_000,
    search: SearchBudget { relays: 300, long_chains: 30, ..ONE_BY_ONE.search },
    attractors: ONE_BY_ONE.attractors,
    certificate: CertificateBudget {
        suites: ["tiny"; 2],
        stresses: &[Spike],
        shrinking_calls: 2_000,
        first_pool: 0.2,
        later_pools: 0.04,
        long_chain_size: Some((2, 100)),
        long_run: Runs { count: 2, length: 16 },
        note: Some(
            "This optimizer's steps are very costly, so by default it gets one margin, the tiny suite and a few dozen tries in each search. \
             Finding nothing means little here. Noisy and hard test functions were not searched, and searches with very large or small \
             gradients ran for at most 200 steps. Stalls, loops and repairs were left out; `attack` \
             looks for the first two.",
        ),
        ..ONE_BY_ONE.certificate
    },
    networks: NetworkBudget { seeds: 1, chains: 16, certified_chains: 8, ..ONE_BY_ONE.networks },
};

impl Pace {
    /// The suite that is scored unless another is given.
    #[doc(hidden)]
    pub fn suite(self) -> &'static str {
        self.budgets().suite
    }

    /// A network that is not compiled makes any optimizer's steps on it costly.
    pub(crate) fn on_networks<'a>(
        self,
        networks: impl IntoIterator<Item = &'a Network>,
    ) -> NetworkBudget {
        let is_native = networks.into_iter().all(|network| network.model().is_native());
        if is_native { self } else { self.max(Self::Batched) }.budgets().networks
    }

    pub(crate) fn budgets(self) -> &'static Budgets {
        match self {
            Self::Native => &NATIVE,
            Self::Batched => &BATCHED,
            Self::OneByOne => &ONE_BY_ONE,
            Self::Heavy => &HEAVY,
        }
    }
}
