//! All that training knows of a network.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::built_in;
use crate::error::ensure;
use crate::numeric::sampler::Key;
use crate::{Error, Result, limits};

/// A loss of some tensors, on minibatches. Wrap it in a [`Network`] to train it.
///
/// The numbers of all tensors lie in one slice, tensor after tensor and each row by row. No answer
/// may depend on earlier calls.
pub trait Model: Send + Sync {
    /// What results call it.
    fn name(&self) -> String;

    /// The name and shape of each tensor. Those of one layer share a name up to its last dot.
    fn tensors(&self) -> Vec<(String, Vec<usize>)>;

    /// How many steps a training run takes.
    fn steps(&self) -> usize {
        500
    }

    /// The parameters that a run with this seed begins from.
    fn start(&self, seed: u64) -> Result<Vec<f64>>;

    /// Writes the gradient on a minibatch, and returns the loss on it.
    fn gradient(&self, x: &[f64], batch: Minibatch, gradient: &mut [f64]) -> Result<f64>;

    /// The loss by which runs are scored.
    fn held_out_loss(&self, x: &[f64]) -> Result<f64>;

    /// Whether it may be called on every thread, and is about as cheap as a built-in network.
    #[doc(hidden)]
    fn is_native(&self) -> bool {
        true
    }

    /// Called before a job, with about how many steps that will take.
    #[doc(hidden)]
    fn announce(&self, _steps: usize) -> Result<()> {
        Ok(())
    }
}

/// Which examples a step trains on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Minibatch {
    /// Decides the examples, and any other random numbers of the step.
    pub seed: u64,
    pub(super) choice: Choice,
}

/// How a built-in network's examples are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Choice {
    /// How many, if not the usual number.
    pub size: Option<usize>,
    /// The half of the data that they come from, 1 or 2.
    pub part: Option<usize>,
    pub wrong_labels: bool,
}

/// A model that optimizers can train. Clones are cheap.
#[derive(Clone)]
pub struct Network(Arc<Definition>);

struct Definition {
    model: Box<dyn Model>,
    name: String,
    tensors: Vec<String>,
    shapes: Vec<Vec<usize>>,
    size: usize,
    is_built_in: bool,
}

impl Network {
    /// A network of your own. Its name is kept in lower case.
    pub fn new(model: impl Model + 'static) -> Result<Self> {
        let network = Self::unchecked(Box::new(model), false);
        let name = network.name();
        limits::NAME_BYTES.check(name.len())?;
        ensure!(
            !name.is_empty() && !name.contains(|c: char| ":*?/,".contains(c) || c.is_control()),
            "a network's name must not be empty or hold any of `:*?/,`, as {name:?} does"
        );
        ensure!(Self::named(name).is_err(), "`{name}` names a built-in network; choose another name");
        ensure!(network.size() > 0, "the network `{name}` has no trainable parameters");
        ensure!(network.steps() > 0, "the network `{name}` must train for at least 1 step");
        limits::PARAMETERS.check(network.size())?;
        limits::STEPS.check(network.steps())?;
        let loss = network.start_loss(Key::new(0))?;
        ensure!(loss.is_finite(), "the loss of the network `{name}` is {loss} before any training");
        Ok(network)
    }

    pub(super) fn unchecked(model: Box<dyn Model>, is_built_in: bool) -> Self {
        let (tensors, shapes): (Vec<_>, Vec<Vec<usize>>) = model.tensors().into_iter().unzip();
        let size = shapes.iter().map(|shape| shape.iter().product::<usize>()).sum();
        let name = model.name().trim().to_ascii_lowercase();
        Self(Arc::new(Definition { model, name, tensors, shapes, size, is_built_in }))
    }

    /// `least_squares`, `classifier`, `autoencoder` and `transformer`.
    pub fn built_in() -> Vec<Self> {
        built_in::all()
    }

    /// The built-in network with this name.
    pub fn named(name: &str) -> Result<Self> {
        Self::among(&[], name)
    }

    /// The network with this name among `given` and the built-in ones.
    pub(crate) fn among(given: &[Self], name: &str) -> Result<Self> {
        let known = [given, &Self::built_in()].concat();
        let found = known.iter().find(|network| name.trim().eq_ignore_ascii_case(network.name()));
        found.cloned().ok_or_else(|| Error::unknown("network", name, known.iter().map(Self::name)))
    }

    /// What results call it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The shape of each of its tensors.
    pub fn shapes(&self) -> &[Vec<usize>] {
        &self.0.shapes
    }

    /// The model behind it.
    pub fn model(&self) -> &dyn Model {
        &*self.0.model
    }

    pub(crate) fn size(&self) -> usize {
        self.0.size
    }

    pub(crate) fn steps(&self) -> usize {
        self.model().steps()
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.0.is_built_in
    }

    /// Where the run whose draws `run` decides begins.
    pub(crate) fn start(&self, run: Key) -> Result<Vec<f64>> {
        let start = self.model().start(run.named("start").bits())?;
        ensure!(
            start.len() == self.size(),
            "the network `{}` starts from {} numbers, but its tensors hold {}",
            self.name(),
            start.len(),
            self.size()
        );
        Ok(start)
    }

    pub(crate) fn start_loss(&self, run: Key) -> Result<f64> {
        self.model().held_out_loss(&self.start(run)?)
    }

    /// Each layer's name in lower case, and where its numbers lie.
    pub(super) fn layers(&self) -> Vec<(String, Range<usize>)> {
        let mut end = 0;
        let tensors = self.0.tensors.iter().zip(self.shapes()).map(|(name, shape)| {
            let first = end;
            end += shape.iter().product::<usize>();
            let layer = name.rsplit_once('.').map_or(&name[..], |(layer, _)| layer);
            (layer.to_ascii_lowercase().replace([',', '=', ' '], "_"), first..end)
        });
        let joined = tensors.coalesce(|a, b| match a.0 == b.0 {
            true => Ok((a.0, a.1.start..b.1.end)),
            false => Err((a, b)),
        });
        joined.collect()
    }
}

impl PartialEq for Network {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
