//! Follows runs in stages that double in length, until each has settled or the budget is spent.

use itertools::Itertools;

use super::end::End;
use super::ensemble::Ensemble;
use super::period::period;
use super::pursuit::Pursuit;
use super::record::{BLOCK, Record};
use super::trend::heads_one_way;
use crate::attractor::Reason;
use crate::engine::Fate;
use crate::landscape::Landscape;
use crate::optimizer::{Pace, StateAccess};
use crate::{Error, Result};

const TREND_SAMPLES: usize = 16;

impl Pursuit<'_> {
    /// What becomes of each start.
    pub fn follow(&self, starts: &[Vec<f64>]) -> Result<Vec<End>> {
        let abilities = self.setup.abilities();
        let size = match abilities.pace {
            // An even number of ensembles of like size, each small enough to record its last steps.
            Pace::Native => starts
                .len()
                .div_ceil((starts.len() * self.test.dims()).div_ceil(96).next_multiple_of(2)),
            Pace::Batched | Pace::OneByOne | Pace::Heavy => (4_096 / self.test.dims()).max(1),
        };
        let size = size.min(abilities.max_lanes);
        let ensembles = starts.chunks(size).zip((0..).step_by(size)).collect_vec();
        let mut ends = Vec::with_capacity(starts.len());
        for round in ensembles.chunks(4 * self.gauntlet.workers().threads()) {
            self.gauntlet.report("Following each start", ends.len(), starts.len());
            let follow = |&(starts, first): &(_, u64)| self.follow_apart(starts, first);
            ends.extend(
                self.gauntlet.workers().each(abilities.threading(), round, follow)?.concat(),
            );
        }
        Ok(ends)
    }

    /// Halves an ensemble that raises an error, until the start that caused it is found.
    fn follow_apart(&self, starts: &[Vec<f64>], first: u64) -> Result<Vec<End>> {
        match self.follow_together(starts, first) {
            Err(Error::Raised(_)) if starts.len() == 1 => Ok(vec![End::stopped(Reason::Raised)]),
            Err(Error::Raised(_)) => {
                let (some, others) = starts.split_at(starts.len() / 2);
                let later = first + some.len() as u64;
                Ok([self.follow_apart(some, first)?, self.follow_apart(others, later)?].concat())
            }
            ends => ends,
        }
    }

    fn follow_together(&self, starts: &[Vec<f64>], first: u64) -> Result<Vec<End>> {
        let (runs, dims) = (starts.len(), self.test.dims());
        let episodes = self.episodes(first, runs, 0);
        let episodes = episodes.iter().collect_vec();
        let mut ensemble = Ensemble {
            engine: self.engine(&episodes)?,
            memory: &self.memory,
            record: Record::new(starts, self.budget, self.window),
            precision: self.precision,
            runs,
            dims,
            origin: self.gauntlet.settings().origin,
        };
        ensemble.place(starts);

        let mut ends: Vec<Option<End>> = vec![None; runs];
        let mut stage = self.first_stage();
        loop {
            while ensemble.record.steps < stage && (0..runs).any(|run| ensemble.is_running(run)) {
                (0..BLOCK).try_for_each(|_| ensemble.step())?;
            }
            self.settle(&mut ensemble, &mut ends, stage == self.budget)?;
            if ends.iter().all(Option::is_some) {
                return Ok(ends.into_iter().flatten().collect());
            }
            stage = (2 * stage).min(self.budget);
        }
    }

    /// Nothing is judged during a warm-up, when the rule is not yet the one that will last, nor
    /// before the end if the state is hidden.
    fn first_stage(&self) -> usize {
        let warmup = self.setup.values().into_iter().find(|(key, _)| key == "warmup");
        let warm = warmup.map_or(0, |(_, steps)| steps.min(self.budget as f64) as usize);
        match self.setup.abilities().state {
            StateAccess::Hidden => self.budget,
            _ => (2 * self.window + warm).next_multiple_of(BLOCK).min(self.budget),
        }
    }

    /// Ends the runs that have stopped or repeat, and at the `last` stage all others too.
    fn settle(&self, ensemble: &mut Ensemble, ends: &mut [Option<End>], last: bool) -> Result<()> {
        let open = ends.iter().positions(Option::is_none).collect_vec();
        let mut seen = Vec::new();
        for &run in open.iter().filter(|&&run| ensemble.is_running(run)) {
            let period = period(&ensemble.record.recent(run), ensemble.dims, self.precision);
            if period.is_some() || last {
                seen.push((run, End::seen(ensemble, self.test, run, period)));
            }
        }
        self.look_for_trends(ensemble, &mut seen)?;
        // A rest may have ended while its state was being watched.
        for (run, end) in &mut seen {
            let now = || period(&ensemble.record.recent(*run), ensemble.dims, self.precision);
            if end.period.is_some() && now() != end.period {
                *end = End::seen(ensemble, self.test, *run, None);
            }
        }
        seen.retain(|(_, end)| last || end.period.is_some());
        if last {
            seen.iter_mut().for_each(|(run, end)| self.judge_unsettled(ensemble, *run, end));
        }
        for (run, mut end) in
            seen.into_iter().filter(|(_, end)| last || end.still_moving.is_empty())
        {
            if end.kind.is_attractor() && self.setup.abilities().state == StateAccess::Hidden {
                end.doubt(Reason::HiddenState);
            }
            end.last = ensemble.checkpoint(run)?;
            // An optimizer that averages is scored at its average, which hardly moves.
            let (scored, _) = ensemble.engine.scored_in_test(run)?;
            if scored.iter().zip(&end.last.x).any(|(&scored, &x)| scored != x - ensemble.origin) {
                end.mean_loss = self.test.loss(&scored);
            }
            ends[run] = Some(end);
        }
        for run in open {
            if let Some(fate) = ensemble.engine.stopped_by(run) {
                let reason = if fate == Fate::Fell { Reason::RanAway } else { Reason::BlewUp };
                ends[run] = Some(End::stopped(reason).with_history(ensemble, run));
            }
        }
        Ok(())
    }

    /// Notes the parts of the state that head one way while the parameters repeat. Rounding makes
    /// numbers near 0 flicker, so a change alone would say nothing.
    fn look_for_trends(&self, ensemble: &mut Ensemble, seen: &mut [(usize, End)]) -> Result<()> {
        let stride = |end: &End| Some((self.window / TREND_SAMPLES).next_multiple_of(end.period?));
        let strides = seen.iter().map(|(_, end)| stride(end)).collect_vec();
        if self.memory.parts.is_empty() || strides.iter().all(Option::is_none) {
            return Ok(());
        }
        let mut samples = vec![Vec::new(); seen.len()];
        for step in 0..self.window {
            for (((run, _), stride), samples) in seen.iter().zip(&strides).zip(&mut samples) {
                if stride.is_some_and(|stride| step.is_multiple_of(stride)) {
                    samples.push(ensemble.state(*run)?);
                }
            }
            ensemble.step()?;
        }
        for ((_, end), samples) in seen.iter_mut().zip(samples) {
            end.still_moving = self.memory.names_where(|index| {
                let series = samples.iter().map(|state| state[index]).collect_vec();
                heads_one_way(&series, self.precision.tolerance)
            });
        }
        Ok(())
    }
}
