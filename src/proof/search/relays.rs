//! Tries ever finer sets of states, until every test passes from one of them.
//!
//! It finds a bound on gradients, and a set of states, the fresh one among them, that no step
//! within the bound can leave. It then splits the set into cases, and shows that from each one
//! every test stays within the bound and passes.

use itertools::Itertools;
use parking_lot::Mutex;

use super::cases::{Ground, Halt, Tree};
use super::closure::{Columns, Mesh, Unclosed, close};
use super::leads::{describe, leads_towards};
use super::{Budget, Found, Obstacle};
use crate::Result;
use crate::chain::Failure;
use crate::numeric::Real;
use crate::numeric::enclosure::Enclosure;
use crate::numeric::text::{counted, rounded};
use crate::optimizer::Threading;
use crate::proof::cell::{AXES, Cell, Machine};
use crate::proof::check::{Brief, Invariant, Probe, pool_label};
use crate::proof::file::{Case, RelayProof};
use crate::score::Gauntlet;

/// Layers for early steps, the columns' bits if there are any, and room above the steepest gradient.
const ATTEMPTS: [(usize, Option<u32>, f64); 5] =
    [(1, None, 4.0), (16, None, 1.2), (8, Some(3), 1.2), (64, None, 1.01), (32, Some(5), 1.1)];
/// How often one attempt may raise its bound on gradients.
const RAISES: usize = 8;

/// Why one attempt failed.
enum Setback {
    /// The probe with this number fails from this state.
    Fails(usize, Box<Cell>),
    Steeper(Enclosure),
    Unclosed(Unclosed),
    /// The budget ran out, perhaps with the probe of this number still open.
    Unfinished(Option<usize>),
    /// This probe's cases cannot be refined any further.
    TooFine(usize),
}

struct Prover<'a, 'b> {
    gauntlet: &'a Gauntlet,
    brief: &'a Brief<'a>,
    machine: Machine,
    probes: Vec<Probe>,
    grain: Vec<f64>,
    budget: &'a mut Budget<'b>,
    /// Whether no finer attempt will follow this one.
    is_last: bool,
}

pub(crate) fn search_relays(
    gauntlet: &Gauntlet,
    brief: &Brief,
    budget: &mut Budget,
) -> Result<Found<RelayProof>> {
    let machine = match (brief.unfit(), Machine::of(brief.setup)) {
        (Some(reason), _) | (_, Err(reason)) => return Ok(Err(reason.into())),
        (None, Ok(machine)) => machine,
    };
    let probes = brief.probes(gauntlet)?;
    let grain = grain(&machine, &probes);
    Prover { gauntlet, brief, machine, probes, grain, budget, is_last: false }.search()
}

/// On each axis, a small share of the least that a first step on any test changes it by.
fn grain(machine: &Machine, probes: &[Probe]) -> Vec<f64> {
    let (fresh, starts) = (machine.fresh(), probes.iter().map(|probe| &probe.enclosure));
    let gradients = starts.flat_map(|enclosure| enclosure.over(enclosure.start.into()));
    let states = gradients.filter_map(|patch| machine.step(&fresh, patch.gradient)).collect_vec();
    let least = |axis| {
        let changes = states.iter().map(|state| (state[axis] - fresh[axis]).abs().high);
        changes.filter(|&change| change > 0.0).reduce(f64::min).unwrap_or(1.0)
    };
    (0..AXES).map(|axis| (least(axis) / 16.0).max(f64::MIN_POSITIVE)).collect()
}

impl Prover<'_, '_> {
    fn search(&mut self) -> Result<Found<RelayProof>> {
        let alone = match self.screen(&[self.machine.fresh()])? {
            Ok(gradients) => gradients,
            Err(Setback::Fails(probe, _)) => {
                let what = match self.brief.failure {
                    Failure::Divergence => "fails alone",
                    _ => "blows up alone, and every proof must rule that out",
                };
                return Ok(Err(format!("`{}` {what}", self.probes[probe].test).into()));
            }
            Err(_) => return Ok(Err(self.out_of_budget(None).into())),
        };
        let mut obstacle = Obstacle::from(String::new());
        for (number, (early_steps, bits, room)) in (1..).zip(ATTEMPTS) {
            self.is_last = number == ATTEMPTS.len();
            let memories = self.machine.part_axes().filter(|&axis| self.machine.is_memory(axis));
            let keys = if bits.is_some() { memories.map(Some).collect() } else { vec![None] };
            for key in keys {
                let outcome = self.attempt(alone, early_steps, key.zip(bits), room)?;
                match outcome {
                    Some(Ok(proof)) => return Ok(Ok(proof)),
                    Some(Err(setback)) => {
                        let is_hopeless = self.explain(setback, &mut obstacle)?;
                        if is_hopeless || self.budget.left() == 0 {
                            return Ok(Err(obstacle));
                        }
                    }
                    None => {}
                }
            }
        }
        Ok(Err(obstacle))
    }

    /// None if such columns could relate nothing.
    fn attempt(
        &mut self,
        mut seen: Enclosure,
        early_steps: usize,
        columns: Option<(usize, u32)>,
        room: f64,
    ) -> Result<Option<Result<RelayProof, Setback>>> {
        for _ in 0..RAISES {
            let bound = rounded(seen.abs().high * room, 4).min(f64::MAX);
            let gradients = Enclosure::new(-bound, bound);
            let invariant = match self.states(gradients, early_steps, columns)? {
                Some(Ok(invariant)) => invariant,
                Some(Err(unclosed)) => return Ok(Some(Err(Setback::Unclosed(unclosed)))),
                None => return Ok(None),
            };
            let cases = match self.screen(&corners(&self.machine, &invariant))? {
                Err(setback) => Err(setback),
                Ok(met) if met.abs().high * room.sqrt() > bound => Err(Setback::Steeper(met)),
                Ok(_) => self.split(&invariant)?,
            };
            match cases {
                Ok(cases) => return Ok(Some(Ok(self.proof(&invariant, cases)?))),
                Err(Setback::Steeper(met)) => seen = met,
                Err(setback) => return Ok(Some(Err(setback))),
            }
        }
        Ok(Some(Err(Setback::Steeper(seen))))
    }

    fn states(
        &mut self,
        gradients: Enclosure,
        early_steps: usize,
        columns: Option<(usize, u32)>,
    ) -> Result<Option<Result<Invariant, Unclosed>>> {
        let (machine, mesh) = (&self.machine, Mesh { early_steps, columns: None });
        let plain = close(machine, gradients, mesh, None, self.budget)?;
        let (Some((key, bits)), Ok(invariant)) = (columns, &plain) else { return Ok(Some(plain)) };
        let limit = &invariant.layers[early_steps][0];
        let columns =
            Columns { key, bits, range: Enclosure::new(self.grain[key], limit[key].high) };
        let varies = |axis| axis != key && machine.is_memory(axis) && !limit[axis].is_point();
        if limit[key].low < 0.0 || !columns.are_few_enough() || !machine.part_axes().any(varies) {
            return Ok(None);
        }
        let mesh = Mesh { columns: Some(columns), ..mesh };
        close(machine, gradients, mesh, Some(limit), self.budget).map(Some)
    }

    /// Runs every test from single states. Gives the gradients met.
    fn screen(&mut self, states: &[Cell]) -> Result<Result<Enclosure, Setback>> {
        let mut met = Enclosure::from(0.0);
        for state in states {
            if self.budget.left() == 0 {
                return Ok(Err(Setback::Unfinished(None)));
            }
            let run = |probe: &Probe| Ok(probe.run(&self.machine, state, &[]));
            let outcomes = self.gauntlet.workers().each(Threading::All, &self.probes, run)?;
            self.budget.spend(outcomes.iter().map(|outcome| outcome.work).sum())?;
            if let Some(probe) =
                outcomes.iter().position(|outcome| !outcome.passes(Enclosure::FINITE))
            {
                return Ok(Err(Setback::Fails(probe, Box::new(*state))));
            }
            met = outcomes.iter().fold(met, |met, outcome| met.hull(outcome.gradients));
        }
        Ok(Ok(met))
    }

    /// Works on all tests in rounds, so that one that cannot pass is found early.
    fn split(&mut self, invariant: &Invariant) -> Result<Result<Vec<Vec<Case>>, Setback>> {
        let (cells, workers) = (invariant.cells(), self.gauntlet.workers());
        let ground =
            Ground { machine: &self.machine, gradients: invariant.gradients, grain: &self.grain };
        let mut trees =
            workers.each(Threading::All, &self.probes.iter().collect_vec(), |&probe| {
                Ok(Mutex::new(Tree::new(&ground, probe, &cells)))
            })?;
        // A third is kept back for a finer attempt.
        let reserve = if self.is_last { 0 } else { self.budget.left() / 3 };
        let (mut share, mut paid) = (10_000, 0);
        loop {
            let unlocked = trees.iter_mut().map(Mutex::get_mut);
            let (works, done): (Vec<usize>, Vec<bool>) =
                unlocked.map(|tree| (tree.work, tree.is_done())).unzip();
            let work: usize = works.iter().sum();
            self.budget.spend(work - std::mem::replace(&mut paid, work))?;
            let open = done.iter().positions(|done| !done).collect_vec();
            let Some(&first) = open.first() else { break };
            if self.budget.left() <= reserve {
                return Ok(Err(Setback::Unfinished(Some(first))));
            }
            share =
                (2 * share).min((self.budget.left() - reserve) / open.len() + 1).min(20_000_000);
            let results = workers.each(Threading::All, &open, |&index| {
                workers.check_interrupt()?;
                Ok(trees[index].lock().grow(&cells, share))
            })?;
            if let Some((probe, Err(halt))) =
                open.iter().zip(results).find(|(_, result)| result.is_err())
            {
                self.budget.spend(share * open.len())?;
                return Ok(Err(match halt {
                    Halt::Fails(state) => Setback::Fails(*probe, state),
                    Halt::Steeper(met) => Setback::Steeper(met),
                    Halt::TooFine => Setback::TooFine(*probe),
                }));
            }
        }
        Ok(Ok(trees.into_iter().map(|tree| tree.into_inner().into_cases()).collect()))
    }

    fn proof(&self, invariant: &Invariant, cases: Vec<Vec<Case>>) -> Result<RelayProof> {
        let (tests, settings) = (self.brief.tests, self.gauntlet.settings());
        let tables = tests.iter().filter_map(|test| test.table());
        Ok(RelayProof {
            failure: self.brief.failure,
            pool: pool_label(self.gauntlet, tests)?.to_owned(),
            diverged_below: settings.diverged_below,
            origin: settings.origin,
            max_steps: self.brief.max_steps,
            tests: tests.iter().map(ToString::to_string).collect(),
            tables: tables.unique_by(|table| &table.name).cloned().collect(),
            states: invariant.written(&self.machine),
            cases,
        })
    }

    fn out_of_budget(&self, open: Option<usize>) -> String {
        let open = open.map(|probe| format!(" with `{}` still open", self.probes[probe].test));
        let size = counted(self.budget.size, "interval step");
        format!("the budget of {size} ran out{}", open.unwrap_or_default())
    }

    /// Puts a setback into words and leads. Returns whether finer attempts are pointless.
    fn explain(&mut self, setback: Setback, obstacle: &mut Obstacle) -> Result<bool> {
        let (probe, target) = match &setback {
            Setback::Fails(probe, state) => (&self.probes[*probe], state),
            Setback::Unclosed(Unclosed::Unbounded(state)) => (&self.probes[0], state),
            Setback::Steeper(_) => {
                obstacle.reason =
                    "each bound on the gradients allows states from which a run meets steeper ones"
                        .to_owned();
                return Ok(false);
            }
            Setback::TooFine(probe) => {
                let test = &self.probes[*probe].test;
                obstacle.reason =
                    format!("the intervals on `{test}` stay too wide at the finest cases");
                return Ok(false);
            }
            Setback::Unfinished(open) => {
                obstacle.reason = self.out_of_budget(*open);
                return Ok(false);
            }
            Setback::Unclosed(Unclosed::Budget) => {
                obstacle.reason = self.out_of_budget(None);
                return Ok(false);
            }
        };
        let (state, is_unbounded) =
            (describe(&self.machine, target), matches!(setback, Setback::Unclosed(_)));
        obstacle.reason = match is_unbounded {
            true => format!("no finite bound on its state was found: steps lead on from {state}"),
            false => {
                format!("`{}` fails from a state that could not be ruled out: {state}", probe.test)
            }
        };
        let (leads, work) =
            leads_towards(self.brief, &self.machine, &self.probes, (probe, target), &self.grain);
        self.budget.spend(work)?;
        let replays: Vec<_> =
            leads.iter().map(|lead| self.gauntlet.replay(self.brief.setup, lead)).try_collect()?;
        // The worst come first, since the adversary may have room for few.
        let ranked =
            leads.into_iter().zip(&replays).sorted_by(|a, b| a.1.margin.total_cmp(&b.1.margin));
        obstacle.leads.splice(0..0, ranked.map(|(lead, _)| lead));
        Ok(is_unbounded || replays.iter().any(|replay| replay.is_counterexample()))
    }
}

/// The corners of a spread of cells, the last layer's first.
fn corners(machine: &Machine, invariant: &Invariant) -> Vec<Cell> {
    const SPREAD: usize = 12;
    let layers = [invariant.layers.len() - 1, 1].map(|layer| &invariant.layers[layer]);
    let cells = layers
        .into_iter()
        .flat_map(|cells| cells.iter().rev().step_by(cells.len().div_ceil(SPREAD)));
    let memories = machine.part_axes().filter(|&axis| machine.is_memory(axis)).collect_vec();
    let corner = |(cell, highs): (&Cell, Vec<&usize>)| {
        cell.point(|axis, range| if highs.contains(&&axis) { range.high } else { range.low })
    };
    let corners = cells.cartesian_product(memories.iter().powerset().collect_vec()).map(corner);
    corners.unique_by(|corner| corner.0.map(|range| range.low.to_bits())).collect()
}
