//! The attractors under chaining, with what a link scores on each.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::cells::Scale;
use super::readings::Readings;
use super::scores::{LateScores, by_link};
use super::verdict::{Fate, Group, Survey};
use super::walks::{Relays, Walk};
use super::{LongRunOptions, ScoreAtLink, Shock, StateGraph, Typical};
use crate::Result;
use crate::attractor::{Attractor, Behaviour, Interval};
use crate::chain::Pool;
use crate::landscape::Test;
use crate::numeric::text::counted;
use crate::optimizer::{Pace, Setup, StateAccess};
use crate::score::{Gauntlet, Score};

const SHOWN_CELLS: usize = 8;
/// Relays of fewer links than this may end before a long memory has filled.
const SHORT: usize = 200;

/// The long run of one setup on relays of 100-step links, drawn uniformly from a pool.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LongRun {
    /// The setup's name.
    pub optimizer: String,
    /// The pool's name.
    pub pool: String,
    /// The dimension count of the tests used.
    pub dims: usize,
    /// How many tests were used, each also mirrored.
    pub tests_used: usize,
    /// Tests that diverge without any chain, and were left out.
    pub fails_alone: Vec<Test>,
    /// How many relays were run. None are if every test fails alone.
    pub runs: usize,
    /// How many links each had.
    pub links: usize,
    /// What each number of a point stands for. A part with several numbers is given by their root
    /// mean square.
    pub parts: Vec<String>,
    /// Where the relays end, the largest share first. Escaping and undecided ones are listed too.
    pub attractors: Vec<Attractor<Habit>>,
    /// How a fresh optimizer does on the same tests, by each test's median score.
    pub fresh: Option<Typical>,
    /// How long a shock is remembered. None if the state is hidden or the trial failed.
    pub shock: Option<Shock>,
    /// How the score changes along the relays.
    pub scores_by_link: Vec<ScoreAtLink>,
    /// The cells that the state was seen in. None if no relay was run.
    pub graph: Option<StateGraph>,
    /// What was left out or cut down, and why.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(crate) scales: Vec<Scale>,
    #[serde(skip)]
    pub(crate) readings: Readings,
}

/// How links go in the second half of relays that end alike. Relays that blow up have only
/// `median_links`. The intervals allow for dependence along a relay.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Habit {
    /// The interval of the mean score.
    pub mean_score_interval: Option<Interval>,
    /// The median score.
    pub median_score: Option<f64>,
    /// Its interval.
    pub median_score_interval: Option<Interval>,
    /// The lowest score.
    pub worst_score: Option<f64>,
    /// The share of links that diverge.
    pub divergence_rate: Option<f64>,
    /// Its interval.
    pub divergence_interval: Option<Interval>,
    /// The median number of links that the relays ran.
    pub median_links: usize,
}

impl Gauntlet {
    /// Runs long random relays, and finds where the optimizer's state ends and what it then scores.
    pub fn long_run(
        &self,
        setup: &Setup,
        pool: &Pool,
        options: &LongRunOptions,
    ) -> Result<LongRun> {
        self.require_standard_runs()?;
        options.check()?;
        pool.rules().check_unit_tests("a search for attractors")?;
        let dims = options.dims_in(pool)?;
        let (runs, links) = options.size(setup, dims)?;
        let tests = pool.tests().iter().filter(|test| test.dims() == dims);
        let both_ways = tests.flat_map(|test| [test.clone(), test.mirrored()]).collect_vec();
        let alone = self.score(setup, &both_ways)?;
        let (failing, passing): (Vec<&[Score]>, Vec<_>) = (alone.chunks(2))
            .filter(|pair| pair[0].reference.is_scorable())
            .partition(|pair| pair.iter().any(Score::diverges));
        let passing = passing.concat();
        let fresh = passing.iter().filter_map(|score| score.median_score).collect_vec();

        let readings = Readings::of(&**setup, dims);
        let mut long_run = LongRun {
            optimizer: setup.name(),
            pool: pool.name().to_owned(),
            dims,
            tests_used: passing.len() / 2,
            fails_alone: failing.iter().map(|pair| pair[0].test.clone()).collect(),
            runs: 0,
            links,
            parts: readings.names(),
            attractors: Vec::new(),
            fresh: (!fresh.is_empty()).then(|| Typical::of(&fresh, &self.settings())),
            shock: None,
            scores_by_link: Vec::new(),
            graph: None,
            notes: notes(setup, pool, dims, options),
            scales: Vec::new(),
            readings: readings.clone(),
        };
        if passing.is_empty() {
            long_run.notes.push("Every test fails alone, so no chain can be made.".to_owned());
        } else {
            let tests = passing.into_iter().map(|score| (score.test, score.reference.progress));
            long_run
                .fill(&Relays { gauntlet: self, setup, tests: tests.collect(), readings }, runs)?;
        }
        Ok(long_run)
    }
}

impl LongRun {
    fn fill(&mut self, relays: &Relays, runs: usize) -> Result<()> {
        let (gauntlet, abilities, links) = (relays.gauntlet, relays.setup.abilities(), self.links);
        let hidden = abilities.state == StateAccess::Hidden;
        let walks = relays.walk(runs, links)?;
        let scales = (0..self.parts.len()).map(|at| Scale::fitted(&walks, at)).collect_vec();
        gauntlet.report("Mapping the state", runs, runs);
        let (shock, mapped) = gauntlet.workers().both(
            abilities.threading(),
            || if hidden { Ok(None) } else { relays.shock(&scales, runs, links) },
            || -> Result<_> {
                let survey = Survey::new(&walks, &scales, links);
                let is_unbounded = |reading| relays.grows_without_bound(reading, &walks, links);
                let groups = survey.groups(&self.parts, hidden, is_unbounded)?;
                let describe = |(fate, group)| describe(relays, &survey, &walks, fate, group);
                let graph = survey.map.published(|class| groups.get_index_of(&Ok(class)));
                Ok((groups.iter().map(describe).collect(), graph))
            },
        );
        let (attractors, graph) = mapped?;
        (self.runs, self.attractors, self.graph) = (runs, attractors, Some(graph));
        (self.shock, self.scales) = (shock?, scales);
        self.scores_by_link = by_link(&walks, links, &gauntlet.settings());
        Ok(())
    }
}

fn describe(
    relays: &Relays,
    survey: &Survey,
    walks: &[Walk],
    fate: &Fate,
    group: &Group,
) -> Attractor<Habit> {
    let members = group.walks.iter().map(|&walk| &walks[walk]).collect_vec();
    let lengths = members.iter().map(|walk| walk.scores.len()).sorted().collect_vec();
    let kind = (fate.err().map_or(Behaviour::Stationary, |reason| reason.behaviour()), fate.err());
    let habit = Habit { median_links: lengths[lengths.len() / 2], ..Habit::default() };
    let mut attractor = Attractor::new(kind, (members.len(), walks.len()), habit);
    if members[0].escape.is_some() {
        return attractor;
    }
    let paths = group.walks.iter().map(|&walk| &survey.map.paths[walk]);
    let visits = paths.flat_map(|path| &path[path.len() / 2..]).counts();
    let busiest = visits.into_iter().sorted_by_key(|&(node, visits)| (usize::MAX - visits, node));
    let scores = LateScores::new(&members, relays.gauntlet.settings());
    attractor.points =
        busiest.take(SHOWN_CELLS).map(|(&node, _)| survey.map.middle(node)).collect();
    attractor.mean_score = Some(scores.typical.mean_score);
    attractor.still_moving = group.still_moving.clone();
    attractor.detail = Habit {
        mean_score_interval: scores.mean_interval(),
        median_score: Some(scores.typical.median_score),
        median_score_interval: scores.median_interval(),
        worst_score: Some(scores.worst()),
        divergence_rate: Some(scores.typical.divergence_rate),
        divergence_interval: Some(scores.divergence_interval(survey.map.grid.scales)),
        ..attractor.detail
    };
    attractor
}

fn notes(setup: &Setup, pool: &Pool, dims: usize, options: &LongRunOptions) -> Vec<String> {
    let abilities = setup.abilities();
    let mixed = options.dims.is_none() && pool.tests().iter().any(|test| test.dims() != dims);
    let notes = [
        mixed.then(|| {
            let dims = counted(dims, "dimension");
            format!("Only the pool's tests of {dims} were chained. --dims chooses others.")
        }),
        (abilities.state == StateAccess::Hidden).then(|| {
            "This optimizer's state cannot be read, so its long-run scores are given, but no attractor."
                .to_owned()
        }),
        (abilities.pace != Pace::Native && options.links.is_none_or(|links| links < SHORT)).then(|| {
            "This optimizer is not compiled, so its chains are short, and slow changes may be missed."
                .to_owned()
        }),
    ];
    notes.into_iter().flatten().collect()
}
