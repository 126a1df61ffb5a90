//! The laws, one to a file.

pub(super) mod absent;
pub(super) mod bounded;
pub(super) mod commutes_with_flattening;
pub(super) mod commutes_with_transposing;
pub(super) mod decoupled_decay;
pub(super) mod descends;
pub(super) mod groups;
pub(super) mod habits;
pub(super) mod independent_tensors;
pub(super) mod like;
pub(super) mod maximize;
pub(super) mod memory;
pub(super) mod options;
pub(super) mod paths;
pub(super) mod precision;
pub(super) mod resumes;
pub(super) mod runs;
pub(super) mod scale_invariant;
pub(super) mod validates;

use strum::VariantArray;

use super::assertion::Relation;
use super::definition::Definition;
use super::law::Law;
use crate::{Error, Result};

impl Law {
    pub(crate) fn definition(self) -> &'static Definition {
        match self {
            Self::Runs => &runs::LAW,
            Self::Descends => &descends::LAW,
            Self::Bounded => &bounded::LAW,
            Self::Resumes => &resumes::LAW,
            Self::Paths => &paths::LAW,
            Self::Maximize => &maximize::LAW,
            Self::Groups => &groups::LAW,
            Self::Absent => &absent::LAW,
            Self::Memory => &memory::LAW,
            Self::Options => &options::LAW,
            Self::Precision => &precision::LAW,
            Self::Validates => &validates::LAW,
            Self::TensorRate => &habits::TENSOR_RATE,
            Self::Copying => &habits::COPYING,
            Self::LossScaling => &habits::LOSS_SCALING,
            Self::Wrapping => &habits::WRAPPING,
            Self::Sharding => &habits::SHARDING,
            Self::Compiling => &habits::COMPILING,
            Self::Like => &like::LAW,
            Self::ScaleInvariant => &scale_invariant::LAW,
            Self::DecoupledDecay => &decoupled_decay::LAW,
            Self::IndependentTensors => &independent_tensors::LAW,
            Self::CommutesWithTransposing => &commutes_with_transposing::LAW,
            Self::CommutesWithFlattening => &commutes_with_flattening::LAW,
        }
    }
}

pub(super) fn relation(name: &str) -> Result<&'static Relation> {
    let all = || Law::VARIANTS.iter().flat_map(|law| law.definition().relations).copied();
    let known = all().find(|relation| relation.name == name.trim());
    known.ok_or_else(|| Error::unknown("relation", name, all().map(|relation| relation.name)))
}
