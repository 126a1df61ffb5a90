//! Matrix least squares on strongly correlated measurements. Its least loss is 0.

use std::sync::LazyLock;

use super::built_in::{BuiltIn, Examples, Initial};
use super::data::tumours::{self, EXAMPLES, INPUTS};
use super::layers::{add_weight_gradient, linear, squared_error};
use super::matrix::Matrix;
use super::model::USUAL_STEPS;

const OUTPUTS: usize = 64;
/// These put the best rates of SGD and of Adam near those of the other networks.
const INPUT_SCALE: f64 = 2.0;
const OPTIMUM_SCALE: f64 = 0.125;

pub(super) const NETWORK: BuiltIn<1> = BuiltIn {
    name: "least_squares",
    tensors: [("weight", &[OUTPUTS, INPUTS], Initial::FanIn(INPUTS))],
    split: tumours::SPLIT,
    batch: 16,
    steps: USUAL_STEPS,
    pass,
};

/// A row for each example.
static TARGETS: LazyLock<Matrix> = LazyLock::new(|| {
    let inputs = tumours::inputs(&Vec::from_iter(0..EXAMPLES)).transposed();
    linear(tumours::optimum(), &inputs).transposed().map(|y| y * INPUT_SCALE * OPTIMUM_SCALE)
});

fn pass([weight]: [&[f64]; 1], examples: &Examples, gradients: Option<[&mut [f64]; 1]>) -> f64 {
    let inputs = tumours::inputs(&examples.inputs).map(|input| input * INPUT_SCALE);
    let target = |example: usize| &TARGETS[examples.targets[example] * OUTPUTS..];
    let targets = Matrix::by_rows(examples.targets.len(), OUTPUTS, target, |&y| y).transposed();
    let outputs = linear(weight, &inputs.transposed());
    let (loss, slopes) = squared_error(outputs, &targets, &examples.weights);
    if let Some([gradient]) = gradients {
        add_weight_gradient(gradient, &slopes, &inputs);
    }
    loss
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Model;

    #[test]
    fn the_optimum_has_no_loss() {
        let optimum: Vec<f64> = tumours::optimum().iter().map(|w| w * OPTIMUM_SCALE).collect();
        assert_eq!(NETWORK.held_out_loss(&optimum).unwrap(), 0.0);
    }
}
