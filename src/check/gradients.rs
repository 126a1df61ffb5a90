//! A scenario's starts and gradients, as numbers. Exported scripts repeat these formulas.

use super::scenario::{Gradient, Pattern, Scenario, Tensor};

/// Irregular numbers between -1 and 1, by a formula that a script can state in one line.
pub(super) fn noise(stream: usize, step: usize, index: usize) -> f64 {
    let key = (1 + index + 4_099 * step + 1_000_003 * stream) as f64;
    libm::sin(key * key)
}

impl Tensor {
    /// Which of the drawn numbers stands at this place in the tensor.
    pub fn drawn_index(&self, place: usize) -> usize {
        match self.shape[..] {
            [rows, columns] if self.transposed => place % columns * rows + place / columns,
            _ => place,
        }
    }

    /// Steps count from 1.
    fn gradient(&self, gradient: Gradient, step: usize, index: usize) -> f64 {
        let rows = if self.transposed { self.shape.last() } else { self.shape.first() };
        let rows = rows.copied().unwrap_or(1);
        let columns = self.size() / rows;
        let (row, column) = (index / columns, index % columns);
        let draw = |step, index| noise(self.stream, step, index);
        let unit = match gradient.pattern {
            Pattern::Noise => draw(step, index),
            Pattern::Constant | Pattern::Bowl => draw(1, index),
            Pattern::ZeroRows if row % 2 == 1 => draw(step, index),
            Pattern::RareRows if (step + row).is_multiple_of(8) => draw(step, index),
            Pattern::Zero | Pattern::Absent | Pattern::ZeroRows | Pattern::RareRows => return 0.0,
            Pattern::RankOne => draw(step, row) * draw(step, rows + column),
            Pattern::MixedScales => {
                draw(step, index) * [1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6][index % 7]
            }
        };
        gradient.scale * unit
    }
}

impl Scenario {
    /// A row with the starts of all tensors, and then a row of gradients for each step.
    pub fn numbers(&self) -> Vec<f64> {
        let mut numbers = Vec::with_capacity(self.size() * (self.steps() + 1));
        let indices = |tensor: &Tensor| {
            (0..tensor.size()).map(|place| tensor.drawn_index(place)).collect::<Vec<_>>()
        };
        let indices: Vec<_> = self.tensors.iter().map(indices).collect();
        for (tensor, indices) in self.tensors.iter().zip(&indices) {
            // Adding zero turns -0 into 0.
            numbers.extend(
                indices.iter().map(|&index| tensor.start * noise(tensor.stream, 0, index) + 0.0),
            );
        }
        let links = self.links.iter().flat_map(|link| std::iter::repeat_n(link, link.steps));
        for (link, step) in links.zip(1..) {
            for (tensor, indices, &gradient) in
                itertools::izip!(&self.tensors, &indices, &link.gradients)
            {
                numbers.extend(indices.iter().map(|&index| tensor.gradient(gradient, step, index)));
            }
        }
        if self.jitter != 0.0 {
            let key = crate::numeric::sampler::Key::new(0).named("jitter");
            for (number, index) in numbers.iter_mut().zip(0..) {
                *number *= 1.0 + self.jitter * (2.0 * key.child(index).uniform() - 1.0);
            }
        }
        numbers
    }
}
