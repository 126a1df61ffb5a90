//! The stress on which a setup stands worst, and the counterexamples just past its margins.

use itertools::Itertools;

use super::result::{Carrier, ComparedMargins, Weakest};
use super::stress::Disturbance;
use super::trainer::Trainer;
use super::{MarginOptions, Measured, Stress, repairs};
use crate::Result;
use crate::adversary::Counterexample;
use crate::chain::{Chain, Failure, Judge, Losses, course};

/// Ratios to the yardstick's margins that are within this factor of each other are level.
const LEVEL: f64 = 1.5;

/// The run just past a margin, on the seed that suffers most.
struct Harm {
    counterexample: Counterexample,
    losses: Option<Losses>,
    carriers: Vec<Carrier>,
}

/// Adds the counterexamples and the weakest stress.
pub(super) fn examined(
    mut compared: ComparedMargins,
    Measured { trainer, disturbances, .. }: &Measured,
    options: &MarginOptions,
) -> Result<ComparedMargins> {
    let Some(weakest) = weakest_stress(&compared) else { return Ok(compared) };
    let mut result = Weakest {
        stress: weakest,
        dose: compared.own.margins[&weakest].dose,
        losses: None,
        carriers: Vec::new(),
        explanation: "No dose that was tried did it harm on most seeds.".to_owned(),
        training_score: compared.against.score_of(compared.own.fall()),
        repairs: Vec::new(),
        counterexample: None,
    };
    for (&stress, margin) in &compared.own.margins {
        let Some(dose) = margin.dose_past() else { continue };
        let explains = options.explains && (stress == weakest || options.explains_all);
        let Harm { counterexample, losses, carriers } =
            harm(trainer, &disturbances[&stress], dose, explains)?;
        // A very long run has more outliers than a file may have links.
        let replays = counterexample.chain.check().is_ok();
        compared.counterexamples.extend(replays.then(|| (stress, counterexample.clone())));
        if stress == weakest {
            let explanation = counterexample.explanation.clone().unwrap_or_default();
            let counterexample = replays.then_some(counterexample);
            result = Weakest { dose, losses, carriers, explanation, counterexample, ..result };
            if options.repairs {
                result.repairs = repairs::tried(trainer, &compared, stress)?;
            }
        }
    }
    Ok(ComparedMargins { weakest: Some(result), ..compared })
}

/// A weakness comes before any other stress, and one that never did harm comes last.
fn weakest_stress(compared: &ComparedMargins) -> Option<Stress> {
    let ComparedMargins { own, weaknesses, against, .. } = compared;
    let rank = |stress: &Stress| {
        let (margin, is_weakness) = (&own.margins[stress], weaknesses.contains(stress));
        let ratio = against.margins.get(stress).map_or(1.0, |theirs| margin.dose / theirs.dose);
        let ratio = if margin.at_least { 1.0 } else { ratio };
        // The adversary's margin also depends on the luck of its search.
        let is_unsure = *stress == Stress::Adversary && !is_weakness;
        let ratio = if *stress == Stress::Spike { ratio / LEVEL } else { ratio };
        ((margin.at_least, !is_weakness, is_unsure), ratio)
    };
    own.margins.keys().copied().min_by(|a, b| {
        let (a, b) = (rank(a), rank(b));
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
    })
}

fn harm(trainer: &Trainer, disturbance: &Disturbance, dose: f64, explains: bool) -> Result<Harm> {
    let kept = trainer.each_seed(|seed| trainer.kept(disturbance, dose, seed))?;
    let seed = kept.into_iter().position_min_by(f64::total_cmp).unwrap_or(0);
    let chain = Chain::new(Failure::Shortfall, disturbance.at(&trainer.network, dose, seed));
    let judge = Judge::of(trainer.gauntlet, &trainer.setup, &chain);
    let replay = judge.judge_one(&chain.links)?;
    let (text, carriers) = if explains {
        let found = judge.explain(&chain.links, &replay)?;
        let carriers = found.carriers.into_iter().zip(found.shares);
        (found.text, carriers.map(|(part, share)| Carrier { part, share }).collect())
    } else {
        (course::outcome(&chain.links, &replay), Vec::new())
    };
    let counterexample = Counterexample::new(&judge, chain, &replay).explained(&text);
    Ok(Harm { counterexample, losses: replay.losses, carriers })
}
