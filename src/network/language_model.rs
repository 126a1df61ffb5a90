//! Three pre-norm blocks with gated MLPs, which predict the next character of a text in float32.

use itertools::Itertools;

use super::attention::{Attention, HEAD_WIDTH};
use super::built_in::Initial::{Embedding, FanIn, Ones};
use super::built_in::{BuiltIn, Examples};
use super::data::text::{self, TOKENS};
use super::layers::{
    RmsNorm, add_embedding_gradient, add_row_sums, back, cross_entropy, embedded, gained, linear,
};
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

fn pass(
    tensors: [&[f64]; TENSORS],
    examples: &Examples,
    gradients: Option<[&mut [f64]; TENSORS]>,
) -> f64 {
    let [vocabulary, positions, rest @ ..] = tensors;
    let [blocks @ .., gain, head] =
        &rest.map(|numbers| Matrix::by_rows(1, numbers.len(), |_| numbers, |&x| x as f32));
    let blocks = blocks.as_chunks().0;
    let read = text::tokens(&examples.inputs, 0..CONTEXT);
    let mut stream = embedded([vocabulary, positions], &read, WIDTH);
    let passes = blocks.iter().map(|weights| Block::of(weights, &mut stream)).collect_vec();
    let last = Normed::of(gain, &stream);
    let weights = examples.weights.iter().map(|weight| (weight / CONTEXT as f64) as f32);
    let (loss, slopes) = cross_entropy(
        linear(head, &last.outputs),
        &text::tokens(&examples.targets, 1..CONTEXT + 1),
        &weights.collect_vec().repeat(CONTEXT),
    );

    let Some([of_vocabulary, of_positions, mut of_blocks @ .., of_gain, of_head]) = gradients
    else {
        return loss;
    };
    add_weight_gradients(&last.outputs, [(of_head, &slopes)]);
    let mut stream = last.back(gain, of_gain, back(head, &slopes));
    for (block, (weights, gradients)) in
        passes.into_iter().zip(blocks.iter().zip(of_blocks.as_chunks_mut().0)).rev()
    {
        stream = block.back(weights, gradients, stream);
    }
    add_embedding_gradient([of_vocabulary, of_positions], &read, &stream);
    loss
}

/// For the linear layers that read `inputs`, from the gradient of each one's outputs.
fn add_weight_gradients<const N: usize>(inputs: &Matrix, layers: [(&mut [f64], &Matrix); N]) {
    let (width, examples) = (inputs.rows(), inputs.transposed_to_whole_lines());
    for (gradient, slopes) in layers {
        let product = examples.after(Left::Plain(slopes));
        vectorised(
            #[inline(always)]
            || {
                for (sums, row) in gradient.chunks_exact_mut(width).zip(product.each_row()) {
                    let lines = sums.as_chunks_mut::<LINE>().0.iter_mut();
                    for (sums, line) in lines.zip(row.as_chunks::<LINE>().0) {
                        *sums = std::array::from_fn(|at| sums[at] + f64::from(line[at]));
                    }
                }
            },
        );
    }
}

/// An RMS norm with a gain for each row.
struct Normed {
    norm: RmsNorm<f32>,
    outputs: Matrix,
}

impl Normed {
    fn of(gain: &[f32], inputs: &Matrix) -> Self {
        let norm = RmsNorm::of(inputs);
        Self { outputs: gained(gain, &norm.outputs), norm }
    }

    fn back(self, gain: &[f32], of_gain: &mut [f64], slopes: Matrix) -> Matrix {
        let of_norm = gained(gain, &slopes);
        add_row_sums(of_gain, &slopes.zip(&self.norm.outputs, |slope, output| slope * output));
        self.norm.back(&of_norm)
    }
}

/// What a block's forward pass leaves for its backward one.
struct Block {
    first: Normed,
    attention: Attention<f32, CONTEXT, HEADS>,
    mixed: Matrix,
    second: Normed,
    gates: Matrix,
    sigmoids: Matrix,
    values: Matrix,
    hidden: Matrix,
}

impl Block {
    fn of(weights: &[Matrix; OF_A_BLOCK], stream: &mut Matrix) -> Self {
        let [gain, inputs, outputs, mlp_gain, gate, up, down] = weights;
        let first = Normed::of(gain, stream);
        let (attention, mixed) = Attention::of(linear(inputs, &first.outputs));
        mixed.add_after(Left::Plain(outputs), stream);
        let second = Normed::of(mlp_gain, stream);
        let (gates, values) = (linear(gate, &second.outputs), linear(up, &second.outputs));
        let sigmoids = Matrix::of_each(
            [&gates],
            #[inline(always)]
            |[gate]| 1.0 / (1.0 + (-gate).exponential()),
        );
        let hidden = Matrix::of_each([&gates, &sigmoids, &values], |[a, b, c]| a * b * c);
        hidden.add_after(Left::Plain(down), stream);
        Self { first, attention, mixed, second, gates, sigmoids, values, hidden }
    }

    /// The gradient of the stream before it, from that of the stream after it.
    fn back(
        self,
        weights: &[Matrix; OF_A_BLOCK],
        gradients: &mut [&mut [f64]; OF_A_BLOCK],
        stream: Matrix,
    ) -> Matrix {
        let Self { first, attention, mixed, second, gates, sigmoids, values, hidden } = self;
        let [gain, inputs, outputs, mlp_gain, gate, up, down] = weights;
        let [of_gain, of_inputs, of_outputs, of_mlp_gain, of_gate, of_up, of_down] = gradients;
        add_weight_gradients(&hidden, [(of_down, &stream)]);
        let slopes = back(down, &stream);
        let of_values = Matrix::of_each([&slopes, &gates, &sigmoids], |[a, b, c]| a * b * c);
        let of_gates = Matrix::of_each([&slopes, &gates, &sigmoids, &values], |numbers| {
            let [slope, gate, sigmoid, value] = numbers;
            slope * value * sigmoid * (1.0 + gate * (1.0 - sigmoid))
        });
        add_weight_gradients(&second.outputs, [(of_gate, &of_gates), (of_up, &of_values)]);
        let mut slopes = back(gate, &of_gates);
        of_values.add_after(Left::Transposed(up), &mut slopes);
        let stream = stream.zip(&second.back(mlp_gain, of_mlp_gain, slopes), |a, b| a + b);

        add_weight_gradients(&mixed, [(of_outputs, &stream)]);
        let slopes = attention.back(&back(outputs, &stream));
        add_weight_gradients(&first.outputs, [(of_inputs, &slopes)]);
        stream.zip(&first.back(gain, of_gain, back(inputs, &slopes)), |a, b| a + b)
    }
}
