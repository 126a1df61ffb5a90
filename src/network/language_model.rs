//! Three pre-norm blocks with gated MLPs, which predict the next character of a text in float32.

use itertools::{Itertools, izip};

use super::attention::{Attention, HEAD_WIDTH};
use super::built_in::Initial::{Embedding, FanIn, Ones};
use super::built_in::{BuiltIn, Examples};
use super::data::text::{self, TOKENS};
use super::layers::{RmsNorm, add_embedding_gradient, back, cross_entropy, embedded, linear};
use super::matrix::Left;
use super::number::Number;
use crate::numeric::simd::aligned::LINE;
use crate::numeric::simd::vectorised;

type Matrix = super::matrix::Matrix<f32>;

const CONTEXT: usize = 16;
const HEADS: usize = 3;
const WIDTH: usize = HEADS * HEAD_WIDTH;
const HIDDEN: usize = 56;
const OF_A_BLOCK: usize = 7;
const TENSORS: usize = 3 * OF_A_BLOCK + 4;

macro_rules! tensors {
    ($($block:literal),*) => {[
        ("embed.weight", &[TOKENS, WIDTH], Embedding(0.1)),
        ("embed.positions.weight", &[CONTEXT, WIDTH], Embedding(0.1)),
        $(
            (concat!($block, ".norm.weight"), &[WIDTH], Ones),
            (concat!($block, ".attention.inputs.weight"), &[3 * WIDTH, WIDTH], FanIn(WIDTH)),
            (concat!($block, ".attention.outputs.weight"), &[WIDTH, WIDTH], FanIn(WIDTH)),
            (concat!($block, ".mlp.norm.weight"), &[WIDTH], Ones),
            (concat!($block, ".mlp.gate.weight"), &[HIDDEN, WIDTH], FanIn(WIDTH)),
            (concat!($block, ".mlp.up.weight"), &[HIDDEN, WIDTH], FanIn(WIDTH)),
            (concat!($block, ".mlp.down.weight"), &[WIDTH, HIDDEN], FanIn(HIDDEN)),
        )*
        ("norm.weight", &[WIDTH], Ones),
        ("head.weight", &[TOKENS, WIDTH], FanIn(WIDTH)),
    ]};
}

pub(super) const NETWORK: BuiltIn<TENSORS> = BuiltIn {
    name: "language_model",
    tensors: tensors!("blocks.0", "blocks.1", "blocks.2"),
    split: text::SPLIT,
    batch: LINE,
    steps: 400,
    pass,
};

type Weights<'a> = &'a [f64];
type Gradient<'a> = &'a mut [f64];

fn pass(
    tensors: [Weights; TENSORS],
    examples: &Examples,
    gradients: Option<[Gradient; TENSORS]>,
) -> f64 {
    let [vocabulary, positions, blocks @ .., gain, head] = tensors;
    let read = text::tokens(&examples.inputs, 0..CONTEXT);
    let mut stream = embedded([vocabulary, positions], &read, WIDTH);
    let blocks = blocks.as_chunks().0.iter().map(|own| Block::of(*own, &mut stream)).collect_vec();
    let (last, [logits]) = NormedLinear::of(gain, [head], &stream);
    let weights = examples.weights.iter().map(|weight| (weight / CONTEXT as f64) as f32);
    let labels = text::tokens(&examples.targets, 1..CONTEXT + 1);
    let (loss, slopes) = cross_entropy(logits, &labels, &weights.collect_vec().repeat(CONTEXT));

    let Some([of_vocabulary, of_positions, mut of_blocks @ .., of_gain, of_head]) = gradients
    else {
        return loss;
    };
    let mut stream = last.back(of_gain, [(of_head, slopes)]);
    for (block, gradients) in blocks.into_iter().zip(of_blocks.as_chunks_mut().0).rev() {
        stream = block.back(gradients, stream);
    }
    add_embedding_gradient([of_vocabulary, of_positions], &read, &stream);
    loss
}

#[inline(always)]
fn rows<T>(numbers: &[T]) -> &[[T; WIDTH]] {
    numbers.as_chunks().0
}

#[inline(always)]
fn rows_mut<T>(numbers: &mut [T]) -> &mut [[T; WIDTH]] {
    numbers.as_chunks_mut().0
}

/// An RMS norm, and the linear layers that read it. Its gains are put into their weights, which
/// are fewer than the activations.
struct NormedLinear<'a, const LAYERS: usize> {
    norm: RmsNorm<f32>,
    gains: Weights<'a>,
    /// Each one's weights, without the gains and with them.
    layers: [(Weights<'a>, Matrix); LAYERS],
}

impl<'a, const LAYERS: usize> NormedLinear<'a, LAYERS> {
    fn of(
        gains: Weights<'a>,
        layers: [Weights<'a>; LAYERS],
        inputs: &Matrix,
    ) -> (Self, [Matrix; LAYERS]) {
        let layers = layers.map(|weights| {
            let mut gained = Matrix::unset(weights.len() / WIDTH, WIDTH);
            vectorised(
                #[inline(always)]
                || {
                    let gains = rows(gains)[0];
                    for (to, &row) in rows_mut(&mut gained).iter_mut().zip(rows(weights)) {
                        for at in 0..WIDTH {
                            to[at] = (row[at] * gains[at]) as f32;
                        }
                    }
                },
            );
            (weights, gained)
        });
        let norm = RmsNorm::of(inputs);
        let outputs = layers.each_ref().map(|(_, gained)| linear(gained, &norm.outputs));
        (Self { norm, gains, layers }, outputs)
    }

    /// The gradient of the inputs, from that of each layer's outputs.
    fn back(self, of_gains: Gradient, layers: [(Gradient, Matrix); LAYERS]) -> Matrix {
        let examples = self.norm.outputs.transposed();
        let mut of_norm = back(&self.layers[0].1, &layers[0].1);
        for ((_, gained), (_, slopes)) in self.layers.iter().zip(&layers).skip(1) {
            slopes.add_after(Left::Transposed(gained), &mut of_norm);
        }
        for ((weights, _), (gradient, slopes)) in self.layers.iter().zip(layers) {
            let of_gained = examples.after(Left::Plain(&slopes));
            vectorised(
                #[inline(always)]
                || {
                    let (gains, mut total) = (rows(self.gains)[0], rows(of_gains)[0]);
                    for (sums, &weights, &slopes) in
                        izip!(rows_mut(gradient), rows(weights), rows(&of_gained))
                    {
                        for at in 0..WIDTH {
                            total[at] += f64::from(slopes[at]) * weights[at];
                            sums[at] += f64::from(slopes[at]) * gains[at];
                        }
                    }
                    of_gains.copy_from_slice(&total);
                },
            );
        }
        self.norm.back(&of_norm)
    }
}

/// A linear layer that adds to the stream.
struct Residual {
    weights: Matrix,
    inputs: Matrix,
}

impl Residual {
    fn of(weights: Weights, inputs: Matrix, stream: &mut Matrix) -> Self {
        let weights = Matrix::by_rows(1, weights.len(), |_| weights, |&weight| weight as f32);
        inputs.add_after(Left::Plain(&weights), stream);
        Self { weights, inputs }
    }

    fn back(self, gradient: Gradient, stream: &Matrix) -> Matrix {
        let own = self.inputs.transposed().after(Left::Plain(stream));
        vectorised(
            #[inline(always)]
            || gradient.iter_mut().zip(&*own).for_each(|(sum, &own)| *sum += f64::from(own)),
        );
        drop(self.inputs);
        back(&self.weights, stream)
    }
}

/// What a block's forward pass leaves for its backward one.
struct Block<'a> {
    inputs: NormedLinear<'a, 1>,
    attention: Attention<f32, CONTEXT, HEADS>,
    outputs: Residual,
    mlp: NormedLinear<'a, 2>,
    /// The derivatives of the hidden units by their gates, and by their values.
    derivatives: [Matrix; 2],
    down: Residual,
}

impl<'a> Block<'a> {
    fn of(tensors: [Weights<'a>; OF_A_BLOCK], stream: &mut Matrix) -> Self {
        let [gains, inputs, outputs, mlp_gains, gate, up, down] = tensors;
        let (inputs, [attended]) = NormedLinear::of(gains, [inputs], stream);
        let (attention, mixed) = Attention::of(attended);
        let outputs = Residual::of(outputs, mixed, stream);
        let (mlp, [mut gates, mut values]) = NormedLinear::of(mlp_gains, [gate, up], stream);
        let mut hidden = Matrix::unset(HIDDEN, stream.columns);
        vectorised(
            #[inline(always)]
            || {
                for (hidden, gate, value) in izip!(&mut *hidden, &mut *gates, &mut *values) {
                    let sigmoid = 1.0 / (1.0 + (-*gate).exponential());
                    let silu = *gate * sigmoid;
                    *hidden = silu * *value;
                    (*gate, *value) = (*value * silu.mul_add(1.0 - sigmoid, sigmoid), silu);
                }
            },
        );
        let down = Residual::of(down, hidden, stream);
        Self { inputs, attention, outputs, mlp, derivatives: [gates, values], down }
    }

    /// The gradient of the stream before it, from that of the stream after it.
    fn back(self, gradients: &mut [Gradient; OF_A_BLOCK], stream: Matrix) -> Matrix {
        let [of_gains, of_inputs, of_outputs, of_mlp_gains, of_gate, of_up, of_down] = gradients;
        let slopes = self.down.back(of_down, &stream);
        let [gates, values] = self.derivatives.map(|own| own.zip(&slopes, |a, b| a * b));
        let through_mlp = self.mlp.back(of_mlp_gains, [(of_gate, gates), (of_up, values)]);
        let stream = stream.zip(&through_mlp, |a, b| a + b);
        let slopes = self.attention.back(&self.outputs.back(of_outputs, &stream));
        stream.zip(&self.inputs.back(of_gains, [(of_inputs, slopes)]), |a, b| a + b)
    }
}
