//! One batch whose lanes run different setups, so that they can share a test and its noise.

use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;

use super::rule_batch::RuleLanes;
use super::timetable::Timetable;
use crate::Result;
use crate::numeric::simd::aligned::LINE;
use crate::optimizer::stages::Stages;
use crate::optimizer::{Batch, Oracle, RuleSetup};

/// Setups arranged in lanes, with those of one rule side by side.
#[derive(Default)]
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
    /// Shares out setups among fusions of up to `most_lanes`, a whole number of vectors, for fresh
    /// runs of `steps` steps. Each setup comes with the number that `lanes` calls it.
    pub fn arrange(
        setups: &[(usize, &'a RuleSetup)],
        most_lanes: usize,
        steps: usize,
    ) -> Vec<Self> {
        let mut by_rule: IndexMap<_, Vec<_>> = IndexMap::new();
        for &(number, setup) in setups {
            let clips = Stages::at_end_of(setup.numbers()).clip.is_finite();
            by_rule.entry((setup.rule, clips)).or_default().push((number, setup));
        }
        let (mut mixed, mut apart) = (Vec::<Self>::new(), Vec::new());
        // A square root occupies only the divider, so the processor can overlap a cheap rule with it.
        let (slow, cheap): (Vec<_>, Vec<_>) =
            by_rule.into_iter().partition(|(_, same)| same[0].1.takes_root);
        for ((_, clips), mut same) in slow.into_iter().interleave(cheap) {
            // Neighbours with like rates tend to be on the same part of a test.
            let rate = |setup: &RuleSetup| setup.numbers()[0];
            same.sort_by(|a, b| rate(a.1).total_cmp(&rate(b.1)));
            // Clipping needs all of a run's coordinates in one batch.
            let mixes = !clips && same.len() >= LINE / 2;
            let (fusions, mut rest) = (if mixes { &mut mixed } else { &mut apart }, &same[..]);
            while !rest.is_empty() {
                let open = fusions.pop_if(|last| mixes && last.lanes.len() < most_lanes);
                let mut fusion = open.unwrap_or_default();
                let (part, later) = rest.split_at(rest.len().min(most_lanes - fusion.lanes.len()));
                let fills = if same.len() < LINE / 2 { 1 } else { LINE };
                fusion.add(part, part.len().next_multiple_of(fills), steps);
                fusions.push(fusion);
                rest = later;
            }
        }
        mixed.into_iter().chain(apart).collect()
    }

    fn add(&mut self, same: &[(usize, &'a RuleSetup)], width: usize, steps: usize) {
        let lanes = (0..width).map(|lane| same[lane.min(same.len() - 1)].1.numbers()).collect_vec();
        let rule = same[0].1;
        self.groups.push(Group { rule, timetable: (rule.make_timetable)(&lanes, steps), lanes });
        self.lanes.extend((0..width).map(|lane| same.get(lane).map(|&(number, _)| number)));
    }

    /// A batch that has the lanes `copies` times over.
    pub fn batch(&self, dims: usize, copies: usize) -> Box<dyn Batch> {
        let batch_of = |group: &Group, dims: usize, lanes: &[&[f64]]| {
            (group.rule.make_batch)(dims, lanes, group.timetable.clone())
        };
        if let [only] = &self.groups[..] {
            return batch_of(only, dims, &only.lanes.repeat(copies));
        }
        let (mut members, mut next) = (Vec::new(), 0);
        for group in self.groups.iter().cycle().take(dims * copies * self.groups.len()) {
            let elements = next..next + group.lanes.len();
            next = elements.end;
            members.push(Member { elements, batch: batch_of(group, 1, &group.lanes) });
        }
        Box::new(Fused(members))
    }
}

/// One coordinate of a group's lanes.
struct Member {
    elements: Range<usize>,
    batch: Box<dyn RuleLanes>,
}

struct Fused(Vec<Member>);

impl Batch for Fused {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], _: &mut dyn Oracle) -> Result<()> {
        for Member { elements, batch } in &mut self.0 {
            batch.advance(&mut x[elements.clone()], &gradient[elements.clone()]);
        }
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.0.iter_mut().try_for_each(|member| member.batch.reset())
    }

    /// `lanes` must be whole copies.
    fn conclude(&mut self, lanes: Range<usize>, x: &mut [f64], sound: &mut [bool]) -> Result<()> {
        for Member { elements, batch } in &mut self.0 {
            let (first, width) = (elements.start % sound.len(), elements.len());
            if lanes.contains(&first) {
                batch.conclude(0..width, &mut x[elements.clone()], &mut sound[first..][..width])?;
            }
        }
        Ok(())
    }
}
