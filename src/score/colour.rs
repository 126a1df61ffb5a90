//! The six colours that sum up a setup's runs on one test.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Settings;

/// A score at or below which a run has made no progress to speak of.
const NO_PROGRESS: f64 = 0.1;

/// How a setup did on a test. The first that fits applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Colour {
    /// Every run diverges.
    Red,
    /// Some run diverges.
    Violet,
    /// The median score is at most 0.1.
    Orange,
    /// A quarter or more of the runs score below 0.1.
    Yellow,
    /// The median score is over 2.
    Blue,
    /// None of the above.
    Green,
}

impl Colour {
    /// From worst to best.
    pub const ALL: [Self; 6] =
        [Self::Red, Self::Violet, Self::Orange, Self::Yellow, Self::Green, Self::Blue];

    pub(crate) fn of(scores: &[f64], median: f64, settings: &Settings) -> Self {
        let diverged = scores.iter().filter(|&&score| settings.diverges(score)).count();
        let slow = scores.iter().filter(|&&score| score < NO_PROGRESS).count();
        match diverged {
            all if all == scores.len() => Self::Red,
            1.. => Self::Violet,
            0 if median <= NO_PROGRESS => Self::Orange,
            0 if 4 * slow >= scores.len() => Self::Yellow,
            0 if median > 2.0 => Self::Blue,
            0 => Self::Green,
        }
    }

    /// Whether any run diverged.
    pub(crate) fn diverges(self) -> bool {
        matches!(self, Self::Red | Self::Violet)
    }

    pub(crate) fn name(self) -> &'static str {
        ["red", "violet", "orange", "yellow", "blue", "green"][self as usize]
    }

    pub(crate) fn meaning(self) -> &'static str {
        match self {
            Self::Red => "always diverges",
            Self::Violet => "sometimes diverges",
            Self::Orange => "too slow",
            Self::Yellow => "unreliable",
            Self::Green => "acceptable",
            Self::Blue => "beats tuned SGD twice over",
        }
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

/// How many tests have each colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ColourCounts([usize; 6]);

impl ColourCounts {
    /// How many have this colour.
    pub fn of(&self, colour: Colour) -> usize {
        self.0[colour as usize]
    }

    /// How many have any colour.
    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }
}

impl Extend<Colour> for ColourCounts {
    fn extend<I: IntoIterator<Item = Colour>>(&mut self, colours: I) {
        colours.into_iter().for_each(|colour| self.0[colour as usize] += 1);
    }
}

impl FromIterator<Colour> for ColourCounts {
    fn from_iter<I: IntoIterator<Item = Colour>>(colours: I) -> Self {
        let mut counts = Self::default();
        counts.extend(colours);
        counts
    }
}

impl Serialize for ColourCounts {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(Colour::ALL.map(|colour| (colour, self.of(colour))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::statistics::median_of;

    #[test]
    fn the_first_row_that_fits_gives_the_colour() {
        let colour =
            |scores: [f64; 4]| Colour::of(&scores, median_of(scores), &Settings::default());
        assert_eq!(colour([-0.2, -1.0, f64::NEG_INFINITY, -5.0]), Colour::Red);
        assert_eq!(colour([-0.2, 3.0, 3.0, 3.0]), Colour::Violet);
        assert_eq!(colour([-0.1, 0.1, 0.1, 3.0]), Colour::Orange);
        assert_eq!(colour([0.09, 3.0, 3.0, 3.0]), Colour::Yellow);
        assert_eq!(colour([0.1, 3.0, 3.0, 3.0]), Colour::Blue);
        assert_eq!(colour([0.1, 2.0, 2.0, 3.0]), Colour::Green);
    }

    #[test]
    fn at_minus_infinity_only_blow_ups_diverge() {
        let settings = Settings { diverged_below: f64::NEG_INFINITY, ..Settings::default() };
        assert_eq!(Colour::of(&[-1e9], -1e9, &settings), Colour::Orange);
        assert_eq!(Colour::of(&[f64::NEG_INFINITY], f64::NEG_INFINITY, &settings), Colour::Red);
    }
}
