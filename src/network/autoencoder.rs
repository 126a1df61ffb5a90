//! A tanh autoencoder of handwritten digits.

use super::built_in::Initial::FanIn;
use super::built_in::{BuiltIn, Examples};
use super::data::digits::{self, PIXELS};
use super::layers::{
    add_row_sums, add_weight_gradient, affine, back, squared_error, tanh, tanh_back,
};
use super::model::USUAL_STEPS;

const CODE: usize = 16;

pub(super) const NETWORK: BuiltIn<4> = BuiltIn {
    name: "autoencoder",
    tensors: [
        ("encoder.weight", &[CODE, PIXELS], FanIn(PIXELS)),
        ("encoder.bias", &[CODE], FanIn(PIXELS)),
        ("decoder.weight", &[PIXELS, CODE], FanIn(CODE)),
        ("decoder.bias", &[PIXELS], FanIn(CODE)),
    ],
    split: digits::SPLIT,
    batch: 16,
    steps: USUAL_STEPS,
    pass,
};

fn pass(tensors: [&[f64]; 4], examples: &Examples, gradients: Option<[&mut [f64]; 4]>) -> f64 {
    let [encoder, encoder_bias, decoder, decoder_bias] = tensors;
    let images = digits::images(&examples.inputs);
    let pixels = images.transposed();
    let code = tanh(affine(encoder, encoder_bias, &pixels));
    let targets = match examples.targets == examples.inputs {
        true => pixels,
        false => digits::images(&examples.targets).transposed(),
    };
    let outputs = affine(decoder, decoder_bias, &code);
    let (loss, slopes) = squared_error(outputs, &targets, &examples.weights);

    let Some([of_encoder, of_encoder_bias, of_decoder, of_decoder_bias]) = gradients else {
        return loss;
    };
    add_weight_gradient(of_decoder, &slopes, &code.transposed());
    add_row_sums(of_decoder_bias, &slopes);
    let slopes = tanh_back(back(decoder, &slopes), &code);
    add_weight_gradient(of_encoder, &slopes, &images);
    add_row_sums(of_encoder_bias, &slopes);
    loss
}
