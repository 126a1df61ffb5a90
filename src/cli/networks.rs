//! The option that chooses networks, and the rate at which they are attacked.

use super::Context;
use crate::optimizer::assignments;
use crate::training::at_rate;
use crate::{Network, Pace, Pool, Result, Setup, TrainOptions};

#[derive(clap::Args)]
pub(super) struct NetworkChoice {
    /// least_squares, classifier, autoencoder, transformer, language_model, or in Python the import path of a Network
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    network: Vec<String>,
}

impl NetworkChoice {
    pub fn given(&self, context: &Context) -> Result<Vec<Network>> {
        let own = |name| context.package.map_or(Ok(None), |package| package.network(name));
        let named = self.network.iter();
        named
            .map(|name| Network::named(name).or_else(|unknown| own(name)?.ok_or(unknown)))
            .collect()
    }

    pub fn is_given(&self) -> bool {
        !self.network.is_empty()
    }
}

/// Whether the user chose the rate of the setup that `text` names. A rule's own name always has one.
pub(super) fn names_rate(text: &str, setup: &Setup) -> bool {
    let has_rate = |name: &str| {
        let is_rate =
            |key: &str| ["lr", "learning_rate"].iter().any(|rate| key.eq_ignore_ascii_case(rate));
        assignments(name).is_ok_and(|(_, pairs)| pairs.iter().any(|(key, _)| is_rate(key)))
    };
    has_rate(text) || setup.abilities().pace != Pace::Native && has_rate(&setup.name())
}

/// The setup that `text` names. On networks it gets its best rate, unless `text` gives one.
pub(super) fn to_attack(context: &Context, text: &str, setup: Setup, pool: &Pool) -> Result<Setup> {
    if !pool.rules().trains || names_rate(text, &setup) || setup.value("lr").is_none() {
        return Ok(setup);
    }
    let options = TrainOptions {
        networks: pool.networks().to_vec(),
        is_thrifty: true,
        ..TrainOptions::default()
    };
    let training = context.gauntlet.train(&setup, &options)?;
    at_rate(&setup, training.best_lr.filter(|_| training.good_rates.is_some()))
}
