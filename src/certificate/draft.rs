//! A certificate as it fills, from which a partial one can be taken at any time.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;

use super::{Certificate, PoolVerdict, evidence};
use crate::adversary::Attack;
use crate::chain::{Failure, Kind, StandardPool};

/// One of the analyses in a certificate.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stage {
    Check,
    Training,
    Margins,
    Scores,
    /// By pool and failure.
    Search(String, Failure),
    Repairs,
    Attractors,
}

impl Stage {
    /// Its rough share of the time, for an optimizer in Python.
    fn weight(&self) -> f64 {
        match self {
            Self::Margins => 40.0,
            Self::Check | Self::Training | Self::Repairs => 10.0,
            Self::Scores | Self::Attractors | Self::Search(_, Failure::Divergence) => 3.0,
            Self::Search(..) => 1.5,
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Check => "check",
            Self::Training => "training",
            Self::Margins => "margins",
            Self::Scores => "scores",
            Self::Search(pool, _) => return write!(out, "{pool} pool"),
            Self::Repairs => "repairs",
            Self::Attractors => "attractors",
        })
    }
}

/// Told of each stage that ends, with the share of the work that is then done.
type Listener = dyn Fn(&Certificate, &Stage, f64) + Send + Sync;

/// Clones share their contents.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    contents: Arc<Mutex<Option<Contents>>>,
    listener: Option<Arc<Listener>>,
}

struct Contents {
    certificate: Certificate,
    left: Vec<Stage>,
    weight: f64,
}

fn weight(stages: &[Stage]) -> f64 {
    stages.iter().map(Stage::weight).sum()
}

impl Draft {
    pub fn new(listener: impl Fn(&Certificate, &Stage, f64) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..Self::default() }
    }

    pub(super) fn begin(&self, certificate: Certificate, stages: Vec<Stage>) {
        let weight = weight(&stages);
        *self.contents.lock() = Some(Contents { certificate, left: stages, weight });
    }

    pub(super) fn record(&self, stage: Stage, write: impl FnOnce(&mut Certificate)) {
        let mut contents = self.contents.lock();
        let Some(Contents { certificate, left, weight: whole }) = contents.as_mut() else { return };
        write(certificate);
        if let Some(place) = left.iter().position(|planned| *planned == stage) {
            left.remove(place);
            let share = 1.0 - weight(left) / *whole;
            self.listener.iter().for_each(|listener| listener(certificate, &stage, share));
        }
    }

    pub(super) fn update(&self, certificate: &Certificate) {
        self.contents.lock().iter_mut().for_each(|own| own.certificate.clone_from(certificate));
    }

    /// Searches end in any order, so the first on a pool stands for it until that for divergence ends.
    pub(super) fn record_search(&self, attack: &Attack) {
        self.record(Stage::Search(attack.pool.clone(), attack.failure), |certificate| {
            if attack.failure.kind() == Kind::Loop {
                certificate.loops.insert(attack.failure, attack.clone());
                return;
            }
            let pools = &mut certificate.pools;
            let earlier = pools.get(&attack.pool).into_iter().flat_map(PoolVerdict::attacks);
            let all = [attack].into_iter().chain(earlier).unique_by(|attack| attack.failure);
            let all = all.sorted_by_key(|attack| attack.failure as usize).cloned().collect();
            pools.insert(attack.pool.clone(), PoolVerdict::of_all(all));
            pools.sort_by_cached_key(|pool, _| StandardPool::names().position(|name| name == pool));
        });
    }

    /// What is known so far, without calling the optimizer. None before the work has begun.
    pub fn partial(&self) -> Option<Certificate> {
        let contents = self.contents.lock();
        let Contents { certificate, left, .. } = contents.as_ref()?;
        Some(Certificate {
            partial: true,
            unfinished: left.iter().map(Stage::to_string).unique().collect(),
            evidence: evidence::untraced(certificate),
            ..certificate.clone()
        })
    }
}
