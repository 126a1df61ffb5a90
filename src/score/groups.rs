//! The order of a colour map's columns.

use itertools::Itertools;

use super::Reference;
use crate::landscape::{Drift, NoiseKind, Shapes, Test};

/// What the tests of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Property {
    /// The first that a test has of curl, rotation, several dimensions, drift, noise and kinks.
    Difficulty,
    Noise,
    Shape,
    Scale,
    Differentiability,
    Drift,
    Dimension,
    Rotation,
    Curl,
}

/// Neighbouring columns of a colour map.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub(crate) struct ColumnGroup {
    pub label: String,
    /// Positions among the tests that were grouped, by rising reference rate.
    pub members: Vec<usize>,
}

/// Puts each scorable test in one group. Unscorable tests have no colour, so no column.
pub(crate) fn column_groups<'a>(
    tests: impl IntoIterator<Item = (&'a Test, Reference)>,
    property: Property,
) -> Vec<ColumnGroup> {
    let scorable = tests.into_iter().enumerate().filter(|(_, (_, tuned))| tuned.is_scorable());
    let columns = scorable
        .map(|(index, (test, tuned))| (property.of(test), tuned.lr, index))
        .sorted_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
        .collect_vec();
    let group = |same: &[((usize, String), f64, usize)]| ColumnGroup {
        label: same[0].0.1.clone(),
        members: same.iter().map(|&(.., index)| index).collect(),
    };
    columns.chunk_by(|a, b| a.0 == b.0).map(group).collect()
}

impl Property {
    pub const ALL: [(Self, &str); 9] = [
        (Self::Difficulty, "difficulty"),
        (Self::Noise, "noise"),
        (Self::Shape, "shape"),
        (Self::Scale, "scale"),
        (Self::Differentiability, "differentiability"),
        (Self::Drift, "drift"),
        (Self::Dimension, "dimension"),
        (Self::Rotation, "rotation"),
        (Self::Curl, "curl"),
    ];

    /// The rank and the label of a test's group.
    fn of(self, test: &Test) -> (usize, String) {
        let recipe = test.recipe();
        let either = |has: bool, labels: [&str; 2]| (has.into(), labels[usize::from(has)].into());
        let noise = recipe.noises.iter().map(|noise| noise.kind).max_by_key(|&kind| kind as usize);
        let noise = noise.unwrap_or(NoiseKind::Noiseless);
        match self {
            Self::Difficulty => {
                let (tier, property) = [
                    (matches!(recipe.shapes, Shapes::Named(_)), Self::Shape),
                    (recipe.curl != 0.0, Self::Curl),
                    (recipe.rotate, Self::Rotation),
                    (test.dims() > 1, Self::Dimension),
                    (recipe.drift != Drift::None, Self::Drift),
                    (test.is_random(), Self::Noise),
                ]
                .into_iter()
                .rev()
                .zip(1..)
                .filter_map(|((has, property), tier)| has.then_some((tier, property)))
                .last()
                .unwrap_or((0, Self::Differentiability));
                let (rank, label) = property.of(test);
                (tier * (crate::limits::DIMENSIONS.most + 1) + rank, label)
            }
            Self::Noise => {
                let label = match noise {
                    NoiseKind::Noiseless if test.shapes().is_empty() && test.is_random() => {
                        return (usize::from(u8::MAX), "sampled".to_owned());
                    }
                    NoiseKind::Noiseless => "noiseless",
                    NoiseKind::GaussAdd => "additive noise",
                    NoiseKind::GaussMul => "multiplicative noise",
                    NoiseKind::CauchyAdd => "Cauchy noise",
                    NoiseKind::Maskout => "mask-out",
                };
                (noise as usize, label.to_owned())
            }
            Self::Shape => (test.dims(), recipe.shapes.to_string()),
            Self::Scale => (recipe.scales.iter().dedup().count(), recipe.scale_name()),
            Self::Differentiability => {
                let mut segments = test.shapes().iter().flat_map(|shape| shape.segments());
                either(segments.any(|segment| segment.kink), ["smooth", "non-differentiable"])
            }
            Self::Drift => match recipe.drift {
                Drift::None => (0, "stationary".to_owned()),
                drift => (drift as usize, format!("{} drift", drift.name())),
            },
            Self::Dimension => (test.dims(), format!("{}-dimensional", test.dims())),
            Self::Rotation => either(recipe.rotate, ["axis-aligned", "rotated"]),
            Self::Curl => either(recipe.curl != 0.0, ["no curl", "curl"]),
        }
    }
}
