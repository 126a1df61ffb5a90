//! What the built-in networks share: how they start, and how their batches are drawn.

use std::sync::LazyLock;

use super::data::Split;
use super::model::{Choice, Minibatch, Model, Network};
use super::{autoencoder, classifier, language_model, least_squares, transformer};
use crate::Result;
use crate::error::ensure;
use crate::numeric::sampler::Key;

pub(super) fn all() -> Vec<Network> {
    static ALL: LazyLock<Vec<Network>> = LazyLock::new(|| {
        let models: [Box<dyn Model>; 4] = [
            Box::new(least_squares::NETWORK),
            Box::new(classifier::NETWORK),
            Box::new(autoencoder::NETWORK),
            Box::new(transformer::NETWORK),
        ];
        models.map(|model| Network::unchecked(model, true)).into()
    });
    ALL.clone()
}

pub(super) fn language_model() -> Network {
    static ONE: LazyLock<Network> =
        LazyLock::new(|| Network::unchecked(Box::new(language_model::NETWORK), true));
    ONE.clone()
}

/// The weighted loss on some examples. It adds to the tensors' gradients, if it is given any.
type Pass<const TENSORS: usize> =
    fn([&[f64]; TENSORS], &Examples, Option<[&mut [f64]; TENSORS]>) -> f64;

pub(super) struct BuiltIn<const TENSORS: usize> {
    pub name: &'static str,
    pub tensors: [(&'static str, &'static [usize], Initial); TENSORS],
    pub split: Split,
    /// The usual size of a batch. Larger ones are taken this many examples at a time.
    pub batch: usize,
    pub steps: usize,
    pub pass: Pass<TENSORS>,
}

/// How a tensor starts.
#[derive(Clone, Copy)]
pub(super) enum Initial {
    /// Uniform within 1 over the root of this many inputs.
    FanIn(usize),
    /// Uniform, with this standard deviation.
    Embedding(f64),
    Ones,
}

/// Always a usual batch of them. Those that only fill it up have a weight of 0.
pub(super) struct Examples {
    pub inputs: Vec<usize>,
    /// The examples whose targets go with those inputs.
    pub targets: Vec<usize>,
    pub weights: Vec<f64>,
}

impl<const TENSORS: usize> BuiltIn<TENSORS> {
    fn sizes(&self) -> [usize; TENSORS] {
        self.tensors.map(|(_, shape, _)| shape.iter().product())
    }

    /// The mean loss of `count` examples, each given as an input and a target.
    fn mean_loss(
        &self,
        x: &[f64],
        count: usize,
        example: impl Fn(usize) -> (usize, usize),
        mut gradient: Option<&mut [f64]>,
    ) -> Result<f64> {
        let (sizes, mut rest) = (self.sizes(), x);
        let size = sizes.iter().sum::<usize>();
        ensure!(
            x.len() == size && gradient.as_ref().is_none_or(|gradient| gradient.len() == size),
            "the network `{}` has {size} parameters",
            self.name
        );
        let tensors = sizes.map(|size| rest.split_off(..size).unwrap_or_default());
        let mut loss = 0.0;
        for first in (0..count).step_by(self.batch) {
            let indices = first..first + self.batch;
            let (inputs, targets) = indices.clone().map(|at| example(at.min(count - 1))).unzip();
            let weights = indices.map(|at| f64::from(at < count) / count as f64).collect();
            let gradients = gradient
                .as_deref_mut()
                .map(|mut rest| sizes.map(|size| rest.split_off_mut(..size).unwrap_or_default()));
            loss += (self.pass)(tensors, &Examples { inputs, targets, weights }, gradients);
        }
        Ok(loss)
    }
}

impl<const TENSORS: usize> Model for BuiltIn<TENSORS> {
    fn name(&self) -> String {
        self.name.to_owned()
    }

    fn tensors(&self) -> Vec<(String, Vec<usize>)> {
        self.tensors.map(|(name, shape, _)| (name.to_owned(), shape.to_vec())).into()
    }

    fn steps(&self) -> usize {
        self.steps
    }

    fn start(&self, seed: u64) -> Result<Vec<f64>> {
        let kinds = self.tensors.iter().zip(self.sizes());
        let kinds = kinds.flat_map(|(&(_, _, initial), size)| std::iter::repeat_n(initial, size));
        let number = |(initial, index)| {
            let centred = 2.0 * Key::new(seed).child(index).uniform() - 1.0;
            match initial {
                Initial::FanIn(inputs) => centred / (inputs as f64).sqrt(),
                Initial::Embedding(deviation) => centred * 3_f64.sqrt() * deviation,
                Initial::Ones => 1.0,
            }
        };
        Ok(kinds.zip(0..).map(number).collect())
    }

    fn gradient(&self, x: &[f64], batch: Minibatch, gradient: &mut [f64]) -> Result<f64> {
        let (Choice { size, part, wrong_labels }, half) = (batch.choice, self.split.part);
        let (first, count) = part.map_or((0, 2 * half), |part| ((part - 1) * half, half));
        let draw = |index: usize| {
            first + (Key::new(batch.seed).child(index as u64).uniform() * count as f64) as usize
        };
        let example = |at: usize| (draw(2 * at), draw(2 * at + usize::from(wrong_labels)));
        gradient.fill(0.0);
        self.mean_loss(x, size.unwrap_or(self.batch), example, Some(gradient))
    }

    fn held_out_loss(&self, x: &[f64]) -> Result<f64> {
        let Split { part, held_out, stride } = self.split;
        self.mean_loss(x, held_out, |at| (2 * part + at * stride, 2 * part + at * stride), None)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::network::Phase;

    /// The test runs itself again on each narrower instruction set.
    #[test]
    fn no_instruction_set_changes_a_bit_of_the_language_model() {
        let (network, key) = (language_model(), Key::new(0));
        let (x, mut gradient) = (network.make(key).unwrap().1, vec![0.0; network.size()]);
        let batch = Phase::ordinary(&network).batch(key, 0);
        let loss = network.model().gradient(&x, batch, &mut gradient).unwrap();
        let digest = gradient.iter().chain([&loss]).fold(key, |sum, x| sum.child(x.to_bits()));
        let line = format!("{digest:?}");
        if std::env::var_os("OPTGAUNTLET_SIMD").is_some() {
            return println!("{line}");
        }
        for simd in ["avx2", "off"] {
            let mut again = std::process::Command::new(std::env::current_exe().unwrap());
            again
                .args(["a_bit_of_the_language_model", "--nocapture"])
                .env("OPTGAUNTLET_SIMD", simd);
            assert!(String::from_utf8(again.output().unwrap().stdout).unwrap().contains(&line));
        }
    }

    #[test]
    fn gradients_agree_with_torch() {
        let fixtures: Value =
            serde_json::from_str(include_str!("../../tests/data/networks.json")).unwrap();
        let in_float64 = all().into_iter().map(|network| (network, 1e-13));
        for (network, tolerance) in in_float64.chain([(language_model(), 2e-7)]) {
            let (torch, run) = (&fixtures[network.name()]["gradient"], Key::new(0).child(0));
            let (x, mut gradient) = (network.make(run).unwrap().1, vec![0.0; network.size()]);
            let batch = Phase::ordinary(&network).batch(run.child(0), 0);
            let loss = network.model().gradient(&x, batch, &mut gradient);
            assert!((loss.unwrap() - torch["loss"].as_f64().unwrap()).abs() < tolerance);
            let ours = gradient.iter().step_by(torch["every"].as_u64().unwrap() as usize);
            for (ours, theirs) in itertools::zip_eq(ours, torch["numbers"].as_array().unwrap()) {
                assert!((ours - theirs.as_f64().unwrap()).abs() < tolerance, "{network:?}");
            }
        }
    }
}
