//! The unit tests of a pool that a setup passes alone, and what is known of each.

use itertools::Itertools;

use super::is_loop_family;
use crate::Result;
use crate::chain::domain::Screening;
use crate::chain::{Judge, Kind, Task, Usable};
use crate::landscape::Test;
use crate::numeric::Real;
use crate::numeric::statistics::median_of;
use crate::score::Score;

impl Screening {
    pub(super) fn of_tests(judge: &Judge, tests: &[Test]) -> Result<Self> {
        let mut screening = Self::default();
        if !judge.rules.has_scores {
            tests.iter().try_for_each(|test| screening.admit(test, None, true))?;
        } else if judge.failure.kind() == Kind::Loop {
            screening.for_loops(judge, tests)?;
        } else {
            screening.by_scores(judge, tests)?;
        }
        Ok(screening)
    }

    fn for_loops(&mut self, judge: &Judge, tests: &[Test]) -> Result<()> {
        let family = tests.iter().filter(|test| is_loop_family(judge.failure, test));
        let (family, mut unsettled) = (family.cloned().collect_vec(), Vec::new());
        if judge.failure.loops_over_bowls() {
            unsettled = judge.unsettled(&family)?;
        }
        self.fails_alone = unsettled.iter().map(Task::from).collect();
        let mut settled = family.iter().filter(|test| !unsettled.contains(test));
        settled.try_for_each(|test| self.admit(test, None, true))
    }

    fn by_scores(&mut self, judge: &Judge, tests: &[Test]) -> Result<()> {
        let scores = judge.gauntlet.score_both_ways(judge.setup, tests)?;
        let medians = scores.iter().filter_map(|[score, _]| score.median_score).collect_vec();
        self.median_score = (!medians.is_empty()).then(|| median_of(medians));
        for pair in scores.iter().filter(|pair| pair[0].reference.is_scorable()) {
            match pair.iter().find(|score| score.diverges()) {
                Some(failing) => self.fails_alone.push(Task::from(&failing.test)),
                None => {
                    let may_probe = judge.failure.least_control().is_none_or(|least| {
                        pair.iter().all(|score| score.median_score >= Some(least))
                    });
                    self.admit(&pair[0].test, Some(&pair[0]), may_probe)?;
                }
            }
        }
        Ok(())
    }

    fn admit(&mut self, test: &Test, alone: Option<&Score>, may_probe: bool) -> Result<()> {
        let reference = alone.map_or(1.0, |score| score.reference.progress);
        let fresh_score = alone.and_then(|score| score.median_score);
        let size =
            |gradient: &[f64]| gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
        let log = |size: f64| Real::ln(size + 1e-35).min(100.0);
        let gradient = test.at(test.start())?.1;
        let downhill = |distance: f64| {
            let unit = distance / size(&gradient).max(f64::MIN_POSITIVE);
            test.at(&test
                .start()
                .iter()
                .zip(&gradient)
                .map(|(x, slope)| x - unit * slope)
                .collect_vec())
        };
        let loudness =
            [log(size(&gradient)), log(size(&downhill(0.2)?.1)), log(size(&downhill(0.7)?.1))];
        let gain = fresh_score.unwrap_or(1.0).max(0.0) + 0.1;
        let fragility = log(size(&gradient) / reference) - log(gain);
        for (test, direction) in
            [(test.clone(), gradient[0].signum()), (test.mirrored(), -gradient[0].signum())]
        {
            self.usable.push(Usable {
                task: Task::Test(test),
                reference,
                fresh_score,
                may_probe,
                direction,
                loudness,
                fragility,
            });
        }
        Ok(())
    }
}
