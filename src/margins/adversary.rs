//! The search for the way to scale the loss that does most harm at a given dose.

use itertools::Itertools;

use super::stress::{Disturbance, Span, Stress};
use super::trainer::Trainer;
use super::{Stressed, doses};
use crate::Result;
use crate::adversary::{Gene, SearchSpace, worst_descendant};
use crate::chain::{Failure, Judge, PoolRules};
use crate::network::Phase;
use crate::numeric::text::rounded;
use crate::score::STANDARD_STEPS;

/// The search starts from their chains, so its margin is never above theirs.
pub(super) const OPENINGS: [Stress; 2] = [Stress::Spike, Stress::Quiet];
const GENERATIONS: [usize; 2] = [5, 5];
const MOST_LINKS: usize = 9;
/// The powers of the dose that scale the loss in each phase.
const POWERS: [f64; 5] = [0.0, 1.0, -1.0, 0.5, -0.5];
const LOUD: usize = 1;
const QUIET: usize = 2;
const LEAST_DOSE: f64 = 2.0;
/// Chains are ranked on one seed, and the best is then measured on all.
const SEED: usize = 0;

pub(super) fn margin(trainer: &Trainer, [spike, quiet]: [&Stressed; 2]) -> Result<Stressed> {
    let opening = if quiet.1.dose < spike.1.dose { quiet } else { spike };
    // A loud phase after a quiet one differs from it by the square of the dose.
    let found = search(trainer, rounded(opening.1.dose.sqrt(), 3).max(LEAST_DOSE))?;
    let margin = doses::margin(trainer, &found)?;
    Ok(if margin.dose < opening.1.dose { (found, margin) } else { opening.clone() })
}

fn search(trainer: &Trainer, dose: f64) -> Result<Disturbance> {
    let Trainer { gauntlet, setup, network, .. } = trainer;
    let (half, rules) = (network.steps() / 2, &PoolRules::NETWORKS);
    let judge = Judge { gauntlet, setup, failure: Failure::default(), rules, needs_harm: false };
    let phases = POWERS.map(|power| Phase::scaled(network, libm::pow(dose, power), 1.0));
    let space = SearchSpace::of_phases(judge, phases, MOST_LINKS, half);
    let worst = worst_descendant(&space, openings(network.steps()), &GENERATIONS, |chains| {
        trainer.each(chains, |genes| trainer.kept(&disturbance(genes, half), dose, SEED))
    })?;
    Ok(disturbance(&worst, half))
}

/// The links before the last, for as long as they fit before the step `end`.
fn disturbance(genes: &[Gene], end: usize) -> Disturbance {
    let spans = genes.iter().dropping_back(1).scan(0, |next, gene| {
        let first = std::mem::replace(next, end.min(*next + gene.steps));
        Some(Span { steps: first..*next, power: POWERS[gene.task / 2] })
    });
    Disturbance::Loss(spans.collect())
}

/// `spike` and `quiet` joined: loud steps or stretches after quiet ones, and a loud start.
fn openings(steps: usize) -> Vec<Vec<Gene>> {
    let (tenth, fifth, half) = (steps / 10, steps / 5, steps / 2);
    let thrice =
        |loud| [(QUIET, tenth), loud, (QUIET, tenth), loud, (QUIET, fifth), loud, (QUIET, tenth)];
    let chains: [&[(usize, usize)]; 6] = [
        &thrice((LOUD, 1)),
        &thrice((LOUD, 1 + steps / 100)),
        &[(QUIET, 2 * fifth), (LOUD, tenth)],
        &[(LOUD, 1), (QUIET, half)],
        &[(LOUD, tenth), (QUIET, 2 * fifth)],
        &[(LOUD, half)],
    ];
    let gene = |&(phase, steps): &(usize, usize)| Gene {
        task: 2 * phase,
        steps,
        stream: 0,
        checkpoint: false,
    };
    let genes = |links: &[_]| links.iter().chain(&[(0, STANDARD_STEPS)]).map(gene).collect();
    chains.map(genes).into()
}
