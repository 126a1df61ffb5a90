//! Sorts runs into attractors.

use std::iter::repeat;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;

use super::Orbit;
use super::end::{End, PARAMETERS, SAMPLE};
use super::pursuit::Pursuit;
use super::record::Spread;
use crate::Result;
use crate::attractor::interval::Mean;
use crate::attractor::{Attractor, Behaviour, Reason};
use crate::landscape::{Drift, Landscape};
use crate::numeric::statistics::median_of;
use crate::score::Reference;

/// How many runs an exponent is averaged over, where the motion does not repeat.
const MEASURED_RUNS: usize = 12;
/// How many attractors get an exponent, if each measurement has to run from the start.
const RERUN_ATTRACTORS: usize = 2;
/// How many of the runs that end next to it each is compared with. All pairs would cost too much
/// with thousands of starts, and the runs of one attractor are still joined through each other.
const NEIGHBOURS: usize = 256;

impl Pursuit<'_> {
    /// The runs of each attractor, the largest first.
    pub(super) fn group(&self, ends: &mut [End]) -> Result<Vec<Vec<usize>>> {
        // One run cannot show that a cloud is slowly shrinking or spreading, but all of them can.
        let groups = self.alike(ends, false);
        for group in &groups {
            let first = &ends[group[0]];
            let widening = Mean::of(group.iter().map(|&run| ends[run].widening));
            let is_cloud = first.kind.is_attractor() && first.period.is_none();
            let wanderers = ends.iter().filter(|end| end.reason == Some(Reason::Wanders));
            if is_cloud && wanderers.filter(|end| self.overlap(first, end)).count() > group.len() {
                // Most runs here do not mix, so these few passed for mixing by chance.
                for &run in group {
                    ends[run].doubt(Reason::Wanders);
                }
            } else if is_cloud && widening.clearly_exceeds(0.1) {
                for &run in group {
                    ends[run].doubt(Reason::OutOfBudget);
                    ends[run].still_moving = vec![PARAMETERS.to_owned()];
                }
            }
        }
        if self.can_measure_exponents() {
            self.measure_stability(ends, &groups)?;
        }
        Ok(self.alike(ends, true))
    }

    /// Gives an exponent to some runs of each cloud, and to all that share a point or a cycle.
    fn measure_stability(&self, ends: &mut [End], groups: &[Vec<usize>]) -> Result<()> {
        let abilities = self.setup.abilities();
        let (most_groups, lanes) = match self.can_resume() {
            true => (usize::MAX, MEASURED_RUNS.min(abilities.max_lanes)),
            false => (RERUN_ATTRACTORS, 1),
        };
        let bounded = groups.iter().filter(|group| ends[group[0]].kind.is_attractor());
        let bounded = bounded.take(most_groups).collect_vec();
        let measured = self.gauntlet.workers().each(abilities.threading(), &bounded, |group| {
            let count = if ends[group[0]].period.is_some() { 1 } else { lanes };
            let some = group.iter().take(count).map(|&run| &ends[run]).collect_vec();
            self.exponents(&some, group[0] as u64)
        })?;
        for (group, exponents) in bounded.into_iter().zip(measured) {
            let repeats = ends[group[0]].period.is_some();
            let shared = exponents[0].filter(|_| repeats);
            for (&run, exponent) in group.iter().zip(exponents.into_iter().chain(repeat(shared))) {
                ends[run].exponent = exponent;
                if shared.is_some_and(|exponent| exponent > self.neutral_within()) {
                    ends[run].doubt(Reason::Unstable);
                }
            }
        }
        Ok(())
    }

    /// With `families`, neighbouring neutral fixed points or cycles count as one attractor.
    fn alike(&self, ends: &[End], families: bool) -> Vec<Vec<usize>> {
        let mut sets = UnionFind::new(ends.len());
        let place = |run: usize| ends[run].spreads.first().map_or(0.0, |spread| spread.mean);
        let kinds = (0..ends.len()).into_group_map_by(|&run| {
            (ends[run].kind as u8, ends[run].reason.map(|reason| reason as u8), ends[run].period)
        });
        for mut runs in kinds.into_values() {
            runs.sort_by(|&a, &b| place(a).total_cmp(&place(b)));
            for (at, &run) in runs.iter().enumerate() {
                for &other in runs[at + 1..].iter().take(NEIGHBOURS) {
                    let (a, b) = (run.min(other), run.max(other));
                    if !sets.equiv(a, b) && self.belong_together(&ends[a], &ends[b], families) {
                        sets.union(a, b);
                    }
                }
            }
        }
        let groups = (0..ends.len()).into_group_map_by(|&run| sets.find(run)).into_values();
        groups.sorted_by_key(|runs| (usize::MAX - runs.len(), runs[0])).collect()
    }

    /// Both are of one kind and period.
    fn belong_together(&self, a: &End, b: &End, families: bool) -> bool {
        let mut axes = a.spreads.iter().zip(&b.spreads);
        let neutral = families && self.is_neutral(a) && self.is_neutral(b);
        match a.kind {
            Behaviour::Escape | Behaviour::Undecided => true,
            Behaviour::FixedPoint | Behaviour::Cycle if self.coincide(a, b) => true,
            Behaviour::FixedPoint => neutral && self.share_a_plateau(a, b),
            Behaviour::Cycle => {
                neutral && axes.all(|(a, b)| a.low.max(b.low) <= a.high.min(b.high) + self.slack(a))
            }
            Behaviour::Irregular | Behaviour::Stationary => self.overlap(a, b),
        }
    }

    /// The gap between two runs' parameters that is put down to rounding.
    fn slack(&self, spread: &Spread) -> f64 {
        100.0 * self.precision.tolerance * self.precision.size(spread.mean)
    }

    fn overlap(&self, a: &End, b: &End) -> bool {
        a.spreads.iter().zip(&b.spreads).all(|(a, b)| {
            (a.mean - b.mean).abs() <= a.variance().sqrt() + b.variance().sqrt() + self.slack(a)
        })
    }

    /// Cycles that differ only in the phase of one parameter against another coincide.
    fn coincide(&self, a: &End, b: &End) -> bool {
        a.spreads.iter().zip(&b.spreads).all(|(a, b)| {
            let gaps = [a.low - b.low, a.mean - b.mean, a.high - b.high];
            gaps.iter().all(|gap| gap.abs() <= self.slack(a) + 1e-6 * a.range())
        })
    }

    /// Whether a displaced run may stay displaced, so that the attractor may be one of a continuum.
    fn is_neutral(&self, end: &End) -> bool {
        end.exponent.is_none_or(|exponent| exponent >= -self.neutral_within())
    }

    fn share_a_plateau(&self, a: &End, b: &End) -> bool {
        let slack = libm::sqrt(self.precision.epsilon) * a.mean_loss.abs().max(b.mean_loss.abs());
        [1.0, 0.382, 0.5, 0.854].into_iter().all(|share| {
            let between = a.points[0].iter().zip(&b.points[0]).map(|(a, b)| a + share * (b - a));
            (self.test.loss(&between.collect_vec()) - a.mean_loss).abs() <= slack
        })
    }

    /// One group of runs, of which the first `counted` in `ends` count towards its share.
    pub(super) fn describe(
        &self,
        ends: &[End],
        group: &[usize],
        counted: usize,
        reference: Reference,
    ) -> Attractor<Orbit> {
        let members = group.iter().map(|&run| &ends[run]).collect_vec();
        let (first, runs) = (members[0], group.iter().filter(|&&run| run < counted).count());
        let stays = first.kind != Behaviour::Escape;
        let axes = 0..if stays { self.test.dims() } else { 0 };
        let whole = |axis: usize| Spread::over(members.iter().map(|end| end.spreads[axis]));
        let wholes = axes.clone().map(whole).collect_vec();
        let is_cloud = first.kind.is_attractor() && first.period.is_none();
        let variance = |axis: usize| {
            let about_all = |own: Spread| {
                own.variance() + (own.mean - wholes[axis].mean) * (own.mean - wholes[axis].mean)
            };
            Mean::of(members.iter().map(|end| about_all(end.spreads[axis])))
        };
        let variances = axes.filter(|_| is_cloud).map(variance).collect_vec();

        let measured = members.iter().filter(|_| first.kind.is_attractor());
        let exponents = measured.filter_map(|end| end.exponent).collect_vec();
        let exponent = Mean::of(exponents.iter().copied());
        let shown = if first.period.is_some() { 1 } else { members.len() };
        let sample = || (0..SAMPLE).map(|turn| (members[turn * shown / SAMPLE], turn));
        let (points, phases) = match first.period {
            _ if !stays => Default::default(),
            Some(_) => (first.points.clone(), first.phases.clone()),
            None => sample()
                .map(|(end, turn)| (end, turn % end.points.len()))
                .map(|(end, turn)| (end.points[turn].clone(), end.phases[turn]))
                .unzip(),
        };
        let orbit = Orbit {
            lyapunov: (!exponents.is_empty()).then(|| match is_cloud {
                true => exponent.value,
                false => median_of(exponents),
            }),
            lyapunov_interval: exponent.interval().filter(|_| is_cloud),
            continuum: first.period.is_some()
                && members.iter().any(|end| !self.coincide(first, end)),
            low: wholes.iter().map(|whole| whole.low).collect(),
            high: wholes.iter().map(|whole| whole.high).collect(),
            mean: wholes.iter().map(|whole| whole.mean).collect(),
            variance: variances.iter().map(|variance| variance.value).collect(),
            variance_intervals: variances.iter().filter_map(Mean::interval).collect(),
            basin: Vec::new(),
            phases,
        };
        let mean_loss = Mean::of(members.iter().map(|end| end.mean_loss)).value;
        let progress = self.test.loss(self.test.start()) - mean_loss;
        // A landscape that wanders off has a different offset in each run, and no loss at a place.
        let scored = stays && reference.is_scorable() && self.test.recipe().drift != Drift::Offset;
        let moving = members.iter().flat_map(|end| &end.still_moving);
        Attractor {
            period: first.period,
            points,
            mean_score: scored.then(|| progress / reference.progress),
            still_moving: moving.unique().cloned().collect(),
            ..Attractor::new((first.kind, first.reason), (runs, counted), orbit)
        }
    }
}
