use std::sync::Arc;

use optgauntlet::{
    Abilities, AttackOptions, Batch, CertifyOptions, Error, Failure, Optimizer, Oracle, Pace,
    Result, Setup, Suite,
};

use crate::support::*;

/// Momentum at rate 0.01 that shows nothing of its state, and whose lanes share a step count.
struct Opaque {
    /// It raises an error once any lane's gradient is larger.
    tolerates: f64,
    pace: Pace,
}

struct OpaqueBatch {
    tolerates: f64,
    velocity: Option<Vec<f64>>,
}

impl Optimizer for Opaque {
    fn name(&self) -> String {
        "opaque".to_owned()
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        (abilities.position_free, abilities.max_lanes) = (true, 24);
        (abilities.pace, abilities.symmetric) = (self.pace, true);
        abilities
    }

    fn batch(&self, _dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        assert!(lanes <= 24);
        Ok(Box::new(OpaqueBatch { tolerates: self.tolerates, velocity: None }))
    }
}

impl Batch for OpaqueBatch {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], _: &mut dyn Oracle) -> Result<()> {
        if gradient.iter().any(|slope| slope.abs() > self.tolerates) {
            return Err(Error::Raised("too steep".to_owned()));
        }
        let velocity = self.velocity.get_or_insert_with(|| vec![0.0; x.len()]);
        for ((x, velocity), slope) in x.iter_mut().zip(velocity).zip(gradient) {
            *velocity = 0.9 * *velocity + slope;
            *x -= 0.01 * *velocity;
        }
        Ok(())
    }
}

fn opaque(tolerates: f64) -> Setup {
    Arc::new(Opaque { tolerates, pace: Pace::Native })
}

#[test]
fn an_opaque_batch_scores_and_is_refuted_like_its_built_in_twin() {
    let (opaque, twin) = (opaque(f64::INFINITY), setup("momentum:lr=0.01"));
    let medians = |setup| {
        let scores = GAUNTLET.score(setup, &PAPER.tests()).unwrap();
        scores.into_iter().map(|score| (score.median_score, score.colour)).collect::<Vec<_>>()
    };
    assert_eq!(medians(&opaque), medians(&twin));

    let mut options = AttackOptions::default();
    options.budget = Some(2_000);
    let found = GAUNTLET.attack(&opaque, &pool("mild"), &options).unwrap().counterexample.unwrap();
    let replay = GAUNTLET.replay(&twin, &found.chain).unwrap();
    assert!(replay.is_counterexample());
    assert_eq!(Some(replay.score), found.score);
}

#[test]
fn an_opaque_batch_gets_a_certificate() {
    let mut options = CertifyOptions::default();
    (options.suite, options.attack.budget) = (Some(Suite::load("quick").unwrap()), Some(200));
    let certificate = GAUNTLET.certify(&opaque(f64::INFINITY), &options).unwrap();
    assert!(certificate.pools["mild"].relay.is_refuted());
    let ends = certificate.long_run.unwrap().attractors;
    assert!(ends.iter().all(|end| !end.kind.is_attractor()));
    assert!(ends[0].mean_score.is_some() && certificate.basins.is_none());
}

#[test]
fn an_error_in_one_lane_spares_the_others_and_becomes_a_finding() {
    let scores = GAUNTLET.score(&opaque(5.0), &[test("line"), test("line:scale=steep")]).unwrap();
    assert!(scores[0].median_score.unwrap() > 0.0);
    assert_eq!(scores[1].median_score, Some(f64::NEG_INFINITY));

    let mut options = AttackOptions::default();
    (options.failure, options.budget) = (Failure::Nonfinite, Some(200));
    let attack = GAUNTLET.attack(&opaque(5.0), &pool("extreme"), &options).unwrap();
    assert_eq!(attack.findings[0].raised.as_deref(), Some("too steep"));
}

#[test]
fn a_symmetric_optimizer_is_screened_as_if_its_mirrors_were_run() {
    let mut options = AttackOptions::default();
    (options.budget, options.stop_at_first) = (Some(1), true);
    let screened = |setup| {
        let attack = GAUNTLET.attack(&setup, &pool("full"), &options).unwrap();
        (attack.fails_alone, attack.tests_used, attack.median_score)
    };
    let both_ways = screened(setup("momentum:lr=0.01"));
    assert!(!both_ways.0.is_empty());
    assert_eq!(screened(opaque(f64::INFINITY)), both_ways);
}

#[test]
fn what_a_wide_batch_shrinks_in_few_rounds_is_minimal_for_its_twin() {
    let batched: Setup = Arc::new(Opaque { tolerates: f64::INFINITY, pace: Pace::Batched });
    for (name, failure) in [("mild", Failure::Divergence), ("extreme", Failure::Spike)] {
        let mut options = AttackOptions::default();
        (options.failure, options.budget, options.max_steps) = (failure, Some(300), Some(100));
        let attack = GAUNTLET.attack(&batched, &pool(name), &options).unwrap();
        let found = attack.counterexample.unwrap();
        let replay = |chain| GAUNTLET.replay(&setup("momentum:lr=0.01"), &chain).unwrap();
        assert_eq!(Some(replay(found.chain.clone()).score), found.score);
        for primer in 0..found.chain.links.len() - 1 {
            for steps in 1..found.chain.links[primer].steps {
                let mut shorter = found.chain.clone();
                shorter.links[primer].steps = steps;
                assert!(!fails_as_badly(failure, &replay(shorter), found.score), "{}", found.chain);
            }
        }
    }
}

#[test]
fn a_heavy_optimizer_gets_a_small_certificate_unless_more_is_asked_for() {
    let heavy: Setup = Arc::new(Opaque { tolerates: f64::INFINITY, pace: Pace::Heavy });
    let mut options = CertifyOptions::default();
    options.training = false;
    let usual = GAUNTLET.certify(&heavy, &options).unwrap();
    assert_eq!(usual.suite, "tiny");
    assert_eq!(usual.pools.keys().collect::<Vec<_>>(), ["mild", "extreme"]);
    assert!(usual.loops.is_empty());
    assert!(
        matches!(&usual.notes[..], [only] if only.contains("very costly")),
        "{:?}",
        usual.notes
    );
    let found = &usual.pools["mild"].relay.counterexample.as_ref().unwrap().chain;
    assert!(GAUNTLET.replay(&setup("momentum:lr=0.01"), found).unwrap().is_counterexample());

    options.require = vec!["noisy".to_owned()];
    let required = GAUNTLET.certify(&heavy, &options).unwrap();
    assert_eq!(required.pools.keys().collect::<Vec<_>>(), ["mild", "noisy", "extreme"]);
}
