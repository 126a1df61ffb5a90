//! All that training knows of a network.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::built_in;
use super::live::{LiveModel, Stateless};
use crate::error::ensure;
use crate::numeric::sampler::Key;
use crate::optimizer::{Abilities, Dtype, Tensor, Threading};
use crate::{Error, Result, limits};

pub(super) const USUAL_STEPS: usize = 500;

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
        USUAL_STEPS
    }

    /// The parameters that a run with this seed begins from.
    fn start(&self, seed: u64) -> Result<Vec<f64>>;

    /// Writes the gradient on a minibatch, and returns the loss on it.
    fn gradient(&self, x: &[f64], batch: Minibatch, gradient: &mut [f64]) -> Result<f64>;

    /// The loss by which runs are scored.
    fn held_out_loss(&self, x: &[f64]) -> Result<f64>;

    /// A model for one run to train in place, and its start. Runs then use no other.
    #[doc(hidden)]
    fn live(&self, _seed: u64) -> Option<Result<Made>> {
        None
    }

    /// The number format of the tensor at this place.
    #[doc(hidden)]
    fn dtype(&self, _tensor: usize) -> Dtype {
        Dtype::Float64
    }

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

type Made = (Box<dyn LiveModel>, Vec<f64>);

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
    tensors: Vec<Tensor>,
    size: usize,
    is_built_in: bool,
}

impl Abilities {
    pub(crate) fn threading_on<'a>(
        &self,
        networks: impl IntoIterator<Item = &'a Network>,
    ) -> Threading {
        let is_native = networks.into_iter().all(|network| network.model().is_native());
        if is_native { self.threading() } else { Threading::Caller }
    }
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
        ensure!(
            Self::named(name).is_err(),
            "`{name}` names a built-in network; choose another name"
        );
        ensure!(network.size() > 0, "the network `{name}` has no trainable parameters");
        ensure!(network.steps() > 0, "the network `{name}` must train for at least 1 step");
        limits::PARAMETERS.check(network.size())?;
        limits::STEPS.check(network.steps())?;
        let (mut model, start) = network.make(Key::new(0))?;
        let loss = model.held_out_loss(&start)?;
        ensure!(loss.is_finite(), "the loss of the network `{name}` is {loss} before any training");
        Ok(network)
    }

    pub(super) fn unchecked(model: Box<dyn Model>, is_built_in: bool) -> Self {
        let tensors = model.tensors().into_iter().enumerate();
        let tensors = tensors
            .map(|(at, (name, shape))| Tensor::new(name, &shape, model.dtype(at)))
            .collect_vec();
        let size = tensors.iter().map(Tensor::size).sum();
        let name = model.name().trim().to_ascii_lowercase();
        Self(Arc::new(Definition { model, name, tensors, size, is_built_in }))
    }

    /// `least_squares`, `classifier`, `autoencoder` and `transformer`, which are trained unless
    /// others are given.
    pub fn built_in() -> Vec<Self> {
        built_in::all()
    }

    /// The larger built-in network, on which margins are measured.
    pub fn language_model() -> Self {
        built_in::language_model()
    }

    /// The built-in network with this name.
    pub fn named(name: &str) -> Result<Self> {
        Self::among(&[], name)
    }

    /// The given ones, or the built-in ones if none is.
    pub(crate) fn or_built_in(given: &[Self]) -> Result<Vec<Self>> {
        if let Some(name) = given.iter().map(Self::name).duplicates().next() {
            return Err(Error::Invalid(format!("two networks are named `{name}`")));
        }
        Ok(if given.is_empty() { Self::built_in() } else { given.to_vec() })
    }

    /// The network with this name among `given` and the built-in ones.
    pub(crate) fn among(given: &[Self], name: &str) -> Result<Self> {
        let known = [given, &Self::built_in(), &[Self::language_model()]].concat();
        let found = known.iter().find(|network| name.trim().eq_ignore_ascii_case(network.name()));
        found.cloned().ok_or_else(|| Error::unknown("network", name, known.iter().map(Self::name)))
    }

    /// What results call it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its trainable tensors.
    pub fn tensors(&self) -> &[Tensor] {
        &self.0.tensors
    }

    pub(crate) fn model(&self) -> &dyn Model {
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

    /// The model of the run whose draws `run` decides, and where that run begins.
    pub(crate) fn make(&self, run: Key) -> Result<Made> {
        let seed = run.named("start").bits();
        let (model, start) = match self.model().live(seed) {
            Some(made) => made?,
            None => (Box::new(Stateless(self.clone())) as _, self.model().start(seed)?),
        };
        ensure!(
            start.len() == self.size(),
            "the network `{}` starts from {} numbers, but its tensors hold {}",
            self.name(),
            start.len(),
            self.size()
        );
        Ok((model, start))
    }

    /// Each layer's name in lower case, and where its numbers lie. A built-in network's layers are its
    /// outermost modules.
    pub(super) fn layers(&self) -> Vec<(String, Range<usize>)> {
        let mut end = 0;
        let tensors = self.tensors().iter().map(|tensor| {
            let (first, name) = (end, &tensor.name[..]);
            end += tensor.size();
            let split =
                if self.is_built_in() { name.split_once('.') } else { name.rsplit_once('.') };
            let layer = split.map_or(name, |(layer, _)| layer);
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
