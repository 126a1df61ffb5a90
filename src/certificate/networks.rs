//! A certificate's part on networks: how the setup trains, and what shocks break it there.

use super::{CertifyOptions, Draft, PoolVerdict, Stage};
use crate::adversary::AttackOptions;
use crate::chain::Pool;
use crate::network::Network;
use crate::optimizer::Setup;
use crate::score::Gauntlet;
use crate::training::{TrainOptions, Training, at_rate};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct OnNetworks {
    pub training: Option<Training>,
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
    let (pace, given) = (setup.abilities().pace, &options.networks);
    let (networks, seeds) = match options.is_brief(pace) {
        true => (attacked(setup, options)?, 1),
        false => (given.clone(), pace.on_networks(given).certified_seeds),
    };
    let to_train =
        TrainOptions { networks, seeds: Some(seeds), is_thrifty: true, ..TrainOptions::default() };
    let training = match options.training.then(|| gauntlet.train(setup, &to_train)).transpose() {
        // An optimizer that cannot be given a model's tensors can still be scored and attacked.
        Err(Error::Invalid(why))
            if options.networks.is_empty() && !options.requires("networks") =>
        {
            let note = Some(format!("It trained no network: {why}."));
            return Ok(OnNetworks { note, ..OnNetworks::default() });
        }
        trained => trained?,
    };
    draft.record(Stage::Training, |so_far| so_far.training.clone_from(&training));
    let verdict =
        attacks.then(|| shock(gauntlet, setup, options, training.as_ref())).transpose()?;
    verdict.iter().flat_map(PoolVerdict::attacks).for_each(|attack| draft.record_search(attack));
    Ok(OnNetworks { training, verdict, note: None })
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
    let rate = training.and_then(Training::good_lr);
    let setup = at_rate(setup, rate)?;
    // Sizes that suit unit tests would take hours here, so they can only lower these.
    let at_most =
        |given: Option<usize>, most: usize| Some(given.map_or(most, |given| given.min(most)));
    let attack = AttackOptions {
        budget: at_most(options.attack.budget, budget.certified_chains),
        max_steps: at_most(options.attack.max_steps, budget.certified_steps),
        needs_harm: true,
        repairs: options.repairs,
        lower_rate: training.zip(rate).and_then(|(training, rate)| training.lower_than(rate)),
        ..options.attack.clone()
    };
    attack.announce(&setup, &pool)?;
    let mut attacks = gauntlet.attack_in_every_way(&setup, &pool, &attack)?;
    if attacks.iter().any(|each| !each.findings.is_empty()) {
        // In training, two optimizers take like steps when each has a good rate.
        let (yardstick, networks) = (options.yardstick()?, pool.networks().to_vec());
        let best = match (training, &options.against) {
            (Some(training), None) => training.adamw.best_lr,
            _ => {
                let thrifty = TrainOptions {
                    networks,
                    seeds: Some(1),
                    is_thrifty: true,
                    ..TrainOptions::default()
                };
                gauntlet.train(&yardstick, &thrifty)?.best_lr
            }
        };
        let yardstick = at_rate(&yardstick, best)?;
        attacks
            .iter_mut()
            .try_for_each(|each| gauntlet.triage(each, &yardstick, &pool, &attack))?;
    }
    Ok(PoolVerdict::of_all(attacks))
}
