//! One batch whose lanes run different setups, so that they can share a test and its noise.

use std::ops::Range;

use super::{Batch, Oracle, RuleSetup};
use crate::Result;

/// A batch with one lane for each setup. Neighbours that have the same rule are stepped together.
pub(crate) fn fuse(dims: usize, lanes: &[&RuleSetup]) -> Box<dyn Batch> {
    let mut members: Vec<Member> = Vec::new();
    for same in lanes.chunk_by(|a, b| a.has_rule_of(b)) {
        let first = members.last().map_or(0, |member| member.lanes.end);
        members
            .push(Member { lanes: first..first + same.len(), batch: same[0].batch_of(dims, same) });
    }
    match <[Member; 1]>::try_from(members) {
        Ok([only]) => only.batch,
        Err(members) => {
            Box::new(Fused { members, lanes: lanes.len(), x: Vec::new(), gradient: Vec::new() })
        }
    }
}

struct Member {
    lanes: Range<usize>,
    batch: Box<dyn Batch>,
}

struct Fused {
    members: Vec<Member>,
    lanes: usize,
    x: Vec<f64>,
    gradient: Vec<f64>,
}

impl Fused {
    /// The batch that holds a lane, and the lane's number there.
    fn find(&mut self, lane: usize) -> (&mut dyn Batch, usize) {
        let index = self.members.partition_point(|member| member.lanes.end <= lane);
        let member = &mut self.members[index];
        (&mut *member.batch, lane - member.lanes.start)
    }
}

impl Batch for Fused {
    /// Rules never ask the oracle, so its lane numbers need no translating.
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()> {
        for Member { lanes, batch } in &mut self.members {
            if x.len() == self.lanes {
                batch.step(&mut x[lanes.clone()], &gradient[lanes.clone()], oracle)?;
                continue;
            }
            for (own, all) in [(&mut self.x, &*x), (&mut self.gradient, gradient)] {
                own.clear();
                all.chunks_exact(self.lanes)
                    .for_each(|row| own.extend_from_slice(&row[lanes.clone()]));
            }
            batch.step(&mut self.x, &self.gradient, oracle)?;
            for (row, moved) in x.chunks_exact_mut(self.lanes).zip(self.x.chunks_exact(lanes.len()))
            {
                row[lanes.clone()].copy_from_slice(moved);
            }
        }
        Ok(())
    }

    fn scored_point(&mut self, lane: usize, point: &mut [f64]) -> Result<()> {
        let (batch, lane) = self.find(lane);
        batch.scored_point(lane, point)
    }

    fn is_finite(&mut self, lane: usize) -> Result<bool> {
        let (batch, lane) = self.find(lane);
        batch.is_finite(lane)
    }
}
