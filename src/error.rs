//! What can go wrong, worded for the person who has to mend it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The result of anything that can meet bad input or a failing optimizer.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an analysis did not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is malformed or out of range.
    #[error("{0}")]
    Invalid(String),
    /// A name is not one of those allowed in its place.
    #[error("unknown {kind} `{given}`; {advice}")]
    Unknown {
        /// What the name should have named.
        kind: String,
        /// The name as it was given.
        given: String,
        /// The nearest valid name, and the others when they are few.
        advice: String,
    },
    /// The input is past one of the documented limits.
    #[error("too many {what}: {given}, where the limit is {limit}")]
    Limit {
        /// What was counted.
        what: &'static str,
        /// How many were asked for.
        given: u64,
        /// How many are allowed.
        limit: u64,
    },
    /// A file or folder cannot be read or written.
    #[error("cannot {action} {}: {source}", path.display())]
    File {
        /// What was tried.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// The optimizer under test raised an error. Inside a run this is a finding, not bad input.
    #[error("the optimizer raised an error: {0}")]
    Raised(String),
    /// In a scenario of `check`, an optimizer of another language raised, hung or died.
    #[doc(hidden)]
    #[error("the optimizer {}: {}", .0.kind, .0.message)]
    Broke(Box<Breakdown>),
    /// A search found a failure that a proof rules out, so one of the two is wrong.
    #[error(
        "a proof and a search contradict each other, so neither can be trusted: {0}. Check that the rule does the same on intervals as on floats, and if it does, report this as a bug in optgauntlet"
    )]
    Contradiction(String),
    /// The user asked to stop.
    #[error("interrupted")]
    Interrupted,
}

#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Breakdown {
    pub kind: BreakdownKind,
    pub message: String,
    /// The line of the optimizer's own code.
    pub place: Option<String>,
    /// Whether that line is a `raise` or an `assert`.
    pub deliberate: bool,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum BreakdownKind {
    Raised,
    Hung,
    Died,
}

impl Error {
    /// An error for a name that is not among `known`, which suggests the nearest of them.
    pub fn unknown<S: AsRef<str>>(
        kind: impl Into<String>,
        given: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        const MOST_LISTED: usize = 24;
        let given: String = given.chars().take(80).collect();
        let known: Vec<S> = known.into_iter().collect();
        let names: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let likeness = |name: &str| {
            strsim::jaro_winkler(&given, name)
                + strsim::normalized_damerau_levenshtein(&given, name)
        };
        let advice = match names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            None => "there are none".to_owned(),
            Some(nearest) if names.len() > MOST_LISTED => format!("did you mean `{nearest}`?"),
            Some(nearest) => format!("did you mean `{nearest}`? Allowed: {}", names.join(", ")),
        };
        Self::Unknown { kind: kind.into(), given, advice }
    }

    pub(crate) fn file(action: &'static str, path: &Path, source: std::io::Error) -> Self {
        Self::File { action, path: path.to_owned(), source }
    }

    /// Says where bad input was met: in which file, link or name.
    pub(crate) fn within(self, place: impl Display) -> Self {
        match self {
            Self::Invalid(_) | Self::Unknown { .. } | Self::Limit { .. } => {
                Self::Invalid(format!("{place}: {self}"))
            }
            other => other,
        }
    }
}

/// The variant that `name` spells, in any letter case.
pub(crate) fn parse_variant<T>(kind: &str, name: &str) -> Result<T>
where
    T: strum::VariantArray + Copy + Into<&'static str>,
{
    let variants = || T::VARIANTS.iter().copied();
    let known = variants().find(|&variant| name.trim().eq_ignore_ascii_case(variant.into()));
    known.ok_or_else(|| Error::unknown(kind, name, variants().map(T::into)))
}

/// Returns an [`Error::Invalid`] unless the condition holds. A NaN fails any comparison, so state
/// what is allowed rather than what is not.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::Invalid(format!($($message)+))),
        }
    };
}
pub(crate) use ensure;

/// What an optimizer raised, without the traceback before it.
pub(crate) fn last_line(error: &str) -> &str {
    error.trim().lines().last().unwrap_or_default()
}
