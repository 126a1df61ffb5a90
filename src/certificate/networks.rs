//! A certificate's part on networks: how the setup trains, its margins, and what shocks break it.

use super::{CertifyOptions, Draft, PoolVerdict, Stage, margins};
use crate::adversary::AttackOptions;
use crate::chain::Pool;
use crate::network::Network;
use crate::optimizer::Setup;
use crate::score::Gauntlet;
use crate::training::{TrainOptions, Training, at_rate};
use crate::{ComparedMargins, Error, Result};

#[derive(Default)]
pub(super) struct OnNetworks {
    pub training: Option<Training>,
    pub margins: Option<ComparedMargins>,
    pub verdict: Option<PoolVerdict>,
    pub note: Option<String>,
}

pub(super) fn study(
    gauntlet: &Gauntlet,
    setup: &Setup,
    options: &CertifyOptions,
    draft: &Draft,
    attacks: bool,
) -> Result<OnNetworks> {
    let mut found = OnNetworks::default();
    let is_asked_for = !options.networks.is_empty()
        || options.requires("networks")
        || !options.at_least.is_empty();
    match found.train(gauntlet, setup, options, draft) {
        // An optimizer that cannot be given a model's tensors can still be scored and attacked.
        Err(Error::Invalid(why)) if !is_asked_for => {
            let what =
                if found.training.is_some() { "has no margins" } else { "trained no network" };
            found.note = Some(format!("It {what}: {why}."));
        }
        trained => trained?,
    }
    if attacks && (found.training.is_some() || found.note.is_none()) {
        let verdict = shock(gauntlet, setup, options, found.training.as_ref())?;
        verdict.attacks().for_each(|attack| draft.record_search(attack));
        found.verdict = Some(verdict);
    }
    Ok(found)
}

impl OnNetworks {
    fn train(
        &mut self,
        gauntlet: &Gauntlet,
        setup: &Setup,
        options: &CertifyOptions,
        draft: &Draft,
    ) -> Result<()> {
        let (pace, given) = (setup.abilities().pace, &options.networks);
        let (networks, seeds) = match options.is_brief(pace) {
            true => (attacked(setup, options)?, 1),
            false => (given.clone(), pace.on_networks(given).certified_seeds),
        };
        let thrifty = TrainOptions {
            networks,
            seeds: Some(seeds),
            is_thrifty: true,
            ..TrainOptions::default()
        };
        self.training = options.training.then(|| gauntlet.train(setup, &thrifty)).transpose()?;
        draft.record(Stage::Training, |so_far| so_far.training.clone_from(&self.training));
        self.margins = margins::measure(gauntlet, setup, options)?;
        draft.record(Stage::Margins, |so_far| so_far.margins.clone_from(&self.margins));
        Ok(())
    }
}

fn attacked(setup: &Setup, options: &CertifyOptions) -> Result<Vec<Network>> {
    let usual = setup.abilities().pace.budgets().networks.certified_networks;
    match &options.networks[..] {
        [] => usual.iter().map(|name| Network::named(name)).collect(),
        given => Ok(given.to_vec()),
    }
}

fn shock(
    gauntlet: &Gauntlet,
    setup: &Setup,
    options: &CertifyOptions,
    training: Option<&Training>,
) -> Result<PoolVerdict> {
    let budget = setup.abilities().pace.on_networks(&options.networks);
    let pool = Pool::of_networks(&attacked(setup, options)?)?;
    let setup = at_rate(setup, training.and_then(Training::good_lr))?;
    // Sizes that suit unit tests would take hours here, so they can only lower these.
    let at_most =
        |given: Option<usize>, most: usize| Some(given.map_or(most, |given| given.min(most)));
    let attack = AttackOptions {
        budget: at_most(options.attack.budget, budget.certified_chains),
        max_steps: at_most(options.attack.max_steps, budget.certified_steps),
        needs_harm: true,
        repairs: false,
        ..options.attack.clone()
    };
    attack.announce(&setup, &pool)?;
    Ok(PoolVerdict::of_all(gauntlet.attack_in_every_way(&setup, &pool, &attack)?))
}
