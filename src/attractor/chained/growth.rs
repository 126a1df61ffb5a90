//! Tells a part of the state that grows without bound from a long memory that is still filling.
//!
//! Both grow alike for as long as the relays last. They differ far above the values reached, where
//! a sum goes on growing, a moving average falls back, and a running maximum stands still.

use itertools::Itertools;

use super::walks::{Relays, Walk};
use crate::Result;
use crate::engine::{Episode, run_episodes};
use crate::optimizer::StateAccess;
use crate::score::STANDARD_STEPS;

/// The least and the most that a part is multiplied by, as far as the number format allows.
const FACTORS: [f64; 2] = [10.0, 1e6];
const MOST_RUNS: usize = 8;
const LINKS: u64 = 4;
/// If the state cannot be written, growth counts as unbounded only after this many links.
const LINKS_WITHOUT_WRITING: usize = 1_000;

impl Relays<'_> {
    /// Whether a reading that grew in `walks` of `links` links also grows from far above them.
    pub(super) fn grows_without_bound(
        &self,
        reading: usize,
        walks: &[Walk],
        links: usize,
    ) -> Result<bool> {
        let (setup, abilities) = (&**self.setup, self.setup.abilities());
        // The position is a reading only for an optimizer that reads it, and so may pull it back.
        let Some((_, place)) = self.readings.memory.parts.get(reading) else { return Ok(false) };
        if abilities.state != StateAccess::Writable {
            return Ok(links >= LINKS_WITHOUT_WRITING);
        }
        let lasting = walks.iter().filter(|walk| walk.escape.is_none());
        let reached = lasting.map(|walk| walk.readings_after(links - 1)[reading]);
        let largest = reached.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        // Any further out, and one step's share of the growth would be lost in rounding.
        let visible = 0.1 / (abilities.epsilon * (links * STANDARD_STEPS) as f64);
        let far = largest.abs() * visible.clamp(FACTORS[0], FACTORS[1]);
        // A power of two is written exactly in every number format.
        let far = libm::scalbn(1.0, libm::ilogb(far)).copysign(largest);
        if !far.is_normal() {
            return Ok(false);
        }

        let overwrite = place.clone().map(|index| (index, far)).collect_vec();
        let episode = |run: u64| {
            // Some optimizers have no state to overwrite until they have taken a step.
            let mut legs = self.legs(run, 0..1 + LINKS).collect_vec();
            legs[1].overwrite = &overwrite;
            Episode::fresh(legs)
        };
        let episodes = (0..walks.len().min(MOST_RUNS) as u64).map(episode).collect_vec();
        let config = self.gauntlet.config(setup).with_snapshots(setup, self.dims());
        let outcomes = run_episodes(setup, &episodes, config)?;
        let later = outcomes.iter().flat_map(|outcome| outcome.snapshots.iter().skip(1));
        let ratios = later.flat_map(|at| &at.state[place.clone()]).map(|number| number / far);
        let above = ratios.clone().filter(|&ratio| ratio > 1.0).count();
        let below = ratios.filter(|&ratio| ratio < 1.0).count();
        // A random walk has no bound either, and ends on each side about as often.
        Ok(above > 0 && 3 * above >= below)
    }
}
