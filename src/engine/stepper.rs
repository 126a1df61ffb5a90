//! The stepping loop: episodes in lanes, each on its own test, clock and anchor.

use itertools::izip;
use smallvec::smallvec;

use super::episode::Motion;
use super::evaluator::{Cursor, Evaluator, RUNNING};
use super::segment_cache::SegmentCache;
use super::watch::Watch;
use super::{Ending, Episode, Fate, Outcome, RunConfig, Snapshot, Start, State};
use crate::Result;
use crate::landscape::{HELD_LANES, Scratch};
use crate::numeric::simd::aligned::Aligned;
use crate::optimizer::Batch;

/// Arrays of points are laid out by coordinate and then lane.
pub(crate) struct Engine<'a> {
    batch: Box<dyn Batch>,
    episodes: &'a [&'a Episode<'a>],
    config: RunConfig<'a>,
    dims: usize,
    lanes: usize,
    evaluator: Evaluator<'a>,
    cache: Option<SegmentCache>,
    watch: Option<Watch>,
    /// A bit for each episode that has not ended, in the same groups as the segment cache.
    live: Vec<u32>,
    x: Aligned,
    gradient: Aligned,
    scored: Aligned,
    /// Whether each lane's parameters and state were finite when it was last scored.
    sound: Vec<bool>,
    outcomes: Vec<Outcome>,
}

impl<'a> Engine<'a> {
    /// `batch` has a lane for each of the episodes' lanes, and their tests have one dimension count.
    pub fn new(
        batch: Box<dyn Batch>,
        episodes: &'a [&'a Episode<'a>],
        config: RunConfig<'a>,
    ) -> Result<Self> {
        let dims = episodes[0].legs[0].test.dims();
        let (mut cursors, mut episode_of_lane) = (Vec::with_capacity(episodes.len()), Vec::new());
        for (index, episode) in episodes.iter().enumerate() {
            let lanes = episode_of_lane.len()..episode_of_lane.len() + episode.lanes;
            episode_of_lane.resize(lanes.end, index);
            cursors.push(Cursor::new(lanes, episode));
        }
        let lanes = episode_of_lane.len();
        let points = || Aligned::filled(0.0, dims * lanes);
        let mut engine = Self {
            batch,
            episodes,
            config,
            dims,
            lanes,
            evaluator: Evaluator {
                cursors,
                episode_of_lane,
                anchor: Aligned::filled(config.origin, dims * lanes),
                is_anchored: config.origin != 0.0,
                loss: Aligned::filled(0.0, lanes),
                status: Aligned::filled(RUNNING, lanes),
                setbacks: Aligned::filled(0.0, lanes),
                scratch: Scratch::default(),
                point: vec![0.0; dims],
            },
            cache: None,
            watch: config.watch_motion.then(|| Watch::new(dims, lanes)),
            live: Vec::new(),
            x: points(),
            gradient: points(),
            scored: points(),
            sound: vec![true; lanes],
            outcomes: episodes.iter().map(|_| Outcome::default()).collect(),
        };
        engine.begin()?;
        Ok(engine)
    }

    /// Follows fresh episodes of one leg with more such, of the same lanes, which costs less than a
    /// new engine. The batch must be one of rules, and `config` must not keep snapshots.
    pub fn reuse_for(&mut self, episodes: &'a [&'a Episode<'a>]) -> Result<()> {
        self.batch.reset()?;
        self.episodes = episodes;
        for (cursor, episode) in self.evaluator.cursors.iter_mut().zip(episodes) {
            *cursor = Cursor::new(cursor.lanes.clone(), episode);
        }
        self.outcomes.iter_mut().for_each(|outcome| outcome.endings.clear());
        self.begin()
    }

    fn begin(&mut self) -> Result<()> {
        let groups = self.episodes.chunks(HELD_LANES);
        self.live.clear();
        self.live.extend(groups.map(|group| u32::MAX >> (HELD_LANES - group.len())));
        self.cache = SegmentCache::of(self.episodes);
        (0..self.episodes.len()).try_for_each(|episode| self.set_out(episode))
    }

    /// Takes one step in every episode that has not ended. Returns false once all have.
    pub fn step(&mut self) -> Result<bool> {
        self.config.workers.check_interrupt()?;
        if let Some(cache) = &mut self.cache {
            cache.evaluate(&self.x, &mut self.gradient, &mut self.evaluator, &self.config);
        }
        for group in 0..self.live.len() {
            let served = self.cache.as_ref().map_or(0, |cache| cache.served(group));
            let mut waiting = self.live[group] & !served;
            while waiting != 0 {
                let slot = waiting.trailing_zeros() as usize;
                waiting &= waiting - 1;
                if !self.attend(group * HELD_LANES + slot)? {
                    self.live[group] &= !(1 << slot);
                }
            }
        }
        if self.live.iter().all(|&episodes| episodes == 0) {
            return Ok(false);
        }
        if let Some(watch) = &mut self.watch {
            watch.before_step(&self.x);
        }
        self.batch.step(&mut self.x, &self.gradient, &mut self.evaluator)?;
        if let Some(watch) = &mut self.watch {
            watch.after_step(&self.x, &self.evaluator.anchor, &self.evaluator.status);
        }
        Ok(true)
    }

    /// Runs every episode to its end.
    pub fn run(&mut self) -> Result<()> {
        while self.step()? {}
        Ok(())
    }

    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    pub fn into_outcomes(self) -> Vec<Outcome> {
        self.outcomes
    }

    /// The outcome of a lone lane whose optimizer raised an error.
    pub fn into_raised(mut self, message: String) -> Outcome {
        let mut outcome = self.outcomes.swap_remove(0);
        outcome.endings.truncate(self.episodes[0].legs.len() - 1);
        outcome.endings.push(Ending::RAISED);
        Outcome { raised: Some(message), motion: Motion::NONE, ..outcome }
    }

    /// Readies an episode for its next step, on this leg or the next. Returns false if it is over.
    #[inline(always)]
    fn attend(&mut self, episode: usize) -> Result<bool> {
        if let Some(cache) = &mut self.cache {
            self.evaluator.cursors[episode].count_steps(cache.release(episode));
        }
        let goes_on = self.ready(episode)? || self.move_on(episode)?;
        if let Some(cache) = self.cache.as_mut().filter(|_| goes_on) {
            cache.admit(episode, self.x[episode], &self.evaluator);
        }
        Ok(goes_on)
    }

    /// Evaluates an episode for its next step, unless its leg is over.
    #[inline(always)]
    fn ready(&mut self, episode: usize) -> Result<bool> {
        let cursor = &mut self.evaluator.cursors[episode];
        if cursor.left == 0 {
            return Ok(false);
        }
        if cursor.sampler.reach(cursor.clock) {
            self.evaluator.measure_start(episode);
        }
        let Self { evaluator, x, gradient, config, .. } = self;
        let running = evaluator.evaluate_episode(episode, x, gradient, config, true);
        if running {
            self.evaluator.cursors[episode].count_steps(1);
        }
        Ok(running)
    }

    /// Ends an episode's leg and readies the next. Returns false if the episode is over.
    #[inline(never)]
    fn move_on(&mut self, episode: usize) -> Result<bool> {
        let Episode { legs, looped, .. } = self.episodes[episode];
        loop {
            let cursor = &self.evaluator.cursors[episode];
            let goes_on = match looped {
                Some(steps) => cursor.left == 0 && cursor.earlier + cursor.clock < *steps,
                None => {
                    self.end_leg(episode)? != Fate::BlewUp
                        && self.evaluator.cursors[episode].leg + 1 < legs.len()
                }
            };
            if !goes_on {
                break;
            }
            let cursor = &mut self.evaluator.cursors[episode];
            (cursor.leg, cursor.earlier) = (cursor.leg + 1, cursor.earlier + cursor.clock);
            cursor.sampler = legs[cursor.leg % legs.len()].sampler(cursor.leg / legs.len());
            if looped.is_none() {
                self.place_next_test(episode);
            }
            self.begin_leg(episode)?;
            if self.ready(episode)? {
                return Ok(true);
            }
        }
        if looped.is_some() {
            self.end_leg(episode)?;
        }
        // The batch goes on stepping these lanes, and must not be fed whatever ended them.
        let lanes = &self.evaluator.cursors[episode].lanes;
        for points in [&mut self.x, &mut self.gradient] {
            points.chunks_exact_mut(self.lanes).for_each(|row| row[lanes.clone()].fill(0.0));
        }
        Ok(false)
    }

    /// Where an episode's lanes lie in the arrays of points.
    fn elements(&self, episode: usize) -> impl Iterator<Item = usize> + use<> {
        let (lanes, stride) = (self.evaluator.cursors[episode].lanes.clone(), self.lanes);
        (0..self.dims).flat_map(move |axis| axis * stride + lanes.start..axis * stride + lanes.end)
    }

    fn set_out(&mut self, episode: usize) -> Result<()> {
        let (lanes, stride) = (self.evaluator.cursors[episode].lanes.clone(), self.lanes);
        let start = self.episodes[episode].legs[0].test.start();
        if let steps @ 1.. = self.episodes[episode].skipped {
            lanes.clone().try_for_each(|lane| self.batch.skip_schedule(lane, steps))?;
        }
        match self.episodes[episode].start {
            Start::Fresh => {
                for (row, start) in self.x.chunks_exact_mut(stride).zip(start) {
                    row[lanes.clone()].fill(start + self.config.origin);
                }
            }
            Start::At(point) => {
                for at in self.elements(episode) {
                    (self.x[at], self.scored[at]) = (point[at / stride], point[at / stride]);
                }
                self.place_next_test(episode);
            }
            Start::Resumed(snapshots) => {
                for (lane, snapshot) in lanes.zip(snapshots) {
                    self.batch.write(lane, &snapshot.state)?;
                    for axis in 0..self.dims {
                        self.x[axis * stride + lane] = snapshot.x[axis];
                        self.scored[axis * stride + lane] = snapshot.scored[axis];
                    }
                }
                self.place_next_test(episode);
            }
        }
        self.begin_leg(episode)
    }

    /// Brings the parameters and the test's start together.
    fn place_next_test(&mut self, episode: usize) {
        self.evaluator.is_anchored |= !self.config.position_free;
        let cursor = &self.evaluator.cursors[episode];
        for (axis, start) in cursor.sampler.test().start().iter().enumerate() {
            for at in cursor.lanes.clone().map(|lane| axis * self.lanes + lane) {
                if self.config.position_free {
                    self.x[at] = start + self.config.origin;
                } else {
                    self.evaluator.anchor[at] = self.scored[at] - start;
                }
            }
        }
    }

    fn begin_leg(&mut self, episode: usize) -> Result<()> {
        let Episode { legs, looped, watched_from, .. } = self.episodes[episode];
        let cursor = &mut self.evaluator.cursors[episode];
        let (leg, lanes) = (&legs[cursor.leg % legs.len()], cursor.lanes.clone());
        (cursor.clock, cursor.left, cursor.stopped) = (0, leg.steps, 0);
        if let Some(watch) = self.watch.as_mut().filter(|_| looped.is_none() || cursor.leg == 0) {
            lanes.clone().for_each(|lane| watch.begin(lane, *watched_from));
        }
        self.evaluator.status[lanes.clone()].fill(RUNNING);
        self.evaluator.measure_start(episode);
        if !leg.checkpoint && leg.overwrite.is_empty() {
            return Ok(());
        }
        for lane in lanes {
            if leg.checkpoint {
                self.batch.checkpoint(lane)?;
            }
            if let (Some(width), false) = (self.config.snapshot_width, leg.overwrite.is_empty()) {
                let mut state = self.state(lane, width)?;
                leg.overwrite.iter().for_each(|&(index, number)| state[index] = number);
                self.batch.write(lane, &state)?;
            }
        }
        Ok(())
    }

    /// Records how each lane ended the leg, and returns the fate of the last.
    fn end_leg(&mut self, episode: usize) -> Result<Fate> {
        let (lanes, stride) = (self.evaluator.cursors[episode].lanes.clone(), self.lanes);
        self.sound[lanes.clone()].fill(true);
        for axis in 0..self.dims {
            let row = axis * stride + lanes.start..axis * stride + lanes.end;
            let pairs = self.scored[row.clone()].iter_mut().zip(&self.x[row]);
            for ((scored, x), sound) in pairs.zip(&mut self.sound[lanes.clone()]) {
                (*scored, *sound) = (*x, *sound & x.is_finite());
            }
        }
        self.batch.conclude(lanes.clone(), &mut self.scored, &mut self.sound)?;
        let Self { evaluator, scored, gradient, config, .. } = self;
        evaluator.evaluate_episode(episode, scored, gradient, config, false);

        if let Some(width) = self.config.snapshot_width {
            let (snapshots, legs) =
                (&mut self.outcomes[episode].snapshots, &self.episodes[episode].legs);
            snapshots.reserve_exact((legs.len() * lanes.len()).saturating_sub(snapshots.len()));
            for lane in lanes.clone() {
                let of_lane =
                    |points: &[f64]| points[lane..].iter().step_by(stride).copied().collect();
                let (x, scored) = (of_lane(&self.x), of_lane(&self.scored));
                let state = self.state(lane, width)?;
                self.outcomes[episode].snapshots.push(Snapshot { x, scored, state });
            }
        }
        let Cursor { start_loss, clock: steps, .. } = self.evaluator.cursors[episode];
        let Evaluator { status, loss, setbacks, .. } = &mut self.evaluator;
        let (endings, own) = (&mut self.outcomes[episode].endings, || lanes.clone());
        let ends = izip!(&status[own()], &loss[own()], &self.sound[own()], &mut setbacks[own()]);
        endings.extend(ends.map(|(&status, loss, &sound, setback)| {
            let (fate, progress) = match status {
                fallen if fallen > RUNNING => (Fate::Fell, fallen),
                RUNNING if sound => (Fate::Completed, start_loss - loss),
                _ => (Fate::BlewUp, f64::NEG_INFINITY),
            };
            let setback = std::mem::take(setback);
            Ending { fate, steps, progress, setback, corrupt: !sound }
        }));
        if let Some(watch) = &mut self.watch {
            own().for_each(|lane| self.outcomes[episode].motion = watch.end(lane));
        }
        Ok(self.outcomes[episode].last().fate)
    }

    /// The length of a lane's last step, or 0 if motion is not watched.
    pub fn step_length(&self, lane: usize) -> f64 {
        self.watch.as_ref().map_or(0.0, |watch| watch.lengths[lane])
    }

    /// The first `width` numbers of a lane's state, which are all of it or none.
    pub fn state(&mut self, lane: usize, width: usize) -> Result<State> {
        let mut state = smallvec![0.0; width];
        if width > 0 {
            self.batch.read(lane, &mut state)?;
        }
        Ok(state)
    }

    pub fn write_state(&mut self, lane: usize, state: &[f64]) -> Result<()> {
        self.batch.write(lane, state)
    }

    /// The limit on the loss that a lane has passed in its present leg, if any.
    pub fn stopped_by(&self, lane: usize) -> Option<Fate> {
        let status = self.evaluator.status[lane];
        (status != RUNNING).then_some(if status > RUNNING { Fate::Fell } else { Fate::BlewUp })
    }

    pub fn state_is_finite(&mut self, lane: usize) -> Result<bool> {
        self.batch.is_finite(lane)
    }

    /// A lane's scored point in its test's own coordinates, and the noise-free loss there.
    pub fn scored_in_test(&mut self, lane: usize) -> Result<(Vec<f64>, f64)> {
        let mut point: Vec<f64> = self.x[lane..].iter().step_by(self.lanes).copied().collect();
        self.batch.scored_point(lane, &mut point)?;
        let anchor = self.evaluator.anchor[lane..].iter().step_by(self.lanes);
        point.iter_mut().zip(anchor).for_each(|(x, anchor)| *x -= anchor);
        let Evaluator { cursors, episode_of_lane, scratch, point: spare, .. } = &mut self.evaluator;
        let loss = cursors[episode_of_lane[lane]].sampler.sample_one(&point, spare, scratch);
        Ok((point, loss))
    }

    /// Which of its legs an episode is on.
    pub fn leg(&self, episode: usize) -> usize {
        self.evaluator.cursors[episode].leg % self.episodes[episode].legs.len()
    }

    /// All lanes' parameters, which may be changed between steps.
    pub fn parameters(&mut self) -> &mut [f64] {
        &mut self.x
    }
}
