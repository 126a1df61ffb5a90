//! Finds the period of a run's last steps.

use super::precision::Precision;

/// The least period with which these points, of `dims` numbers each, repeat at least four times.
pub(super) fn period(points: &[f64], dims: usize, precision: Precision) -> Option<usize> {
    if !points.iter().all(|x| x.is_finite()) {
        return None;
    }
    let size = points.iter().map(|&x| precision.size(x)).fold(0.0, f64::max);
    // Each point is held against the last period, not the next, so that slow drift adds up.
    let misses = |period: usize| {
        let (earlier, last) = points.split_at(points.len() - period * dims);
        earlier.iter().rev().zip(last.iter().rev().cycle()).map(|(x, again)| (x - again).abs())
    };
    let repeats = |&period: &usize| misses(period).all(|miss| miss <= precision.tolerance * size);
    let period = (1..=points.len() / dims / 4).find(repeats)?;

    // An oscillation that is dying away about a shorter period repeats nearly, but not as exactly.
    let worst = |period: usize| misses(period).fold(0.0, f64::max);
    let own = worst(period);
    let mut divisors = (1..period).filter(|&shorter| period.is_multiple_of(shorter));
    let exact = own <= 16.0 * precision.epsilon * size;
    (exact || divisors.all(|shorter| own <= 1e-6 * worst(shorter))).then_some(period)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn period_of(point: impl Fn(i32) -> f64) -> Option<usize> {
        period(&Vec::from_iter((0..512).map(point)), 1, Precision::new(f64::EPSILON, 1.0))
    }

    #[test]
    fn the_least_period_is_found() {
        assert_eq!(period_of(|_| 3.0), Some(1));
        assert_eq!(period_of(|step| f64::from(step % 7)), Some(7));
    }

    #[test]
    fn slow_drift_and_a_dying_oscillation_have_none() {
        assert_eq!(period_of(|step| 1e-12 * f64::from(step)), None);
        assert_eq!(period_of(|step| 1e-9 * (-0.999_99_f64).powi(step)), None);
    }
}
