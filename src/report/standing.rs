//! A standing's word and colour.

use crate::adversary::Standing;
use crate::score::Colour;

impl Standing {
    /// For people. Beside a failure's name, "refuted" would read as its absence.
    pub(crate) fn plain(self) -> &'static str {
        match self {
            Self::Proved => "proved absent",
            Self::Passed => "none found",
            Self::FailsAlone => "found without a chain",
            Self::Refuted => "found",
            Self::NotTried => "not tried",
        }
    }

    /// As JSON has it.
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Passed => "unrefuted",
            Self::FailsAlone => "fails alone",
            Self::Refuted => "refuted",
            Self::NotTried => "not tried",
        }
    }

    pub(super) fn tone(self) -> Option<Colour> {
        match self {
            Self::Proved => Some(Colour::Blue),
            Self::Passed => Some(Colour::Green),
            Self::FailsAlone | Self::Refuted => Some(Colour::Red),
            Self::NotTried => None,
        }
    }
}

/// A clause that names a scope narrower than the default, or nothing.
pub(super) fn narrowed(narrowing: Option<String>) -> String {
    narrowing.map_or(String::new(), |words| format!(", narrowed to {words}"))
}
