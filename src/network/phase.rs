//! A phase of a training run, and its name: `network/NAME[:option,...]`.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;

use super::model::{Choice, Minibatch, Network};
use crate::error::ensure;
use crate::numeric::sampler::Key;
use crate::numeric::text::{self, counted, exact};
use crate::{Error, Result, limits};

const PREFIX: &str = "network/";
const OPTIONS: [&str; 8] =
    ["repeat", "part", "batch", "wrong_labels", "loss_scale", "frozen", "rate", "cold"];
const LOSS_SCALES: [f64; 6] = [1e-4, 1e-2, 10.0, 100.0, 1e3, 1e4];

/// How a network is trained for a while.
#[derive(Clone, Debug, PartialEq)]
pub struct Phase {
    pub(crate) network: Network,
    /// If set, this many batches come round again and again.
    repeat: Option<usize>,
    choice: Choice,
    loss_scale: f64,
    /// A layer that gets a gradient of 0 and is not moved, and where its numbers lie.
    frozen: Option<(String, Range<usize>)>,
    /// What the rate is multiplied by. At 0, the gradient reaches only the state.
    pub(crate) rate: f64,
    /// Whether the course that it begins has no warm-up.
    pub(crate) is_cold: bool,
}

impl Phase {
    pub(crate) fn ordinary(network: &Network) -> Self {
        let (network, choice) = (network.clone(), Choice::default());
        Self {
            network,
            repeat: None,
            choice,
            loss_scale: 1.0,
            frozen: None,
            rate: 1.0,
            is_cold: false,
        }
    }

    pub(crate) fn scaled(network: &Network, loss_scale: f64, rate: f64) -> Self {
        Self { loss_scale, rate, ..Self::ordinary(network) }
    }

    /// The phases that the adversary chains. Those that most change the size of gradients come first.
    pub(crate) fn all_of(network: &Network) -> Vec<Self> {
        let plain = || Self::ordinary(network);
        let scaled = |loss_scale, rate| Self::scaled(network, loss_scale, rate);
        let repeated = |batches| Self { repeat: Some(batches), ..plain() };
        let mut phases = vec![plain(), scaled(1e-2, 1.0), scaled(1e4, 0.0), repeated(4)];
        phases.extend([scaled(100.0, 1.0), scaled(1e3, 0.0), scaled(100.0, 0.0), repeated(1)]);
        phases.extend(LOSS_SCALES.map(|scale| scaled(scale, 1.0)));
        if let [first, .., last] = &network.layers()[..] {
            phases
                .extend([first, last].map(|layer| Self { frozen: Some(layer.clone()), ..plain() }));
        }
        if network.is_built_in() {
            let usual = Choice::default();
            let choices = [
                Choice { part: Some(1), ..usual },
                Choice { part: Some(2), ..usual },
                Choice { wrong_labels: true, ..usual },
                Choice { size: Some(2), ..usual },
                Choice { size: Some(32), ..usual },
            ];
            phases.extend(choices.map(|choice| Self { choice, ..plain() }));
        }
        phases.extend([scaled(1.0, 0.1), scaled(1.0, 3.0)]);
        phases.into_iter().unique_by(Self::to_string).collect()
    }

    /// Reads a name, if it is a phase's. Its network is built in, or one of `given`.
    pub(crate) fn parse(name: &str, given: &[Network]) -> Option<Result<Self>> {
        let name = name.trim().to_ascii_lowercase();
        let rest = name.strip_prefix(PREFIX)?;
        let (network, options) = rest.split_once(':').unwrap_or((rest, ""));
        let network = Network::among(given, network).map_err(|error| {
            Error::Invalid(format!("{error}. If it is your own, give it with --network"))
        });
        Some(network.and_then(|network| {
            let (mut phase, mut seen) = (Self::ordinary(&network), Vec::new());
            for option in options.split(',').filter(|option| !option.trim().is_empty()) {
                let (key, value) = option.split_once('=').unwrap_or((option, "true"));
                ensure!(!seen.contains(&key.trim()), "`{}` is given twice", key.trim());
                seen.push(key.trim());
                phase.set(key.trim(), value.trim())?;
            }
            ensure!(
                network.is_built_in() || phase.choice == Choice::default(),
                "part, batch and wrong_labels are for the built-in networks only"
            );
            Ok(phase)
        }))
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let count = |most: usize| {
            let number = text::parse(key, value)?;
            ensure!(
                number.fract() == 0.0 && (1.0..=most as f64).contains(&number),
                "{key} must be a whole number from 1 to {most}, not {value}"
            );
            Ok(Some(number as usize))
        };
        let factor = || {
            let number = text::parse(key, value)?;
            ensure!(number >= 0.0, "{key} must be 0 or more, not {value}");
            Ok(number)
        };
        match key {
            "repeat" => self.repeat = count(limits::STEPS.most)?,
            "part" => self.choice.part = count(2)?,
            "batch" => self.choice.size = count(limits::BATCH.most)?,
            "wrong_labels" => self.choice.wrong_labels = text::parse_switch(key, value)?,
            "loss_scale" => self.loss_scale = factor()?,
            "rate" => self.rate = factor()?,
            "cold" => self.is_cold = text::parse_switch(key, value)?,
            "frozen" => {
                let layers = self.network.layers();
                let layer = layers.iter().find(|(name, _)| name == value).cloned();
                let names = layers.iter().map(|(name, _)| name);
                self.frozen = Some(layer.ok_or_else(|| Error::unknown("layer", value, names))?);
            }
            _ => return Err(Error::unknown("option", key, OPTIONS)),
        }
        Ok(())
    }

    pub(crate) fn is_ordinary(&self) -> bool {
        *self == Self::ordinary(&self.network)
    }

    /// Whether its gradients are so large that one step of it tells.
    pub(crate) fn is_shock(&self) -> bool {
        self.loss_scale > 1.0
    }

    /// The same phase with its loss scaled less, the mildest first.
    pub(crate) fn milder(&self) -> impl Iterator<Item = Self> {
        let extent = |scale: f64| libm::log10(scale).abs();
        let is_milder = move |scale: &f64| {
            (*scale > 1.0) == self.is_shock() && extent(*scale) < extent(self.loss_scale)
        };
        let scales = LOSS_SCALES.into_iter().filter(is_milder);
        let scales = scales.sorted_by(move |&a, &b| extent(a).total_cmp(&extent(b)));
        scales.map(|loss_scale| Self { loss_scale, ..self.clone() })
    }

    pub(crate) fn loss_scale(&self) -> f64 {
        self.loss_scale
    }

    /// The numbers that are not moved.
    pub(crate) fn frozen(&self) -> Range<usize> {
        self.frozen.as_ref().map_or(0..0, |(_, numbers)| numbers.clone())
    }

    /// The batch of one of its steps, under the draws of `key`.
    pub(crate) fn batch(&self, key: Key, step: usize) -> Minibatch {
        let index = self.repeat.map_or(step, |batches| step % batches);
        Minibatch { seed: key.child(index as u64).bits(), choice: self.choice }
    }

    /// In a trainer's words, as in "2,000 steps on the same 4 batches".
    pub(crate) fn describe(&self, steps: usize) -> String {
        let Choice { size, part, wrong_labels } = self.choice;
        let clauses = [
            self.repeat.map(|batches| match batches {
                1 => "on one batch again and again".to_owned(),
                _ => format!("on the same {batches} batches"),
            }),
            part.map(|_| "on only half of the classes or texts".to_owned()),
            size.map(|size| format!("with batches of {size}")),
            wrong_labels.then(|| "with wrong labels".to_owned()),
            (self.loss_scale != 1.0).then(|| {
                let size = if self.is_shock() { "huge" } else { "tiny" };
                format!("of {size} gradients (the loss times {})", exact(self.loss_scale))
            }),
            self.frozen.as_ref().map(|(layer, _)| format!("with the layer {layer} frozen")),
            (self.rate != 1.0).then(|| match self.rate {
                0.0 => "that only updated its state".to_owned(),
                factor => format!("at {} times the rate", exact(factor)),
            }),
            self.is_cold.then(|| "with no warm-up".to_owned()),
        ];
        match self.is_ordinary() {
            true => counted(steps, "ordinary step"),
            false => format!("{} {}", counted(steps, "step"), clauses.iter().flatten().format(" ")),
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let factor = |key, factor: f64| (factor != 1.0).then(|| format!("{key}={}", exact(factor)));
        let options = [
            self.repeat.map(|batches| format!("repeat={batches}")),
            self.choice.part.map(|part| format!("part={part}")),
            self.choice.size.map(|size| format!("batch={size}")),
            self.choice.wrong_labels.then(|| "wrong_labels".to_owned()),
            factor("loss_scale", self.loss_scale),
            self.frozen.as_ref().map(|(layer, _)| format!("frozen={layer}")),
            factor("rate", self.rate),
            self.is_cold.then(|| "cold".to_owned()),
        ];
        let options = options.into_iter().flatten().join(",");
        let colon = if options.is_empty() { "" } else { ":" };
        write!(out, "{PREFIX}{}{colon}{options}", self.network.name())
    }
}
