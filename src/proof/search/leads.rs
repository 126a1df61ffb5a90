//! Real chains that head for a state at which a proof failed.

use itertools::Itertools;

use crate::chain::{Chain, Link};
use crate::numeric::text::brief;
use crate::proof::cell::{CLOCK, Cell, FIRST_PART, Machine, POSITION};
use crate::proof::check::{Brief, Probe};
use crate::score::STANDARD_STEPS;

const PRIMERS: usize = 3;
const KEPT: usize = 4;
const MOST_TESTS: usize = 500;

/// A state in words.
pub(super) fn describe(machine: &Machine, state: &Cell) -> String {
    let memories = machine.part_axes().filter(|&axis| machine.is_memory(axis));
    let part = |axis: usize| {
        format!("{} {}", machine.parts[axis - FIRST_PART].name, brief(state[axis].middle()))
    };
    memories.map(part).chain([format!("step count {}", brief(state[CLOCK].low))]).join(", ")
}

/// Relays whose primers end near `target`, found by a beam search, and the work that it took.
pub(super) fn leads_towards(
    brief: &Brief,
    machine: &Machine,
    probes: &[Probe],
    (probe, target): (&Probe, &Cell),
    grain: &[f64],
) -> (Vec<Chain>, usize) {
    let distance = |state: &Cell| {
        let memories = machine.part_axes().filter(|&axis| machine.is_memory(axis));
        let place = |cell: &Cell, axis: usize| libm::asinh(cell[axis].middle() / grain[axis]);
        memories.map(|axis| (place(state, axis) - place(target, axis)).abs()).sum::<f64>()
    };
    let (mut beam, mut leads, mut work) = (vec![(Vec::new(), machine.fresh())], Vec::new(), 0);
    for stream in 0..PRIMERS as u64 {
        let mut reached = Vec::new();
        for ((links, state), primer) in
            beam.iter().cartesian_product(probes.iter().take(MOST_TESTS))
        {
            let start = state.with(POSITION, primer.enclosure.start.into());
            let states = std::iter::successors(Some(start), |state| {
                machine.step(state, primer.enclosure.over(state[POSITION]).next()?.gradient)
            });
            let ends = states.enumerate().skip(1).take(brief.max_steps.min(STANDARD_STEPS));
            let ends = ends.map(|(steps, end)| (distance(&end), steps, end)).inspect(|_| work += 2);
            if let Some((distance, steps, end)) = ends.min_by(|a, b| a.0.total_cmp(&b.0)) {
                let link = Link::new(primer.test.clone(), steps, stream);
                reached.push((distance, [&links[..], &[link]].concat(), end));
            }
        }
        reached.sort_by(|a, b| a.0.total_cmp(&b.0));
        reached.dedup_by(|a, b| a.0 == b.0);
        beam = reached.into_iter().take(KEPT).map(|(_, links, end)| (links, end)).collect();
        let relay = |links: &[Link], probe: &Probe| {
            let last = [Link::new(probe.test.clone(), STANDARD_STEPS, stream + 1)];
            Chain::new(brief.failure, [links, &last].concat())
        };
        leads.extend(beam.iter().map(|(links, _)| relay(links, probe)));
        // The target may be just out of reach, while another probe fails short of it.
        if let Some((links, nearest)) = beam.first() {
            let weaker = probes.iter().take(MOST_TESTS).find(|other| {
                let outcome = other.run(machine, nearest, &[]);
                work += outcome.work;
                outcome.lost_at.is_some() || !outcome.failing.is_empty()
            });
            leads.splice(..0, weaker.map(|other| relay(links, other)));
        }
    }
    (leads, work)
}
