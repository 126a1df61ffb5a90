//! How long one huge gradient stays in the state.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::cells::Scale;
use super::walks::Relays;
use crate::engine::{Engine, Episode, Leg};
use crate::landscape::Test;
use crate::numeric::statistics::median_of;
use crate::numeric::text::rounded;
use crate::optimizer::Pace;
use crate::score::STANDARD_STEPS;
use crate::{Error, Result};

/// How many times the pool's median slope the shock is, and then is if that leaves no trace.
const SHOCKS: [f64; 2] = [1e2, 1e4];
/// A reading differs from its twin's when the gap is over this share of its size.
const NOTICEABLE: f64 = 0.1;
/// The state is looked at after steps that lie this share apart.
const LOOKS_APART: usize = 32;

/// What one step on a line far steeper than usual leaves behind.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Shock {
    /// The slope of that line.
    pub gradient: f64,
    /// Steps until the state is within a tenth of that of a twin which was spared the shock, in
    /// half of the pairs. None if it was not within `followed_for`.
    pub steps_to_forget: Option<usize>,
    /// How many steps the pairs were followed for.
    pub followed_for: usize,
    /// The part of the state that remembers longest. None if no part ever does.
    pub remembered_by: Option<String>,
    /// The share of shocked runs that blew up while their twins did not.
    pub blown_up: f64,
}

impl Relays<'_> {
    /// None if the optimizer raises an error, or every pair blows up before the shock.
    pub(super) fn shock(
        &self,
        scales: &[Scale],
        runs: usize,
        links: usize,
    ) -> Result<Option<Shock>> {
        let slope = |(test, _): &(Test, f64)| {
            Ok(test.at(test.start())?.1.into_iter().map(f64::abs).fold(0.0, f64::max))
        };
        let slopes: Vec<f64> = self.tests.iter().map(slope).collect::<Result<_>>()?;
        let usual = median_of(slopes.into_iter().filter(|&slope| slope > 0.0));
        let usual = if usual.is_finite() { rounded(usual, 2).min(1e100) } else { 1.0 };
        // A state that has grown large can hide a small shock, and yet never forget it.
        let mut shock = None;
        for size in SHOCKS {
            shock = self.shock_of([usual, size * usual], scales, runs, links)?;
            if scales.is_empty() || shock.as_ref().is_none_or(|at| at.remembered_by.is_some()) {
                break;
            }
        }
        Ok(shock)
    }

    fn shock_of(
        &self,
        [usual, steep]: [f64; 2],
        scales: &[Scale],
        runs: usize,
        links: usize,
    ) -> Result<Option<Shock>> {
        let abilities = self.setup.abilities();
        let line = |slope: f64| Test::named(&format!("line@{}:scale={:e}", self.dims(), -slope));
        let lines = [line(usual)?, line(steep)?];

        let (before, after) = ((links / 20) as u64, (links / 2) as u64);
        let pairs = if abilities.pace >= Pace::OneByOne { 1 } else { runs / 2 };
        let pairs = pairs.min(abilities.max_lanes).clamp(1, 64) as u64;
        let [calm, shocked] = lines.each_ref().map(|line| {
            let episode = |run: u64| {
                let (early, late) =
                    (self.legs(run, 0..before), self.legs(run, before..before + after));
                Episode::fresh(early.chain([Leg::new(line, 1, (0, 0, 0))]).chain(late).collect())
            };
            (0..pairs).map(episode).collect_vec()
        });
        let episodes = [calm.iter().collect_vec(), shocked.iter().collect_vec()];
        let engine = |episodes| {
            let batch = self.setup.batch(self.dims(), pairs as usize)?;
            Engine::new(batch, episodes, self.gauntlet.config(&**self.setup).unlimited())
        };
        let follow = || {
            let engines = [engine(&episodes[0])?, engine(&episodes[1])?];
            let mut twins = Twins { relays: self, scales, engines, pairs: pairs as usize };
            twins.follow(before as usize, after as usize * STANDARD_STEPS - 1, steep)
        };
        match follow() {
            Err(Error::Raised(_)) => Ok(None),
            shock => shock,
        }
    }
}

/// The calm runs and the shocked ones, on the same links.
struct Twins<'a> {
    relays: &'a Relays<'a>,
    scales: &'a [Scale],
    engines: [Engine<'a>; 2],
    pairs: usize,
}

impl Twins<'_> {
    fn step(&mut self, steps: usize) -> Result<()> {
        (0..steps).try_for_each(|_| self.engines.iter_mut().try_for_each(|e| e.step().map(drop)))
    }

    fn follow(&mut self, links_before: usize, most: usize, gradient: f64) -> Result<Option<Shock>> {
        self.step(links_before * STANDARD_STEPS + 1)?;
        let (mut step, mut forgotten_at, mut remembered_by) = (0, Some(0), None);
        loop {
            match self.remembering()? {
                Some(reading) => (forgotten_at, remembered_by) = (None, Some(reading)),
                None => forgotten_at = forgotten_at.or(Some(step)),
            }
            let for_good = forgotten_at.is_some_and(|at| step > 2 * at + 2 * STANDARD_STEPS);
            if for_good || step == most {
                break;
            }
            let stride = (1 + step / LOOKS_APART).min(most - step);
            self.step(stride)?;
            step += stride;
        }
        let [calm, shocked] = &self.engines;
        let spared = (0..self.pairs).filter(|&lane| calm.stopped_by(lane).is_none()).collect_vec();
        let blown = spared.iter().filter(|&&lane| shocked.stopped_by(lane).is_some()).count();
        Ok((!spared.is_empty()).then(|| Shock {
            gradient,
            steps_to_forget: forgotten_at.filter(|_| 2 * blown <= spared.len()),
            followed_for: step,
            remembered_by: remembered_by.map(|part| self.relays.readings.names().swap_remove(part)),
            blown_up: blown as f64 / spared.len() as f64,
        }))
    }

    fn readings(&mut self, side: usize, lane: usize) -> Result<Vec<f64>> {
        let (engine, readings) = (&mut self.engines[side], &self.relays.readings);
        let state = engine.state(lane, readings.memory.width)?;
        // A shock displaces the parameters for good, which is no memory of the optimizer's.
        Ok(readings.take(&state, &[0.0]))
    }

    /// The first reading that the shock still pushes one way, in value or in size, in half of the
    /// pairs more than the other way. Chaos parts twins too, but in no set direction.
    fn remembering(&mut self) -> Result<Option<usize>> {
        let (mut leads, mut pairs) = (vec![[0_i32; 2]; self.scales.len()], 0);
        for lane in 0..self.pairs {
            if self.engines.iter().any(|engine| engine.stopped_by(lane).is_some()) {
                continue;
            }
            let (calm, shocked) = (self.readings(0, lane)?, self.readings(1, lane)?);
            for (at, [in_value, in_size]) in leads.iter_mut().enumerate() {
                let least = NOTICEABLE * calm[at].abs().max(self.scales[at].typical);
                let side = |gap: f64| i32::from(gap > least) - i32::from(gap < -least);
                *in_value += side(shocked[at] - calm[at]);
                *in_size += side(shocked[at].abs() - calm[at].abs());
            }
            pairs += 1;
        }
        Ok(leads.iter().position(|leads| leads.iter().any(|lead| 2 * lead.abs() > pairs)))
    }
}
