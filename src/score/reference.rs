//! What well-tuned SGD achieves on a test, which scores are relative to.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::gauntlet::ReferenceKey;
use super::{Gauntlet, Settings};
use crate::Result;
use crate::landscape::Test;
use crate::numeric::statistics::median;
use crate::numeric::text::power_of_ten;
use crate::optimizer::Registry;

/// The best median progress of SGD over 34 rates from 1e-10 to 10.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reference {
    /// The progress. The test is scorable only if it is positive.
    #[serde(rename = "reference")]
    pub progress: f64,
    /// The lowest rate that reached it.
    #[serde(rename = "reference_lr")]
    pub lr: f64,
}

impl Reference {
    /// Whether scores can be relative to it.
    pub(crate) fn is_scorable(&self) -> bool {
        self.progress > 0.0
    }
}

/// Three a decade.
fn rates() -> Vec<f64> {
    (0..34)
        .map(|third| power_of_ten(third / 3 - 10) * libm::pow(10.0, f64::from(third % 3) / 3.0))
        .collect()
}

impl Gauntlet {
    /// The reference of each test.
    pub fn references(&self, tests: &[Test]) -> Result<Vec<Reference>> {
        let (key, runs) = (|test: &Test| self.reference_key(test), self.settings().runs);
        // A mirror changes nothing for SGD.
        let tests = tests.iter().map(Test::unmirrored).collect_vec();
        // Never held while computing: another task on this thread may want it meanwhile.
        let known = || self.references.lock();
        let missing = {
            let known = known();
            tests
                .iter()
                .filter(|test| !known.contains_key(&key(test)))
                .unique_by(|test| test.identity())
                .cloned()
                .collect_vec()
        };
        let chunk_size = (5_000 / runs).max(2);
        for (index, chunk) in missing.chunks(chunk_size).enumerate() {
            self.report("Tuning SGD on each test", index * chunk_size, missing.len());
            let references = self.tune_sgd(chunk)?;
            known().extend(chunk.iter().map(key).zip(references));
        }
        let known = known();
        Ok(tests.iter().map(|test| known[&key(test)]).collect())
    }

    /// Spares computing a reference that a database holds for these settings.
    pub(crate) fn remember_reference(&self, test: &Test, reference: Reference) {
        let mut known = self.references.lock();
        known.insert(self.reference_key(&test.unmirrored()), reference);
    }

    fn reference_key(&self, test: &Test) -> ReferenceKey {
        let Settings { seed, runs, steps, .. } = self.settings();
        match test.is_random() {
            true => (seed, runs, steps, test.identity().to_owned()),
            false => (0, 1, steps, test.identity().to_owned()),
        }
    }

    fn tune_sgd(&self, tests: &[Test]) -> Result<Vec<Reference>> {
        let (rates, sgd) = (rates(), Registry::default().setup("sgd")?);
        let setups: Vec<_> = rates.iter().map(|&rate| sgd.with_value("lr", rate)).try_collect()?;
        let at_zero = self.with_settings(Settings { origin: 0.0, ..self.settings() })?;
        let best = |mut progress: Vec<f64>| {
            let runs = progress.len() / rates.len();
            let tuned = progress
                .chunks_mut(runs)
                .zip(&rates)
                .map(|(runs, &lr)| Reference { progress: median(runs), lr });
            let none = Reference { progress: f64::NEG_INFINITY, lr: rates[0] };
            tuned.fold(none, |best, next| if next.progress > best.progress { next } else { best })
        };
        Ok(at_zero.sweep(&setups, tests)?.into_iter().map(best).collect())
    }
}
