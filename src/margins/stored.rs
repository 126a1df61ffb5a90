//! The default yardstick's margins, which would double the time of every run. A test remakes them.

use super::{MarginOptions, Margins};
use crate::score::{Gauntlet, Settings};
use crate::{Result, json};

/// None unless the options ask for just what was stored.
pub(super) fn yardstick(gauntlet: &Gauntlet, options: &MarginOptions) -> Result<Option<Margins>> {
    let mut stored: Margins = json::from_text(include_str!("stored.json"))?;
    let MarginOptions { stresses, network, seeds, against, against_keeps_rate, .. } = options;
    stored.margins.retain(|stress, _| stresses.is_empty() || stresses.contains(stress));
    let applies = against.is_none()
        && !against_keeps_rate
        && network.as_ref().is_none_or(|own| own.is_built_in() && own.name() == stored.network)
        && seeds.is_none_or(|seeds| seeds == stored.seeds)
        && gauntlet.settings().seed == Settings::default().seed;
    Ok(applies.then_some(stored))
}
