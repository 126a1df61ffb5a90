//! Checks a proof about relays.
//!
//! By induction on links: if a link begins in the invariant, its cases show that it does not blow
//! up and meets only allowed gradients, so it ends in the invariant too.

use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::{Itertools, izip};

use super::{Invariant, Probe};
use crate::chain::{Criterion, Failure, Pool, RelayCriterion};
use crate::error::ensure;
use crate::landscape::{Suite, Test, TestEnclosure};
use crate::optimizer::{Setup, Threading};
use crate::proof::cell::{Cell, Machine};
use crate::proof::file::{Case, RelayProof};
use crate::score::{Gauntlet, STANDARD_STEPS, Settings};
use crate::{Error, Result, limits};

/// What is to be proved.
pub(crate) struct Brief<'a> {
    pub setup: &'a Setup,
    pub failure: Failure,
    pub tests: &'a [Test],
    pub max_steps: usize,
}

impl Brief<'_> {
    /// Why no proof of this is possible with these methods, whatever the setup.
    pub fn unfit(&self) -> Option<String> {
        if !matches!(
            self.failure.criterion(),
            Criterion::Relay(RelayCriterion::Score { .. } | RelayCriterion::Finiteness)
        ) {
            return Some(format!("there is no method of proof for {}", self.failure));
        }
        let unfit = self.tests.iter().find(|test| test.is_random() || test.shapes().len() != 1);
        let unfit = unfit.map(|test| {
            format!(
                "proofs need one-dimensional shapes without noise or drift, and `{test}` is not one"
            )
        });
        unfit.or(self.tests.is_empty().then(|| "there are no tests".to_owned()))
    }

    /// Each test and then its mirror.
    pub fn probes(&self, gauntlet: &Gauntlet) -> Result<Vec<Probe>> {
        let settings = gauntlet.settings();
        let tests = self.tests.iter().flat_map(|test| [test.clone(), test.mirrored()]);
        let probe = |alone: crate::Score| {
            let counts =
                self.failure.least_control().is_none_or(|least| alone.median_score >= Some(least));
            let test = alone.test;
            let enclosure =
                TestEnclosure::of(&test, settings.origin).filter(|_| alone.reference.is_scorable());
            let enclosure =
                enclosure.ok_or_else(|| Error::Invalid(format!("`{test}` is unscorable")))?;
            let least_score =
                self.failure.least_score(&settings).filter(|_| counts).unwrap_or(f64::NEG_INFINITY);
            let steps = self.max_steps.max(STANDARD_STEPS);
            Ok(Probe { test, enclosure, reference: alone.reference.progress, least_score, steps })
        };
        gauntlet.quietly().score(self.setup, &tests.collect_vec())?.into_iter().map(probe).collect()
    }
}

/// `mild` for exactly the paper's mild pool, and else `custom`.
pub(crate) fn pool_label(gauntlet: &Gauntlet, tests: &[Test]) -> Result<&'static str> {
    let mild: Pool = gauntlet.quietly().pool("mild", &Suite::load("paper")?)?;
    let same =
        tests.len() == mild.tests().len() && mild.tests().iter().all(|test| tests.contains(test));
    Ok(if same { "mild" } else { "custom" })
}

/// The states up to `at` on an axis, and those above.
pub(crate) fn sides(cells: &[Cell], axis: usize, at: f64) -> [Vec<Cell>; 2] {
    [0, 1].map(|side| cells.iter().filter_map(|cell| cell.cut(axis, at)[side]).collect())
}

/// Returns the work that it took.
pub(crate) fn check_relays(
    gauntlet: &Gauntlet,
    setup: &Setup,
    proof: &RelayProof,
) -> Result<usize> {
    let RelayProof { failure, diverged_below, origin, max_steps, .. } = *proof;
    let gauntlet =
        &gauntlet.with_settings(Settings { diverged_below, origin, ..Settings::default() })?;
    limits::STEPS.check(max_steps)?;
    limits::TESTS.check(proof.tests.len())?;
    let mut suite = Suite::default();
    for table in &proof.tables {
        suite.define(Test::of_table(table)?);
    }
    let tests: Vec<Test> = proof.tests.iter().map(|name| suite.test(name)).try_collect()?;
    ensure!(tests.iter().map(Test::name).all_unique(), "it lists a test twice");
    let label = pool_label(gauntlet, &tests)?;
    ensure!(proof.pool == label, "its tests make the pool `{label}`, not `{}`", proof.pool);
    let brief = Brief { setup, failure, tests: &tests, max_steps };
    brief.unfit().map_or(Ok(()), |reason| Err(Error::Invalid(reason)))?;
    ensure!(proof.cases.len() == 2 * tests.len(), "it needs cases for each test and each mirror");

    let machine = Machine::of(setup).map_err(Error::Invalid)?;
    let invariant = Invariant::read(&proof.states, &machine)?;
    let work = AtomicUsize::new(invariant.check(gauntlet, &machine)?);
    let spend = |more: usize| {
        gauntlet.workers().check_interrupt()?;
        limits::PROOF_WORK.check(work.fetch_add(more, Ordering::Relaxed).saturating_add(more))
    };
    let probes = brief.probes(gauntlet)?;
    let jobs = izip!(&probes, &proof.cases).collect_vec();
    // Errors are gathered in order, so that the reason given does not depend on the threads.
    let results = gauntlet.workers().each(Threading::All, &jobs, |(probe, cases)| {
        let result = check_cases(&machine, &invariant, probe, cases, spend);
        Ok(result.map_err(|error| error.within(format!("on `{}`", probe.test))))
    })?;
    results.into_iter().collect::<Result<()>>()?;
    Ok(work.into_inner())
}

fn check_cases(
    machine: &Machine,
    invariant: &Invariant,
    probe: &Probe,
    cases: &[Case],
    spend: impl Fn(usize) -> Result<()>,
) -> Result<()> {
    let (axes, mut open) = (machine.part_axes().end, vec![invariant.cells()]);
    for case in cases {
        let Some(cells) = open.pop() else {
            return Err(Error::Invalid("there are more cases than sets of states".to_owned()));
        };
        spend(cells.len())?;
        match case {
            &Case::Cut(axis, at) => {
                ensure!(axis < axes, "a cut is on axis {axis}, of {axes}");
                limits::PROOF_DEPTH.check(open.len())?;
                open.extend(sides(&cells, axis, at).into_iter().rev());
            }
            Case::Run(slices) => {
                ensure!(slices.len() <= axes, "a run slices {} axes, of {axes}", slices.len());
                let count = slices.iter().fold(1, |all: usize, &n| all.saturating_mul(n.max(1)));
                limits::PROOF_SLICES.check(count.saturating_mul(probe.steps))?;
                let Some(hull) = Cell::hull_of(cells) else { continue };
                let outcome = probe.run(machine, &hull, slices);
                spend(outcome.work.max(count * probe.steps))?;
                ensure!(outcome.lost_at.is_none(), "a run may blow up");
                ensure!(outcome.failing.is_empty(), "a run may score below {}", probe.least_score);
                ensure!(outcome.passes(invariant.gradients), "a run may meet too steep a gradient");
            }
        }
    }
    ensure!(open.is_empty(), "some states have no case");
    Ok(())
}
