//! Level curves of a function known on a square grid.

use itertools::{Itertools, iproduct};

use super::chart::Point;

/// The pieces of `count` curves, at levels that split the grid into equal areas. `grid` holds
/// points and their heights, in rows of `side`.
pub(super) fn contours(grid: &[(Point, f64)], side: usize, count: usize) -> Vec<[Point; 2]> {
    let heights = grid.iter().map(|&(_, height)| height).filter(|height| height.is_finite());
    let heights = heights.sorted_by(f64::total_cmp).collect_vec();
    let levels =
        (0..count).filter_map(|level| heights.get((2 * level + 1) * heights.len() / (2 * count)));
    let mut pieces = Vec::new();
    for (&level, row, column) in iproduct!(levels.dedup(), 0..side - 1, 0..side - 1) {
        let first = row * side + column;
        let corners = [first, first + 1, first + side + 1, first + side].map(|at| grid[at]);
        let crossing = |((from, low), (to, high)): ((Point, f64), (Point, f64))| {
            let share = (level - low) / (high - low);
            ((low < level) != (high < level))
                .then(|| [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis])))
        };
        let crossings = corners.into_iter().circular_tuple_windows().filter_map(crossing);
        pieces.extend(crossings.tuples().map(|(from, to)| [from, to]));
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_contour_of_a_cone_is_the_circle_with_half_the_area() {
        let axis = || (0..41).map(|index| f64::from(index) / 20.0 - 1.0);
        let grid = iproduct!(axis(), axis()).map(|(y, x)| ([x, y], x.hypot(y))).collect_vec();
        let length = |[from, to]: &[Point; 2]| (from[0] - to[0]).hypot(from[1] - to[1]);
        let perimeter: f64 = contours(&grid, 41, 1).iter().map(length).sum();
        let radius = (2.05 * 2.05 / 2.0 / std::f64::consts::PI).sqrt();
        assert!((perimeter / (std::f64::consts::TAU * radius) - 1.0).abs() < 0.01);
    }
}
