//! Tests written as code, and a check of their gradients.

use crate::numeric::sampler::Key;

/// A function to minimise. Wrap it in a [`Test`](super::Test) to score optimizers on it.
pub trait Landscape: Send + Sync {
    /// The noise-free loss, by which runs are scored.
    fn loss(&self, x: &[f64]) -> f64;

    /// Writes the noise-free gradient, or whatever field the optimizer follows on average.
    fn gradient(&self, x: &[f64], gradient: &mut [f64]);

    /// Whether [`sample`](Self::sample) uses its draws. If not, one run stands for all.
    fn is_noisy(&self) -> bool {
        false
    }

    /// Writes the gradient that an optimizer sees under one step's `draws`.
    fn sample(&self, x: &[f64], _draws: Draws, gradient: &mut [f64]) {
        self.gradient(x, gradient);
    }

    /// The loss that goes with [`sample`](Self::sample), for line searches and closures.
    fn sample_loss(&self, x: &[f64], _draws: Draws) -> f64 {
        self.loss(x)
    }

    /// Raise it when the definition changes, so that stored results are not reused.
    fn version(&self) -> u32 {
        1
    }
}

/// A pair of functions: the loss, and one that writes its gradient.
impl<Loss, Gradient> Landscape for (Loss, Gradient)
where
    Loss: Fn(&[f64]) -> f64 + Send + Sync,
    Gradient: Fn(&[f64], &mut [f64]) + Send + Sync,
{
    fn loss(&self, x: &[f64]) -> f64 {
        self.0(x)
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) {
        self.1(x, gradient);
    }
}

/// One step's random numbers, the same for every optimizer. Different indices are independent.
#[derive(Clone, Copy, Debug)]
pub struct Draws(pub(super) Key);

impl Draws {
    /// Uniform between 0 and 1.
    pub fn uniform(self, index: u64) -> f64 {
        self.0.child(index).uniform()
    }

    /// Standard normal.
    pub fn normal(self, index: u64) -> f64 {
        self.0.child(index).normal()
    }
}

/// How far the gradient at `x` is from central differences of the loss: the largest gap in any
/// coordinate, over the larger of 1 and the gradient's largest coordinate.
///
/// Expect under 1e-6 for a right gradient away from kinks. Anything non-finite gives infinity.
pub fn gradient_error(landscape: &(impl Landscape + ?Sized), x: &[f64]) -> f64 {
    let mut gradient = vec![0.0; x.len()];
    landscape.gradient(x, &mut gradient);
    let size = gradient.iter().fold(1.0, |size, slope| slope.abs().max(size));
    let mut point = x.to_vec();
    let gap = |axis: usize| {
        let reach = 1e-6 * x[axis].abs().max(1.0);
        let [low, high] = [x[axis] - reach, x[axis] + reach];
        let [below, above] = [low, high].map(|position| {
            point[axis] = position;
            landscape.loss(&point)
        });
        point[axis] = x[axis];
        let gap = ((above - below) / (high - low) - gradient[axis]).abs() / size;
        if gap.is_nan() { f64::INFINITY } else { gap }
    };
    (0..x.len()).map(gap).fold(0.0, f64::max)
}
