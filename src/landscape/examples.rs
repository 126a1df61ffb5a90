//! The paper's two worked examples.

use super::{Draws, Landscape};
use crate::numeric::elementary::exp;

/// TD(0) on a Markov chain of two states. The parameters are the states' values.
///
/// Each step updates a state drawn uniformly. Drawn as the chain visits them, the expected update
/// would have no curl, since every chain of two states is reversible.
pub(super) struct TdLearning;

impl TdLearning {
    const DISCOUNT: f64 = 0.9;
    const REWARDS: [f64; 2] = [0.0, 1.0];
    /// The chance that each state is followed by the other.
    const SWITCH: [f64; 2] = [0.9, 0.2];

    fn true_values() -> [f64; 2] {
        let [away, back] = Self::SWITCH.map(|chance| Self::DISCOUNT * chance);
        let ([first, second], leak) = (Self::REWARDS, 1.0 - Self::DISCOUNT);
        let determinant = leak * (leak + away + back);
        [(leak + back) * first + away * second, back * first + (leak + away) * second]
            .map(|value| value / determinant)
    }

    fn error(values: &[f64], state: usize, next_value: f64) -> f64 {
        values[state] - Self::REWARDS[state] - Self::DISCOUNT * next_value
    }

    /// A state, and the error of its value on one transition out of it.
    fn observe(values: &[f64], draws: Draws) -> (usize, f64) {
        let state = usize::from(draws.uniform(0) < 0.5);
        let next = if draws.uniform(1) < Self::SWITCH[state] { 1 - state } else { state };
        (state, Self::error(values, state, values[next]))
    }
}

impl Landscape for TdLearning {
    fn loss(&self, values: &[f64]) -> f64 {
        let [first, second] = Self::true_values();
        libm::hypot(values[0] - first, values[1] - second)
    }

    fn gradient(&self, values: &[f64], gradient: &mut [f64]) {
        for (state, switch) in Self::SWITCH.into_iter().enumerate() {
            let next_value = switch * values[1 - state] + (1.0 - switch) * values[state];
            gradient[state] = 0.5 * Self::error(values, state, next_value);
        }
    }

    fn is_noisy(&self) -> bool {
        true
    }

    fn sample(&self, values: &[f64], draws: Draws, gradient: &mut [f64]) {
        let (state, error) = Self::observe(values, draws);
        (gradient[state], gradient[1 - state]) = (error, 0.0);
    }

    /// Half the squared error, so that a line search is not told where the true values lie.
    fn sample_loss(&self, values: &[f64], draws: Draws) -> f64 {
        let (_, error) = Self::observe(values, draws);
        0.5 * error * error
    }
}

/// An auto-encoder with one logistic unit, whose loss on input x is (x + θ2 σ(x θ1))².
pub(super) struct AutoEncoder;

impl AutoEncoder {
    /// Symmetric about 0, which puts a saddle at the origin.
    const INPUTS: [f64; 4] = [-1.0, -0.5, 0.5, 1.0];

    /// The loss on one input, and its two derivatives.
    fn on(input: f64, weights: &[f64]) -> [f64; 3] {
        let hidden = 1.0 / (1.0 + exp(-input * weights[0]));
        let error = input + weights[1] * hidden;
        let slope = hidden * (1.0 - hidden) * input;
        [error * error, 2.0 * error * weights[1] * slope, 2.0 * error * hidden]
    }

    fn on_average(weights: &[f64]) -> [f64; 3] {
        let each = Self::INPUTS.map(|input| Self::on(input, weights));
        [0, 1, 2].map(|part| each.iter().map(|one| one[part]).sum::<f64>() / each.len() as f64)
    }

    fn on_drawn(weights: &[f64], draws: Draws) -> [f64; 3] {
        Self::on(Self::INPUTS[(draws.uniform(0) * Self::INPUTS.len() as f64) as usize], weights)
    }
}

impl Landscape for AutoEncoder {
    fn loss(&self, weights: &[f64]) -> f64 {
        Self::on_average(weights)[0]
    }

    fn gradient(&self, weights: &[f64], gradient: &mut [f64]) {
        gradient.copy_from_slice(&Self::on_average(weights)[1..]);
    }

    fn is_noisy(&self) -> bool {
        true
    }

    fn sample(&self, weights: &[f64], draws: Draws, gradient: &mut [f64]) {
        gradient.copy_from_slice(&Self::on_drawn(weights, draws)[1..]);
    }

    fn sample_loss(&self, weights: &[f64], draws: Draws) -> f64 {
        Self::on_drawn(weights, draws)[0]
    }
}
