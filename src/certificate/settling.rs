//! A certificate's share of the attractor analyses, which is smaller than their own defaults.

use super::Certificate;
use super::campaign::Campaign;
use crate::Result;
use crate::adversary::Attack;
use crate::attractor::{
    Basins, BasinsOptions, Bifurcation, BifurcationOptions, LongRun, LongRunOptions, Rarity,
    affordable_runs,
};
use crate::budgets::Runs;
use crate::chain::{Failure, Pool};
use crate::landscape::Test;
use crate::optimizer::{Pace, StateAccess};

/// Near its minimum, any smooth loss looks like this test.
const BOWL: &str = "quad_bowl";
/// With this many failures among an attack's random chains, their rate needs no better estimate.
const ENOUGH_FAILURES: u64 = 10;
const FEWEST_RUNS: usize = 8;
const RARITY_EFFORT: f64 = 0.25;
/// A certificate's bifurcation diagram has one in this many of the usual values.
const SPARSER: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Settling {
    pub long_run: Option<LongRun>,
    pub basins: Option<Basins>,
    pub bifurcation: Option<Bifurcation>,
    pub rarity: Option<Rarity>,
}

impl Settling {
    pub fn enter_in(self, certificate: &mut Certificate) {
        (certificate.long_run, certificate.basins) = (self.long_run, self.basins);
        (certificate.bifurcation, certificate.pools[0].rarity) = (self.bifurcation, self.rarity);
    }
}

/// `pool` is the first of those attacked, and `relay` the search for divergence on it.
pub(super) fn study(campaign: &Campaign, pool: &Pool, relay: &Attack) -> Result<Settling> {
    let (gauntlet, setup, abilities) =
        (&campaign.gauntlet, campaign.setup, campaign.setup.abilities());
    let Runs { count: runs, length: links } = campaign.budget.long_run;
    let Runs { count: starts, length: steps } = campaign.budget.basins;
    let share = campaign.options.share(abilities.pace);
    let [runs, starts] =
        [runs, starts].map(|usual| ((usual as f64 * share) as usize).max(usual.min(FEWEST_RUNS)));
    let dims = LongRunOptions::default().dims_in(pool)?;
    let links = (links / dims).max(16);
    let options =
        LongRunOptions { runs: Some(affordable_runs(setup, runs)), links: Some(links), dims: None };
    let long_run = Some(gauntlet.long_run(setup, pool, &options)?);
    let mut settling = Settling { long_run, ..Settling::default() };

    if abilities.state != StateAccess::Hidden {
        let runs = |starts, steps| BasinsOptions {
            starts: Some(affordable_runs(setup, starts)),
            steps: Some(steps),
            ..BasinsOptions::default()
        };
        let bowl = Test::named(BOWL)?;
        settling.basins = Some(gauntlet.basins(setup, &bowl, &runs(starts, steps))?);
        let mut options = BifurcationOptions { runs: runs(1, 1 << 15), ..Default::default() };
        if let (Pace::Native, Ok(values)) = (abilities.pace, options.grid(setup)) {
            options.values = values.into_iter().step_by(SPARSER).collect();
            settling.bifurcation = Some(gauntlet.bifurcation(setup, &bowl, &options)?);
        }
    }

    let is_rare = relay.random_failures.is_some_and(|rate| rate.count < ENOUGH_FAILURES);
    if relay.is_refuted() && is_rare && abilities.pace == Pace::Native && dims == 1 {
        let options = campaign.options_for(pool, Failure::Divergence, RARITY_EFFORT);
        settling.rarity = Some(gauntlet.rarity(setup, pool, &options)?);
    }
    Ok(settling)
}
