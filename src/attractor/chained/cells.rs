//! Bins readings into cells on a signed logarithmic scale.

use std::f64::consts::LN_10;

use itertools::Itertools;

use super::walks::Walk;
use crate::attractor::interval::sorted_quantile;
use crate::numeric::elementary::{exp, ln};
use crate::numeric::text::power_of_ten;

const SAMPLED_LINKS: usize = 256;

/// How one reading is scaled: linearly within a unit of 0, and by decades beyond.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    pub unit: f64,
    /// The median size of the reading.
    pub typical: f64,
    /// Whether it was seen to be negative.
    pub signed: bool,
}

impl Scale {
    /// The unit lies below nine in ten of the sizes, but within six decades of the large ones.
    pub(super) fn fitted(walks: &[Walk], reading: usize) -> Self {
        let sampled = walks.iter().flat_map(|walk| {
            let stride = (walk.links() / SAMPLED_LINKS).max(1);
            walk.series(reading, 0..walk.links()).step_by(stride)
        });
        let signed = sampled.clone().any(|number| number < 0.0);
        let mut sizes = sampled.map(f64::abs).filter(|&size| size > 0.0).collect_vec();
        if sizes.is_empty() {
            return Self { unit: 1.0, typical: 0.0, signed };
        }
        sizes.sort_unstable_by(f64::total_cmp);
        let least = sorted_quantile(&sizes, 0.1).max(1e-6 * sorted_quantile(&sizes, 0.95));
        let unit = power_of_ten((libm::log10(least).floor() as i32).max(-300));
        Self { unit, typical: sorted_quantile(&sizes, 0.5), signed }
    }

    /// Signed decades from the unit.
    pub fn decades(&self, number: f64) -> f64 {
        ((ln(number.abs() + self.unit) - ln(self.unit)) / LN_10).copysign(number)
    }

    pub fn number(&self, decades: f64) -> f64 {
        (self.unit * (exp(LN_10 * decades.abs()) - 1.0)).copysign(decades)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Grid<'a> {
    pub scales: &'a [Scale],
    pub per_decade: f64,
}

impl Grid<'_> {
    /// Cell 0 straddles 0, so that a reading that has died away does not flicker between two.
    pub fn cell(&self, readings: &[f64]) -> impl Iterator<Item = i32> {
        let index = |(scale, &number): (&Scale, &f64)| {
            (scale.decades(number) * self.per_decade).round() as i32
        };
        self.scales.iter().zip(readings).map(index)
    }

    /// The point that lies `offset` cell widths from a cell's middle along every axis.
    pub fn point(&self, cell: &[i32], offset: f64) -> Vec<f64> {
        let number = |(scale, &index): (&Scale, &i32)| {
            scale.number((f64::from(index) + offset) / self.per_decade)
        };
        self.scales.iter().zip(cell).map(number).collect()
    }

    pub fn finer(self) -> Self {
        Self { per_decade: 2.0 * self.per_decade, ..self }
    }

    pub fn coarser(self) -> Self {
        Self { per_decade: self.per_decade / 2.0, ..self }
    }
}
