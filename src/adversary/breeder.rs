//! Makes chains: at random, from what is known of the tasks, and by varying other chains.
//!
//! It knows nothing of any optimizer. It assumes only that state is most out of place after a long
//! stretch at one size of gradient and a sudden change, and that fragile probes show it best.

use std::sync::OnceLock;

use itertools::Itertools;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::space::{Gene, SearchSpace};
use crate::chain::Kind;
use crate::numeric::Real;
use crate::numeric::sampler::below;
use crate::optimizer::Pace;
use crate::score::STANDARD_STEPS;

/// The ways in which a chain is varied.
#[derive(Clone, Copy)]
enum Change {
    OtherProbe,
    OtherTask,
    OtherSteps,
    Turn,
    Add,
    Drop,
    Splice,
    Checkpoint,
    /// A long link can bring its own sudden change of gradient, which spares a link.
    LongLink,
}

/// These weights and the chances below were fitted on setups that the benchmark leaves out.
const CHANGES: [(Change, f64); 9] = [
    (Change::OtherProbe, 1.0),
    (Change::OtherTask, 1.5),
    (Change::OtherSteps, 1.8),
    (Change::Turn, 0.3),
    (Change::Add, 3.3),
    (Change::Drop, 0.25),
    (Change::Splice, 0.3),
    (Change::Checkpoint, 0.3),
    (Change::LongLink, 1.0),
];
const NEIGHBOURS_DRAWN: usize = 24;
const UNIFORM_BATCH: usize = 10_000;
/// Most uniform loops break a rule of their family, so several draws may be needed for one.
const DRAWS_PER_CHAIN: usize = 40;

/// The tasks of one dimension count, without mirrors.
#[derive(Clone)]
struct Group {
    dims: usize,
    by_loudness: Vec<usize>,
    has_noiseless: bool,
    /// Those that may be probes, the most fragile first.
    probes: Vec<usize>,
}

#[derive(Clone)]
pub(crate) struct Breeder<'a> {
    space: &'a SearchSpace<'a>,
    groups: Vec<Group>,
    probes: Vec<usize>,
    checkpoints: bool,
    /// Set where steps are costly. Even a batch costs as many calls as its longest chain has steps.
    has_one_long_link: bool,
    /// How many times probes have been taken in turn.
    turns: usize,
    pub random: Pcg64Mcg,
}

impl<'a> Breeder<'a> {
    /// The space must be open.
    pub fn new(space: &'a SearchSpace<'a>, random: Pcg64Mcg) -> Self {
        let usable = &space.usable;
        let tasks = || (0..usable.len()).step_by(2);
        let group = |dims: usize| {
            let members = || tasks().filter(|&task| usable[task].task.dims() == dims);
            let loudness = |&task: &usize| usable[task].loudness.iter().sum::<f64>();
            Group {
                dims,
                by_loudness: members()
                    .sorted_by(|a, b| loudness(a).total_cmp(&loudness(b)))
                    .collect(),
                has_noiseless: members().any(|task| !usable[task].task.is_random()),
                probes: members()
                    .filter(|&task| usable[task].may_probe)
                    .sorted_by(|&a, &b| usable[b].fragility.total_cmp(&usable[a].fragility))
                    .collect(),
            }
        };
        Self {
            space,
            groups: tasks().map(|task| usable[task].task.dims()).unique().map(group).collect(),
            probes: (0..usable.len()).filter(|&task| usable[task].may_probe).collect(),
            checkpoints: space.judge.setup.abilities().checkpoints,
            has_one_long_link: space.judge.rules.has_long_links()
                && space.judge.pace() != Pace::Native,
            turns: 0,
            random,
        }
    }

    fn below(&mut self, count: usize) -> usize {
        below(&mut self.random, count)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random::<f64>() < probability
    }

    /// An index below `count`, each tenfold range of which is about as likely as the next.
    pub fn early(&mut self, count: usize) -> usize {
        let log = |count: usize| Real::ln(count as f64 + 1.0);
        static LOGS: OnceLock<[f64; 512]> = OnceLock::new();
        let logs = LOGS.get_or_init(|| std::array::from_fn(log));
        let share: f64 = self.random.random();
        (Real::exp(share * logs.get(count).copied().unwrap_or_else(|| log(count))) as usize)
            .clamp(1, count)
            - 1
    }

    fn group_of(&self, task: usize) -> usize {
        let dims = self.space.usable[task].task.dims();
        self.groups.iter().position(|group| group.dims == dims).unwrap_or_default()
    }

    fn gene(&self, task: usize, steps: usize) -> Gene {
        Gene { task, steps, stream: 0, checkpoint: false }
    }

    /// Gives the probe its length and every noisy link new draws. None if it is not allowed.
    fn finish(&mut self, mut genes: Vec<Gene>) -> Option<Vec<Gene>> {
        if self.space.has_standard_probe() {
            genes.last_mut()?.steps = STANDARD_STEPS;
        }
        if self.has_one_long_link {
            let longest = genes.iter().position_max_by_key(|gene| gene.steps)?;
            for (_, gene) in genes.iter_mut().enumerate().filter(|(link, _)| *link != longest) {
                gene.steps = 1 + (gene.steps - 1) % STANDARD_STEPS;
            }
        }
        let has_mirrors = self.space.judge.tactics().has_mirrors;
        let shared_side = if has_mirrors { genes.first()?.task & 1 } else { 0 };
        for gene in &mut genes {
            gene.stream = self.space.stream_for(gene.task, &mut self.random);
            if !has_mirrors || self.space.judge.failure.loops_over_bowls() {
                gene.task = gene.task & !1 | shared_side;
            }
        }
        self.space.allows(&genes).then_some(genes)
    }

    /// A chain whose length, tasks and steps are each uniform.
    pub fn uniform(&mut self) -> Option<Vec<Gene>> {
        let (fewest, most) = self.space.links.clone().into_inner();
        let (length, probe) =
            (fewest + self.below(most - fewest + 1), self.below(self.probes.len()));
        let (probe, mut genes) = (self.probes[probe], Vec::with_capacity(length));
        let group = self.group_of(probe);
        for position in 1..=length {
            let task = if position == length { probe } else { self.any_task(group) };
            let steps = 1 + self.below(self.space.max_steps);
            genes.push(self.gene(task, steps));
        }
        self.finish(genes)
    }

    /// Up to `count` uniform chains, in batches that are worth running together.
    pub fn uniform_batches(&mut self, count: usize) -> impl Iterator<Item = Vec<Vec<Gene>>> {
        let mut chains = (0..DRAWS_PER_CHAIN * count).filter_map(|_| self.uniform()).take(count);
        std::iter::from_fn(move || {
            Some(chains.by_ref().take(UNIFORM_BATCH).collect_vec())
                .filter(|batch| !batch.is_empty())
        })
    }

    /// A chain of contrasting primers before a fragile probe.
    pub fn informed(&mut self) -> Option<Vec<Gene>> {
        let anchor = self.below(self.probes.len());
        let group = self.group_of(self.probes[anchor]);
        let (fewest, most) = self.space.links.clone().into_inner();
        let shortest = fewest.max(most.min(2));
        let extra =
            self.early(most + 1 - shortest).max(usize::from(most > shortest && self.chance(0.3)));
        let length = shortest + extra;
        let probe = self.any_probe(group);
        let steps = self.any_steps();
        let mut genes = vec![self.gene(probe, steps)];
        let mut loud = self.chance(0.85);
        while genes.len() < length {
            let mut task = self.task_by_loudness(group, loud);
            if genes.len() == 1 && self.chance(0.9) {
                task = self.facing(task, -self.space.usable[probe].direction);
            }
            let steps = if genes.len() > 1 && self.chance(0.9) {
                self.longest()
            } else if self.chance(0.3) {
                1 + self.below(self.longest().div_ceil(3))
            } else {
                self.any_steps()
            };
            genes.insert(0, self.gene(task, steps));
            loud ^= genes.len() == 2 || self.chance(0.2);
        }
        self.finish(genes)
    }

    /// The parent with a change or two. The mate may lend it links.
    pub fn vary(&mut self, parent: &[Gene], mate: &[Gene]) -> Option<Vec<Gene>> {
        let mut genes = Vec::with_capacity(parent.len() + 2);
        genes.extend_from_slice(parent);
        loop {
            self.change(&mut genes, mate);
            if !self.chance(0.45) {
                return self.finish(genes);
            }
        }
    }

    /// The parent's primers before the probe whose turn it is, so that none is overlooked.
    pub fn with_next_probe(&mut self, parent: &[Gene]) -> Option<Vec<Gene>> {
        let (mut genes, last) = (parent.to_vec(), parent.len() - 1);
        let probes = &self.groups[self.group_of(parent[last].task)].probes;
        genes[last].task = self.facing(
            probes[self.turns % probes.len()],
            self.space.usable[parent[last].task].direction,
        );
        self.turns += 1;
        self.finish(genes)
    }

    /// The parent with any task as its last primer, or with another change to its primers.
    pub fn with_new_primer(&mut self, parent: &[Gene]) -> Option<Vec<Gene>> {
        let (mut genes, last) = (parent.to_vec(), parent.len() - 1);
        let group = self.group_of(parent[last].task);
        if self.chance(0.6) {
            let task = self.any_task(group);
            if genes.len() < *self.space.links.end() && self.chance(0.5) {
                genes.insert(last, self.gene(task, 1));
            } else {
                genes[last - 1].task = task;
            }
        } else {
            self.change(&mut genes, parent);
        }
        self.finish(genes)
    }

    fn change(&mut self, genes: &mut Vec<Gene>, mate: &[Gene]) {
        let last = genes.len() - 1;
        let group = self.group_of(genes[last].task);
        let free = if self.space.has_standard_probe() { last.max(1) } else { last + 1 };
        let link = self.below(free);
        let has_room = genes.len() < *self.space.links.end();
        let mut pick =
            self.random.random::<f64>() * CHANGES.iter().map(|(_, weight)| weight).sum::<f64>();
        let chosen = CHANGES.iter().find(|(_, weight)| {
            pick -= weight;
            pick < 0.0
        });
        match chosen.unwrap_or(&CHANGES[0]).0 {
            Change::OtherProbe => {
                let probe = if self.chance(0.3) {
                    self.neighbour(genes[last].task)
                } else {
                    self.any_probe(group)
                };
                genes[last].task = self.mostly_facing_as(probe, genes[last].task);
            }
            Change::OtherTask => {
                let loud = self.chance(0.5);
                let task = if self.chance(0.35) {
                    self.neighbour(genes[link].task)
                } else {
                    self.task_by_loudness(group, loud)
                };
                genes[link].task = self.mostly_facing_as(task, genes[link].task);
            }
            Change::OtherSteps => genes[link].steps = self.nearby_steps(genes[link].steps),
            Change::Turn => {
                // Turning a link and all after it changes one junction alone.
                let (from, onwards) = (self.below(last + 1), self.chance(0.5));
                genes[from..=if onwards { last } else { from }]
                    .iter_mut()
                    .for_each(|gene| gene.task ^= 1);
            }
            Change::Add if has_room => {
                let (loud, steps) = (self.chance(0.5), self.any_steps());
                let task = self.task_by_loudness(group, loud);
                let added = if self.chance(0.6) { genes[link] } else { self.gene(task, steps) };
                genes.insert(link, added);
            }
            Change::Add => {
                let other = self.below(free);
                genes[link] = genes[other];
            }
            Change::Drop if genes.len() > *self.space.links.start() => drop(genes.remove(link)),
            Change::Splice => {
                let (kept, lent) =
                    (1 + self.below(last.max(1)), 1 + self.below((mate.len() - 1).max(1)));
                let turn = usize::from(
                    self.space.usable[mate[mate.len() - 1].task].direction
                        != self.space.usable[genes[last].task].direction,
                );
                genes.truncate(kept);
                genes.extend(
                    mate[mate.len() - lent..]
                        .iter()
                        .map(|gene| Gene { task: gene.task ^ turn, ..*gene }),
                );
                genes.drain(..genes.len().saturating_sub(*self.space.links.end()));
            }
            Change::LongLink => {
                let link = if self.chance(0.7) { free - 1 } else { link };
                let task = self.any_task(group);
                genes[link] = self.gene(task, self.longest());
                if self.chance(0.4) {
                    genes[link].steps = self.nearby_steps(self.longest());
                }
            }
            Change::Checkpoint if self.checkpoints => {
                let link = self.below(last + 1);
                genes[link].checkpoint ^= true;
            }
            Change::Drop | Change::Checkpoint => genes[link].steps = self.any_steps(),
        }
    }

    fn facing(&self, task: usize, direction: f64) -> usize {
        if self.space.usable[task].direction == direction { task } else { task ^ 1 }
    }

    fn mostly_facing_as(&mut self, task: usize, model: usize) -> usize {
        self.facing(task, self.space.usable[model].direction) ^ usize::from(self.chance(0.15))
    }

    /// Half the time a task without noise is taken instead, since its chains need no confirming.
    fn or_noiseless(&mut self, group: usize, draw: impl Fn(&mut Self) -> usize) -> usize {
        let insists = self.groups[group].has_noiseless && self.chance(0.5);
        let mut task = draw(self);
        for _ in 0..if insists { 30 } else { 0 } {
            if !self.space.usable[task].task.is_random() {
                break;
            }
            task = draw(self);
        }
        task + self.below(2)
    }

    fn any_task(&mut self, group: usize) -> usize {
        let pick = self.below(2 * self.groups[group].by_loudness.len());
        self.groups[group].by_loudness[pick / 2] + pick % 2
    }

    fn any_probe(&mut self, group: usize) -> usize {
        self.or_noiseless(group, |this| {
            let count = this.groups[group].probes.len();
            let mut rank = if this.chance(0.8) { this.early(count) } else { this.below(count) };
            if this.chance(0.3) {
                rank = rank.min(this.early(count));
            }
            this.groups[group].probes[rank]
        })
    }

    fn task_by_loudness(&mut self, group: usize, loud: bool) -> usize {
        self.or_noiseless(group, |this| {
            let count = this.groups[group].by_loudness.len();
            let rank = if this.chance(0.65) { this.early(count) } else { this.below(count) };
            this.groups[group].by_loudness[if loud { count - 1 - rank } else { rank }]
        })
    }

    /// Of a few other tasks drawn at random, the one whose gradients are most like this one's.
    fn neighbour(&mut self, task: usize) -> usize {
        let (group, usable) = (self.group_of(task), &self.space.usable);
        let count = self.groups[group].by_loudness.len();
        let distance = |other: usize| {
            let gaps = usable[task]
                .loudness
                .iter()
                .zip(usable[other].loudness)
                .map(|(a, b)| (a - b).abs());
            if other / 2 == task / 2 {
                f64::INFINITY
            } else {
                gaps.zip([2.0, 1.0, 0.3]).map(|(gap, weight)| gap * weight).sum()
            }
        };
        let drawn = [(); NEIGHBOURS_DRAWN].map(|()| self.below(count));
        let others = drawn.map(|rank| self.groups[group].by_loudness[rank]);
        let nearest = others.map(distance).into_iter().position_min_by(f64::total_cmp);
        nearest.map_or(task, |place| others[place])
    }

    fn longest(&self) -> usize {
        self.space.max_steps
    }

    fn any_steps(&mut self) -> usize {
        match self.below(4) {
            0 if self.space.judge.failure.kind() == Kind::Relay => self.longest(),
            1 => 1 + self.below(self.longest()),
            _ => 1 + self.early(self.longest()),
        }
    }

    fn nearby_steps(&mut self, steps: usize) -> usize {
        if self.chance(0.4) {
            return self.any_steps();
        }
        let change = 1 + self.early(steps.max(2));
        let shorter = steps == self.longest() || (steps > 1 && self.chance(0.5));
        (if shorter { steps - change.min(steps * 2 / 3).max(1) } else { steps + change })
            .clamp(1, self.longest())
    }
}
