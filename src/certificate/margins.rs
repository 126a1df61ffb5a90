//! A certificate's margins: which are measured, and how they are written.

use indexmap::IndexMap;
use itertools::{Itertools, chain};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::CertifyOptions;
use crate::optimizer::{Pace, Setup};
use crate::score::Gauntlet;
use crate::{ComparedMargins, Margin, MarginOptions, Result, Stress, to_json};

impl CertifyOptions {
    /// The stresses that a gate needs, and unless the certificate is brief, the usual ones.
    pub(super) fn stresses(&self, setup: &Setup) -> Vec<Stress> {
        let abilities = setup.abilities();
        let usual = abilities.pace.budgets().certificate.stresses;
        let usual = usual.iter().filter(|_| !self.is_brief(abilities.pace));
        let compared = self.baseline.iter().flat_map(|old| old.margins.keys());
        let unasked = chain!(usual, compared).filter(|&&stress| {
            self.training && !(stress == Stress::ColdStart && abilities.scheduled)
        });
        unasked.chain(self.at_least.keys()).copied().unique().collect()
    }

    fn keeps_rate_of(&self, setup: &Setup) -> bool {
        let is_own = self.networks.first().is_some_and(|network| !network.is_built_in());
        is_own && self.given_rates.contains(&setup.identity())
    }
}

pub(super) fn measure(
    gauntlet: &Gauntlet,
    setup: &Setup,
    options: &CertifyOptions,
) -> Result<Option<ComparedMargins>> {
    let is_heavy = setup.abilities().pace == Pace::Heavy;
    let options = MarginOptions {
        stresses: options.stresses(setup),
        network: options.networks.first().cloned(),
        keeps_rate: options.keeps_rate_of(setup),
        against: options.against.clone(),
        against_keeps_rate: options.against.as_ref().is_some_and(|own| options.keeps_rate_of(own)),
        explains: true,
        repairs: options.repairs && !is_heavy,
        ..MarginOptions::default()
    };
    (!options.stresses.is_empty()).then(|| gauntlet.margins(setup, &options)).transpose()
}

/// The margins as they stand in a certificate's JSON.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Written {
    /// How much it can take, by stress. Empty if they were left out, or it does not train.
    margins: IndexMap<Stress, Margin>,
    /// Where its margin is clearly above the yardstick's.
    strengths: Vec<Stress>,
    /// Where it is clearly below.
    weaknesses: Vec<Stress>,
    /// The rest of what the command `margins` gives. None if they were left out.
    #[schemars(with = "Option<ComparedMargins>")]
    under_stress: Option<serde_json::Value>,
}

pub(super) fn write<S: Serializer>(
    measured: &Option<ComparedMargins>,
    out: S,
) -> Result<S::Ok, S::Error> {
    let written = measured.as_ref().map(|all| {
        let mut rest = to_json(all);
        if let Some(fields) = rest.as_object_mut() {
            fields.retain(|name, _| !["margins", "strengths", "weaknesses"].contains(&&name[..]));
        }
        Written {
            margins: all.own.margins.clone(),
            strengths: all.strengths.clone(),
            weaknesses: all.weaknesses.clone(),
            under_stress: Some(rest),
        }
    });
    written.unwrap_or_default().serialize(out)
}
