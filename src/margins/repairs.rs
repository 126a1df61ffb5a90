//! Clipping and the betas, each tried as one setup under one stress.

use itertools::Itertools;

use super::result::{ComparedMargins, Margin, MarginRepair};
use super::stress::Disturbance;
use super::trainer::Trainer;
use super::{RUNS_A_SEED, Stress, doses, tuning, under};
use crate::Result;
use crate::adversary::{CLIP, clipping, usual_changes};
use crate::chain::course::clearly_falls;
use crate::numeric::statistics::mean;
use crate::training::at_rate;

/// A setup whose undisturbed loss falls by less than this share of the original's trains worse.
const AS_WELL: f64 = 0.95;
/// Clipping and two betas.
const USUAL_REPAIRS: usize = 3;

/// The best first.
pub(super) fn tried(
    trainer: &Trainer,
    compared: &ComparedMargins,
    stress: Stress,
) -> Result<Vec<MarginRepair>> {
    let runs = USUAL_REPAIRS * (1 + RUNS_A_SEED) * trainer.seeds;
    trainer.network.model().announce(runs * trainer.network.steps())?;
    let trainer = &trainer.for_task(format!("Trying repairs under {stress}"), runs);
    // A warm-up would replace the run's schedule, and no longer be comparable.
    let changes = usual_changes(&trainer.setup, None).into_iter();
    let changes = changes.filter(|(change, _)| !change.starts_with("warmup="));
    let mut changes = changes.map(|(change, setup)| (change, trainer.with(setup))).collect_vec();
    if trainer.setup.value("clip").is_none() {
        changes.insert(0, (clipping(), trainer.clipping_to(CLIP)));
    }
    let mut repairs =
        trainer.each(&changes, |(change, changed)| try_one(change, changed, compared, stress))?;
    let dose = |repair: &MarginRepair| repair.margin.as_ref().map_or(0.0, |margin| margin.dose);
    repairs.sort_by(|a, b| {
        let by_margin = b.helps.cmp(&a.helps).then(dose(b).total_cmp(&dose(a)));
        by_margin.then(b.training_score.total_cmp(&a.training_score))
    });
    Ok(repairs)
}

fn try_one(
    change: &str,
    changed: &Trainer,
    ComparedMargins { own, against, .. }: &ComparedMargins,
    stress: Stress,
) -> Result<MarginRepair> {
    let fall = |trainer: &Trainer| -> Result<f64> {
        Ok(mean(trainer.undisturbed()?.iter().map(|run| run.last().fall)))
    };
    let (mut trainer, enough) = (changed.clone(), AS_WELL * own.fall());
    if own.is_tuned && fall(changed)? < enough {
        let tuned = changed.with(at_rate(&changed.setup, tuning::best_rate(changed)?)?);
        if fall(&tuned)? > fall(changed)? {
            trainer = tuned;
        }
    }
    let (original, fall) = (&own.margins[&stress], fall(&trainer)?);
    let trains = trainer.undisturbed()?.iter().all(clearly_falls);
    let margin = trains.then(|| margin(&trainer, stress, original)).transpose()?;
    Ok(MarginRepair {
        change: change.to_owned(),
        optimizer: trainer.name(),
        best_lr: trainer.setup.value("lr"),
        helps: fall >= enough && margin.as_ref().is_some_and(|new| new.is_clearly_above(original)),
        margin,
        training_score: against.score_of(fall),
    })
}

fn margin(trainer: &Trainer, stress: Stress, original: &Margin) -> Result<Margin> {
    match Disturbance::of(stress, trainer.network.steps()) {
        Some(disturbance) => doses::margin_near(trainer, &disturbance, original),
        // A chain that was found for the original would flatter the repair.
        None => Ok(under(trainer, &[stress])?[&stress].1.clone()),
    }
}
