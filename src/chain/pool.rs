//! The sets of tests that the adversary may use.

use std::collections::HashSet;

use itertools::{Itertools, iproduct};

use crate::engine::LOSS_LIMIT;
use crate::error::ensure;
use crate::landscape::{Drift, Noise, NoiseKind, Piece, Recipe, Shapes, Suite, Test};
use crate::numeric::text::power_of_ten;
use crate::score::{Gauntlet, Settings};
use crate::{Error, Result};

pub(crate) const EXTREME_STEPS: usize = 10_000;
const EXTREME_DECADES: i32 = 30;
const MILD_SLOPE: f64 = 10.0;
const HIGH_SIGMA: f64 = 10.0;

/// The tests that the adversary may use, each also mirrored.
#[derive(Clone, Debug)]
pub struct Pool {
    name: String,
    tests: Vec<Test>,
    extreme: bool,
}

impl Pool {
    pub(crate) const NAMES: [&str; 4] = ["mild", "noisy", "full", "extreme"];

    /// What results call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its tests, without their mirrors.
    pub fn tests(&self) -> &[Test] {
        &self.tests
    }

    pub(crate) fn is_extreme(&self) -> bool {
        self.extreme
    }

    /// The standard name that `name` spells.
    pub(crate) fn standard_name(name: &str) -> Result<&'static str> {
        let known = Self::NAMES.into_iter().find(|known| name.trim().eq_ignore_ascii_case(known));
        known.ok_or_else(|| Error::unknown("pool", name, Self::NAMES))
    }
}

impl Gauntlet {
    /// The pool `mild`, `noisy`, `full` or `extreme`. All but the last are drawn from `suite`.
    pub fn pool(&self, name: &str, suite: &Suite) -> Result<Pool> {
        self.pool_among(name, suite.tests())
    }

    pub(crate) fn pool_among(&self, name: &str, tests: Vec<Test>) -> Result<Pool> {
        let name = Pool::standard_name(name)?;
        let tests = match name {
            "extreme" => {
                return Ok(Pool { name: name.to_owned(), tests: extreme_tests()?, extreme: true });
            }
            "mild" => self.mild(tests)?,
            "noisy" => {
                let gentle = tests.into_iter().filter(has_gentle_noise).collect_vec();
                let twins = gentle.iter().map(Test::noiseless).collect_vec();
                let mild =
                    self.mild(twins.iter().unique_by(|twin| twin.name()).cloned().collect())?;
                let mild: HashSet<&str> = mild.iter().map(Test::name).collect();
                gentle
                    .into_iter()
                    .zip(&twins)
                    .filter(|(_, twin)| mild.contains(twin.name()))
                    .map(|(test, _)| test)
                    .collect()
            }
            _ => tests,
        };
        self.pool_of(name, &tests)
    }

    /// A pool of your own, which holds the scorable ones of `tests`.
    pub fn pool_of(&self, name: &str, tests: &[Test]) -> Result<Pool> {
        ensure!(
            Pool::standard_name(name).ok() != Some("extreme"),
            "`extreme` names a built-in pool; choose another name"
        );
        let references = self.with_settings(Settings::default())?.references(tests)?;
        let scorable =
            tests.iter().zip(references).filter(|(_, reference)| reference.is_scorable());
        let tests = scorable
            .map(|(test, _)| test.unmirrored())
            .unique_by(|test| test.identity().to_owned())
            .collect();
        Ok(Pool { name: name.to_owned(), tests, extreme: false })
    }

    fn mild(&self, mut tests: Vec<Test>) -> Result<Vec<Test>> {
        tests.retain(|test| !test.is_random() && has_mild_slopes(test));
        let references = self.with_settings(Settings::default())?.references(&tests)?;
        let bounded = tests
            .into_iter()
            .zip(references)
            .filter(|(_, reference)| reference.is_scorable() && reference.progress < LOSS_LIMIT);
        Ok(bounded.map(|(test, _)| test).collect())
    }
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

fn has_gentle_noise(test: &Test) -> bool {
    let gentle = |noise: &Noise| noise.kind != NoiseKind::CauchyAdd && noise.level < HIGH_SIGMA;
    test.dims() == 1
        && test.recipe().drift == Drift::None
        && test.recipe().noises.iter().all(gentle)
}

/// Slopes from the mildest to the most extreme: 1, 0, and then outwards by decades.
fn extreme_slopes() -> impl Iterator<Item = f64> + Clone {
    let outwards = (1..=EXTREME_DECADES).flat_map(|decade| [-decade, decade]);
    [-1.0, 0.0].into_iter().chain(outwards.map(|decade| -power_of_ten(decade)))
}

fn extreme_tests() -> Result<Vec<Test>> {
    let pairs = iproduct!(extreme_slopes(), [Piece::Line, Piece::QuadBowl]);
    let distinct = pairs.filter(|&(slope, piece)| slope != 0.0 || piece == Piece::Line);
    let test = |(slope, piece)| {
        Test::of_recipe(
            Recipe { scales: vec![slope], ..Recipe::plain(Shapes::Pieces(vec![vec![piece]])) },
            None,
        )
    };
    distinct.map(test).collect()
}

/// A test of the extreme pool at each milder scale, the mildest first.
pub(crate) fn milder_than(test: &Test) -> Result<Vec<Test>> {
    let milder = extreme_slopes().take_while(|&slope| slope != test.recipe().scales[0]);
    milder
        .map(|slope| Test::of_recipe(Recipe { scales: vec![slope], ..test.recipe().clone() }, None))
        .collect()
}
