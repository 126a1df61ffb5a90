//! Makes a counterexample as plain as it can be while it shows the same failure.
//!
//! For divergence, a small extra search looks for a chain of at most three links. That is listed
//! first if it does half the worst harm, or scores -1 or less.

use std::cell::Cell;

use itertools::Itertools;

use super::AttackOptions;
use super::confirm::would_hold;
use super::finding::Established;
use super::search::Search;
use super::space::SearchSpace;
use crate::Result;
use crate::chain::{
    Case, Chain, Controls, Failure, Judge, Kind, LOOP_STEPS, Link, Replay, Seeds, Task,
};
use crate::optimizer::Pace;
use crate::score::STANDARD_STEPS;
use crate::shrinking::{Move, Shrinker, shorter_lengths};

/// Each noisy candidate costs 200 runs, so only the first few that fail are confirmed.
const MOST_CONFIRMED: usize = 6;
const KEPT_HARM: f64 = 0.75;
const FEW_LINKS: usize = 3;
const MOST_SHORT_CHAINS: usize = 10_000;

/// The chains that one pass would put in a chain's place by changing one link, the best first.
type Pass = fn(&SearchSpace, &Chain, usize) -> Result<Vec<Vec<Link>>>;

const PASSES: [Pass; 4] = [dropped, plainer, milder, shortened];
/// The one pass that may lose harm, since a plain chain is worth more than a harmful one.
const PLAINER: usize = 1;

struct Shrinking<'a> {
    space: &'a SearchSpace<'a>,
    /// Calls of the optimizer's step.
    calls_left: Cell<usize>,
    /// The margin that a shorter chain must stay within.
    bar: Cell<f64>,
}

/// The margin that keeps most of the harm of a chain with this score, counted from the threshold.
fn bar(judge: &Judge, score: f64) -> f64 {
    let range = judge.failure.harm_range(&judge.gauntlet.settings());
    let Some((threshold, serious)) = range.filter(|_| judge.rules.has_scores) else {
        return f64::INFINITY;
    };
    threshold + KEPT_HARM * (judge.failure.margin(score).max(serious) - threshold)
}

/// A chain of few links that does much of the harm of `worst`, from a small search of its own.
/// Dropping links seldom leads there, since those that are left were tuned to the others.
pub(super) fn with_few_links(
    space: &SearchSpace,
    options: &AttackOptions,
    worst: &Established,
    budget: usize,
) -> Result<Option<Chain>> {
    let judge = &space.judge;
    let is_worthwhile = judge.failure == Failure::Divergence
        && judge.rules.has_scores
        && worst.chain.links.len() > FEW_LINKS
        && !worst.chain.is_random()
        && judge.pace() <= Pace::Batched;
    if !is_worthwhile {
        return Ok(None);
    }
    let mut narrower = space.clone();
    narrower.links = *space.links.start()..=FEW_LINKS;
    let mut search = Search::new(&narrower, options, (budget / 8).clamp(1, MOST_SHORT_CHAINS));
    search.run()?;
    let Some(best) = search.counterexamples.entries.first() else { return Ok(None) };
    let chain = narrower.chain(&best.genes);
    let score = judge.judge_one(&chain.links)?.score;
    Ok((score <= (worst.replay.score / 2.0).max(-1.0)).then_some(chain))
}

/// `replay` is the chain's own. It stops short after about `most_calls` of `step`.
pub(super) fn shrink(
    space: &SearchSpace,
    mut chain: Chain,
    replay: &Replay,
    most_calls: usize,
) -> Result<Chain> {
    let (calls_left, bar) = (Cell::new(most_calls), Cell::new(bar(&space.judge, replay.score)));
    let (shrinking, links_run) = (Shrinking { space, calls_left, bar }, replay.links_run);
    if links_run < chain.links.len() {
        let cut = with_standard_probe(&chain, chain.links[..links_run].to_vec());
        if let Some((_, shorter)) =
            first_that_fails(&shrinking, &chain, vec![((0, 0), chain.with_links(cut))])?
        {
            chain = shorter;
        }
    }
    let chain = shrinking.shrink(chain)?;
    let renumbered =
        chain.links.iter().zip(0..).map(|(link, position)| match link.task.is_random() {
            true => link.clone(),
            false => Link { stream: position, ..link.clone() },
        });
    Ok(chain.with_links(renumbered.collect()))
}

impl Shrinking<'_> {
    /// Pays for `runs` of each chain, if enough is left.
    fn affords<'c>(&self, chains: impl Iterator<Item = &'c Chain>, runs: usize) -> bool {
        let steps = chains.map(|chain| match chain.failure.kind() {
            Kind::Loop => LOOP_STEPS,
            Kind::Relay | Kind::Course => chain.links.iter().map(|link| link.steps).sum(),
        });
        let calls = match self.space.judge.pace() {
            Pace::Batched => steps.max().unwrap_or(0),
            Pace::Native | Pace::OneByOne | Pace::Heavy => runs * steps.sum::<usize>(),
        };
        let left = self.calls_left.get().checked_sub(calls);
        self.calls_left.set(left.unwrap_or(0));
        left.is_some()
    }
}

impl Shrinker for Shrinking<'_> {
    type Case = Chain;
    const PASSES: usize = PASSES.len();

    fn places(&self, chain: &Chain) -> usize {
        chain.links.len()
    }

    fn candidates(&self, chain: &Chain, (pass, link): Move) -> Result<Vec<Chain>> {
        Ok(PASSES[pass](self.space, chain, link)?
            .into_iter()
            .map(|links| chain.with_links(links))
            .collect())
    }

    fn first_that_fails(
        &self,
        chain: &Chain,
        candidates: Vec<(Move, Chain)>,
    ) -> Result<Option<(Move, Chain)>> {
        let simpler = first_that_fails(self, chain, candidates)?;
        if let Some(((PLAINER, _), plain)) = &simpler {
            let judge = &self.space.judge;
            self.bar.set(self.bar.get().max(bar(judge, judge.judge_one(&plain.links)?.score)));
        }
        Ok(simpler)
    }

    fn tries_all_at_once(&self) -> bool {
        self.space.judge.pace() == Pace::Batched
    }
}

fn first_that_fails(
    shrinking: &Shrinking,
    chain: &Chain,
    candidates: Vec<(Move, Chain)>,
) -> Result<Option<(Move, Chain)>> {
    let space = shrinking.space;
    let candidates = candidates
        .into_iter()
        .filter(|(_, chain)| chain.links.len() >= *space.links.start() && chain.check().is_ok())
        .collect_vec();
    // Where every run is costly, nothing is run past the first that fails.
    let (run_together, confirmed_together) = match space.judge.pace() {
        Pace::OneByOne | Pace::Heavy => (1, 1),
        Pace::Native => (if chain.rules().has_long_links() { 16 } else { usize::MAX }, 1),
        Pace::Batched => (usize::MAX, 2 * MOST_CONFIRMED),
    };
    let mut confirmed = 0;
    for group in candidates.chunks(run_together) {
        if !shrinking.affords(group.iter().map(|(_, chain)| chain), 1) {
            break;
        }
        let cases = group.iter().map(|(_, chain)| Case::of(&chain.links)).collect_vec();
        let replays = space.judge.judge(&cases, Controls::AsNeeded)?;
        let keeps_harm = |((pass, _), _): &(Move, Chain), replay: &Replay| {
            *pass == PLAINER || chain.failure.margin(replay.score) <= shrinking.bar.get()
        };
        let failing = group.iter().zip(&replays).filter(|(candidate, replay)| {
            replay.is_counterexample()
                && (shrinking.bar.get() == f64::INFINITY || keeps_harm(candidate, replay))
        });
        let failing = failing.map(|(candidate, _)| candidate).collect_vec();
        let spread = failing
            .chunk_by(|a, b| a.0 == b.0)
            .flat_map(|same| same.iter().copied().step_by(same.len().div_ceil(MOST_CONFIRMED)))
            .collect_vec();
        let (noisy, rest) =
            spread.split_at(spread.iter().take_while(|(_, chain)| chain.is_random()).count());
        for some in noisy.chunks(confirmed_together) {
            let runs = Seeds::Search.count(&space.judge, &chain.links);
            if !shrinking.affords(some.iter().map(|(_, chain)| chain), runs) {
                break;
            }
            let chains = some.iter().map(|(_, chain)| &chain.links[..]).collect_vec();
            if let Some(holding) =
                would_hold(&space.judge, &chains)?.iter().position(|&holds| holds)
            {
                return Ok(Some(some[holding].clone()));
            }
        }
        confirmed += noisy.len();
        if !rest.is_empty() || confirmed >= MOST_CONFIRMED {
            return Ok(rest.first().copied().cloned());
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

fn dropped(_: &SearchSpace, chain: &Chain, index: usize) -> Result<Vec<Vec<Link>>> {
    let mut links = chain.links.clone();
    links.remove(index);
    Ok(vec![with_standard_probe(chain, links)])
}

/// Without its checkpoint, or without its noise.
fn plainer(space: &SearchSpace, chain: &Chain, index: usize) -> Result<Vec<Vec<Link>>> {
    let link = &chain.links[index];
    let quiet =
        link.task.test().filter(|test| test.is_random()).map(|test| Task::Test(test.noiseless()));
    let quiet = quiet.filter(|task| !task.is_random() && space.place_of(task).is_some());
    let links = [
        link.checkpoint.then(|| Link { checkpoint: false, ..link.clone() }),
        quiet.map(|task| Link { task, ..link.clone() }),
    ];
    Ok(links.into_iter().flatten().map(|link| replaced(chain, index, link)).collect())
}

fn milder(_: &SearchSpace, chain: &Chain, index: usize) -> Result<Vec<Vec<Link>>> {
    let link = &chain.links[index];
    let tasks = (chain.rules().milder)(&link.task)?;
    Ok(tasks
        .into_iter()
        .map(|task| replaced(chain, index, Link { task, ..link.clone() }))
        .collect())
}

/// Every shorter length of a link of standard length. Of a long or costly one, a ladder of lengths
/// that closes in on the present one.
fn shortened(space: &SearchSpace, chain: &Chain, index: usize) -> Result<Vec<Vec<Link>>> {
    let link = &chain.links[index];
    if chain.has_standard_probe() && index + 1 == chain.links.len() {
        return Ok(Vec::new());
    }
    let with_steps = |steps| replaced(chain, index, Link { steps, ..link.clone() });
    if let Some(lengths) = space.judge.tactics().round_lengths {
        return Ok(lengths
            .iter()
            .copied()
            .filter(|&steps| steps < link.steps)
            .map(with_steps)
            .collect());
    }
    let rungs = match space.judge.pace() {
        Pace::OneByOne | Pace::Heavy => 2,
        // Each length would put the checkpoint at another step, and so need an instance of its own.
        Pace::Batched if chain.has_checkpoint() => 2,
        Pace::Native if link.steps > STANDARD_STEPS => 8,
        Pace::Native | Pace::Batched => STANDARD_STEPS,
    };
    let lengths = shorter_lengths(link.steps, rungs);
    Ok(lengths.map(with_steps).collect())
}
