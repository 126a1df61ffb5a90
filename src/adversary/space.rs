//! A pool as one setup meets it: the tasks that it passes alone, and the chains that they make.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::AttackOptions;
use crate::Result;
use crate::chain::{Chain, Judge, Kind, Link, Pool, Task, Usable};
use crate::engine::Leg;
use crate::network::Phase;
use crate::score::STANDARD_STEPS;

/// A link whose task is a place in the search space. A task's mirror is its neighbour, at `task ^ 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Gene {
    pub task: usize,
    pub steps: usize,
    pub stream: u64,
    pub checkpoint: bool,
}

#[derive(Clone)]
pub(crate) struct SearchSpace<'a> {
    pub judge: Judge<'a>,
    pub usable: Vec<Usable>,
    pub fails_alone: Vec<Task>,
    /// Over the whole pool, the tasks that fail alone included.
    pub median_score: Option<f64>,
    pub links: std::ops::RangeInclusive<usize>,
    pub max_steps: usize,
    standard_probe: bool,
}

impl<'a> SearchSpace<'a> {
    pub fn new(judge: Judge<'a>, pool: &Pool, options: &AttackOptions) -> Result<Self> {
        let screening = judge.rules.domain.screen(&judge, pool)?;
        Ok(Self {
            judge,
            usable: screening.usable,
            fails_alone: screening.fails_alone,
            median_score: screening.median_score,
            links: options.fewest_links(pool.rules())..=options.links,
            max_steps: options.most_steps(pool.rules()),
            standard_probe: pool.rules().has_standard_probe(judge.failure),
        })
    }

    /// Relays of these phases. The first must be ordinary, and is the probe.
    pub fn of_phases(
        judge: Judge<'a>,
        phases: impl IntoIterator<Item = Phase>,
        most_links: usize,
        max_steps: usize,
    ) -> Self {
        let (usable, links) =
            (phases.into_iter().flat_map(Usable::of_phase).collect(), 2..=most_links);
        Self {
            judge,
            usable,
            fails_alone: Vec::new(),
            median_score: None,
            links,
            max_steps,
            standard_probe: true,
        }
    }

    /// Ranks chains by how much of the gap between a fresh optimizer's score and failure is left.
    /// Ranked by score alone, probes on which it barely moves would look nearest to failing.
    pub fn urgency(&self, probe: &Gene, margin: f64) -> f64 {
        let settings = self.judge.gauntlet.settings();
        let threshold = self.judge.failure.least_score(&settings).unwrap_or(f64::NEG_INFINITY);
        match self.usable[probe.task].fresh_score {
            Some(fresh) if threshold.is_finite() && margin > threshold => {
                (margin - threshold) / (fresh - threshold).max(1e-3)
            }
            Some(_) if threshold.is_finite() => margin - threshold,
            _ => margin,
        }
    }

    /// Whether any chain can be made.
    pub fn is_open(&self) -> bool {
        self.usable.iter().any(|usable| usable.may_probe)
    }

    /// Whether the last link must run the standard number of steps.
    pub fn has_standard_probe(&self) -> bool {
        self.standard_probe
    }

    pub fn is_random(&self, genes: &[Gene]) -> bool {
        genes.iter().any(|gene| self.usable[gene.task].task.is_random())
    }

    /// A noisy unit test keeps its stream. Any other gets its position, as in a file written by hand.
    pub fn chain(&self, genes: &[Gene]) -> Chain {
        let link = |(gene, position): (&Gene, u64)| {
            let task = self.usable[gene.task].task.clone();
            let stream = if task.has_own_stream() { gene.stream } else { position };
            Link { task, steps: gene.steps, stream, checkpoint: gene.checkpoint }
        };
        Chain {
            failure: self.judge.failure,
            links: genes.iter().zip(0..).map(link).collect(),
            extreme: self.judge.rules.marks_extreme,
        }
    }

    /// New draws for a unit test that has any.
    pub fn stream_for(&self, task: usize, random: &mut Pcg64Mcg) -> u64 {
        if self.usable[task].task.has_own_stream() { random.random::<u32>().into() } else { 0 }
    }

    /// Genes of unit tests, as the engine runs them.
    pub fn legs(&self, genes: &[Gene]) -> Vec<Leg<'_>> {
        let seed = self.judge.gauntlet.settings().seed;
        let mut legs = Vec::with_capacity(genes.len());
        legs.extend(genes.iter().filter_map(|gene| {
            let leg =
                Leg::new(self.usable[gene.task].task.test()?, gene.steps, (seed, 0, gene.stream));
            Some(Leg { checkpoint: gene.checkpoint, ..leg })
        }));
        legs
    }

    pub fn place_of(&self, task: &Task) -> Option<usize> {
        self.usable.iter().position(|usable| usable.task == *task)
    }

    /// The genes of a chain, if the search could have made it.
    pub fn genes(&self, links: &[Link]) -> Option<Vec<Gene>> {
        let gene = |link: &Link| {
            let checkpoint = link.checkpoint && self.judge.setup.abilities().checkpoints;
            Some(Gene {
                task: self.place_of(&link.task)?,
                steps: link.steps,
                stream: link.stream,
                checkpoint,
            })
        };
        let genes: Vec<Gene> = links.iter().map(gene).collect::<Option<_>>()?;
        (self.allows(&genes) && self.chain(&genes).check().is_ok()).then_some(genes)
    }

    pub fn allows(&self, genes: &[Gene]) -> bool {
        let Some((probe, primers)) = genes.split_last() else { return false };
        let task = |gene: &Gene| &self.usable[gene.task].task;
        let probe_steps = if self.has_standard_probe() {
            STANDARD_STEPS..=STANDARD_STEPS
        } else {
            1..=self.max_steps
        };
        self.links.contains(&genes.len())
            && self.usable[probe.task].may_probe
            && probe_steps.contains(&probe.steps)
            && primers.iter().all(|primer| {
                (1..=self.max_steps).contains(&primer.steps)
                    && task(primer).chains_with(task(probe))
            })
            && (self.judge.failure.kind() == Kind::Relay
                || crate::chain::fits_loop(self.judge.failure, &self.chain(genes).links))
    }
}
