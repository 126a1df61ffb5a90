//! Hands a probe the optimizer at its fastest.
//!
//! A primer that meets a kink or a cliff throws the optimizer for a few steps only, which a length
//! chosen blindly would miss. One run of the primers shows when, and scores no probe. The last
//! primer is cut just after its largest step, and the probe is turned so that the step goes uphill.

use itertools::Itertools;

use super::space::{Gene, SearchSpace};
use crate::Result;
use crate::engine::{Episode, RunConfig, run_episodes};

/// Ends each relay's last primer just after its largest step, and turns the probe against that.
pub(super) fn cut_at_peaks(space: &SearchSpace, relays: &mut [Vec<Gene>]) -> Result<()> {
    let primers = |genes: &Vec<Gene>| {
        let mut legs = space.legs(&genes[..genes.len() - 1]);
        legs[genes.len() - 2].steps = space.max_steps;
        Episode::fresh(legs)
    };
    let config = RunConfig { watch_motion: true, ..space.judge.config() };
    let outcomes =
        run_episodes(&**space.judge.setup, &relays.iter().map(primers).collect_vec(), config)?;
    for (genes, outcome) in relays.iter_mut().zip(outcomes) {
        let peak = outcome.motion.peak;
        if let [.., primer, probe] = &mut genes[..]
            && peak != 0.0
        {
            primer.steps = (peak.abs() as usize + 1).min(space.max_steps);
            probe.task ^= usize::from(space.usable[probe.task].direction != peak.signum());
        }
    }
    Ok(())
}
