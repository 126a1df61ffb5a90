//! The six colours as pixels. `templates/style.css` has the same values, and lighter ones for the
//! colour-blind palette on a dark page.

use crate::Colour;

/// Which hues stand for the six colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Palette {
    /// The paper's
    #[default]
    Paper,
    /// Told apart by lightness, and by blue against orange
    ColourBlind,
}

impl Palette {
    pub fn rgb(self, colour: Colour) -> [u8; 3] {
        let (paper, colour_blind): (u32, u32) = match colour {
            Colour::Red => (0xd7302a, 0x4a1500),
            Colour::Violet => (0x9551b8, 0xb5480f),
            Colour::Orange => (0xf59b3c, 0xf0b060),
            Colour::Yellow => (0xf5e050, 0xfaf3c0),
            Colour::Green => (0x46a758, 0x7fb8de),
            Colour::Blue => (0x2563d9, 0x17479e),
        };
        let [_, rgb @ ..] = if self == Self::Paper { paper } else { colour_blind }.to_be_bytes();
        rgb
    }

    pub fn hex(self, colour: Colour) -> String {
        let [red, green, blue] = self.rgb(colour);
        format!("#{red:02x}{green:02x}{blue:02x}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_and_pictures_have_the_same_colours() {
        let stylesheet = include_str!("templates/style.css");
        for (palette, colour) in
            itertools::iproduct!([Palette::Paper, Palette::ColourBlind], Colour::ALL)
        {
            assert!(stylesheet.contains(&format!("--{colour}: {};", palette.hex(colour))));
        }
    }
}
