//! Shows the defects that have one cause as one, and puts the most harmful first.

use itertools::Itertools;

use super::assertion::{Assertion, Evidence, Violation};
use super::defect::Defect;
use super::features::Feature;
use super::law::Law;
use crate::optimizer::Setting;

/// What tells whether two defects have one cause.
#[derive(Clone, Debug)]
pub(super) enum Symptom {
    /// The same error at the same line.
    Raises(String),
    /// An option that is ignored, be it given to the constructor, to a group or between steps.
    Ignores(String),
    /// The same demand at the same values.
    Moves(&'static str, String, Vec<Feature>),
    /// Turns non-finite, with these features, of which two defects must share one.
    NonFinite(Vec<Feature>),
    /// A hang, an exit, or an error that has no line.
    Stops,
}

impl Symptom {
    /// `has_place` tells whether an error's line is known.
    pub fn of(
        Assertion { relation, aspect, .. }: &Assertion,
        violation: &Violation,
        mut features: Vec<Feature>,
        has_place: bool,
    ) -> Self {
        match &violation.evidence {
            Evidence::Runs { stop: Some(how), .. } if how == "raised" && has_place => {
                Self::Raises(violation.signature.clone())
            }
            Evidence::Runs { stop: Some(_), .. } => Self::Stops,
            Evidence::Runs { .. } => Self::NonFinite(features.into_iter().map(as_event).collect()),
            _ if matches!(relation.law, Law::Groups | Law::Options) && !aspect.is_empty() => {
                Self::Ignores(aspect.clone())
            }
            _ => {
                features.retain(|own| own.is_value() || matches!(own, Feature::Practice(_)));
                Self::Moves(relation.name, aspect.clone(), features)
            }
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        let tells = |feature: &&Feature| !matches!(feature, Feature::Shape(_) | Feature::Narrow);
        match (self, other) {
            (Self::Raises(own), Self::Raises(other))
            | (Self::Ignores(own), Self::Ignores(other)) => own == other,
            (Self::Moves(a, b, c), Self::Moves(d, e, f)) => (a, b, c) == (d, e, f),
            (Self::NonFinite(own), Self::NonFinite(other)) => {
                own.iter().filter(tells).any(|feature| other.contains(feature))
            }
            _ => false,
        }
    }

    fn is_silent(&self) -> bool {
        matches!(self, Self::Ignores(_) | Self::Moves(..))
    }
}

/// A value of 0 is the same feature in the constructor and between steps.
fn as_event(feature: Feature) -> Feature {
    match feature {
        Feature::Value(name, Setting::Number(0.0)) => Feature::Set(name, true),
        other => other,
    }
}

/// Each cause is shown by the defect that users are likeliest to meet.
pub(super) fn one_for_each(found: Vec<(Defect, Symptom)>) -> Vec<Defect> {
    let remoteness =
        |own: &Defect| (own.in_framework, own.needs_empty_tensor(), !own.at_own_values);
    let mut causes: Vec<(Defect, Symptom)> = Vec::new();
    for (defect, symptom) in found.into_iter().sorted_by_key(|(own, _)| remoteness(own)) {
        match causes.iter_mut().find(|(_, known)| known.is_like(&symptom)) {
            Some((known, _)) => known.also.push(defect.key),
            None => causes.push((defect, symptom)),
        }
    }
    causes.sort_by_key(|(own, symptom)| {
        (
            own.needs_empty_tensor(),
            own.in_framework,
            !symptom.is_silent(),
            !own.at_own_values,
            own.law,
        )
    });
    causes.into_iter().map(|(defect, _)| defect).collect()
}
