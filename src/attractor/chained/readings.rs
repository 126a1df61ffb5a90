//! Reduces a run's state to one number for each part, however many dimensions the tests have.

use crate::attractor::Memory;
use crate::chain::Link;
use crate::engine::Moment;
use crate::optimizer::Optimizer;

#[derive(Clone, Debug)]
pub(crate) struct Readings {
    pub memory: Memory,
    /// Whether the place of the parameters is state too.
    positioned: bool,
}

impl Readings {
    pub fn of(optimizer: &dyn Optimizer, dims: usize) -> Self {
        Self {
            memory: Memory::of(optimizer, dims),
            positioned: !optimizer.abilities().position_free,
        }
    }

    pub fn count(&self) -> usize {
        self.memory.parts.len() + usize::from(self.positioned)
    }

    pub fn names(&self) -> Vec<String> {
        let parts = self.memory.parts.iter().map(|(name, _)| name.clone());
        parts.chain(self.positioned.then(|| "position".to_owned())).collect()
    }

    pub fn take(&self, state: &[f64], position: &[f64]) -> Vec<f64> {
        let parts = self.memory.parts.iter().map(|(_, place)| &state[place.clone()]);
        parts.chain(self.positioned.then_some(position)).map(reading).collect()
    }

    /// The readings at each step of a relay, whose moments give places within each link's test.
    pub fn along(&self, moments: &[Moment], links: &[Link]) -> Vec<Vec<f64>> {
        let start_of = |link: usize| links[link].task.test().map_or(&[][..], |test| test.start());
        let (mut readings, mut position) = (Vec::new(), start_of(0).to_vec());
        for link in moments.chunk_by(|a, b| a.link == b.link) {
            let (entry, start) = (position.clone(), start_of(link[0].link));
            for moment in link {
                let places = itertools::izip!(&entry, &moment.x, start);
                position = places.map(|(entry, x, start)| entry + x - start).collect();
                readings.push(self.take(&moment.state, &position));
            }
        }
        readings
    }
}

/// A lone number as it is, and the root mean square of several. A part that is infinite by design,
/// such as a best loss so far, reads as 0.
fn reading(numbers: &[f64]) -> f64 {
    let number = match numbers {
        &[number] => number,
        _ => numbers.iter().copied().fold(0.0, libm::hypot) / (numbers.len() as f64).sqrt(),
    };
    if number.is_finite() { number } else { 0.0 }
}
