//! What a link runs.

use std::fmt;
use std::sync::Arc;

use crate::Result;
use crate::landscape::{Suite, Test};
use crate::network::{Network, Phase};

/// What a link runs. Clones are cheap.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// A unit test.
    Test(Test),
    /// A phase of a network's training.
    Phase(Arc<Phase>),
}

impl Task {
    pub(crate) fn named(name: &str, suite: &Suite) -> Result<Self> {
        match Phase::parse(name, suite.networks()) {
            Some(phase) => phase.map(Self::from),
            None => suite.test(name).map(Self::Test),
        }
    }

    /// The unit test, if it is one.
    pub(crate) fn test(&self) -> Option<&Test> {
        if let Self::Test(test) = self { Some(test) } else { None }
    }

    pub(crate) fn phase(&self) -> Option<&Phase> {
        if let Self::Phase(phase) = self { Some(phase) } else { None }
    }

    pub(crate) fn network(&self) -> Option<&Network> {
        self.phase().map(|phase| &phase.network)
    }

    pub(crate) fn dims(&self) -> usize {
        match self {
            Self::Test(test) => test.dims(),
            Self::Phase(phase) => phase.network.size(),
        }
    }

    /// Whether its runs differ.
    pub(crate) fn is_random(&self) -> bool {
        self.test().is_none_or(Test::is_random)
    }

    /// Whether a search chooses its draws. Any other link's stream is its position.
    pub(crate) fn has_own_stream(&self) -> bool {
        self.test().is_some_and(Test::is_random)
    }

    /// A phase is its own mirror.
    pub(crate) fn mirrored(&self) -> Self {
        self.test().map_or_else(|| self.clone(), |test| Self::Test(test.mirrored()))
    }

    pub(crate) fn unmirrored(&self) -> Self {
        self.test().map_or_else(|| self.clone(), |test| Self::Test(test.unmirrored()))
    }

    /// Whether an optimizer's state on one of them fits the other.
    pub(crate) fn chains_with(&self, other: &Self) -> bool {
        self.dims() == other.dims() && self.network() == other.network()
    }
}

impl From<&Test> for Task {
    fn from(test: &Test) -> Self {
        Self::Test(test.clone())
    }
}

impl From<Phase> for Task {
    fn from(phase: Phase) -> Self {
        Self::Phase(Arc::new(phase))
    }
}

impl fmt::Display for Task {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Test(test) => test.fmt(out),
            Self::Phase(phase) => phase.fmt(out),
        }
    }
}

impl serde::Serialize for Task {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl schemars::JsonSchema for Task {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        Test::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Test::json_schema(generator)
    }
}
