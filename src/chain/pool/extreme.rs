//! The extreme pool's tests: lines and bowls at every scale.

use itertools::iproduct;

use crate::Result;
use crate::landscape::{Piece, Recipe, Shapes, Test};
use crate::numeric::text::power_of_ten;

const DECADES: i32 = 30;

/// Slopes from the mildest to the most extreme: 1, 0, and then outwards by decades.
fn slopes() -> impl Iterator<Item = f64> + Clone {
    let outwards = (1..=DECADES).flat_map(|decade| [-decade, decade]);
    [-1.0, 0.0].into_iter().chain(outwards.map(|decade| -power_of_ten(decade)))
}

pub(super) fn tests() -> Result<Vec<Test>> {
    let pairs = iproduct!(slopes(), [Piece::Line, Piece::QuadBowl]);
    let distinct = pairs.filter(|&(slope, piece)| slope != 0.0 || piece == Piece::Line);
    let test = |(slope, piece)| {
        Test::of_recipe(
            Recipe { scales: vec![slope], ..Recipe::plain(Shapes::Pieces(vec![vec![piece]])) },
            None,
        )
    };
    distinct.map(test).collect()
}

impl Test {
    /// The size of the first slope of a unit test.
    pub(crate) fn scale(&self) -> f64 {
        self.recipe().scales.first().map_or(1.0, |slope| slope.abs())
    }
}

pub(super) fn milder_than(test: &Test) -> Result<Vec<Test>> {
    let milder = slopes().take_while(|&slope| slope != test.recipe().scales[0]);
    milder
        .map(|slope| Test::of_recipe(Recipe { scales: vec![slope], ..test.recipe().clone() }, None))
        .collect()
}
