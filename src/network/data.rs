//! The data of the built-in networks. `data/README.md` gives its sources.

use std::sync::LazyLock;

use super::matrix::Matrix;

const DIGITS: &[u8] = include_bytes!("data/digits.bin");
const TUMOURS: &[u8] = include_bytes!("data/tumours.bin");
const TEXT: &[u8] = include_bytes!("data/text.txt");

/// A data file of the built-in networks, for scripts that must stand alone.
#[doc(hidden)]
pub fn network_data(file: &str) -> Option<&'static [u8]> {
    let files = [("digits.bin", DIGITS), ("tumours.bin", TUMOURS), ("text.txt", TEXT)];
    files.into_iter().find_map(|(name, bytes)| (name == file).then_some(bytes))
}

/// Two equal parts of training examples come first, and then the held-out ones.
pub(super) struct Split {
    pub part: usize,
    pub held_out: usize,
    /// How far apart the held-out examples lie.
    pub stride: usize,
}

pub(super) mod digits {
    use super::{DIGITS, Matrix, Split};

    pub const SPLIT: Split = Split { part: 750, held_out: 256, stride: 1 };
    pub const SIDE: usize = 8;
    pub const PIXELS: usize = SIDE * SIDE;

    fn row(example: usize) -> &'static [u8; PIXELS + 1] {
        &DIGITS.as_chunks().0[example]
    }

    /// A row for each example, with a mean near 0 and a variance near 1.
    pub fn images(examples: &[usize]) -> Matrix {
        let pixels = |example: usize| row(examples[example]);
        Matrix::by_rows(examples.len(), PIXELS, pixels, |&pixel| (f64::from(pixel) - 5.0) * 0.15625)
    }

    pub fn label(example: usize) -> usize {
        row(example)[PIXELS].into()
    }
}

pub(super) mod tumours {
    use super::{LazyLock, Matrix, Split, TUMOURS};

    pub const SPLIT: Split = Split { part: 180, held_out: 64, stride: 1 };
    pub const INPUTS: usize = 32;
    pub const EXAMPLES: usize = 2 * SPLIT.part + SPLIT.held_out;

    static NUMBERS: LazyLock<Vec<f64>> = LazyLock::new(|| {
        TUMOURS.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect()
    });

    /// A row for each example.
    pub fn inputs(examples: &[usize]) -> Matrix {
        let row = |example: usize| &NUMBERS[examples[example] * INPUTS..];
        Matrix::by_rows(examples.len(), INPUTS, row, |&number| number)
    }

    /// The weights that give the targets.
    pub fn optimum() -> &'static [f64] {
        &NUMBERS[EXAMPLES * INPUTS..]
    }
}

/// An example is the place where a passage begins.
pub(super) mod text {
    use std::ops::Range;

    use super::{Split, TEXT};

    pub const SPLIT: Split = Split { part: 48_000, held_out: 128, stride: 64 };
    /// Letters are tokens 0 to 25, and these follow.
    const SIGNS: &[u8] = b" ,.'?!";
    pub const TOKENS: usize = 26 + SIGNS.len();

    /// One for each position and passage.
    pub fn tokens(passages: &[usize], positions: Range<usize>) -> Vec<usize> {
        itertools::iproduct!(positions, passages).map(|(at, start)| token(start + at)).collect()
    }

    fn token(place: usize) -> usize {
        match TEXT[place] {
            letter @ b'a'..=b'z' => (letter - b'a').into(),
            sign => 26 + SIGNS.iter().position(|&known| known == sign).unwrap_or(0),
        }
    }
}
