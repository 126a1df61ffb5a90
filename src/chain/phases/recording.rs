//! A chain of phases, step by step.
//!
//! A network is too large to record whole. It gets a few moments in each phase, without `x`, with the
//! longest step since the last moment, and with the root mean square of each part of the state.

use indexmap::IndexSet;

use super::as_part;
use super::runs::{At, run_chain, run_control};
use crate::Result;
use crate::chain::domain::Recording;
use crate::chain::{Case, Judge, Link};
use crate::engine::Moment;
use crate::numeric::Real;
use crate::training::Run;

const MOMENTS_IN_A_PHASE: usize = 50;

/// Only the probe has a control.
pub(super) fn record(judge: &Judge, links: &[Link]) -> Result<Recording> {
    let (mut moments, mut parts) = (Vec::new(), IndexSet::new());
    let (history, handed_over) =
        run_chain(judge, &Case::of(links), &mut recorder(links, &mut moments, &mut parts))?;
    let (probe, mut controls) =
        (history.endings.len() - 1, vec![Vec::new(); history.endings.len()]);
    match handed_over {
        Some(start) => {
            let visit = &mut recorder(&links[probe..], &mut controls[probe], &mut parts);
            run_control(judge, start, &links[..=probe], visit)?;
        }
        None => controls[probe].clone_from(&moments),
    }
    // An optimizer may make its state only once it steps.
    for moment in moments.iter_mut().chain(&mut controls[probe]) {
        moment.state.resize(parts.len(), 0.0);
    }
    Ok((moments, controls, parts.iter().map(|name| as_part(judge.setup, name)).collect()))
}

fn recorder(
    links: &[Link],
    moments: &mut Vec<Moment>,
    parts: &mut IndexSet<String>,
) -> impl FnMut(&mut Run, At) -> Result<()> {
    let (mut step, mut longest) = (0, 0.0);
    move |run, at| {
        let link = match at {
            At::Start => 0,
            At::Step { link, length } => {
                (step, longest) = (step + 1, Real::max(length, longest));
                link
            }
            At::Probe | At::End => return Ok(()),
        };
        if step % links[link].steps.div_ceil(MOMENTS_IN_A_PHASE) == 0 {
            let (loss, own) = (run.held_out_loss()?, run.driver.state()?);
            parts.extend(own.keys().cloned());
            let state =
                parts.iter().map(|name| own.get(name).map_or(0.0, |own| root_mean_square(own)));
            let (x, step_size) = (Vec::new(), std::mem::take(&mut longest));
            moments.push(Moment { step, x, loss, step_size, state: state.collect(), link });
        }
        Ok(())
    }
}

fn root_mean_square(numbers: &[f64]) -> f64 {
    (numbers.iter().map(|x| x * x).sum::<f64>() / numbers.len() as f64).sqrt()
}
