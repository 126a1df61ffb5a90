//! Margins: how hard a training run must be disturbed before an optimizer loses by it.

mod adversary;
mod doses;
mod repairs;
mod result;
mod stored;
mod stress;
mod trainer;
mod tuning;
mod weakest;

use indexmap::IndexMap;
use itertools::Itertools;
use strum::VariantArray;

pub use result::{
    Carrier, ComparedMargins, Margin, MarginPoint, MarginRepair, Margins, Scheduling, Weakest,
};
pub use stress::Stress;

use self::stress::Disturbance;
use self::trainer::Trainer;
use crate::chain::course::{Schedule, clearly_falls};
use crate::error::ensure;
use crate::network::Network;
use crate::numeric::statistics::mean;
use crate::optimizer::{Registry, Setup};
use crate::score::Gauntlet;
use crate::training::{History, at_rate};
use crate::{Result, limits};

const FEWEST_SEEDS: usize = 3;
/// So that each stress has steps to disturb.
const FEWEST_STEPS: usize = 20;
/// About how many runs on each seed go to finding the rate, and to each stress.
const RUNS_A_SEED: usize = 5;

/// Which margins to measure, on what, and against whom.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MarginOptions {
    /// If empty, all that apply.
    pub stresses: Vec<Stress>,
    /// By default, [`Network::language_model`].
    pub network: Option<Network>,
    /// Runs at each dose: 3 by default, and no fewer.
    pub seeds: Option<usize>,
    /// Whether the setup runs at its own rate, and not at its best.
    pub keeps_rate: bool,
    /// The yardstick. By default, AdamW.
    pub against: Option<Setup>,
    /// Whether the yardstick runs at its own rate.
    pub against_keeps_rate: bool,
    /// Whether to find the parts of the state that carry the harm of the weakest stress.
    pub explains: bool,
    /// Whether to do so for the other stresses too.
    pub(crate) explains_all: bool,
    /// Whether to try clipping and the betas under the weakest stress.
    pub repairs: bool,
}

/// A stress as it was applied, and its margin.
type Stressed = (Disturbance, Margin);

/// A setup's margins, with what is needed to make their runs again.
struct Measured<'a> {
    margins: Margins,
    /// At the rate that was used.
    trainer: Trainer<'a>,
    disturbances: IndexMap<Stress, Disturbance>,
}

impl Gauntlet {
    /// Measures the margins of a setup and of the yardstick, on the same seeds and batches.
    pub fn margins(&self, setup: &Setup, options: &MarginOptions) -> Result<ComparedMargins> {
        let gauntlet = &self.remembering_runs();
        let own = measure(gauntlet, setup, None, options)?;
        let Trainer { setup, network, schedule, .. } = &own.trainer;
        let lent = schedule.lent(gauntlet, setup, network)?;
        let yardstick =
            options.against.clone().map_or_else(|| Registry::default().setup("adamw"), Ok)?;
        let options = MarginOptions { keeps_rate: options.against_keeps_rate, ..options.clone() };
        let against = match stored::yardstick(gauntlet, &options)?.filter(|_| lent.is_none()) {
            Some(stored) => stored,
            None => measure(gauntlet, &yardstick, lent, &options)?.margins,
        };
        weakest::examined(ComparedMargins::of(own.margins.clone(), against), &own, &options)
    }

    /// The same without a yardstick.
    pub fn margins_alone(&self, setup: &Setup, options: &MarginOptions) -> Result<Margins> {
        Ok(measure(&self.remembering_runs(), setup, None, options)?.margins)
    }
}

fn measure<'a>(
    gauntlet: &'a Gauntlet,
    setup: &Setup,
    lent: Option<Schedule>,
    options: &MarginOptions,
) -> Result<Measured<'a>> {
    let network = options.network.clone().unwrap_or_else(Network::language_model);
    let seeds = options.seeds.unwrap_or(FEWEST_SEEDS);
    ensure!(seeds >= FEWEST_SEEDS, "--seeds must be at least {FEWEST_SEEDS} for a margin");
    limits::TRAINING_SEEDS.check(seeds)?;
    ensure!(
        network.steps() >= FEWEST_STEPS,
        "margins need runs of at least {FEWEST_STEPS} steps, and the network `{}` has {}",
        network.name(),
        network.steps()
    );
    let schedule = Schedule::of(setup, lent)?;
    let applies = |stress: &Stress| *stress != Stress::ColdStart || schedule.can_start_cold();
    if options.stresses.contains(&Stress::ColdStart) {
        schedule.without_warm_up(setup)?;
    }
    let is_wanted =
        |stress: &Stress| options.stresses.is_empty() || options.stresses.contains(stress);
    let stresses = Stress::VARIANTS.iter().copied().filter(applies).filter(is_wanted).collect_vec();
    let runs = RUNS_A_SEED * seeds * (1 + with_prerequisites(&stresses).len());
    network.model().announce(runs * network.steps())?;

    let trainer = Trainer::new(gauntlet, setup, network, schedule, seeds, runs);
    let is_tuned = !options.keeps_rate && setup.value("lr").is_some();
    if is_tuned {
        trainer.ensure_some_rate_ends()?;
    }
    let best_lr = if is_tuned { tuning::best_rate(&trainer)? } else { setup.value("lr") };
    let trainer = trainer.with(at_rate(setup, best_lr.filter(|_| is_tuned))?);
    let undisturbed = trainer.undisturbed()?;
    trainer.ensure_some_run_ends()?;
    let trains = undisturbed.iter().all(clearly_falls);
    let stressed = if trains { under(&trainer, &stresses)? } else { IndexMap::new() };
    let (disturbances, margins) = (stressed.into_iter())
        .map(|(stress, (disturbance, margin))| ((stress, disturbance), (stress, margin)))
        .unzip();
    let margins = Margins {
        optimizer: setup.name(),
        facts: setup.facts().into_iter().collect(),
        network: trainer.network.name().to_owned(),
        steps: trainer.network.steps(),
        seeds,
        schedule: Scheduling::of(&trainer.schedule),
        best_lr,
        is_tuned,
        start_loss: mean(undisturbed.iter().map(|run| run.untrained_loss)),
        loss: mean(undisturbed.iter().map(History::loss)),
        trains,
        margins,
        raised: trainer.raised(),
    };
    Ok(Measured { margins, trainer, disturbances })
}

fn with_prerequisites(stresses: &[Stress]) -> Vec<Stress> {
    let openings = adversary::OPENINGS.iter().filter(|_| stresses.contains(&Stress::Adversary));
    stresses.iter().chain(openings).copied().unique().collect()
}

fn under(trainer: &Trainer, stresses: &[Stress]) -> Result<IndexMap<Stress, Stressed>> {
    let fixed = with_prerequisites(stresses)
        .into_iter()
        .filter_map(|stress| Some((stress, Disturbance::of(stress, trainer.network.steps())?)));
    let measured = trainer.each(&fixed.collect_vec(), |(stress, disturbance)| {
        Ok((*stress, (disturbance.clone(), doses::margin(trainer, disturbance)?)))
    })?;
    let mut margins = IndexMap::<_, _>::from_iter(measured);
    if stresses.contains(&Stress::Adversary) {
        let openings = adversary::OPENINGS.map(|stress| &margins[&stress]);
        margins.insert(Stress::Adversary, adversary::margin(trainer, openings)?);
    }
    margins.retain(|stress, _| stresses.contains(stress));
    Ok(margins)
}
