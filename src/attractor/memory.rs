//! The parts of a state that remember gradients, as opposed to those that count steps.

use std::ops::Range;

use crate::optimizer::{Optimizer, StateAccess};

/// Where those parts lie among the numbers that a batch reads out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memory {
    /// How many numbers are read, counters included. None are if the state is hidden.
    pub width: usize,
    pub parts: Vec<(String, Range<usize>)>,
}

impl Memory {
    pub fn of(optimizer: &dyn Optimizer, dims: usize) -> Self {
        let mut memory = Self::default();
        if optimizer.abilities().state == StateAccess::Hidden {
            return memory;
        }
        for part in optimizer.parts(dims) {
            let place = memory.width..memory.width + part.width;
            memory.width = place.end;
            if !part.counter && part.width > 0 {
                memory.parts.push((part.name, place));
            }
        }
        memory
    }

    pub fn indices(&self) -> impl Iterator<Item = usize> + Clone {
        self.parts.iter().flat_map(|(_, place)| place.clone())
    }

    /// The names of the parts that have a number for which `holds` is true.
    pub fn names_where(&self, holds: impl Fn(usize) -> bool) -> Vec<String> {
        let found = self.parts.iter().filter(|(_, place)| place.clone().any(&holds));
        found.map(|(name, _)| name.clone()).collect()
    }
}
