//! The training loop: a gradient, a step, and now and then the held-out loss.

use std::ops::Range;

use smallvec::SmallVec;

use crate::engine::{LOSS_LIMIT, Workers};
use crate::network::{LiveModel, Minibatch, Network, Phase};
use crate::numeric::Real;
use crate::numeric::sampler::Key;
use crate::numeric::simd::aligned::Aligned;
use crate::numeric::simd::vectorised;
use crate::optimizer::{Driver, Event, Oracle, Parameters, Setup, drive};
use crate::score::Gauntlet;
use crate::{Error, Result};

/// A model with its parameters, ready for a fresh optimizer.
pub(crate) struct Start {
    network: Network,
    /// Decides the initial weights and the batches, so that every optimizer meets the same.
    key: Key,
    model: Box<dyn LiveModel>,
    x: Vec<f64>,
    /// The held-out loss before any training.
    untrained_loss: f64,
}

/// What became of a run.
#[derive(Clone, Debug)]
pub(crate) struct History {
    /// The held-out loss before any training.
    pub untrained_loss: f64,
    /// One for each phase that was begun.
    pub endings: Vec<Ending>,
    /// The error that the optimizer raised in the last of them.
    pub raised: Option<String>,
    /// The largest coordinate of any gradient that the optimizer was given.
    pub largest_gradient: f64,
}

/// How a phase ended.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ending {
    /// How far the held-out loss lies below the untrained one: -inf after a blow-up.
    pub fall: f64,
    /// Whether finite gradients left a parameter or the state non-finite, or raised an error.
    pub corrupt: bool,
    /// The longest step and the sum of all, each by its largest coordinate, if steps are measured.
    pub largest_step: f64,
    pub travel: f64,
}

/// An optimizer training a model.
pub(crate) struct Run<'a> {
    /// Its `x` is where the last phase was scored.
    start: Start,
    pub driver: Box<dyn Driver>,
    pub measures_steps: bool,
    history: &'a mut History,
    workers: &'a Workers,
    /// The largest that the optimizer's number format holds.
    gradient_limit: f64,
    tensors: Vec<Range<usize>>,
    x: Aligned,
    /// The parameters before a step, and then how far it moved them.
    moves: Aligned,
    gradient: Aligned,
    is_used: Vec<bool>,
    /// Whether a forward pass may leave a trace in the model.
    has_buffers: bool,
    is_rate_scaled: bool,
}

impl Start {
    /// The untrained network of the run with this number.
    pub fn new(gauntlet: &Gauntlet, network: &Network, run: u64) -> Result<Self> {
        let key = Key::new(gauntlet.settings().seed).child(run);
        let (mut model, x) = network.make(key)?;
        Ok(Self {
            network: network.clone(),
            key,
            untrained_loss: model.held_out_loss(&x)?,
            model,
            x,
        })
    }

    /// Builds the optimizer, and lets `plan` train with it. An error that it raises ends the run as
    /// a blow-up.
    pub fn run(
        self,
        gauntlet: &Gauntlet,
        setup: &Setup,
        plan: impl FnOnce(&mut Run) -> Result<()>,
    ) -> Result<History> {
        let mut history = History {
            untrained_loss: self.untrained_loss,
            endings: Vec::new(),
            raised: None,
            largest_gradient: 0.0,
        };
        match Run::new(self, gauntlet, setup, &mut history).and_then(|mut run| plan(&mut run)) {
            Err(Error::Raised(message)) => {
                history.endings.push(Ending { corrupt: true, ..Ending::blown_up() });
                history.raised = Some(message);
            }
            finished => finished?,
        }
        Ok(history)
    }
}

impl History {
    pub fn last(&self) -> Ending {
        self.endings.last().copied().unwrap_or_default()
    }

    /// The held-out loss at the end, which is infinite after a blow-up.
    pub fn loss(&self) -> f64 {
        self.untrained_loss - self.last().fall
    }
}

impl Ending {
    fn blown_up() -> Self {
        Self { fall: f64::NEG_INFINITY, ..Self::default() }
    }
}

impl<'a> Run<'a> {
    fn new(
        start: Start,
        gauntlet: &'a Gauntlet,
        setup: &Setup,
        history: &'a mut History,
    ) -> Result<Self> {
        let mut parameters = Parameters::new(start.network.tensors().to_vec());
        // Every framework takes a seed of 31 bits.
        parameters.seed = start.key.named("optimizer").bits() >> 33;
        parameters.owner = start.model.owner();
        let [mut x, moves, gradient] = [(); 3].map(|()| Aligned::filled(0.0, start.x.len()));
        x.copy_from_slice(&start.x);
        Ok(Self {
            driver: drive(setup, &parameters, &mut x)?,
            start,
            measures_steps: false,
            history,
            workers: gauntlet.workers(),
            gradient_limit: setup.abilities().largest_gradient,
            tensors: parameters.ranges(),
            x,
            moves,
            gradient,
            is_used: vec![true; parameters.tensors.len()],
            has_buffers: parameters.owner.is_some(),
            is_rate_scaled: false,
        })
    }

    /// Trains for a phase on the batches of `stream`, and scores it. Returns false after a blow-up.
    /// `after_step` gets the step's length, if steps are measured.
    pub fn train(
        &mut self,
        phase: &Phase,
        steps: usize,
        stream: u64,
        mut after_step: impl FnMut(&mut Self, f64) -> Result<()>,
    ) -> Result<bool> {
        let (key, move_factor) = (self.start.key.child(stream), self.scale_rate(phase.rate)?);
        let (mut ending, mut is_within_limits) = (Ending::blown_up(), true);
        for step in 0..steps {
            self.workers.check_interrupt()?;
            let Some(length) = self.step(phase, phase.batch(key, step), move_factor)? else {
                is_within_limits = false;
                break;
            };
            ending.largest_step = Real::max(ending.largest_step, length);
            ending.travel += length;
            after_step(self, length)?;
        }
        self.score(ending, is_within_limits)
    }

    /// Trains with each step's own phase and factor on the rate, and scores only the end.
    pub fn follow<'p>(
        &mut self,
        steps: impl Iterator<Item = (&'p Phase, f64)>,
        mut before_step: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        let mut is_within_limits = true;
        for (step, (phase, factor)) in steps.enumerate() {
            before_step(self, step)?;
            if !self.advance(phase, step, factor)? {
                is_within_limits = false;
                break;
            }
        }
        self.score(Ending::blown_up(), is_within_limits).map(drop)
    }

    /// One step of such a run, whose batch depends on `step` and not on the phases before it.
    /// Returns false after a blow-up.
    pub fn advance(&mut self, phase: &Phase, step: usize, factor: f64) -> Result<bool> {
        self.workers.check_interrupt()?;
        let move_factor = self.scale_rate(phase.rate * factor)?;
        Ok(self.step(phase, phase.batch(self.start.key.child(0), step), move_factor)?.is_some())
    }

    /// Completes the ending of a phase, and returns false if that blew up.
    fn score(&mut self, mut ending: Ending, is_within_limits: bool) -> Result<bool> {
        self.start.x = self.scored_point()?;
        ending.corrupt = !(largest(&self.x).is_finite() && self.driver.is_finite()?);
        if is_within_limits && !ending.corrupt {
            let loss = self.start.model.held_out_loss(&self.start.x)?;
            if is_allowed(loss - self.start.untrained_loss) {
                ending.fall = self.start.untrained_loss - loss;
            }
        }
        self.history.endings.push(ending);
        Ok(ending.fall.is_finite())
    }

    /// Returns the step's length, or none if the loss or the gradient is past its limit.
    fn step(&mut self, phase: &Phase, batch: Minibatch, move_factor: f64) -> Result<Option<f64>> {
        let (x, before, frozen) = (&mut self.x[..], &mut self.moves[..], phase.frozen());
        let mut loss =
            BatchLoss { model: &mut *self.start.model, phase, batch, largest_gradient: 0.0 };
        let value = loss.at(x, &mut self.gradient, &mut self.is_used)?;
        // A loss that is large only by its scale is no blow-up.
        let rise = value / phase.loss_scale().max(1.0) - self.start.untrained_loss;
        if !(is_allowed(rise) && loss.largest_gradient <= self.gradient_limit) {
            return Ok(None);
        }

        if self.has_buffers || self.measures_steps || move_factor != 1.0 || !frozen.is_empty() {
            before.copy_from_slice(x);
        }
        let gradients: SmallVec<[_; 32]> = (self.tensors.iter().zip(&self.is_used))
            .map(|(numbers, is_used)| is_used.then(|| &self.gradient[numbers.clone()]))
            .collect();
        let known = self.has_buffers.then_some((&*before, value, &*self.gradient));
        let mut closure = Closure { loss, known, tensors: &self.tensors, error: None };
        let stepped = self.driver.step(x, &gradients, &mut closure);
        let largest_gradient = &mut self.history.largest_gradient;
        *largest_gradient = largest_gradient.max(closure.loss.largest_gradient);
        closure.error.map_or(stepped, Err)?;
        if move_factor != 1.0 {
            let pairs = x.iter_mut().zip(&*before);
            vectorised(
                #[inline(always)]
                move || pairs.for_each(|(x, from)| *x = from + move_factor * (*x - from)),
            );
        }
        x[frozen.clone()].copy_from_slice(&before[frozen]);

        if !self.measures_steps {
            return Ok(Some(0.0));
        }
        vectorised(
            #[inline(always)]
            || before.iter_mut().zip(&*x).for_each(|(before, x)| *before = x - *before),
        );
        Ok(Some(largest(&self.moves)))
    }

    /// Returns what the moves must be multiplied by, which is 1 if the optimizer scales its own rate.
    fn scale_rate(&mut self, factor: f64) -> Result<f64> {
        let was_scaled = std::mem::replace(&mut self.is_rate_scaled, factor != 1.0);
        let is_needed = was_scaled || self.is_rate_scaled;
        Ok(if is_needed && self.apply(&Event::ScaleRate { factor })? { 1.0 } else { factor })
    }

    /// Returns whether the optimizer can do it.
    pub fn apply(&mut self, event: &Event) -> Result<bool> {
        self.driver.apply(&mut self.x, event)
    }

    fn scored_point(&mut self) -> Result<Vec<f64>> {
        let mut point = self.x.to_vec();
        self.driver.scored_point(&mut point).map(|()| point)
    }

    pub fn held_out_loss(&mut self) -> Result<f64> {
        let point = self.scored_point()?;
        self.start.model.held_out_loss(&point)
    }

    /// A copy of the model as the last phase left it, for a fresh optimizer to take over.
    pub fn hand_over(&self) -> Result<Start> {
        let Start { network, model, x, .. } = &self.start;
        Ok(Start { network: network.clone(), model: model.copy()?, x: x.clone(), ..self.start })
    }
}

/// Whether a run goes on after its loss has risen this far.
fn is_allowed(rise: f64) -> bool {
    rise.is_finite() && rise <= LOSS_LIMIT
}

/// The loss on one step's batch.
struct BatchLoss<'a> {
    model: &'a mut dyn LiveModel,
    phase: &'a Phase,
    batch: Minibatch,
    /// Of all that it has computed.
    largest_gradient: f64,
}

impl BatchLoss<'_> {
    fn at(&mut self, x: &mut [f64], gradient: &mut [f64], is_used: &mut [bool]) -> Result<f64> {
        let scale = self.phase.loss_scale();
        let loss = self.model.gradient(x, self.batch, scale, gradient, is_used)?;
        gradient[self.phase.frozen()].fill(0.0);
        self.largest_gradient = Real::max(largest(gradient), self.largest_gradient);
        Ok(scale * loss)
    }
}

/// That loss, as a line search asks for it.
struct Closure<'a> {
    loss: BatchLoss<'a>,
    /// The step's own point, loss and gradient. A second pass there would count twice in a model's
    /// running statistics.
    known: Option<(&'a [f64], f64, &'a [f64])>,
    tensors: &'a [Range<usize>],
    /// What the model raised inside the optimizer's step.
    error: Option<Error>,
}

impl Oracle for Closure<'_> {
    fn evaluate(&mut self, _lane: usize, point: &[f64], gradient: &mut [f64]) -> f64 {
        let size = self.tensors.last().map_or(0, |last| last.end);
        if self.error.is_none() && [point.len(), gradient.len()] == [size; 2] {
            if let Some((_, loss, slopes)) = self.known.filter(|(x, ..)| *x == point) {
                gradient.copy_from_slice(slopes);
                return loss;
            }
            match self.loss.at(&mut point.to_vec(), gradient, &mut vec![true; self.tensors.len()]) {
                Ok(loss) => return loss,
                Err(error) => self.error = Some(error),
            }
        }
        gradient.fill(f64::NAN);
        f64::NAN
    }
}

/// The largest size among the numbers, or NaN if any is.
fn largest(numbers: &[f64]) -> f64 {
    vectorised(
        #[inline(always)]
        || {
            // Sizes are ordered as their bits are, with NaN last.
            let larger = |most: i64, number: &f64| most.max(number.abs().to_bits().cast_signed());
            let (mut most, (blocks, rest)) = ([0; 32], numbers.as_chunks::<32>());
            for block in blocks {
                for at in 0..32 {
                    most[at] = larger(most[at], &block[at]);
                }
            }
            f64::from_bits(
                rest.iter().fold(most.into_iter().fold(0, i64::max), larger).cast_unsigned(),
            )
        },
    )
}
