//! A pool as one setup meets it: the tests that it passes alone, and what is known of each.

use itertools::Itertools;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::AttackOptions;
use crate::Result;
use crate::chain::{Chain, Judge, Kind, Link, Pool, is_loop_family};
use crate::engine::Leg;
use crate::landscape::Test;
use crate::numeric::Real;
use crate::numeric::statistics::median_of;
use crate::score::{STANDARD_STEPS, Score};

/// A link whose test is a place in the search space. A test's mirror is its neighbour, at `test ^ 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Gene {
    pub test: usize,
    pub steps: usize,
    pub stream: u64,
    pub checkpoint: bool,
}

/// A test that chains may use, with what the breeder knows of it.
#[derive(Clone)]
pub(crate) struct UsableTest {
    pub test: Test,
    /// 1 where there is none.
    pub reference: f64,
    /// A fresh optimizer's median score, where there is one.
    pub fresh_score: Option<f64>,
    pub may_probe: bool,
    /// The sign of the gradient's first coordinate at the start.
    pub direction: f64,
    /// The logarithms of the gradient's size at the start, a little way downhill and further on.
    pub loudness: [f64; 3],
    /// The logarithm of the score that a move uphill costs, over the score that there is to lose.
    pub fragility: f64,
}

#[derive(Clone)]
pub(crate) struct SearchSpace<'a> {
    pub judge: Judge<'a>,
    pub usable: Vec<UsableTest>,
    pub fails_alone: Vec<Test>,
    /// Over the whole pool, the tests that fail alone included.
    pub median_score: Option<f64>,
    pub links: std::ops::RangeInclusive<usize>,
    pub max_steps: usize,
    standard_probe: bool,
}

impl<'a> SearchSpace<'a> {
    /// Runs every test of the pool alone, mirrored too, and leaves out those that fail.
    pub fn new(judge: Judge<'a>, pool: &Pool, options: &AttackOptions) -> Result<Self> {
        let mut space = Self {
            judge,
            usable: Vec::new(),
            fails_alone: Vec::new(),
            median_score: None,
            links: options.fewest_links(pool.rules())..=options.links,
            max_steps: options.most_steps(pool.rules()),
            standard_probe: pool.rules().has_standard_probe(judge.failure),
        };
        if pool.rules().trains {
            space.screen_networks(pool)?;
        } else if !pool.rules().has_scores {
            pool.tests().iter().try_for_each(|test| space.admit(test, None, true))?;
        } else if judge.failure.kind() == Kind::Loop {
            let family = pool
                .tests()
                .iter()
                .filter(|test| is_loop_family(judge.failure, test))
                .cloned()
                .collect_vec();
            if judge.failure.loops_over_bowls() {
                space.fails_alone = judge.unsettled(&family)?;
            }
            let settled =
                family.iter().filter(|test| !space.fails_alone.contains(test)).collect_vec();
            settled.into_iter().try_for_each(|test| space.admit(test, None, true))?;
        } else {
            space.screen(pool)?;
        }
        Ok(space)
    }

    fn screen(&mut self, pool: &Pool) -> Result<()> {
        let scores = self.judge.gauntlet.score_both_ways(self.judge.setup, pool.tests())?;
        let medians = scores.iter().filter_map(|[score, _]| score.median_score).collect_vec();
        self.median_score = (!medians.is_empty()).then(|| median_of(medians));
        for pair in scores.iter().filter(|pair| pair[0].reference.is_scorable()) {
            match pair.iter().find(|score| score.diverges()) {
                Some(failing) => self.fails_alone.push(failing.test.clone()),
                None => {
                    let may_probe = self.judge.failure.least_control().is_none_or(|least| {
                        pair.iter().all(|score| score.median_score >= Some(least))
                    });
                    self.admit(&pair[0].test, Some(&pair[0]), may_probe)?;
                }
            }
        }
        Ok(())
    }

    /// Leaves out the networks on which ordinary training diverges. Probes are ordinary phases.
    fn screen_networks(&mut self, pool: &Pool) -> Result<()> {
        let (Judge { gauntlet, setup, .. }, networks) = (self.judge, pool.networks());
        let threading = setup.abilities().threading_on(&networks);
        let scores = gauntlet
            .workers()
            .each(threading, &networks, |own| gauntlet.training_score(setup, own))?;
        self.median_score = Some(median_of(scores.clone()));
        for (test, phase) in pool.tests().iter().filter_map(|test| Some((test, test.phase()?))) {
            let score = networks.iter().zip(&scores).find(|(own, _)| **own == phase.network);
            if score.is_some_and(|(_, &score)| gauntlet.settings().diverges(score)) {
                self.fails_alone.extend(phase.is_ordinary().then(|| test.clone()));
                continue;
            }
            // A phase has no mirror, so it stands in both places.
            self.usable.extend([1.0, -1.0].map(|direction| UsableTest {
                test: test.clone(),
                reference: 1.0,
                fresh_score: None,
                may_probe: phase.is_ordinary(),
                direction,
                loudness: [Real::ln(phase.loss_scale()); 3],
                fragility: 0.0,
            }));
        }
        Ok(())
    }

    fn admit(&mut self, test: &Test, alone: Option<&Score>, may_probe: bool) -> Result<()> {
        let reference = alone.map_or(1.0, |score| score.reference.progress);
        let fresh_score = alone.and_then(|score| score.median_score);
        let size =
            |gradient: &[f64]| gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
        let log = |size: f64| Real::ln(size + 1e-35).min(100.0);
        let gradient = test.at(test.start())?.1;
        let downhill = |distance: f64| {
            let unit = distance / size(&gradient).max(f64::MIN_POSITIVE);
            test.at(&test
                .start()
                .iter()
                .zip(&gradient)
                .map(|(x, slope)| x - unit * slope)
                .collect_vec())
        };
        let loudness =
            [log(size(&gradient)), log(size(&downhill(0.2)?.1)), log(size(&downhill(0.7)?.1))];
        let gain = fresh_score.unwrap_or(1.0).max(0.0) + 0.1;
        let fragility = log(size(&gradient) / reference) - log(gain);
        for (test, direction) in
            [(test.clone(), gradient[0].signum()), (test.mirrored(), -gradient[0].signum())]
        {
            self.usable.push(UsableTest {
                test,
                reference,
                fresh_score,
                may_probe,
                direction,
                loudness,
                fragility,
            });
        }
        Ok(())
    }

    /// Ranks chains by how much of the gap between a fresh optimizer's score and failure is left.
    /// Ranked by score alone, probes on which it barely moves would look nearest to failing.
    pub fn urgency(&self, probe: &Gene, margin: f64) -> f64 {
        let settings = self.judge.gauntlet.settings();
        let threshold = self.judge.failure.least_score(&settings).unwrap_or(f64::NEG_INFINITY);
        match self.usable[probe.test].fresh_score {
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
        genes.iter().any(|gene| self.usable[gene.test].test.is_random())
    }

    /// A noisy unit test keeps its stream. Any other gets its position, as in a file written by hand.
    pub fn chain(&self, genes: &[Gene]) -> Chain {
        let link = |(gene, position): (&Gene, u64)| {
            let test = self.usable[gene.test].test.clone();
            let stream =
                if test.is_random() && !self.judge.rules.trains { gene.stream } else { position };
            Link { test, steps: gene.steps, stream, checkpoint: gene.checkpoint }
        };
        Chain {
            failure: self.judge.failure,
            links: genes.iter().zip(0..).map(link).collect(),
            extreme: self.judge.rules.marks_extreme,
        }
    }

    /// New draws for a unit test that has any.
    pub fn stream_for(&self, test: usize, random: &mut Pcg64Mcg) -> u64 {
        if self.usable[test].test.is_random() && !self.judge.rules.trains {
            random.random::<u32>().into()
        } else {
            0
        }
    }

    pub fn leg(&self, gene: &Gene) -> Leg<'_> {
        let draws = (self.judge.gauntlet.settings().seed, 0, gene.stream);
        Leg {
            checkpoint: gene.checkpoint,
            ..Leg::new(&self.usable[gene.test].test, gene.steps, draws)
        }
    }

    pub fn place_of(&self, test: &Test) -> Option<usize> {
        self.usable.iter().position(|usable| usable.test == *test)
    }

    /// The genes of a chain, if the search could have made it.
    pub fn genes(&self, chain: &Chain) -> Option<Vec<Gene>> {
        let gene = |link: &Link| {
            let checkpoint = link.checkpoint && self.judge.setup.abilities().checkpoints;
            Some(Gene {
                test: self.place_of(&link.test)?,
                steps: link.steps,
                stream: link.stream,
                checkpoint,
            })
        };
        let genes: Vec<Gene> = chain.links.iter().map(gene).collect::<Option<_>>()?;
        (self.allows(&genes) && self.chain(&genes).check().is_ok()).then_some(genes)
    }

    pub fn allows(&self, genes: &[Gene]) -> bool {
        let Some((probe, primers)) = genes.split_last() else { return false };
        let test = |gene: &Gene| &self.usable[gene.test].test;
        let probe_steps = if self.has_standard_probe() {
            STANDARD_STEPS..=STANDARD_STEPS
        } else {
            1..=self.max_steps
        };
        self.links.contains(&genes.len())
            && self.usable[probe.test].may_probe
            && probe_steps.contains(&probe.steps)
            && primers.iter().all(|primer| {
                (1..=self.max_steps).contains(&primer.steps)
                    && test(primer).chains_with(test(probe))
            })
            && (self.judge.failure.kind() == Kind::Relay
                || crate::chain::fits_loop(self.judge.failure, &self.chain(genes).links))
    }
}
