//! Makes a counterexample as plain as it can be while it shows the same failure.

use itertools::Itertools;

use super::arena::Arena;
use super::confirm::{Seeds, confirm};
use crate::Result;
use crate::chain::{Case, Chain, Controls, Link, milder_than};
use crate::optimizer::Pace;
use crate::score::STANDARD_STEPS;

/// Each noisy candidate costs 200 runs, so only the first few that fail are confirmed.
const MOST_CONFIRMED: usize = 6;

/// The chains that one pass would put in a chain's place by changing one link, the best first.
type Pass = fn(&Arena, &Chain, usize) -> Result<Vec<Vec<Link>>>;

/// Applies the passes in order, to each link from the back, until none changes anything.
pub(super) fn shrink(arena: &Arena, mut chain: Chain) -> Result<Chain> {
    const PASSES: [Pass; 4] = [dropped, plainer, milder, shortened];
    chain = cut_after_blow_up(arena, chain)?;
    let mut idle = 0;
    for pass in PASSES.iter().cycle() {
        let mut changed = false;
        for index in (0..chain.links.len()).rev() {
            while index < chain.links.len()
                && let Some(simpler) = first_that_fails(arena, &chain, pass(arena, &chain, index)?)?
            {
                (chain, changed) = (simpler, true);
            }
        }
        idle = if changed && chain.links.len() > 1 { 0 } else { idle + 1 };
        if idle >= PASSES.len() && !changed {
            break;
        }
    }
    let renumbered =
        chain.links.iter().zip(0..).map(|(link, position)| match link.test.is_random() {
            true => link.clone(),
            false => Link { stream: position, ..link.clone() },
        });
    Ok(chain.with_links(renumbered.collect()))
}

fn cut_after_blow_up(arena: &Arena, chain: Chain) -> Result<Chain> {
    let ran = arena.judge.judge_one(&chain.links)?.links_run;
    let cut =
        (ran < chain.links.len()).then(|| with_standard_probe(&chain, chain.links[..ran].to_vec()));
    Ok(first_that_fails(arena, &chain, cut.into_iter().collect())?.unwrap_or(chain))
}

fn first_that_fails(
    arena: &Arena,
    chain: &Chain,
    candidates: Vec<Vec<Link>>,
) -> Result<Option<Chain>> {
    let candidates = candidates.into_iter().map(|links| chain.with_links(links));
    let candidates = candidates
        .filter(|chain| chain.links.len() >= *arena.links.start() && chain.check().is_ok())
        .collect_vec();
    // Where every step is costly, nothing is run past the first that fails.
    let together = match arena.judge.setup.abilities().pace {
        Pace::OneByOne => 1,
        Pace::Native if chain.extreme => 16,
        Pace::Native | Pace::Batched => usize::MAX,
    };
    let mut confirmed = 0;
    for group in candidates.chunks(together) {
        let cases = group.iter().map(|chain| Case::of(&chain.links)).collect_vec();
        let replays = arena.judge.judge(&cases, Controls::AsNeeded)?;
        let failing = group
            .iter()
            .zip(replays)
            .filter(|(_, replay)| replay.is_counterexample())
            .map(|(chain, _)| chain)
            .collect_vec();
        let stride =
            if chain.is_random() { failing.len().div_ceil(MOST_CONFIRMED).max(1) } else { 1 };
        for candidate in failing.into_iter().step_by(stride) {
            if !candidate.is_random()
                || confirm(&arena.judge, &candidate.links, Seeds::Search)?.holds()
            {
                return Ok(Some(candidate.clone()));
            }
            confirmed += 1;
        }
        if confirmed >= MOST_CONFIRMED {
            break;
        }
    }
    Ok(None)
}

fn with_standard_probe(chain: &Chain, mut links: Vec<Link>) -> Vec<Link> {
    if let Some(probe) = links.last_mut().filter(|_| chain.has_standard_probe()) {
        probe.steps = STANDARD_STEPS;
    }
    links
}

fn replaced(chain: &Chain, index: usize, link: Link) -> Vec<Link> {
    let mut links = chain.links.clone();
    links[index] = link;
    links
}

fn dropped(_: &Arena, chain: &Chain, index: usize) -> Result<Vec<Vec<Link>>> {
    let mut links = chain.links.clone();
    links.remove(index);
    Ok(vec![with_standard_probe(chain, links)])
}

/// Without its checkpoint, or without its noise.
fn plainer(arena: &Arena, chain: &Chain, index: usize) -> Result<Vec<Vec<Link>>> {
    let link = &chain.links[index];
    let quiet = link.test.is_random().then(|| link.test.noiseless());
    let quiet = quiet.filter(|test| !test.is_random() && arena.place_of(test).is_some());
    let links = [
        link.checkpoint.then(|| Link { checkpoint: false, ..link.clone() }),
        quiet.map(|test| Link { test, ..link.clone() }),
    ];
    Ok(links.into_iter().flatten().map(|link| replaced(chain, index, link)).collect())
}

fn milder(_: &Arena, chain: &Chain, index: usize) -> Result<Vec<Vec<Link>>> {
    let link = &chain.links[index];
    let tests = if chain.extreme { milder_than(&link.test)? } else { Vec::new() };
    Ok(tests
        .into_iter()
        .map(|test| replaced(chain, index, Link { test, ..link.clone() }))
        .collect())
}

/// Every shorter length of a link of standard length. Of a long or costly one, a ladder of lengths
/// that closes in on the present one.
fn shortened(arena: &Arena, chain: &Chain, index: usize) -> Result<Vec<Vec<Link>>> {
    let link = &chain.links[index];
    if chain.has_standard_probe() && index + 1 == chain.links.len() {
        return Ok(Vec::new());
    }
    let rungs = match arena.judge.setup.abilities().pace {
        Pace::OneByOne => 2,
        Pace::Native if link.steps > STANDARD_STEPS => 8,
        Pace::Native | Pace::Batched => STANDARD_STEPS,
    };
    let even = (1..rungs)
        .flat_map(|rung| [rung, link.steps * rung / rungs, link.steps.saturating_sub(rung)]);
    let closing = (1..usize::BITS).map(|halvings| link.steps - (link.steps >> halvings));
    let lengths =
        even.chain(closing).filter(|steps| (1..link.steps).contains(steps)).sorted().dedup();
    Ok(lengths.map(|steps| replaced(chain, index, Link { steps, ..link.clone() })).collect())
}
