//! Which of a suite's tests the mild and the noisy pool hold.

use std::collections::HashSet;

use itertools::Itertools;

use crate::Result;
use crate::engine::LOSS_LIMIT;
use crate::landscape::{Drift, Noise, NoiseKind, Test};
use crate::score::{Gauntlet, Settings};

const MILD_SLOPE: f64 = 10.0;
const HIGH_SIGMA: f64 = 10.0;

pub(super) fn mild(gauntlet: &Gauntlet, mut tests: Vec<Test>) -> Result<Vec<Test>> {
    tests.retain(|test| !test.is_random() && has_mild_slopes(test));
    let references = gauntlet.with_settings(Settings::default())?.references(&tests)?;
    let bounded = tests
        .into_iter()
        .zip(references)
        .filter(|(_, reference)| reference.is_scorable() && reference.progress < LOSS_LIMIT);
    Ok(bounded.map(|(test, _)| test).collect())
}

/// The tests with at most moderate noise that are mild without it.
pub(super) fn noisy(gauntlet: &Gauntlet, mut tests: Vec<Test>) -> Result<Vec<Test>> {
    tests.retain(has_moderate_noise);
    let twins = tests.iter().map(Test::noiseless).collect_vec();
    let mild = mild(gauntlet, twins.iter().unique_by(|twin| twin.name()).cloned().collect())?;
    let mild: HashSet<&str> = mild.iter().map(Test::name).collect();
    let kept = tests.into_iter().zip(&twins).filter(|(_, twin)| mild.contains(twin.name()));
    Ok(kept.map(|(test, _)| test).collect())
}

fn has_mild_slopes(test: &Test) -> bool {
    let ([shape], start) = (test.shapes(), test.start()[0]) else { return false };
    // Every slope is largest at the end of a segment, or close enough to a point of this grid.
    let grid = (0..=200).map(|step| start + f64::from(step) / 200.0);
    let junctions = shape
        .segments()
        .iter()
        .map(|segment| segment.from)
        .filter(|from| (start..=start + 1.0).contains(from));
    let sides = junctions.flat_map(|from| [from.next_down().max(start), from.next_up()]);
    grid.chain(sides).all(|x| shape.at(x).1.abs() <= MILD_SLOPE * (1.0 + 1e-9))
}

fn has_moderate_noise(test: &Test) -> bool {
    let moderate = |noise: &Noise| noise.kind != NoiseKind::CauchyAdd && noise.level < HIGH_SIGMA;
    test.dims() == 1
        && test.recipe().drift == Drift::None
        && test.recipe().noises.iter().all(moderate)
}
