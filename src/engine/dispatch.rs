//! Spreads courses over batches and threads, and finds the lane that an error came from.

use itertools::Itertools;

use super::{Course, Ending, Engine, Outcome, Start, Terms};
use crate::optimizer::{Optimizer, Pace};
use crate::{Error, Result};

/// Enough elements to fill the vectors, and few enough to stay in the first-level cache.
const NATIVE_ELEMENTS: usize = 256;
const BATCHED_ELEMENTS: usize = 16_384;

/// Runs any courses, of any dimension counts. No outcome depends on which others were run with it.
pub(crate) fn run_courses(
    optimizer: &dyn Optimizer,
    courses: &[Course],
    terms: Terms,
) -> Result<Vec<Outcome>> {
    let abilities = optimizer.abilities();
    let dims = |index: usize| courses[index].legs[0].test.dims();
    let lanes: usize = courses.iter().map(|course| course.lanes).sum();
    let elements = match abilities.pace {
        Pace::Native => NATIVE_ELEMENTS.min(lanes.div_ceil(terms.crew.threads()).max(16)),
        Pace::Batched | Pace::OneByOne | Pace::Heavy => BATCHED_ELEMENTS,
    };

    // Courses of like length share a batch, so that its lanes stay full to the end.
    let kind = |index: usize| (dims(index), courses[index].lanes > 1);
    let order = (0..courses.len())
        .sorted_by_cached_key(|&index| (kind(index), usize::MAX - courses[index].steps()));
    let (mut groups, mut filled): (Vec<Vec<usize>>, usize) = (Vec::new(), 0);
    for index in order {
        filled += courses[index].lanes;
        let fits = filled * dims(index) <= elements && filled <= abilities.max_lanes;
        match groups.last_mut() {
            Some(group) if fits && kind(group[0]) == kind(index) => group.push(index),
            _ => {
                groups.push(vec![index]);
                filled = courses[index].lanes;
            }
        }
    }

    let results = terms.crew.each(abilities.threading(), &groups, |group| {
        let terms = match terms.snapshot_width {
            Some(1..) => terms.with_snapshots(optimizer, dims(group[0])),
            _ => terms,
        };
        run_together(optimizer, &group.iter().map(|&index| &courses[index]).collect_vec(), terms)
    })?;
    let mut outcomes = vec![Outcome::default(); courses.len()];
    for (index, outcome) in groups.into_iter().flatten().zip(results.into_iter().flatten()) {
        outcomes[index] = outcome;
    }
    Ok(outcomes)
}

fn run_together(
    optimizer: &dyn Optimizer,
    courses: &[&Course],
    terms: Terms,
) -> Result<Vec<Outcome>> {
    let lanes: usize = courses.iter().map(|course| course.lanes).sum();
    let abilities = optimizer.abilities();
    // Resetting a step count that lanes share would reset it for all of them.
    let overwrites = |course: &&Course| course.legs.iter().any(|leg| !leg.overwrite.is_empty());
    let shares = abilities.own_clocks || !courses.iter().any(overwrites);
    if lanes == 1 || (shares && lanes <= abilities.max_lanes) {
        let batch = optimizer.batch(courses[0].legs[0].test.dims(), lanes)?;
        let (engine, result) = match Engine::new(batch, courses, terms) {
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
    let [course] = courses else {
        let (first, second) = courses.split_at(courses.len() / 2);
        return Ok([
            run_together(optimizer, first, terms)?,
            run_together(optimizer, second, terms)?,
        ]
        .concat());
    };
    let mut whole = Outcome::default();
    for lane in 0..course.lanes {
        let start = match course.start {
            Start::Resumed(snapshots) => Start::Resumed(&snapshots[lane..=lane]),
            shared => shared,
        };
        for mut part in
            run_together(optimizer, &[&Course { lanes: 1, start, ..(*course).clone() }], terms)?
        {
            if terms.snapshot_width.is_some() {
                part.snapshots.resize(1, Default::default());
            }
            whole.endings.append(&mut part.endings);
            whole.snapshots.append(&mut part.snapshots);
            (whole.motion, whole.raised) = (part.motion, whole.raised.or(part.raised));
        }
    }
    Ok(vec![whole])
}
