//! Stores the moves on the fixed scenarios, so that any change of behaviour shows.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::difference::Tolerance;
use super::fixed::{Named, in_two_groups};
use super::gradients::noise;
use super::harness::{Run, dot, norm};
use super::laws::{memory, paths, resumes};
use super::scenario::Scenario;
use super::subject::{Subject, first_steps};
use super::values::Role;
use crate::error::ensure;
use crate::numeric::text::counted;
use crate::optimizer::{Dtype, Options, Practice};
use crate::{Error, Result, files, json};

const KIND: &str = "snapshot";
const STEPS_IN_A_LINE: usize = 16;
/// The gap allowed, as a share of the largest move so far. Five digits are stored.
const TOLERANCE: f64 = 1e-4;
/// How many times what a slight disturbance does is put down to rounding.
const MARGIN: f64 = 3.0;
/// The stream of the weights that sum a move into one number.
const WEIGHTS: usize = 63;

/// An optimizer's moves on the fixed scenarios.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    /// Always 1.
    #[serde(default, deserialize_with = "json::optional_format")]
    format: Option<u32>,
    /// Always "snapshot".
    kind: String,
    /// For the reader. A snapshot may be compared with any optimizer.
    #[serde(default)]
    optimizer: String,
    /// The number format that it was taken in.
    #[serde(default)]
    dtype: Option<Dtype>,
    /// Whether its steps needed the loss.
    #[serde(default)]
    evaluates_loss: bool,
    /// For each scenario, lines with one number for each step: the move of all coordinates, in a
    /// sum with fixed weights. A word ends them if the run broke down.
    moves: IndexMap<String, Vec<String>>,
}

/// How an optimizer differs from a snapshot.
#[derive(Default)]
pub(super) struct Differences {
    pub changes: Vec<String>,
    pub notes: Vec<String>,
    /// The scenarios that the snapshot does not have, in words.
    pub lacking: Option<String>,
}

fn scenarios(subject: &Subject) -> Result<Named> {
    let unstepped = subject
        .interface()
        .shapes()
        .into_iter()
        .filter(|shape| !subject.shapes.contains(shape) && !shape.contains(&0));
    let mut all: Named =
        unstepped.map(|shape| (format!("shape {shape:?}"), first_steps(&[shape]))).collect();
    if subject.shapes.is_empty() {
        return Ok([subject.tours(), all].concat());
    }
    let (interface, tour) = (subject.interface(), subject.tour(subject.core()));
    let resumed = |scenario: &Scenario| {
        if interface.can.checkpoint { resumes::with_checkpoint(scenario) } else { scenario.clone() }
    };
    let own = [subject.tours(), subject.specific_scenarios()].concat();
    all.extend(own.iter().cloned().chain(subject.long_scenarios()));
    all.extend(interface.can.checkpoint.then(|| ("checkpoints".to_owned(), resumed(&tour))));
    all.extend(
        interface.can.strides.then(|| ("not contiguous".to_owned(), memory::strided(&tour))),
    );
    all.extend(
        interface.can.reuse_grad.then(|| {
            ("reused gradients".to_owned(), Scenario { reuse_grad: true, ..tour.clone() })
        }),
    );
    all.extend(interface.can.eager.then(|| {
        ("eager".to_owned(), Scenario { eager: true, ..subject.tour(vec![subject.plain()]) })
    }));
    let validated = Scenario { practice: Some(Practice::EvalPoint), ..tour.clone() };
    if !subject.run(&validated)?.has_the_path_of(&*subject.run(&tour)?) && subject.is_reproducible {
        all.push(("evaluation point".to_owned(), validated));
    }
    for option in interface.options.iter().filter(|option| interface.can.groups && option.in_groups)
    {
        if let (Role::Rate | Role::Decay | Role::Momentum, Some(&value)) =
            (option.role(), option.usual_values().first())
        {
            let own = Options::from([(option.name.clone(), value)]);
            all.push((
                format!("group with {}={value}", option.name),
                in_two_groups(tour.clone()).edited(|two| two.groups[1] = own),
            ));
        }
    }
    let variants = subject
        .variant_scenarios()
        .into_iter()
        .map(|(name, scenario)| (name, resumed(&scenario)))
        .collect_vec();
    let on_each_path = own
        .iter()
        .filter(|(name, _)| ["tour", "tiny-gradient", "absent at first"].contains(&&name[..]))
        .chain(&variants);
    for (path, values) in paths::all(subject)?.into_iter().filter(|(_, values)| !values.is_empty())
    {
        all.extend(
            on_each_path.clone().map(|(name, scenario)| {
                (format!("{name} ({path})"), scenario.with_values(&values))
            }),
        );
    }
    all.extend(variants);
    Ok(all)
}

/// For each step: its weighted sum, the norm of the move, and the norm of the parameters.
fn sums(run: &Run) -> impl Iterator<Item = [f64; 3]> {
    let size = if run.steps() == 0 {
        0
    } else {
        run.tensors().map(|tensor| run.at(tensor, 0).len()).sum()
    };
    // Far from 0, so that no coordinate goes unseen.
    let weights = (0..size)
        .map(|index| noise(WEIGHTS, 0, index))
        .map(|weight| (weight + weight.signum()) / 2.0)
        .collect_vec();
    (1..=run.steps()).map(move |step| {
        let moved = run.tensors().flat_map(|tensor| run.step(tensor, step)).collect_vec();
        let parameters =
            run.tensors().flat_map(|tensor| run.at(tensor, step)).copied().collect_vec();
        [dot(&moved, &weights), norm(&moved), norm(&parameters)]
    })
}

fn breakdown(run: &Run) -> Option<String> {
    let stop = run.ending.stop.as_ref().map(|stop| stop.cause.kind.to_string());
    run.non_finite.map(|_| "non-finite".to_owned()).or(stop)
}

impl Snapshot {
    fn load(path: &Path) -> Result<Self> {
        let read = |text: &str| {
            json::check_format(KIND, text)?;
            let fields: serde_json::Value = json::from_text(text)?;
            let kind = fields["kind"].as_str().unwrap_or(KIND);
            ensure!(kind.trim().eq_ignore_ascii_case(KIND), "it is a {kind}, not a snapshot");
            let snapshot: Self = json::from_text(text)?;
            ensure!(!snapshot.moves.is_empty(), "it holds no moves");
            Ok(snapshot)
        };
        read(&files::read_text(path)?)
            .map_err(|error: Error| error.within(format!("the snapshot {}", path.display())))
    }

    /// Reads the file before any long work. With `update` there need be none yet.
    pub(super) fn open(path: &Path, update: bool) -> Result<Option<Self>> {
        ensure!(
            update || path.exists(),
            "there is no snapshot at {}; make it with --update",
            path.display()
        );
        if update {
            files::check_file(path)?;
        }
        path.exists().then(|| Self::load(path)).transpose()
    }

    /// Lines that still match are kept as they are, so that rounding never shows in a diff.
    pub(super) fn take(subject: &Subject, old: Option<&Self>) -> Result<Self> {
        let scenarios = scenarios(subject)?;
        let runs = subject.harness.run_all(scenarios.iter().map(|(_, scenario)| scenario))?;
        let mut moves = IndexMap::new();
        for ((name, scenario), run) in scenarios.into_iter().zip(runs) {
            let lines = match old.and_then(|old| old.moves.get(&name)) {
                Some(lines) if change(subject, &scenario, lines)?.is_none() => lines.clone(),
                _ => {
                    let number =
                        |sum: f64| if sum == 0.0 { "0".to_owned() } else { format!("{sum:.4e}") };
                    let words = sums(&run)
                        .map(|[sum, ..]| number(sum))
                        .chain(breakdown(&run))
                        .collect_vec();
                    words.chunks(STEPS_IN_A_LINE).map(|line| line.join(" ")).collect()
                }
            };
            moves.insert(name, lines);
        }
        Ok(Self {
            format: Some(1),
            kind: KIND.to_owned(),
            optimizer: subject.interface().name.clone(),
            dtype: Some(subject.interface().dtype),
            evaluates_loss: subject.interface().evaluates_loss,
            moves,
        })
    }

    /// An older file tells only by the optimizer's name.
    fn dtype(&self) -> Dtype {
        let (path, values) = self.optimizer.split_once(':').unwrap_or((&self.optimizer, ""));
        let named = values.split(',').find_map(|pair| pair.trim().strip_prefix("dtype="));
        let usual = if path.contains('.') { Dtype::Float32 } else { Dtype::Float64 };
        self.dtype.or_else(|| named?.parse().ok()).unwrap_or(usual)
    }

    pub(super) fn compare(&self, subject: &Subject) -> Result<Differences> {
        let (scenarios, mut differences) = (scenarios(subject)?, Differences::default());
        let (before, now) = (self.dtype(), subject.interface().dtype);
        if before != now {
            differences.notes.push(format!(
                "The snapshot was taken in {before}, and this run is in {now}. Keep one snapshot for each --dtype."
            ));
        }
        let (known, new): (Vec<_>, Vec<_>) =
            scenarios.iter().partition(|(name, _)| self.moves.contains_key(name));
        subject.harness.run_all(known.iter().map(|(_, scenario)| scenario))?;
        for (name, scenario) in known {
            let change = change(subject, scenario, &self.moves[name])?;
            differences
                .changes
                .extend(change.map(|change| format!("In the scenario `{name}`, {change}.")));
        }
        if self.evaluates_loss != subject.interface().evaluates_loss {
            let now = if self.evaluates_loss { "no longer needs" } else { "now needs" };
            differences
                .changes
                .push(format!("From step 1 of every scenario, it {now} a closure or the loss."));
        }
        let gone = self.moves.keys().filter(|name| !scenarios.iter().any(|(own, _)| own == *name));
        differences.changes.extend(gone.map(|name| format!("The scenario `{name}` no longer applies: an option, a default or the shapes that it takes have changed.")));
        differences.lacking = new
            .first()
            .map(|(name, _)| format!("{}, such as `{name}`", counted(new.len(), "scenario")));
        Ok(differences)
    }
}

/// The first step that differs from the stored lines by more than rounding can explain.
fn change(subject: &Subject, scenario: &Scenario, lines: &[String]) -> Result<Option<String>> {
    let words = lines.iter().flat_map(|line| line.split_whitespace()).collect_vec();
    let stored = words.iter().map_while(|word| word.parse::<f64>().ok()).collect_vec();
    let run = subject.run(scenario)?;
    let rounding = 4.0 * subject.epsilon();
    let first_gap = |spread: &[f64]| {
        let mut size = 0.0_f64;
        sums(&run).zip(&stored).enumerate().find_map(
            |(index, ([sum, moved, parameters], &before))| {
                size = size.max(moved).max(sum.abs());
                let share = TOLERANCE + MARGIN * spread.get(index).copied().unwrap_or(0.0);
                ((sum - before).abs() > share * size + rounding * parameters).then_some((
                    index + 1,
                    before,
                    sum,
                ))
            },
        )
    };
    let mut gap = first_gap(&[]);
    if gap.is_some() {
        // Under the same seed a reproducible optimizer makes the same draws.
        let tolerance = Tolerance::up_to_rounding(subject.epsilon());
        gap = first_gap(&tolerance.spread(
            subject,
            scenario,
            &Vec::from_iter(run.tensors()),
            false,
        )?);
    }
    if let Some((step, before, now)) = gap {
        return Ok(Some(format!(
            "step {step} is the first to differ ({before:.4e} before, {now:.4e} now)"
        )));
    }
    let (before, now) = (words.get(stored.len()).copied(), breakdown(&run));
    let ending = |word: Option<&str>, steps| {
        format!("{} after {}", word.unwrap_or("finished"), counted(steps, "step"))
    };
    let differs = before != now.as_deref() || stored.len() != run.steps();
    let step = stored.len().min(run.steps()) + 1;
    Ok(differs.then(|| {
        format!(
            "step {step} is the first to differ ({} before, {} now)",
            ending(before, stored.len()),
            ending(now.as_deref(), run.steps())
        )
    }))
}
