//! The rate at which a setup's undisturbed runs end lowest.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::trainer::Trainer;
use crate::chain::course::clearly_falls;
use crate::numeric::statistics::mean;
use crate::numeric::text::rounded;
use crate::training::{History, LIKELY_GRID, WIDEST_GRID, grid_rate};
use crate::{Error, Result};

/// An interpolated rate that reaches less than this share of the best fall lies past an edge.
const NEARLY: f64 = 0.98;

/// Climbs the grid of rates on one seed and then on all, and interpolates around the top.
pub(super) fn best_rate(trainer: &Trainer) -> Result<Option<f64>> {
    let own = trainer.setup.value("lr").filter(|&rate| rate > 0.0);
    let own = own.map(|rate| (2.0 * libm::log10(rate)).round() as i32);
    let mut tried = BTreeMap::new();
    let mut top = climb(trainer, 1, LIKELY_GRID.step_by(2).chain(own).collect(), &mut tried)?;
    if !tried[&top].iter().any(clearly_falls) {
        top = climb(trainer, 1, WIDEST_GRID.step_by(2).collect(), &mut tried)?;
    }
    tried.clear();
    let top = climb(trainer, trainer.seeds, vec![top - 1, top, top + 1], &mut tried)?;
    if tried[&top].is_empty() {
        return Ok(trainer.setup.value("lr"));
    }

    let fall = |index| tried.get(&index).map_or(0.0, |runs| merit(runs).max(0.0));
    let [below, best, above] = [top - 1, top, top + 1].map(fall);
    let curvature = 2.0 * best - below - above;
    // The vertex of the parabola through the three, in steps of the grid.
    let offset = if curvature > 0.0 { (above - below) / (2.0 * curvature) } else { 0.0 };
    let between = rounded(grid_rate(top) * libm::exp10(offset / 2.0), 3);
    let runs = at(trainer, between)?.map(|own| own.undisturbed()).transpose()?.unwrap_or_default();
    Ok(Some(if merit(&runs) >= NEARLY * best { between } else { grid_rate(top) }))
}

/// None if the optimizer refuses the rate.
fn at<'a>(trainer: &Trainer<'a>, rate: f64) -> Result<Option<Trainer<'a>>> {
    match trainer.setup.with_value("lr", rate) {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        setup => Ok(setup.ok().map(|setup| trainer.with(setup))),
    }
}

/// The mean fall in loss. A run that blew up counts as none, but ranks below any that did not.
fn merit(runs: &[History]) -> f64 {
    let fall = |run: &History| match run.raised {
        Some(_) => -2.0 * f64::MIN_POSITIVE,
        None => run.last().fall.max(-f64::MIN_POSITIVE),
    };
    if runs.is_empty() { f64::NEG_INFINITY } else { mean(runs.iter().map(fall)) }
}

/// Tries these places on the grid, and then the best one's neighbours until it has both.
fn climb(
    trainer: &Trainer,
    seeds: usize,
    mut places: Vec<i32>,
    tried: &mut BTreeMap<i32, Vec<History>>,
) -> Result<i32> {
    loop {
        let mut jobs = Vec::new();
        for place in places.into_iter().unique() {
            if !tried.contains_key(&place) {
                let own = at(trainer, grid_rate(place))?;
                jobs.extend(itertools::iproduct!([place], own, 0..seeds));
            }
            tried.entry(place).or_default();
        }
        let runs = trainer.each(&jobs, |(_, own, seed)| own.undisturbed_on(*seed))?;
        for ((place, ..), run) in jobs.into_iter().zip(runs) {
            tried.entry(place).or_default().push(run);
        }
        // Of equals, the lowest rate.
        let best = tried.iter().min_by(|a, b| merit(b.1).total_cmp(&merit(a.1)));
        let top = best.map_or(0, |(&place, _)| place);
        places = vec![top - 1, top + 1];
        places.retain(|place| WIDEST_GRID.contains(place) && !tried.contains_key(place));
        if places.is_empty() {
            return Ok(top);
        }
    }
}
