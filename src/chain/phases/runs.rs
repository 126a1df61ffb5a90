//! Runs a chain of phases, and its control.

use crate::chain::{Case, Judge, Link};
use crate::network::{Network, Phase};
use crate::optimizer::Event;
use crate::training::{History, Run, Start};
use crate::{Error, Result};

/// Where a run has got to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum At {
    Start,
    /// Just before the first step of the last link.
    Probe,
    Step {
        link: usize,
        length: f64,
    },
    End,
}

/// Reads or changes a run as it goes.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&mut Run, At) -> Result<()>;

pub(super) fn phase_of(link: &Link) -> Result<&Phase> {
    link.task.phase().ok_or_else(|| Error::Invalid(format!("`{}` is not a phase", link.task)))
}

pub(super) fn network_of(links: &[Link]) -> Result<&Network> {
    Ok(&phase_of(&links[0])?.network)
}

/// Also gives the model as it was before the last link that ran, unless that was the first.
pub(super) fn run_chain(
    judge: &Judge,
    case: &Case,
    visit: Visit,
) -> Result<(History, Option<Start>)> {
    let start = Start::new(judge.gauntlet, network_of(case.links)?, case.run)?;
    run_links(judge, start, case.links, visit)
}

/// A fresh optimizer takes over the model and the schedule for the last of `links`, and meets its
/// batches.
pub(super) fn run_control(
    judge: &Judge,
    start: Start,
    links: &[Link],
    visit: Visit,
) -> Result<History> {
    let (earlier, probe) = (&links[..links.len() - 1], links[links.len() - 1].clone());
    let visit = &mut |run: &mut Run, at| {
        if at == At::Start && judge.setup.abilities().scheduled {
            run.driver.skip_schedule(earlier.iter().map(|link| link.steps).sum())?;
        }
        visit(run, at)
    };
    Ok(run_links(judge, start, &[Link { checkpoint: false, ..probe }], visit)?.0)
}

fn run_links(
    judge: &Judge,
    start: Start,
    links: &[Link],
    visit: Visit,
) -> Result<(History, Option<Start>)> {
    let mut handed_over = None;
    let history = start.run(judge.gauntlet, judge.setup, |run| {
        run.measures_steps = true;
        visit(run, At::Start)?;
        for (index, link) in links.iter().enumerate() {
            handed_over = (index > 0).then(|| run.hand_over()).transpose()?;
            if link.checkpoint {
                run.apply(&Event::Checkpoint)?;
            }
            if index + 1 == links.len() {
                visit(run, At::Probe)?;
            }
            let after_step = |run: &mut Run, length| visit(run, At::Step { link: index, length });
            if !run.train(phase_of(link)?, link.steps, link.stream, after_step)? {
                break;
            }
        }
        visit(run, At::End)
    })?;
    Ok((history, handed_over))
}
