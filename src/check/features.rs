//! The ways in which a scenario departs from the plainest one. Those that a defect needs name it.

use std::fmt;

use itertools::Itertools;

use super::scenario::{Gradient, Link, Pattern, START, Scenario, Tensor};
use crate::optimizer::{Event, Practice, Setting};

/// The small shapes, those that most optimizers take first.
pub(super) const SHAPES: [&[usize]; 9] =
    [&[4, 3], &[5], &[4, 2, 3, 3], &[3, 5], &[4, 4], &[2, 3, 4], &[1, 4], &[], &[0, 3]];
/// Quantizers start at 4,096 numbers. One shape fills its blocks, and the other does not.
pub(super) const LARGE_SHAPES: [&[usize]; 2] = [&[64, 64], &[130, 33]];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Feature {
    Value(String, Setting),
    GroupValue(String),
    Shape(&'static str),
    /// A name that routing may set apart.
    Name(String),
    NotContiguous,
    ZeroStart,
    Pattern(Pattern),
    /// A link in which every gradient is absent.
    NoGradients,
    LargeGradient,
    TinyGradient,
    Checkpoint,
    /// A value set between steps, and whether to 0.
    Set(String, bool),
    AddedGroup,
    Groups,
    ReusedGrad,
    Eager,
    Generator,
    Practice(Practice),
    /// A value that only the optimizer which loads a checkpoint is built with.
    ResumedWith(String),
    Narrow,
    /// Some tensors are narrow, and some are not.
    MixedFormats,
}

pub(super) fn shape_class(shape: &[usize]) -> &'static str {
    match (shape, shape.iter().product()) {
        (_, 0) => "empty",
        (_, 4_096usize..) => "large",
        ([], _) => "scalar",
        ([_], _) => "vector",
        ([1, _] | [_, 1], _) => "single-row",
        ([rows, columns], _) if rows > columns => "tall",
        ([rows, columns], _) if rows < columns => "wide",
        ([_, _], _) => "square",
        ([_, _, _], _) => "3d",
        _ => "4d",
    }
}

impl Feature {
    fn of_tensor(tensor: &Tensor, plain: &[usize]) -> impl Iterator<Item = Self> {
        let class = shape_class(&tensor.shape);
        let features = [
            (class != shape_class(plain)).then_some(Self::Shape(class)),
            tensor.name.clone().map(Self::Name),
            tensor.strided.then_some(Self::NotContiguous),
            tensor.narrow.then_some(Self::Narrow),
            (tensor.start == 0.0).then_some(Self::ZeroStart),
        ];
        features.into_iter().flatten()
    }

    fn of_gradient(gradient: &Gradient) -> impl Iterator<Item = Self> {
        let Gradient { pattern, scale } = *gradient;
        let features = [
            (!matches!(pattern, Pattern::Noise | Pattern::Bowl)).then_some(Self::Pattern(pattern)),
            (scale.abs() > 1.0).then_some(Self::LargeGradient),
            (scale.abs() < 1.0).then_some(Self::TinyGradient),
        ];
        features.into_iter().flatten()
    }

    fn of_event(event: &Event) -> Self {
        match event {
            Event::Checkpoint => Self::Checkpoint,
            Event::Set { name, value } => Self::Set(name.clone(), value.number() == 0.0),
            Event::AddGroup => Self::AddedGroup,
            Event::ScaleRate { factor } => Self::Set("lr".to_owned(), *factor == 0.0),
        }
    }

    /// Whether an optimizer may turn it down: a form of parameters, or any value but a group's rate.
    pub fn may_be_refused(&self) -> bool {
        match self {
            Self::GroupValue(name) => name != "lr",
            Self::Value(..) | Self::Shape(_) | Self::NotContiguous | Self::Generator => true,
            Self::Narrow | Self::MixedFormats => true,
            Self::Practice(practice) => {
                matches!(practice, Practice::Slices | Practice::GradientStrides | Practice::Closure)
            }
            _ => false,
        }
    }

    pub fn is_value(&self) -> bool {
        matches!(self, Self::Value(..) | Self::GroupValue(_))
    }
}

impl Link {
    pub fn has_no_gradients(&self) -> bool {
        self.gradients.iter().all(|gradient| gradient.pattern == Pattern::Absent)
    }
}

impl Scenario {
    /// `plain` is the shape that counts as no feature.
    pub fn features(&self, plain: &[usize]) -> Vec<Feature> {
        let values = self.values.iter().map(|(name, &value)| Feature::Value(name.clone(), value));
        let in_groups =
            self.groups.iter().flat_map(|group| group.keys().cloned().map(Feature::GroupValue));
        let adds_group = self.events().contains(&Event::AddGroup);
        let flags = [
            (!self.groups.is_empty()
                && !adds_group
                && self.groups.iter().all(|group| group.is_empty()))
            .then_some(Feature::Groups),
            self.reuse_grad.then_some(Feature::ReusedGrad),
            self.eager.then_some(Feature::Eager),
            self.generator.then_some(Feature::Generator),
            self.practice.map(Feature::Practice),
            (!self.tensors.iter().map(|own| own.narrow).all_equal())
                .then_some(Feature::MixedFormats),
            self.links.iter().any(Link::has_no_gradients).then_some(Feature::NoGradients),
        ];
        // A group that is not there yet has no gradients, which is no feature of its own.
        let held_back = |link: usize, tensor: usize| {
            adds_group
                && self.tensors[tensor].group + 1 == self.groups.len()
                && !self.links[..=link].iter().any(|link| link.events.contains(&Event::AddGroup))
        };
        let gradients = (0..self.links.len()).cartesian_product(0..self.tensors.len());
        let gradients = gradients.filter(|&(link, tensor)| {
            !held_back(link, tensor) && !self.links[link].has_no_gradients()
        });
        let all = values
            .chain(in_groups)
            .chain(self.resumed_with.keys().cloned().map(Feature::ResumedWith))
            .chain(self.tensors.iter().flat_map(|tensor| Feature::of_tensor(tensor, plain)))
            .chain(gradients.flat_map(|(link, tensor)| {
                Feature::of_gradient(&self.links[link].gradients[tensor])
            }))
            .chain(self.events().map(Feature::of_event))
            .chain(flags.into_iter().flatten());
        all.sorted_by_cached_key(Feature::to_string).dedup().collect()
    }

    pub fn without(&self, feature: &Feature, plain: &[usize]) -> Self {
        let edited = |edit: &dyn Fn(&mut Self)| self.clone().edited(edit);
        match feature {
            Feature::Value(name, _) => {
                edited(&|scenario| scenario.values.retain(|key, _| key != name))
            }
            Feature::GroupValue(name) => edited(&|scenario| {
                scenario.groups.iter_mut().for_each(|group| group.retain(|key, _| key != name));
            }),
            Feature::Shape(class) => self.with_tensors(|tensor| {
                if shape_class(&tensor.shape) == *class {
                    tensor.shape = plain.to_vec();
                }
            }),
            Feature::Name(name) => {
                self.with_tensors(|tensor| drop(tensor.name.take_if(|own| own == name)))
            }
            Feature::Generator => edited(&|scenario| scenario.generator = false),
            Feature::Practice(_) => self.without_practice(),
            Feature::ResumedWith(name) => {
                edited(&|own| own.resumed_with.retain(|key, _| key != name))
            }
            Feature::Narrow => self.with_tensors(|tensor| tensor.narrow = false),
            Feature::MixedFormats => self.narrowed(),
            Feature::NotContiguous => self.with_tensors(|tensor| tensor.strided = false),
            Feature::ZeroStart => self.clone().starting_at(START),
            Feature::Pattern(pattern) => self.with_gradients(|gradient| {
                if gradient.pattern == *pattern {
                    gradient.pattern = Pattern::Noise;
                }
            }),
            Feature::NoGradients => edited(&|scenario| {
                let links = scenario.links.iter_mut().filter(|link| link.has_no_gradients());
                links.for_each(|link| link.gradients[0].pattern = Pattern::Noise);
            }),
            Feature::LargeGradient => {
                self.with_gradients(|gradient| gradient.scale = gradient.scale.clamp(-1.0, 1.0))
            }
            Feature::TinyGradient => self.with_gradients(|gradient| {
                gradient.scale = gradient.scale.abs().max(1.0).copysign(gradient.scale);
            }),
            Feature::Checkpoint | Feature::Set(..) | Feature::AddedGroup => {
                self.without_events(|event| Feature::of_event(event) == *feature)
            }
            Feature::Groups => self
                .with_tensors(|tensor| tensor.group = 0)
                .edited(|scenario| scenario.groups.clear()),
            Feature::ReusedGrad => edited(&|scenario| scenario.reuse_grad = false),
            Feature::Eager => edited(&|scenario| scenario.eager = false),
        }
    }
}

/// Its word in a defect's key. These words are kept from release to release.
impl fmt::Display for Feature {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            // Other numbers follow from the user's own, so they would not be stable.
            Self::Value(name, Setting::Number(number)) if *number != 0.0 => name,
            Self::Value(name, value) => return write!(out, "{name}={value}"),
            Self::GroupValue(name) => return write!(out, "group-{name}"),
            Self::Set(name, is_zero) => {
                let name = if name == "lr" { "rate" } else { name };
                return write!(out, "{}-{name}", if *is_zero { "zero" } else { "new" });
            }
            Self::Practice(practice) => return practice.fmt(out),
            Self::ResumedWith(name) => return write!(out, "other-{name}"),
            Self::Narrow => "bfloat16",
            Self::MixedFormats => "mixed-formats",
            Self::Shape(class) => class,
            Self::NotContiguous => "not-contiguous",
            Self::ZeroStart => "zero-start",
            Self::Pattern(Pattern::Noise) => "noise",
            Self::Pattern(Pattern::Bowl) => "bowl",
            Self::Pattern(Pattern::Constant) => "constant-gradient",
            Self::Pattern(Pattern::Zero) => "zero-gradient",
            Self::Pattern(Pattern::ZeroRows) => "zero-rows",
            Self::Pattern(Pattern::RankOne) => "rank-one",
            Self::Pattern(Pattern::RareRows) => "rare-rows",
            Self::Pattern(Pattern::MixedScales) => "mixed-scales",
            Self::Pattern(Pattern::Absent) => "absent-gradient",
            Self::NoGradients => "no-gradients",
            Self::LargeGradient => "large-gradient",
            Self::TinyGradient => "tiny-gradient",
            Self::Checkpoint => "checkpoint",
            Self::AddedGroup => "added-group",
            Self::Groups => "groups",
            Self::ReusedGrad => "reused-grad",
            Self::Eager => "eager",
            Self::Generator => "generator",
            Self::Name(name) => name,
        })
    }
}
