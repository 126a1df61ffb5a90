use std::collections::BTreeSet;

use optgauntlet::{Counterexample, Failure, Replay, Standing};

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

#[test]
fn the_counterexample_of_reddi_kale_and_kumar_replays() {
    let [adam, amsgrad] =
        [None, Some("amsgrad:beta2=0.99")].map(|name| replay_stored("adam-reddi", name));
    assert!(adam.is_counterexample() && !amsgrad.failed);
    assert_near(adam.score, -0.1437, 5e-5);
    assert_near(amsgrad.score, 0.0072, 5e-5);

    let level = chain(Failure::WrongWay, &[("line:scale=0.3", 1), ("line:scale=0.1,mirror", 3)]);
    let refusal = GAUNTLET.replay(&setup("adam"), &level).unwrap_err().to_string();
    assert!(refusal.contains("no way is downhill"), "{refusal}");
}

#[test]
fn a_control_keeps_its_place_in_a_warm_up() {
    let replay = |name, failure, primer| {
        GAUNTLET.replay(&setup(name), &chain(failure, &[primer, ("line", 100)])).unwrap()
    };
    let sgd = "sgd:lr=0.01,warmup=1000";
    // Steps 31 to 130 each fall by 0.01 t / 1000, and the line's reference is 1000.
    let control = replay(sgd, Failure::Divergence, ("line", 30)).control_score;
    assert_near(control.unwrap(), (31..=130).sum::<i32>() as f64 * 1e-8, 1e-15);
    assert_near(replay(sgd, Failure::Spike, ("line", 900)).score, 1.0, 1e-9);
    assert_near(replay("cg:warmup=1000", Failure::Spike, ("line", 900)).score, 1.0, 1e-6);

    // One steep step leaves a velocity that is spent at a rate a hundred times as high.
    let coasting =
        replay("momentum:momentum=0.99,warmup=1000", Failure::Spike, ("line:scale=1e4", 1));
    assert!(coasting.score < 1.0, "{coasting:?}");
}

#[test]
fn a_warm_up_neither_causes_a_failure_nor_hides_one() {
    let standing = |name, pool, failure| {
        attack(name, pool, |own| (own.failure, own.budget) = (failure, Some(300))).standing
    };
    for pool in ["mild", "extreme"] {
        assert_eq!(standing("sgd:lr=0.01,warmup=1000", pool, Failure::Spike), Standing::Passed);
    }
    for adam in ["adam:warmup=100", "adam:warmup=10000"] {
        assert_eq!(standing(adam, "extreme", Failure::Spike), Standing::Refuted, "{adam}");
    }

    // The bowl's curvature is 20, so the rate turns too high only after 100 steps.
    let bowl = GAUNTLET.pool_of("bowl", &[test("quad_bowl:scale=steep")]).unwrap();
    let late = GAUNTLET.attack(&setup("sgd:lr=1,warmup=1000"), &bowl, &Default::default()).unwrap();
    assert!(late.fails_alone.is_empty() && late.findings.is_empty());
    assert_eq!(late.standing, Standing::FailsAlone);
}
