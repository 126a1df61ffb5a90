//! Hands a probe the optimizer at its fastest.
//!
//! A primer that meets a kink or a cliff throws the optimizer for a few steps only, which a length
//! chosen blindly would miss. One run of the primers shows when, and scores no probe.

use itertools::Itertools;

use super::arena::{Arena, Gene};
use crate::Result;
use crate::engine::{Course, Terms, run_courses};

/// Ends each relay's last primer just after its largest step, and turns the probe against that.
pub(super) fn cut_at_peaks(arena: &Arena, relays: &mut [Vec<Gene>]) -> Result<()> {
    let primers = |genes: &Vec<Gene>| {
        let mut legs = genes[..genes.len() - 1].iter().map(|gene| arena.leg(gene)).collect_vec();
        legs[genes.len() - 2].steps = arena.max_steps;
        Course::fresh(legs)
    };
    let terms = Terms { watch_motion: true, ..arena.judge.terms() };
    let outcomes =
        run_courses(&**arena.judge.setup, &relays.iter().map(primers).collect_vec(), terms)?;
    for (genes, outcome) in relays.iter_mut().zip(outcomes) {
        let peak = outcome.motion.peak;
        if let [.., primer, probe] = &mut genes[..]
            && peak != 0.0
        {
            primer.steps = (peak.abs() as usize + 1).min(arena.max_steps);
            probe.test ^= usize::from(arena.entrants[probe.test].direction != peak.signum());
        }
    }
    Ok(())
}
