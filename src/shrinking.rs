//! Shrinks a failing case by ordered passes. The adversary's chains and `check`'s scenarios share it.

use itertools::{Itertools, iproduct};

use crate::Result;

/// A pass, and the place in the case that it is applied to.
pub(crate) type Move = (usize, usize);

pub(crate) trait Shrinker {
    type Case;
    const PASSES: usize;

    fn places(&self, case: &Self::Case) -> usize;

    /// What a move would put in the case's place, the simplest first.
    fn candidates(&self, case: &Self::Case, made_by: Move) -> Result<Vec<Self::Case>>;

    /// The first candidate that still shows the failure of `case`.
    fn first_that_fails(
        &self,
        case: &Self::Case,
        candidates: Vec<(Move, Self::Case)>,
    ) -> Result<Option<(Move, Self::Case)>>;

    /// Whether trying every move's candidates together costs no more than trying one's.
    fn tries_all_at_once(&self) -> bool {
        false
    }

    /// Applies the passes in order, to each place from the back, until none changes anything.
    fn shrink(&self, mut case: Self::Case) -> Result<Self::Case> {
        let mut last_move = (0, self.places(&case).saturating_sub(1));
        while let Some(simpler) = self.simplified(&case, last_move)? {
            (last_move, case) = simpler;
        }
        Ok(case)
    }

    /// Tries every move once, from `first` on.
    fn simplified(&self, case: &Self::Case, first: Move) -> Result<Option<(Move, Self::Case)>> {
        let mut moves = iproduct!(0..Self::PASSES, (0..self.places(case)).rev()).collect_vec();
        let made = moves.partition_point(|&(pass, place)| (pass, first.1) < (first.0, place));
        moves.rotate_left(made);
        for some in moves.chunks(if self.tries_all_at_once() { moves.len().max(1) } else { 1 }) {
            let mut candidates = Vec::new();
            for &made_by in some {
                candidates.extend(
                    self.candidates(case, made_by)?.into_iter().map(|case| (made_by, case)),
                );
            }
            if let Some(simpler) = self.first_that_fails(case, candidates)? {
                return Ok(Some(simpler));
            }
        }
        Ok(None)
    }
}

/// Lengths below `steps`, from the shortest: all of them if there are enough `rungs`, and else a
/// ladder that closes in on `steps`.
pub(crate) fn shorter_lengths(steps: usize, rungs: usize) -> impl Iterator<Item = usize> {
    let even = (1..rungs).flat_map(|rung| [rung, steps * rung / rungs, steps.saturating_sub(rung)]);
    let closing = (1..usize::BITS).map(|halvings| steps - (steps >> halvings));
    even.chain(closing).filter(|length| (1..steps).contains(length)).sorted().dedup()
}
