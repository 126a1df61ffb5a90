//! Tells harm, stalls and bad batches from the noise between batches.

use itertools::Itertools;

use crate::numeric::statistics::{mean, median_of};

/// A smaller change, as a share of the loss, is never harm or a jump.
const LEAST_RISE: f64 = 0.03;
/// A mean counts once it is this many standard errors from 0. Healthy runs reach about 3.
const ERRORS: f64 = 3.4;
/// A healthy loss wanders slowly, so no mean is taken to be surer than that of so many batches.
const INDEPENDENT: usize = 8;
/// A blow-up counts as this many times the least harm.
const WORST: f64 = 1e6;
/// A stalled run moves, and lowers the loss, by less than this share of what another does.
pub(super) const STALLED: f64 = 0.25;

/// The places of the numbers that stand far above all the others.
pub(super) fn jumps(numbers: &[f64]) -> Vec<usize> {
    let (finite, broken): (Vec<_>, Vec<_>) =
        (0..numbers.len()).partition(|&at| numbers[at].is_finite());
    let order = finite.into_iter().sorted_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
    let order = order.collect_vec();
    let is_a_gap = |&usual: &usize| {
        let high = &order[usual..];
        let ranked = [0, usual / 2, usual - 1, usual].map(|rank| numbers[order[rank]]);
        let is_apart = |[lowest, middle, top, next]: [f64; 4], widths: f64| {
            next - top > widths * (top - middle).max(middle - lowest)
        };
        // Many high batches that are spread through the run are a kind of data, and no event.
        let is_a_stretch = high.iter().sorted().tuple_windows().all(|(a, b)| b - a == 1);
        // A positive loss has a long tail, so it must stand apart on a log scale too.
        let logs = (ranked[0] > 0.0).then(|| ranked.map(libm::log));
        (4 * high.len() <= order.len() || is_a_stretch)
            && ranked[3] - ranked[2] > LEAST_RISE * ranked[1].abs()
            && is_apart(ranked, 3.0)
            && logs.is_none_or(|[_, middle, top, next]| is_apart([middle, middle, top, next], 2.0))
    };
    let usual = ((order.len() / 4).max(4)..order.len()).find(is_a_gap).unwrap_or(order.len());
    order[usual..].iter().copied().chain(broken).sorted().collect()
}

fn deviation(numbers: &[f64]) -> f64 {
    let centre = mean(numbers.iter().copied());
    mean(numbers.iter().map(|number| (number - centre).powi(2))).sqrt()
}

/// Measures an arm's losses from those of the unmoved checkpoint, so that a batch's own difficulty
/// cancels. Batches on which that jumps are left out.
pub(super) struct Baseline {
    /// The ordinary batches, each with the unmoved checkpoint's loss.
    ordinary: Vec<(usize, f64)>,
    /// The size of the loss.
    size: f64,
    /// How much of a rise one batch may owe to chance.
    noise: f64,
}

impl Baseline {
    pub fn new(unmoved: &[f64], jumps: &[usize], as_it_is: &[f64]) -> Self {
        let ordinary = unmoved.iter().copied().enumerate().filter(|(at, _)| !jumps.contains(at));
        let ordinary = ordinary.collect_vec();
        let losses = ordinary.iter().map(|&(_, loss)| loss).collect_vec();
        let size = median_of(losses.iter().map(|loss| loss.abs())).max(f64::MIN_POSITIVE);
        let mut baseline = Self { ordinary, size, noise: deviation(&losses) };
        // A healthy run strays by more than its own changes from batch to batch, and by less than
        // the batches differ. Harm inflates the first, and hard batches the second.
        let excess = baseline.excess(as_it_is);
        let changes = excess.iter().tuple_windows().map(|(a, b)| b - a).collect_vec();
        let (own, between) = (deviation(&changes), baseline.noise);
        baseline.noise = (own * between).sqrt().min(4.0 * own).min(1.5 * between);
        baseline
    }

    fn excess(&self, losses: &[f64]) -> Vec<f64> {
        self.ordinary.iter().map(|&(at, unmoved)| losses[at] - unmoved).collect()
    }

    pub fn least_harm(&self) -> f64 {
        self.threshold(self.ordinary.len())
    }

    /// The least mean rise over so many batches that is harm.
    fn threshold(&self, batches: usize) -> f64 {
        let error = self.noise / (batches.min(INDEPENDENT) as f64).sqrt();
        (ERRORS * error).max(LEAST_RISE * self.size)
    }

    /// The excess loss. Once a run has clearly gained on the checkpoint, losing that again counts too.
    fn rises(&self, losses: &[f64]) -> Vec<f64> {
        let (excess, mut floor) = (self.excess(losses), 0.0_f64);
        let rise = |at: usize| {
            if let Some(first) = at.checked_sub(INDEPENDENT) {
                let level = mean(excess[first..at].iter().copied());
                floor = floor.min(level + self.least_harm());
            }
            excess[at] - floor
        };
        (0..excess.len()).map(rise).collect()
    }

    /// The first batch by which the loss has clearly risen.
    pub fn onset(&self, losses: &[f64]) -> Option<usize> {
        let rises = self.rises(losses);
        let is_clear = |&last: &usize| {
            (1..=INDEPENDENT.min(last + 1)).any(|batches| {
                mean(rises[last + 1 - batches..=last].iter().copied()) > self.threshold(batches)
            })
        };
        (0..rises.len()).find(is_clear).map(|last| self.ordinary[last].0)
    }

    /// The batch on which the loss has risen most.
    pub fn peak(&self, losses: &[f64]) -> usize {
        let rises = self.rises(losses).into_iter();
        self.ordinary[rises.position_min_by(|a, b| b.total_cmp(a)).unwrap_or(0)].0
    }

    /// The mean rise above the noise, on a log scale, since the size of a blow-up is a matter of luck.
    pub fn harm(&self, losses: &[f64]) -> f64 {
        let unit = self.least_harm();
        mean(self.rises(losses).iter().map(|rise| libm::log((rise / unit).clamp(1.0, WORST))))
    }

    fn late_excess(&self, losses: &[f64]) -> Vec<f64> {
        self.excess(losses).split_off(self.ordinary.len() / 2)
    }

    /// How far the loss is below the checkpoint's, in the second half.
    pub fn progress(&self, losses: &[f64]) -> f64 {
        -mean(self.late_excess(losses))
    }

    /// Whether the first run clearly makes far less progress than the second.
    pub fn lags(&self, losses: &[f64], beside: &[f64]) -> bool {
        let gains = self.late_excess(losses).into_iter().zip(self.late_excess(beside));
        let gains = gains.map(|(own, other)| own - other).collect_vec();
        let error = deviation(&gains) / (gains.len() as f64).sqrt();
        self.progress(losses) < STALLED * self.progress(beside)
            && mean(gains) > (ERRORS * error).max(LEAST_RISE / 10.0 * self.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::sampler::Key;

    fn noisy(seed: u64, count: u64) -> Vec<f64> {
        (0..count).map(|at| 3.0 + 0.3 * Key::new(seed).child(at).normal()).collect()
    }

    #[test]
    fn noise_between_batches_is_no_jump_and_a_bad_batch_or_stretch_is() {
        let alarms = (0..200).filter(|&seed| !jumps(&noisy(seed, 30)).is_empty()).count();
        assert!(alarms <= 1, "{alarms}");
        let mut losses = noisy(0, 30);
        (losses[7], losses[20]) = (9.0, f64::INFINITY);
        assert_eq!(jumps(&losses), [7, 20]);
        let mut losses = noisy(1, 30);
        losses[12..].iter_mut().for_each(|loss| *loss += 10.0);
        assert_eq!(jumps(&losses), (12..30).collect_vec());
    }

    #[test]
    fn a_rise_smaller_than_the_noise_shows_and_so_does_the_loss_of_progress() {
        let unmoved = noisy(2, 40);
        let onset = |excess: fn(usize) -> f64| {
            let losses = (0..40).map(|at| unmoved[at] + excess(at)).collect_vec();
            Baseline::new(&unmoved, &[], &losses).onset(&losses)
        };
        assert_eq!(onset(|at| -0.01 * at as f64), None);
        assert!(onset(|at| 0.005 * at as f64).is_some());
        assert!(onset(|at| if at < 30 { -2.0 } else { -0.1 }).is_some_and(|at| at >= 30));
    }
}
