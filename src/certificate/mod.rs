//! Gathers the analyses of one setup into a certificate, and gates releases on it.

mod campaign;
mod certify;
mod draft;
mod evidence;
mod gate;
mod margins;
mod networks;
mod place;
mod proofs;
mod repairs;
mod settling;
mod stored;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

pub use certify::CertifyOptions;
pub(crate) use draft::{Draft, Stage};
pub(crate) use evidence::Evidence;
pub use gate::Gate;
pub(crate) use gate::check_min_score;
pub use place::{folders_within, place_of_report};
pub use repairs::Repair;
pub use stored::StoredCertificate;

use crate::adversary::{Attack, Counterexample, Standing, verdict};
use crate::attractor::{Basins, Bifurcation, LongRun, Rarity};
use crate::chain::{Failure, Task};
use crate::check::Check;
use crate::landscape::Test;
use crate::margins::ComparedMargins;
use crate::proof::ProofAttempt;
use crate::score::{ColourCounts, Score, Settings};
use crate::training::Training;

/// All that is known of one setup.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Certificate {
    /// Always 1.
    pub format: u32,
    /// The version of optgauntlet that made it.
    pub version: String,
    /// The setup's name.
    pub optimizer: String,
    /// The setup's identity, by which a later certificate can tell that it has not changed.
    pub identity: String,
    /// What else the results depend on, such as the number format.
    pub facts: IndexMap<String, String>,
    /// How runs were made and judged.
    pub settings: Settings,
    /// The suite's name.
    pub suite: String,
    /// Whether it was interrupted. No gate accepts such a certificate, nor takes it as a baseline.
    pub partial: bool,
    /// If so, the analyses that had not ended.
    pub unfinished: Vec<String>,
    /// What was left out or cut down, and why.
    pub notes: Vec<String>,
    /// Whether its code is right, unless that was left out.
    pub check: Option<Check>,
    /// How it trains networks, unless that was left out.
    pub training: Option<Training>,
    /// How much it can take beside the yardstick, unless that was left out.
    #[serde(flatten, serialize_with = "margins::write")]
    #[schemars(with = "margins::Written")]
    pub margins: Option<ComparedMargins>,
    /// How many of the suite's tests have each colour.
    #[schemars(with = "IndexMap<crate::Colour, usize>")]
    pub colours: ColourCounts,
    /// The median over the scorable tests of their median scores.
    pub median_score: Option<f64>,
    /// The verdicts on relays, by pool.
    pub pools: IndexMap<String, PoolVerdict>,
    /// The verdicts on loops, by failure.
    pub loops: IndexMap<Failure, Attack>,
    /// The proof of stability on quadratic bowls, if there is one. It does not settle resonance.
    pub stability: Option<ProofAttempt>,
    /// Where long random relays from the first pool end. None if only the extreme pool was attacked.
    pub long_run: Option<LongRun>,
    /// Where runs on `quad_bowl` end, if the state can be read.
    pub basins: Option<Basins>,
    /// How that changes with the learning rate, for a compiled optimizer that has one.
    pub bifurcation: Option<Bifurcation>,
    /// The usual repairs of its failures on unit tests, each attacked afresh.
    pub repairs: Vec<Repair>,
    /// Whether the requirements and the baseline were met, if any were given.
    pub gate: Option<Gate>,
    /// The score on each test of the suite.
    pub scores: Vec<Score>,
    #[serde(skip)]
    pub(crate) evidence: Vec<Evidence>,
    #[serde(skip)]
    pub(crate) weakest_curves: Vec<Vec<[f64; 2]>>,
    /// Whether its training was all on the user's networks, so that its rates are the ones to use.
    #[serde(skip)]
    pub(crate) trains_own_networks: bool,
}

/// How a setup fares on one pool.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PoolVerdict {
    /// What was shown, by `relay` and by the tests alone. `relay` has its scope.
    #[serde(flatten, serialize_with = "verdict::write_both")]
    #[schemars(with = "verdict::WithStanding")]
    pub standing: Standing,
    /// The search for divergence. On the extreme pool and on networks, the first of its searches
    /// that found anything.
    pub relay: Attack,
    /// How often random relays diverge, where that is too seldom for `relay` to have counted.
    pub rarity: Option<Rarity>,
    /// The searches for other failures.
    pub others: IndexMap<Failure, Attack>,
    /// The attempt to prove that no relay diverges, which is made if the search finds none.
    pub proof: Option<ProofAttempt>,
}

impl PoolVerdict {
    fn new(relay: Attack) -> Self {
        Self {
            standing: relay.pool_standing(),
            relay,
            rarity: None,
            others: IndexMap::new(),
            proof: None,
        }
    }

    /// The first search stands for the pool. There must be one.
    fn of_all(mut attacks: Vec<Attack>) -> Self {
        let first = Self::new(attacks.remove(0));
        Self { others: attacks.into_iter().map(|other| (other.failure, other)).collect(), ..first }
    }

    fn set_proved(&mut self) {
        self.relay.conclude(Standing::Proved);
        self.standing = self.relay.pool_standing();
    }

    /// The tests that diverge without any chain.
    pub(crate) fn fails_alone(&self) -> Vec<&Task> {
        self.relay.lone_failures().collect()
    }

    fn attacks(&self) -> impl Iterator<Item = &Attack> {
        [&self.relay].into_iter().chain(self.others.values())
    }
}

/// Whether these are the facts of an optimizer in Python, whose findings come with scripts.
pub(crate) fn is_in_python(facts: &IndexMap<String, String>) -> bool {
    facts.contains_key("framework")
}

impl Certificate {
    /// Every attempt at a proof, by the name of its pool or as `stability`.
    pub(crate) fn proofs(&self) -> impl Iterator<Item = (&str, &ProofAttempt)> {
        let relays =
            self.pools.iter().filter_map(|(name, pool)| Some((&name[..], pool.proof.as_ref()?)));
        relays.chain(self.stability.iter().map(|attempt| ("stability", attempt)))
    }

    /// The run just past its weakest margin, and the name of its file.
    pub(crate) fn weakest_run(&self) -> Option<(String, &Counterexample)> {
        let weakest = self.margins.as_ref()?.weakest.as_ref()?;
        Some((format!("margin-{}", weakest.stress), weakest.counterexample.as_ref()?))
    }

    /// Whether a test of any pool diverges without a chain.
    pub(crate) fn diverges_alone(&self) -> bool {
        self.pools.values().any(|pool| !pool.fails_alone().is_empty())
    }

    pub(crate) fn is_in_python(&self) -> bool {
        is_in_python(&self.facts)
    }

    /// Whether its optimizer treats a matrix as a whole, which most unit tests cut down to 1×1.
    pub(crate) fn is_of_matrices(&self) -> bool {
        let fact = |name: &str| self.facts.get(name).map_or("", String::as_str);
        matches!(fact("layout"), "matrix" | "muon") && !fact("batching").starts_with("many runs")
    }

    /// The rate at which networks were attacked, if it is not the setup's own.
    pub(crate) fn other_rate_in_training(&self) -> Option<f64> {
        let training = self.training.as_ref()?;
        training.good_lr().filter(|&rate| Some(rate) != training.own_lr)
    }

    /// The tests of the suite on which some run diverges.
    pub(crate) fn diverging_tests(&self) -> impl Iterator<Item = &Test> {
        self.scores.iter().filter(|score| score.diverges()).map(|score| &score.test)
    }

    /// Every search: the relays pool by pool, and then the loops.
    pub(crate) fn attacks(&self) -> impl Iterator<Item = &Attack> {
        self.pools.values().flat_map(PoolVerdict::attacks).chain(self.loops.values())
    }
}
