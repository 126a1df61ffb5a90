//! Where runs begin.

use itertools::Itertools;

use crate::landscape::Test;
use crate::numeric::sampler::Key;

/// For each coordinate, the stretch on which the test has its features, widened by half each way.
pub(super) fn usual_region(test: &Test) -> Vec<[f64; 2]> {
    let side = |&start: &f64| {
        let [low, high] = match test.table() {
            Some(table) => {
                let positions = table.gradient.iter().map(|[position, _]| *position);
                positions.fold([start; 2], |[low, high], x| [low.min(x), high.max(x)])
            }
            None if test.shapes().is_empty() => [start - 0.5, start + 0.5],
            None => [0.0, 1.0],
        };
        let [low, high] = [low - (high - low) / 2.0, high + (high - low) / 2.0];
        if test.recipe().mirror { [2.0 * start - high, 2.0 * start - low] } else { [low, high] }
    };
    test.start().iter().map(side).collect()
}

/// A Latin hypercube: along each coordinate, one random point in each of `count` equal slices. The
/// first coordinates rise.
pub(super) fn scattered(region: &[[f64; 2]], count: usize, seed: u64) -> Vec<Vec<f64>> {
    let mut starts = vec![Vec::with_capacity(region.len()); count];
    for (&[low, high], axis) in region.iter().zip(0..) {
        let key = Key::new(seed).named("starts").child(axis);
        let rank = |&slice: &u64| if axis == 0 { slice } else { key.child(slice).child(0).bits() };
        for (start, slice) in starts.iter_mut().zip((0..count as u64).sorted_by_key(rank)) {
            let share = (slice as f64 + key.child(slice).uniform()) / count as f64;
            start.push(low + share * (high - low));
        }
    }
    starts
}
