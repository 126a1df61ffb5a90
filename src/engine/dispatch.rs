//! Spreads episodes over batches and threads, and finds the lane that an error came from.

use itertools::Itertools;

use super::{Ending, Engine, Episode, Outcome, RunConfig, Start};
use crate::optimizer::{Optimizer, Pace};
use crate::{Error, Result};

/// Enough elements to fill the vectors, and few enough to stay in the first-level cache.
const NATIVE_ELEMENTS: usize = 256;
const BATCHED_ELEMENTS: usize = 16_384;

/// Runs any episodes, of any dimension counts. No outcome depends on which others were run with it.
pub(crate) fn run_episodes(
    optimizer: &dyn Optimizer,
    episodes: &[Episode],
    config: RunConfig,
) -> Result<Vec<Outcome>> {
    let abilities = optimizer.abilities();
    let dims = |index: usize| episodes[index].legs[0].test.dims();
    let lanes: usize = episodes.iter().map(|episode| episode.lanes).sum();
    let elements = match abilities.pace {
        Pace::Native => NATIVE_ELEMENTS.min(lanes.div_ceil(config.workers.threads()).max(16)),
        Pace::Batched | Pace::OneByOne | Pace::Heavy => BATCHED_ELEMENTS,
    };

    // Episodes of like length share a batch, so that its lanes stay full to the end.
    let shared_schedule = |index: usize| (!abilities.own_clocks).then_some(episodes[index].skipped);
    let kind = |index: usize| (dims(index), episodes[index].lanes > 1, shared_schedule(index));
    let order = (0..episodes.len())
        .sorted_by_cached_key(|&index| (kind(index), usize::MAX - episodes[index].steps()));
    let (mut groups, mut filled): (Vec<Vec<usize>>, usize) = (Vec::new(), 0);
    for index in order {
        filled += episodes[index].lanes;
        let fits = filled * dims(index) <= elements && filled <= abilities.max_lanes;
        match groups.last_mut() {
            Some(group) if fits && kind(group[0]) == kind(index) => group.push(index),
            _ => {
                groups.push(vec![index]);
                filled = episodes[index].lanes;
            }
        }
    }

    let results = config.workers.each(abilities.threading(), &groups, |group| {
        let config = match config.snapshot_width {
            Some(1..) => config.with_snapshots(optimizer, dims(group[0])),
            _ => config,
        };
        run_together(optimizer, &group.iter().map(|&index| &episodes[index]).collect_vec(), config)
    })?;
    let mut outcomes = episodes.iter().map(|_| Outcome::default()).collect_vec();
    for (index, outcome) in groups.into_iter().flatten().zip(results.into_iter().flatten()) {
        outcomes[index] = outcome;
    }
    Ok(outcomes)
}

fn run_together(
    optimizer: &dyn Optimizer,
    episodes: &[&Episode],
    config: RunConfig,
) -> Result<Vec<Outcome>> {
    let lanes: usize = episodes.iter().map(|episode| episode.lanes).sum();
    let abilities = optimizer.abilities();
    // Resetting a step count that lanes share would reset it for all of them.
    let overwrites = |episode: &&Episode| episode.legs.iter().any(|leg| !leg.overwrite.is_empty());
    let shares = abilities.own_clocks || !episodes.iter().any(overwrites);
    if lanes == 1 || (shares && lanes <= abilities.max_lanes) {
        let batch = optimizer.batch(episodes[0].legs[0].test.dims(), lanes)?;
        let (engine, result) = match Engine::new(batch, episodes, config) {
            Ok(mut engine) => {
                let result = engine.run();
                (Some(engine), result)
            }
            Err(error) => (None, Err(error)),
        };
        match (engine, result) {
            (Some(engine), Ok(())) => return Ok(engine.into_outcomes()),
            (Some(engine), Err(Error::Raised(message))) if lanes == 1 => {
                return Ok(vec![engine.into_raised(message)]);
            }
            (None, Err(Error::Raised(message))) if lanes == 1 => {
                let endings = vec![Ending::RAISED];
                return Ok(vec![Outcome { endings, raised: Some(message), ..Outcome::default() }]);
            }
            (_, Ok(()) | Err(Error::Raised(_))) => {}
            (_, Err(error)) => return Err(error),
        }
    }
    let [episode] = episodes else {
        let (first, second) = episodes.split_at(episodes.len() / 2);
        return Ok([
            run_together(optimizer, first, config)?,
            run_together(optimizer, second, config)?,
        ]
        .concat());
    };
    let mut whole = Outcome::default();
    for lane in 0..episode.lanes {
        let start = match episode.start {
            Start::Resumed(snapshots) => Start::Resumed(&snapshots[lane..=lane]),
            shared => shared,
        };
        for mut part in
            run_together(optimizer, &[&Episode { lanes: 1, start, ..(*episode).clone() }], config)?
        {
            if config.snapshot_width.is_some() {
                part.snapshots.resize(1, Default::default());
            }
            whole.endings.append(&mut part.endings);
            whole.snapshots.append(&mut part.snapshots);
            (whole.motion, whole.raised) = (part.motion, whole.raised.or(part.raised));
        }
    }
    Ok(vec![whole])
}
