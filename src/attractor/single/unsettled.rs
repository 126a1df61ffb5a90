//! Judges the runs that have not come to rest or to a cycle when the budget is spent.

use itertools::Itertools;

use super::end::{End, PARAMETERS};
use super::ensemble::Ensemble;
use super::pursuit::Pursuit;
use super::record::{EPOCHS, Spread};
use super::trend::heads_one_way;
use crate::attractor::Reason;
use crate::landscape::Landscape;
use crate::numeric::elementary::ln;

/// The relative change over the second half of a run that counts as a trend.
const TREND: f64 = 0.02;
/// A run with this many bursts in its second half bursts for good, even if it ends in a rest.
const RECURRING: usize = 3;

impl Pursuit<'_> {
    pub(super) fn judge_unsettled(&self, ensemble: &Ensemble, run: usize, end: &mut End) {
        if end.period.is_some() {
            let late_bursts = end.watch.bursts.iter().filter(|&&step| 2 * step > self.budget);
            match late_bursts.count() {
                RECURRING.. => *end = End::seen(ensemble, self.test, run, None),
                _ if end.still_moving.is_empty() => return,
                _ => return end.doubt(Reason::OutOfBudget),
            }
        }
        let axes = (0..ensemble.dims).map(|axis| ensemble.record.by_epoch(run, axis)).collect_vec();
        let over = |epochs: std::ops::Range<usize>| {
            axes.iter().map(|axis| Spread::over(axis[epochs.clone()].iter().copied())).collect_vec()
        };
        let variance = |epochs| over(epochs).iter().map(Spread::variance).sum::<f64>();
        end.spreads = over(EPOCHS / 2..EPOCHS);
        end.widening = ln(variance(3 * EPOCHS / 4..EPOCHS) / variance(EPOCHS / 2..3 * EPOCHS / 4));
        end.still_moving = ensemble
            .memory
            .names_where(|at| heads_one_way(ensemble.record.late_sizes(run, at), TREND));

        let in_motion = axes.iter().zip(&end.spreads).filter(|(_, whole)| {
            whole.range() > self.precision.tolerance * self.precision.size(whole.mean)
        });
        let late = in_motion.map(|(axis, whole)| (&axis[EPOCHS / 2..], whole)).collect_vec();
        let unmixed = late.iter().filter(|(epochs, whole)| !mixes(epochs, whole)).collect_vec();
        let travels = unmixed.iter().any(|(epochs, _)| {
            heads_one_way(&epochs.iter().map(|epoch| epoch.mean).collect_vec(), 0.0)
        });
        // A run that has only just come to rest has had no chance to show a period.
        let fades_or_swells = late.is_empty()
            || late.iter().any(|(epochs, _)| {
                let variances = epochs.iter().map(Spread::variance).collect_vec();
                heads_one_way(&variances, TREND) || has_collapsed(&variances, end)
            });
        let reason = match () {
            _ if travels && self.runs_away(&axes) => Reason::RanAway,
            _ if travels || fades_or_swells => Reason::OutOfBudget,
            _ if !end.still_moving.is_empty() => return end.doubt(Reason::OutOfBudget),
            _ if !unmixed.is_empty() => Reason::Wanders,
            _ => return,
        };
        end.still_moving.insert(0, PARAMETERS.to_owned());
        end.doubt(reason);
    }

    /// Whether a travelling run keeps up at least a logarithm's pace, with no rise in the loss
    /// ahead. A rule that reads its position may stop anyway, as weight decay does on a line.
    fn runs_away(&self, axes: &[[Spread; EPOCHS]]) -> bool {
        let place = |epoch: usize| axes.iter().map(|axis| axis[epoch - 1].mean).collect_vec();
        let [early, middle, now] = [EPOCHS / 4, EPOCHS / 2, EPOCHS].map(place);
        let way = |from: &[f64], to: &[f64]| from.iter().zip(to).map(|(a, b)| b - a).collect_vec();
        let length = |way: &[f64]| way.iter().map(|side| side.abs()).fold(0.0, f64::max);
        let heading = way(&middle, &now);
        let stride = length(&heading);
        if !self.setup.abilities().position_free || stride < 0.8 * length(&way(&early, &middle)) {
            return false;
        }
        // Parameters that have all but stopped would climb their bowls if they were carried along.
        let ahead = |distance: f64| {
            let onward = |side: f64| if side.abs() > 1e-3 * stride { side / stride } else { 0.0 };
            now.iter().zip(&heading).map(|(x, &side)| x + distance * onward(side)).collect_vec()
        };
        let ends_in_a_plateau = (self.test.at(&ahead(2.0 * self.precision.extent)))
            .is_ok_and(|(_, gradient)| gradient.iter().all(|&slope| slope == 0.0));
        let reach = self.precision.size(length(&now));
        let nearest = 1e-3 * stride.clamp(1e-9 * reach, reach);
        let distances = std::iter::successors(Some(nearest), |distance| Some(1.05 * distance));
        let distances = distances.take_while(|&distance| distance < 1e3 * reach);
        let mut losses = distances.map(|distance| self.test.loss(&ahead(distance))).tuple_windows();
        !ends_in_a_plateau && losses.all(|(a, b)| b <= a + self.precision.tolerance * a.abs())
    }
}

/// Whether most of a parameter's variance lies within epochs, and not between them.
fn mixes(epochs: &[Spread], whole: &Spread) -> bool {
    Spread::of(epochs.iter().map(|epoch| epoch.mean)).variance() <= 0.4 * whole.variance()
}

/// Whether the motion has died away for good, which bursts that recur do not.
fn has_collapsed(variances: &[f64], end: &End) -> bool {
    let (third_quarter, last) = variances.split_at(variances.len() / 2);
    end.watch.bursts.len() < RECURRING
        && last.iter().sum::<f64>() < 1e-6 * third_quarter.iter().sum::<f64>()
}
