//! A small seeded search for the way to scale the loss that does most harm at a given dose.

use itertools::Itertools;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::Stressed;
use super::doses;
use super::stress::{Disturbance, Span, Stress};
use super::trainer::Trainer;
use crate::Result;
use crate::chain::course::LEAST_KEPT;
use crate::numeric::sampler::{Key, below};
use crate::numeric::text::rounded;

/// The search starts from their chains, so its margin is never above theirs.
pub(super) const OPENINGS: [Stress; 2] = [Stress::Spike, Stress::Quiet];
const GENERATIONS: usize = 3;
const CHILDREN: usize = 4;
const MOST_SPANS: usize = 4;
/// The search begins at a dose this many times below the openings' margins.
const AMBITION: f64 = 3.0;
const LEAST_DOSE: f64 = 2.0;
/// Chains are ranked on one seed, and the best is then measured on all.
const SEED: usize = 0;

pub(super) fn margin(trainer: &Trainer, [spike, quiet]: [&Stressed; 2]) -> Result<Stressed> {
    let opening = if quiet.1.dose < spike.1.dose { quiet } else { spike };
    let dose = rounded(opening.1.dose / AMBITION, 3).max(LEAST_DOSE);
    let found = Disturbance::Loss(search(trainer, dose)?);
    let margin = doses::margin(trainer, &found)?;
    Ok(if margin.dose < opening.1.dose { (found, margin) } else { opening.clone() })
}

fn search(trainer: &Trainer, mut dose: f64) -> Result<Vec<Span>> {
    let steps = trainer.network.steps();
    let kept = |spans: &[Span], dose| trainer.kept(&Disturbance::Loss(spans.to_vec()), dose, SEED);
    let mut random = Key::new(trainer.gauntlet.settings().seed).named("margins").generator();
    let (mut chains, mut best) = (openings(steps), Vec::new());
    for _ in 0..GENERATIONS {
        let shares = trainer.each(&chains, |spans| kept(spans, dose))?;
        let worst = shares.iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0);
        best = chains.swap_remove(worst);
        // Chains are best told apart near the dose at which they begin to do harm.
        let lower = rounded(dose.sqrt(), 3).max(LEAST_DOSE);
        if shares[worst] < LEAST_KEPT && kept(&best, lower)? < LEAST_KEPT {
            dose = lower;
        }
        let children = (0..CHILDREN).map(|_| varied(best.clone(), steps / 2, &mut random));
        chains = [best.clone()].into_iter().chain(children).collect();
    }
    Ok(best)
}

/// `spike` and `quiet` joined: a loud step or stretch after a quiet one, and a loud start.
fn openings(steps: usize) -> Vec<Vec<Span>> {
    let (spike, quiet) = (Span::spike(steps), Span::quiet(steps));
    let until = |end: usize, power| Span { steps: 0..end, power };
    vec![
        vec![quiet.clone(), spike.clone()],
        vec![until(steps / 2, 1.0), quiet.clone()],
        vec![until(steps / 2, -1.0), Span::loud_step(0)],
        vec![until(steps / 2, -1.0), until(steps / 10, 1.0)],
        vec![
            until(steps / 2, -1.0),
            Span::loud_step(steps / 10),
            spike,
            Span::loud_step(quiet.steps.end),
        ],
        vec![until(steps / 2, 1.0)],
    ]
}

/// With one span added, moved or resized. All lie before `end`.
fn varied(mut spans: Vec<Span>, end: usize, random: &mut Pcg64Mcg) -> Vec<Span> {
    let (at, start) = (below(random, spans.len()), below(random, end));
    let length = libm::pow(end as f64, random.random()) as usize;
    let placed = |start: usize, length: usize| start..end.min(start + length);
    match below(random, 3) {
        0 if spans.len() < MOST_SPANS => {
            let power = [1.0, -1.0, 0.5, -0.5][below(random, 4)];
            spans.push(Span { steps: placed(start, length), power });
        }
        1 => spans[at].steps = placed(start, spans[at].steps.len()),
        _ => spans[at].steps = placed(spans[at].steps.start, length),
    }
    spans
}
