//! A convolution and two dense layers with ReLUs, which name handwritten digits.

use itertools::Itertools;

use super::built_in::Initial::FanIn;
use super::built_in::{BuiltIn, Examples};
use super::data::digits::{self, SIDE};
use super::layers::{
    add_row_sums, add_weight_gradient, affine, back, cross_entropy, relu, relu_back,
};
use super::matrix::Matrix;
use super::model::USUAL_STEPS;

const BATCH: usize = 16;
const FILTERS: usize = 8;
const KERNEL: usize = 4;
const STRIDE: usize = 2;
/// How many places the kernel takes along a side.
const PLACES: usize = (SIDE - KERNEL) / STRIDE + 1;
const FEATURES: usize = FILTERS * PLACES * PLACES;
const HIDDEN: usize = 24;
const CLASSES: usize = 10;

pub(super) const NETWORK: BuiltIn<6> = BuiltIn {
    name: "classifier",
    tensors: [
        ("conv.weight", &[FILTERS, 1, KERNEL, KERNEL], FanIn(KERNEL * KERNEL)),
        ("conv.bias", &[FILTERS], FanIn(KERNEL * KERNEL)),
        ("hidden.weight", &[HIDDEN, FEATURES], FanIn(FEATURES)),
        ("hidden.bias", &[HIDDEN], FanIn(FEATURES)),
        ("head.weight", &[CLASSES, HIDDEN], FanIn(HIDDEN)),
        ("head.bias", &[CLASSES], FanIn(HIDDEN)),
    ],
    split: digits::SPLIT,
    batch: BATCH,
    steps: USUAL_STEPS,
    pass,
};

/// A row for each number of the kernel, and a column for each place and example.
fn patches(pixels: &Matrix) -> Matrix {
    let mut patches = Matrix::unset(KERNEL * KERNEL, PLACES * PLACES * BATCH);
    for (index, line) in patches.as_chunks_mut::<BATCH>().0.iter_mut().enumerate() {
        let (within, place) = (index / (PLACES * PLACES), index % (PLACES * PLACES));
        let row = place / PLACES * STRIDE + within / KERNEL;
        let column = place % PLACES * STRIDE + within % KERNEL;
        *line = pixels.as_chunks().0[row * SIDE + column];
    }
    patches
}

fn pass(tensors: [&[f64]; 6], examples: &Examples, gradients: Option<[&mut [f64]; 6]>) -> f64 {
    let [kernel, kernel_bias, dense, dense_bias, head, head_bias] = tensors;
    let patches = patches(&digits::images(&examples.inputs).transposed());
    let features = relu(affine(kernel, kernel_bias, &patches)).reshaped(BATCH);
    let hidden = relu(affine(dense, dense_bias, &features));
    let labels = examples.targets.iter().map(|&example| digits::label(example)).collect_vec();
    let (loss, slopes) =
        cross_entropy(affine(head, head_bias, &hidden), &labels, &examples.weights);

    let Some([of_kernel, of_kernel_bias, of_dense, of_dense_bias, of_head, of_head_bias]) =
        gradients
    else {
        return loss;
    };
    add_weight_gradient(of_head, &slopes, &hidden.transposed());
    add_row_sums(of_head_bias, &slopes);
    let slopes = relu_back(back(head, &slopes), &hidden);
    add_weight_gradient(of_dense, &slopes, &features.transposed());
    add_row_sums(of_dense_bias, &slopes);
    let slopes = relu_back(back(dense, &slopes), &features).reshaped(patches.columns);
    add_weight_gradient(of_kernel, &slopes, &patches.transposed());
    add_row_sums(of_kernel_bias, &slopes);
    loss
}
