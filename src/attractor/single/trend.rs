//! Tells a steady trend from flicker.

/// A number of state that is smaller than this has finished decaying.
const VANISHED: f64 = 1e-50;

/// Whether each number lies beyond the one before, and the change in all is over `least` of their
/// size.
pub(super) fn heads_one_way(series: &[f64], least: f64) -> bool {
    let &[first, .., last] = series else { return false };
    (last - first).abs() > least * first.abs().max(last.abs())
        && last.abs() > VANISHED
        && series.windows(2).all(|pair| (pair[1] - pair[0]) * (last - first).signum() > 0.0)
}
