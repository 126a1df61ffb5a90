//! Finds the dose at which a disturbance first costs a run too much.
//!
//! Doses climb from the least, since an optimizer that sees through a huge one may still fall to a
//! smaller. Every dose is run on all seeds, which gives the curve its band.

use itertools::{Itertools, chain};

use super::result::{Margin, MarginPoint};
use super::stress::Disturbance;
use super::trainer::Trainer;
use crate::Result;
use crate::chain::course::LEAST_KEPT;
use crate::numeric::statistics::median_of;
use crate::numeric::text::rounded;

const RATE_DOSES: [f64; 6] = [3.0, 10.0, 30.0, 100.0, 300.0, 1e3];
const LOSS_DOSES: [f64; 6] = [10.0, 100.0, 1e3, 1e4, 1e5, 1e6];
/// The gap in which the share drops is halved until its doses are at most this far apart.
const WIDEST_RATIO: f64 = 3.2;
/// And on, down to the narrowest, while it drops by more than this, which would spoil interpolating.
const STEEP: f64 = 0.15;
const NARROWEST_RATIO: f64 = 1.4;

/// A dose, and the share that each seed keeps.
type Rung = (f64, Vec<f64>);
/// The doses below where a climb begins, and those from there on.
type Ladder<'a> = (&'a [f64], &'a [f64]);

/// One seed's margin.
#[derive(Clone, Copy)]
struct Crossing {
    dose: f64,
    at_least: bool,
    at_most: bool,
}

pub(super) fn margin(trainer: &Trainer, disturbance: &Disturbance) -> Result<Margin> {
    margin_on(trainer, disturbance, (&[], ladder(disturbance)))
}

/// Begins at the dose just past another setup's margin, and tries lower ones only if that does harm.
pub(super) fn margin_near(
    trainer: &Trainer,
    disturbance: &Disturbance,
    other: &Margin,
) -> Result<Margin> {
    let first = other.dose_past().unwrap_or(other.dose);
    let lower = other.curve.iter().map(|point| point.dose).filter(|&dose| dose < first);
    let higher = ladder(disturbance).iter().copied().filter(|&dose| dose > first);
    let [lower, higher] = [lower.collect_vec(), chain!([first], higher).collect()]
        .map(|doses| doses.into_iter().filter(|&dose| dose > 1.0).collect_vec());
    margin_on(trainer, disturbance, (&lower, &higher))
}

fn ladder(disturbance: &Disturbance) -> &'static [f64] {
    if let Disturbance::Rate { .. } = disturbance { &RATE_DOSES } else { &LOSS_DOSES }
}

fn margin_on(trainer: &Trainer, disturbance: &Disturbance, ladder: Ladder) -> Result<Margin> {
    let rung = |dose| Ok((dose, trainer.each_seed(|seed| trainer.kept(disturbance, dose, seed))?));
    let mut rungs = climbed(ladder, rung)?;
    // At a dose of 1, only a cold start differs from the undisturbed run.
    rungs.drain(..usize::from(!disturbance.is_cold()));

    let crossings = (0..trainer.seeds).map(|seed| crossing(&rungs, seed));
    let crossings = crossings.sorted_by(|a, b| a.dose.total_cmp(&b.dose)).collect_vec();
    let Crossing { dose, at_least, at_most } = crossings[(crossings.len() - 1) / 2];
    Ok(Margin {
        dose,
        low: crossings[0].dose,
        high: crossings[crossings.len() - 1].dose,
        at_least,
        at_most,
        curve: rungs.iter().map(point).collect(),
    })
}

/// From a dose of 1 until every seed has dropped, and then between the doses where each did.
fn climbed((lower, higher): Ladder, rung: impl Fn(f64) -> Result<Rung>) -> Result<Vec<Rung>> {
    let mut rungs = vec![rung(1.0)?];
    let seeds = 0..rungs[0].1.len();
    for &dose in higher {
        if seeds.clone().any(|seed| first_drop(&rungs, seed).is_none()) {
            rungs.push(rung(dose)?);
        }
    }
    for &dose in lower.iter().rev() {
        if seeds.clone().any(|seed| first_drop(&rungs, seed) == Some(1)) {
            rungs.insert(1, rung(dose)?);
        }
    }
    while let Some(at) = seeds.clone().find_map(|seed| coarse_gap(&rungs, seed)) {
        rungs.insert(at, rung(rounded((rungs[at - 1].0 * rungs[at].0).sqrt(), 3))?);
    }
    Ok(rungs)
}

fn first_drop(rungs: &[Rung], seed: usize) -> Option<usize> {
    rungs.iter().position(|(_, kept)| kept[seed] < LEAST_KEPT)
}

/// Where a seed needs one more dose.
fn coarse_gap(rungs: &[Rung], seed: usize) -> Option<usize> {
    let at = first_drop(rungs, seed).filter(|&at| at > 0)?;
    let ((low, before), (high, after)) = (&rungs[at - 1], &rungs[at]);
    let needs_care = at == 1 || before[seed] - after[seed] > STEEP;
    (high / low > if needs_care { NARROWEST_RATIO } else { WIDEST_RATIO }).then_some(at)
}

fn crossing(rungs: &[Rung], seed: usize) -> Crossing {
    let drop = first_drop(rungs, seed);
    let dose = match drop {
        None => rungs[rungs.len() - 1].0,
        Some(0) => rungs[0].0,
        Some(at) => {
            let ((low, before), (high, after)) = (&rungs[at - 1], &rungs[at]);
            let share = (before[seed] - LEAST_KEPT) / (before[seed] - after[seed]);
            rounded(low * libm::pow(high / low, share), 3)
        }
    };
    Crossing { dose, at_least: drop.is_none(), at_most: drop == Some(0) }
}

fn point((dose, kept): &Rung) -> MarginPoint {
    let (low, high) = kept.iter().copied().minmax().into_option().unwrap_or_default();
    MarginPoint { dose: *dose, kept: median_of(kept.clone()), low, high }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(kept: impl Fn(f64) -> f64) -> Crossing {
        let rungs = climbed((&[], &LOSS_DOSES), |dose| Ok((dose, vec![kept(dose)]))).unwrap();
        crossing(&rungs[1..], 0)
    }

    #[test]
    fn a_slope_is_interpolated_and_a_cliff_is_closed_in_on() {
        assert_eq!(found(|dose| 1.0 - 0.1 * dose.ln() / 60_f64.ln()).dose, 60.0);
        let cliff = found(|dose| f64::from(dose < 700.0)).dose;
        assert!((700.0 / NARROWEST_RATIO..700.0).contains(&cliff), "{cliff}");
    }

    #[test]
    fn the_first_drop_counts_though_larger_doses_do_no_harm() {
        let gap = found(|dose| f64::from(!(50.0..500.0).contains(&dose)));
        assert!(gap.dose < 50.0 && !gap.at_least);
    }

    #[test]
    fn a_climb_that_begins_too_high_goes_down_until_a_dose_holds() {
        let tried = |limit: f64| {
            let rung = |dose| Ok((dose, vec![if dose < limit { 0.95 } else { 0.85 }]));
            let rungs = climbed((&[3.0, 9.0, 27.0], &[81.0, 243.0]), rung).unwrap();
            rungs.into_iter().map(|rung| rung.0).collect_vec()
        };
        assert_eq!(tried(100.0), [1.0, 81.0, 243.0]);
        assert_eq!(tried(10.0), [1.0, 9.0, 27.0, 81.0]);
    }

    #[test]
    fn the_ends_are_bounds() {
        let (never, always) = (found(|_| 1.0), found(|dose| f64::from(dose == 1.0)));
        assert!(never.at_least && !never.at_most && never.dose == 1e6);
        assert!(always.at_most && !always.at_least && always.dose < NARROWEST_RATIO);
    }
}
