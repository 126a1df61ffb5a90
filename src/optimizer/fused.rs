//! One batch whose lanes run different setups, so that they can share a test and its noise.

use std::ops::Range;

use indexmap::IndexMap;

use super::rule_batch::Timetable;
use super::{Batch, Oracle, RuleSetup};
use crate::Result;
use crate::numeric::aligned::{Aligned, LINE};

/// Setups arranged in lanes, with those of one rule side by side.
pub(crate) struct Fusion<'a> {
    groups: Vec<Group<'a>>,
    /// Which setup each lane runs. None for a lane that only fills up a vector.
    pub lanes: Vec<Option<usize>>,
}

struct Group<'a> {
    rule: &'a RuleSetup,
    lanes: Vec<&'a [f64]>,
    timetable: Option<Timetable>,
}

impl<'a> Fusion<'a> {
    /// For fresh runs of `steps` steps. Each setup comes with the number that `lanes` calls it.
    pub fn new(setups: &[(usize, &'a RuleSetup)], steps: usize) -> Self {
        let mut by_rule: IndexMap<_, Vec<_>> = IndexMap::new();
        setups.iter().for_each(|&setup| by_rule.entry(setup.1.rule).or_default().push(setup));
        let mut fusion = Self { groups: Vec::new(), lanes: Vec::new() };
        for same in by_rule.values() {
            let width =
                if same.len() < LINE / 2 { same.len() } else { same.len().next_multiple_of(LINE) };
            let lanes: Vec<_> =
                (0..width).map(|lane| same[lane.min(same.len() - 1)].1.numbers()).collect();
            let rule = same[0].1;
            fusion.lanes.extend((0..width).map(|lane| same.get(lane).map(|&(number, _)| number)));
            fusion.groups.push(Group {
                rule,
                timetable: (rule.make_timetable)(&lanes, steps),
                lanes,
            });
        }
        fusion
    }

    /// A batch that has the lanes `copies` times over.
    pub fn batch(&self, dims: usize, copies: usize) -> Box<dyn Batch> {
        let batch_of = |group: &Group, lanes: &[&[f64]]| {
            (group.rule.make_batch)(dims, lanes, group.timetable.clone())
        };
        if let [only] = &self.groups[..] {
            return batch_of(only, &only.lanes.repeat(copies));
        }
        let mut fused = Fused::default();
        for group in self.groups.iter().cycle().take(copies * self.groups.len()) {
            let first = fused.member_of_lane.len();
            let lanes = first..first + group.lanes.len();
            fused.member_of_lane.resize(lanes.end, fused.members.len());
            fused.members.push(Member { lanes, batch: batch_of(group, &group.lanes) });
        }
        Box::new(fused)
    }
}

struct Member {
    lanes: Range<usize>,
    batch: Box<dyn Batch>,
}

#[derive(Default)]
struct Fused {
    members: Vec<Member>,
    member_of_lane: Vec<usize>,
    x: Aligned,
    gradient: Aligned,
}

impl Fused {
    /// The batch that holds a lane, and the lane's number there.
    fn find(&mut self, lane: usize) -> (&mut dyn Batch, usize) {
        let member = &mut self.members[self.member_of_lane[lane]];
        (&mut *member.batch, lane - member.lanes.start)
    }
}

impl Batch for Fused {
    /// Rules never ask the oracle, so its lane numbers need no translating.
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()> {
        let stride = self.member_of_lane.len();
        let dims = x.len() / stride;
        for Member { lanes, batch } in &mut self.members {
            if dims == 1 {
                batch.step(&mut x[lanes.clone()], &gradient[lanes.clone()], oracle)?;
                continue;
            }
            let width = lanes.len();
            let rows = || (0..dims).map(|axis| (axis * width, axis * stride + lanes.start));
            for (own, all) in [(&mut self.x, &*x), (&mut self.gradient, gradient)] {
                own.set_length(dims * width);
                rows().for_each(|(to, from)| {
                    own[to..][..width].copy_from_slice(&all[from..][..width])
                });
            }
            batch.step(&mut self.x, &self.gradient, oracle)?;
            rows()
                .for_each(|(from, to)| x[to..][..width].copy_from_slice(&self.x[from..][..width]));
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
