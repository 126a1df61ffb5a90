//! What the file of a law gives.

use super::assertion::{Assertion, Relation};
use super::fixed::Scenarios;
use super::subject::Subject;
use crate::Result;

pub(crate) struct Definition {
    pub statement: &'static str,
    /// Where to look when it is broken.
    pub usual_cause: Option<&'static str>,
    pub(super) relations: &'static [&'static Relation],
    pub(super) demands: fn(&Subject, &Scenarios) -> Result<Demands>,
}

/// What a law demands of an optimizer.
pub(super) enum Demands {
    Each(Vec<Assertion>),
    /// Why the law does not apply.
    None(&'static str),
}

impl Demands {
    /// These, unless there are none.
    pub fn or(assertions: Vec<Assertion>, reason: &'static str) -> Self {
        if assertions.is_empty() { Self::None(reason) } else { Self::Each(assertions) }
    }
}

impl Definition {
    /// Whether an optimizer has a trait, if that can be told.
    pub(super) fn holds(&self, subject: &Subject) -> Result<Option<bool>> {
        let Demands::Each(assertions) = (self.demands)(subject, &Scenarios::default())? else {
            return Ok(None);
        };
        let mut holds = None;
        for assertion in assertions {
            match assertion.judge(subject)?.holds() {
                Some(false) => return Ok(Some(false)),
                found => holds = holds.or(found),
            }
        }
        Ok(holds)
    }
}
