//! The sets of tests, or of phases, that the adversary may use.

mod extreme;
mod rules;
mod selection;

use itertools::Itertools;

pub(crate) use rules::PoolRules;

use super::Task;
use crate::error::ensure;
use crate::landscape::{Suite, Test};
use crate::network::{Network, Phase};
use crate::optimizer::Pace;
use crate::score::{Gauntlet, Settings};
use crate::{Error, Result};

/// A built-in pool.
pub(crate) struct StandardPool {
    pub name: &'static str,
    source: Source,
    /// How many tests it has when it is drawn from the paper's suite.
    pub size: usize,
    pub rules: &'static PoolRules,
    /// The slowest optimizers whose certificates attack it by default.
    pub certified_up_to: Pace,
    /// Whether it is drawn from the whole of the paper's suite even for a slow optimizer.
    pub is_small: bool,
}

enum Source {
    /// Chosen among a suite's tests.
    Suite(fn(&Gauntlet, Vec<Test>) -> Result<Vec<Test>>),
    Own(fn() -> Result<Vec<Test>>),
    Networks,
}

impl StandardPool {
    /// From the mildest.
    pub const ALL: &'static [Self] = &[
        Self {
            name: "mild",
            source: Source::Suite(selection::mild),
            size: 123,
            rules: &rules::SCORED,
            certified_up_to: Pace::Heavy,
            is_small: true,
        },
        Self {
            name: "noisy",
            source: Source::Suite(selection::noisy),
            size: 469,
            rules: &rules::SCORED,
            certified_up_to: Pace::OneByOne,
            is_small: false,
        },
        Self {
            name: "full",
            source: Source::Suite(|_, tests| Ok(tests)),
            size: 3_568,
            rules: &rules::SCORED,
            certified_up_to: Pace::OneByOne,
            is_small: false,
        },
        Self {
            name: "extreme",
            source: Source::Own(extreme::tests),
            size: 123,
            rules: &rules::EXTREME,
            certified_up_to: Pace::Heavy,
            is_small: false,
        },
        Self {
            name: "networks",
            source: Source::Networks,
            size: 82,
            rules: &PoolRules::NETWORKS,
            certified_up_to: Pace::Native,
            is_small: false,
        },
    ];

    pub fn named(name: &str) -> Result<&'static Self> {
        let known = Self::ALL.iter().find(|pool| name.trim().eq_ignore_ascii_case(pool.name));
        known.ok_or_else(|| Error::unknown("pool", name, Self::names()))
    }

    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        Self::ALL.iter().map(|pool| pool.name)
    }

    pub fn has_own_tests(&self) -> bool {
        !matches!(self.source, Source::Suite(_))
    }
}

const FEWEST_WHEN_THINNED: usize = 4;

/// The tests that the adversary may use, each also mirrored, or the networks whose phases it may use.
#[derive(Clone, Debug)]
pub struct Pool {
    name: String,
    suite: Option<String>,
    tests: Vec<Test>,
    networks: Vec<Network>,
    rules: &'static PoolRules,
}

impl Pool {
    /// The pool `networks`, with the phases of these networks in place of the built-in ones'.
    pub fn of_networks(networks: &[Network]) -> Result<Self> {
        Ok(Self {
            name: "networks".to_owned(),
            suite: None,
            tests: Vec::new(),
            networks: Network::or_built_in(networks)?,
            rules: &PoolRules::NETWORKS,
        })
    }

    /// What results call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its unit tests, without their mirrors.
    pub fn tests(&self) -> &[Test] {
        &self.tests
    }

    /// Its tests, or the phases of its networks.
    pub fn tasks(&self) -> Vec<Task> {
        let phases = self.networks.iter().flat_map(Phase::all_of).map(Task::from);
        self.tests.iter().map(Task::from).chain(phases).collect()
    }

    /// The name of the suite that it was drawn from, if any.
    pub(crate) fn suite(&self) -> Option<&str> {
        self.suite.as_deref()
    }

    /// The extreme pool without its gradients above `largest` in size.
    pub(crate) fn up_to_scale(self, largest: Option<f64>) -> Result<Self> {
        if let Some(largest) = largest.filter(|_| self.rules.marks_extreme) {
            ensure!(largest >= 1.0, "--max-scale must be at least 1, not {largest}");
            return Ok(self.retaining(|test| test.scale() <= largest));
        }
        Ok(self)
    }

    fn retaining(&self, keeps: impl Fn(&Test) -> bool) -> Self {
        Self {
            tests: self.tests.iter().filter(|test| keeps(test)).cloned().collect(),
            ..self.clone()
        }
    }

    /// With one in `stride` of its tests that satisfy `is_of_use`.
    pub(crate) fn thinned(&self, stride: usize, is_of_use: impl Fn(&Test) -> bool) -> Self {
        if stride == 1 {
            return self.clone();
        }
        let useful = self.tests.iter().filter(|test| is_of_use(test)).collect_vec();
        let stride = stride.min(useful.len() / FEWEST_WHEN_THINNED).max(1);
        Self { tests: useful.into_iter().step_by(stride).cloned().collect(), ..self.clone() }
    }

    pub(crate) fn networks(&self) -> &[Network] {
        &self.networks
    }

    pub(crate) fn rules(&self) -> &'static PoolRules {
        self.rules
    }
}

impl Gauntlet {
    /// The pool `mild`, `noisy`, `full`, `extreme` or `networks`. The first three are drawn from
    /// `suite`.
    pub fn pool(&self, name: &str, suite: &Suite) -> Result<Pool> {
        let pool = StandardPool::named(name)?;
        match pool.source {
            Source::Suite(select) => {
                let drawn = self.pool_of(pool.name, &select(self, suite.tests())?)?;
                Ok(Pool { suite: Some(suite.name().to_owned()), ..drawn })
            }
            Source::Own(tests) => Ok(Pool {
                name: pool.name.to_owned(),
                suite: None,
                tests: tests()?,
                networks: Vec::new(),
                rules: pool.rules,
            }),
            Source::Networks => Pool::of_networks(&[]),
        }
    }

    /// A pool of your own, which holds the scorable ones of `tests`.
    pub fn pool_of(&self, name: &str, tests: &[Test]) -> Result<Pool> {
        ensure!(
            !StandardPool::named(name).is_ok_and(StandardPool::has_own_tests),
            "`{name}` names a built-in pool; choose another name"
        );
        let references = self.with_settings(Settings::default())?.references(tests)?;
        let scorable =
            tests.iter().zip(references).filter(|(_, reference)| reference.is_scorable());
        let tests = scorable
            .map(|(test, _)| test.unmirrored())
            .unique_by(|test| test.identity().to_owned())
            .collect();
        Ok(Pool {
            name: name.to_owned(),
            suite: Some("custom".to_owned()),
            tests,
            networks: Vec::new(),
            rules: &rules::SCORED,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_standard_pool_has_its_stated_size() {
        let (gauntlet, paper) = (Gauntlet::default(), Suite::load("paper").unwrap());
        for pool in StandardPool::ALL {
            assert_eq!(gauntlet.pool(pool.name, &paper).unwrap().tasks().len(), pool.size);
        }
    }
}
