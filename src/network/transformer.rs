//! One pre-norm transformer block, which predicts the next character of a text.

use itertools::{Itertools, iproduct};

use super::attention::{Attention, CONTEXT, WIDTH};
use super::built_in::Initial::{Embedding, FanIn, Ones};
use super::built_in::{BuiltIn, Examples};
use super::data::text::{self, TOKENS};
use super::layers::{
    RmsNorm, add_row_sums, add_weight_gradient, back, cross_entropy, gained, linear, relu,
    relu_back,
};
use super::matrix::{Left, Matrix};
use crate::numeric::simd::aligned::LINE;

const HIDDEN: usize = 2 * WIDTH;

pub(super) const NETWORK: BuiltIn<8> = BuiltIn {
    name: "transformer",
    tensors: [
        ("embedding.tokens.weight", &[TOKENS, WIDTH], Embedding),
        ("embedding.positions.weight", &[CONTEXT, WIDTH], Embedding),
        ("attention.inputs.weight", &[3 * WIDTH, WIDTH], FanIn(WIDTH)),
        ("attention.outputs.weight", &[WIDTH, WIDTH], FanIn(WIDTH)),
        ("mlp.up.weight", &[HIDDEN, WIDTH], FanIn(WIDTH)),
        ("mlp.down.weight", &[WIDTH, HIDDEN], FanIn(HIDDEN)),
        ("head.norm.weight", &[WIDTH], Ones),
        ("head.weight", &[TOKENS, WIDTH], FanIn(WIDTH)),
    ],
    split: text::SPLIT,
    batch: LINE,
    pass,
};

/// One for each position and passage, `shift` characters on.
fn tokens(passages: &[usize], shift: usize) -> Vec<usize> {
    let token = |(position, start): (usize, &usize)| text::token(start + position + shift);
    iproduct!(0..CONTEXT, passages).map(token).collect()
}

fn pass(tensors: [&[f64]; 8], examples: &Examples, gradients: Option<[&mut [f64]; 8]>) -> f64 {
    let [vocabulary, positions, inputs, outputs, up, down, gain, head] = tensors;
    let read = tokens(&examples.inputs, 0);
    let embedded =
        |at: usize| vocabulary[read[at] * WIDTH..].iter().zip(&positions[at / LINE * WIDTH..]);
    let mut stream = Matrix::by_rows(read.len(), WIDTH, embedded, |(a, b)| a + b).transposed();
    let first = RmsNorm::of(&stream);
    let (attention, mixed) = Attention::of(linear(inputs, &first.outputs));
    mixed.add_after(Left::Plain(outputs), &mut stream);
    let second = RmsNorm::of(&stream);
    let hidden = relu(linear(up, &second.outputs));
    hidden.add_after(Left::Plain(down), &mut stream);
    let last = RmsNorm::of(&stream);
    let features = gained(gain, &last.outputs);
    let weights = examples.weights.iter().map(|weight| weight / CONTEXT as f64).collect_vec();
    let labels = tokens(&examples.targets, 1);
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

    for (at, slopes) in stream.transposed().as_chunks::<WIDTH>().0.iter().enumerate() {
        for (table, row) in [(&mut *of_vocabulary, read[at]), (&mut *of_positions, at / LINE)] {
            table[row * WIDTH..].iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope);
        }
    }
    loss
}
