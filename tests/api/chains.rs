use std::collections::BTreeSet;

use optgauntlet::{Counterexample, Failure, Replay};

use crate::support::*;

fn replay_stored(file: &str, optimizer: Option<&str>) -> Replay {
    let stored = Counterexample::load(data(&format!("chains/{file}.json")), &PAPER).unwrap();
    let setup = setup(optimizer.or(stored.optimizer.as_deref()).unwrap());
    GAUNTLET.replay(&setup, &stored.chain).unwrap()
}

#[test]
fn pools_have_the_tests_that_a_separate_model_chose() {
    let mild = pool("mild");
    let names: BTreeSet<&str> = mild.tests().iter().map(|test| test.name()).collect();
    assert_eq!(names, read_data("mild-pool.txt").lines().collect());
    assert_eq!(pool("noisy").tests().len(), 469);
}

#[test]
fn relays_have_the_scores_of_a_separate_model() {
    for (file, score, control) in [
        ("adam-quiet-then-steep", -0.123699, 0.460515),
        ("momentum-coasts-uphill", -4.259557, 0.309290),
        ("adagrad-stalls", 0.039213, 1.0),
    ] {
        let replay = replay_stored(file, None);
        assert!(replay.is_counterexample(), "{file}");
        assert_near(replay.score, score, 1e-6);
        assert_near(replay.control_score.unwrap(), control, 1e-6);
    }
}

#[test]
fn loops_have_the_measures_of_a_separate_model() {
    for (file, score) in
        [("momentum-resonates", f64::INFINITY), ("adam-rare-large-gradient", -0.452087)]
    {
        let replay = replay_stored(file, None);
        assert!(replay.failed);
        assert_near(replay.score, score, 1e-6);
    }
}

#[test]
fn other_optimizers_pass_those_chains_with_the_known_scores() {
    for (file, optimizer, score, tolerance) in [
        ("adam-quiet-then-steep", "adam:beta2=0.95", -0.047633, 1e-6),
        ("adam-quiet-then-steep", "adam:clip=1", 0.056957, 1e-6),
        ("adam-quiet-then-steep", "sgd:lr=0.01", 0.409435, 1e-6),
        ("momentum-resonates", "momentum:lr=0.001", 0.0, 1e-12),
        ("momentum-resonates", "sgd:lr=0.01", 0.0, 1e-12),
        ("adam-rare-large-gradient", "amsgrad:beta2=0.95", 0.169286, 1e-6),
        ("adam-rare-large-gradient", "adam", 0.153250, 1e-6),
        ("adam-rare-large-gradient", "sgd:lr=0.01", 1.0 / 9.0, 1e-9),
    ] {
        let replay = replay_stored(file, Some(optimizer));
        assert!(!replay.failed, "{optimizer} on {file}");
        assert_near(replay.score, score, tolerance);
    }
}

#[test]
fn a_link_keeps_its_noise_when_another_is_removed() {
    let noisy = "quad_bowl:noise=gauss_add_normal";
    let mut relay = chain(Failure::Divergence, &[(noisy, 30), (noisy, 100)]);
    let score = |relay: &_| GAUNTLET.replay(&setup("sgd:lr=0.1"), relay).unwrap().score;
    let whole = score(&relay);
    relay.links.remove(0);
    assert_eq!(score(&relay), whole);
    relay.links[0].stream = 0;
    assert_ne!(score(&relay), whole);
}

#[test]
fn a_primer_that_blows_up_ends_the_chain_as_its_probe() {
    let relay = chain(Failure::Blowup, &[("quad_bowl:scale=steep", 100), ("line", 100)]);
    let replay = GAUNTLET.replay(&setup("sgd:lr=1"), &relay).unwrap();
    assert_eq!((replay.links_run, replay.score), (1, f64::NEG_INFINITY));
    assert!(replay.failed && replay.control_failed);
}

#[test]
fn parameters_carry_on_under_weight_decay_so_a_place_can_fail_alone() {
    // Ten steps down the line leave x near 10, where the decay outweighs a flat slope.
    let relay =
        chain(Failure::Divergence, &[("line:scale=steep", 10), ("quad_bowl:scale=flat", 100)]);
    let replay = GAUNTLET.replay(&setup("sgd:lr=0.1,weight_decay=0.1"), &relay).unwrap();
    assert!(replay.failed && replay.control_failed && !replay.is_counterexample());
    assert_near(replay.score, replay.control_score.unwrap(), 1e-9);
}
