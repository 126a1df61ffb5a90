//! One pre-norm transformer block, which predicts the next character of a text.

use itertools::Itertools;

use super::attention::{Attention, HEAD_WIDTH};
use super::built_in::Initial::{Embedding, FanIn, Ones};
use super::built_in::{BuiltIn, Examples};
use super::data::text::{self, TOKENS};
use super::layers::{
    RmsNorm, add_embedding_gradient, add_row_sums, add_weight_gradient, back, cross_entropy,
    embedded, gained, linear, relu, relu_back,
};
use super::matrix::Left;
use super::model::USUAL_STEPS;
use crate::numeric::simd::aligned::LINE;

const CONTEXT: usize = 6;
const HEADS: usize = 2;
const WIDTH: usize = HEADS * HEAD_WIDTH;
const HIDDEN: usize = 2 * WIDTH;

pub(super) const NETWORK: BuiltIn<8> = BuiltIn {
    name: "transformer",
    tensors: [
        ("embedding.tokens.weight", &[TOKENS, WIDTH], Embedding(1.0)),
        ("embedding.positions.weight", &[CONTEXT, WIDTH], Embedding(1.0)),
        ("attention.inputs.weight", &[3 * WIDTH, WIDTH], FanIn(WIDTH)),
        ("attention.outputs.weight", &[WIDTH, WIDTH], FanIn(WIDTH)),
        ("mlp.up.weight", &[HIDDEN, WIDTH], FanIn(WIDTH)),
        ("mlp.down.weight", &[WIDTH, HIDDEN], FanIn(HIDDEN)),
        ("head.norm.weight", &[WIDTH], Ones),
        ("head.weight", &[TOKENS, WIDTH], FanIn(WIDTH)),
    ],
    split: text::SPLIT,
    batch: LINE,
    steps: USUAL_STEPS,
    pass,
};

fn pass(tensors: [&[f64]; 8], examples: &Examples, gradients: Option<[&mut [f64]; 8]>) -> f64 {
    let [vocabulary, positions, inputs, outputs, up, down, gain, head] = tensors;
    let read = text::tokens(&examples.inputs, 0..CONTEXT);
    let mut stream = embedded::<f64>([vocabulary, positions], &read, WIDTH);
    let first = RmsNorm::of(&stream);
    let (attention, mixed) = Attention::<_, CONTEXT, HEADS>::of(linear(inputs, &first.outputs));
    mixed.add_after(Left::Plain(outputs), &mut stream);
    let second = RmsNorm::of(&stream);
    let hidden = relu(linear(up, &second.outputs));
    hidden.add_after(Left::Plain(down), &mut stream);
    let last = RmsNorm::of(&stream);
    let features = gained(gain, &last.outputs);
    let weights = examples.weights.iter().map(|weight| weight / CONTEXT as f64).collect_vec();
    let labels = text::tokens(&examples.targets, 1..CONTEXT + 1);
    let (loss, slopes) = cross_entropy(linear(head, &features), &labels, &weights.repeat(CONTEXT));

    let Some(
        [of_vocabulary, of_positions, of_inputs, of_outputs, of_up, of_down, of_gain, of_head],
    ) = gradients
    else {
        return loss;
    };
    add_weight_gradient(of_head, &slopes, &features.transposed());
    let slopes = back(head, &slopes);
    add_row_sums(of_gain, &slopes.clone().zip(&last.outputs, |slope, output| slope * output));
    let stream = last.back(&gained(gain, &slopes));

    add_weight_gradient(of_down, &stream, &hidden.transposed());
    let slopes = relu_back(back(down, &stream), &hidden);
    add_weight_gradient(of_up, &slopes, &second.outputs.transposed());
    let stream = stream.zip(&second.back(&back(up, &slopes)), |a, b| a + b);

    add_weight_gradient(of_outputs, &stream, &mixed.transposed());
    let slopes = attention.back(&back(outputs, &stream));
    add_weight_gradient(of_inputs, &slopes, &first.outputs.transposed());
    let stream = stream.zip(&first.back(&back(inputs, &slopes)), |a, b| a + b);

    add_embedding_gradient([of_vocabulary, of_positions], &read, &stream);
    loss
}
