use itertools::Itertools;
use optgauntlet::{
    AttackOptions, Counterexample, Failure, FrontierOptions, Kind, Standing, Strategy, Suite,
    to_json,
};
use proptest::prelude::*;

use crate::support::*;

#[test]
fn adam_survives_every_relay_of_two_links_and_falls_to_three() {
    let two = attack("adam", "mild", |options| options.links = 2);
    assert_eq!((two.chains, two.exhaustive), (Standing::Passed, true));
    assert_eq!(two.scope.chains, 246 * 100 * 246);

    let three = attack("adam", "mild", |options| options.links = 3);
    assert!(three.is_refuted() && !three.exhaustive);
    assert_eq!(three.counterexample.unwrap().chain.links.len(), 3);
    assert!(three.worst_score.unwrap() <= -0.1236);
}

#[test]
fn the_search_finds_each_known_failure_and_spares_what_lacks_it() {
    use Failure::*;
    for (pool, failure, failing, sound) in [
        ("mild", Divergence, &["momentum:lr=0.01", "rprop"][..], &["sgd:lr=0.01"][..]),
        ("mild", Resonance, &["momentum:lr=0.01"], &["sgd:lr=0.01"]),
        ("mild", WrongWay, &["adam:beta2=0.95", "rprop"], &["amsgrad:beta2=0.95", "sgd"]),
        ("mild", Stall, &["adagrad:lr=0.1"], &["sgd:lr=0.1"]),
        ("extreme", Spike, &["adam"], &["adam:beta2=0.95"]),
        ("extreme", Blowup, &["radam"], &[]),
        ("extreme", Nonfinite, &["sgd:lr=1e300"], &["lion"]),
    ] {
        for (names, standing) in [(failing, Standing::Refuted), (sound, Standing::Passed)] {
            for name in names {
                let found = attack(name, pool, |options| options.failure = failure).chains;
                assert_eq!(found, standing, "{name}, {failure}");
            }
        }
    }
}

#[test]
fn no_relay_refutes_an_optimizer_without_state() {
    for (name, seeds) in [("noisy", 0..8), ("full", 0..2)] {
        for seed in seeds {
            let mut options = AttackOptions::default();
            options.budget = Some(10_000);
            let gauntlet = gauntlet_with(|settings| settings.seed = seed);
            let attack = gauntlet.attack(&setup("sgd:lr=0.01"), &pool(name), &options).unwrap();
            assert_eq!(attack.chains, Standing::Passed, "{name}, seed {seed}");
        }
    }
}

#[test]
fn a_noisy_counterexample_holds_on_unseen_seeds() {
    let noisy = pool("noisy")
        .tests()
        .iter()
        .filter(|test| test.name().contains("noise="))
        .cloned()
        .collect_vec();
    let mut options = AttackOptions::default();
    options.budget = Some(5_000);
    let attack = GAUNTLET
        .attack(&setup("momentum"), &GAUNTLET.pool_of("own", &noisy).unwrap(), &options)
        .unwrap();
    let confirmation = attack.findings[0].confirmation.unwrap();
    assert_eq!(confirmation.chain.trials, 200);
    assert!(confirmation.chain.low > confirmation.control.high);
}

#[test]
fn findings_differ_and_name_the_state_that_carries_them() {
    let coasting = attack("momentum:lr=0.01", "mild", |options| options.budget = Some(5_000));
    assert_eq!(coasting.findings[0].carriers, ["velocity"]);

    let stalls = |name| {
        let size = |options: &mut AttackOptions| {
            (options.failure, options.budget) = (Failure::Stall, Some(5_000))
        };
        attack(name, "mild", size).findings.into_iter().map(|found| found.mechanism).collect_vec()
    };
    assert_eq!(stalls("adagrad:lr=0.1"), ["stalls, carried by the sum of squares"]);
    let several = stalls("adam:lr=0.01");
    assert!(several.len() > 1 && several.iter().all_unique(), "{several:?}");
}

#[test]
fn tests_that_fail_alone_are_left_out_and_an_emptied_pool_has_no_verdict() {
    let tests = [test("quad_bowl:scale=steep"), test("quad_bowl:scale=flat")];
    let attack = |tests| {
        let pool = GAUNTLET.pool_of("bowls", tests).unwrap();
        GAUNTLET.attack(&setup("sgd:lr=1"), &pool, &AttackOptions::default()).unwrap()
    };
    let both = attack(&tests[..]);
    assert_eq!((&both.fails_alone[..], both.tests_used), (&[(&tests[0]).into()][..], 1));
    assert_eq!((both.chains, attack(&tests[..1]).chains), (Standing::Passed, Standing::NotTried));
}

#[test]
fn a_search_keeps_to_its_budget_and_bounds_the_failure_rate() {
    for strategy in [Strategy::Guided, Strategy::Random] {
        let attack = attack("adagrad", "mild", |options| {
            (options.strategy, options.budget) = (strategy, Some(777))
        });
        assert_eq!((attack.scope.chains, attack.evaluations), (777, 777));
        let rate = attack.random_failures.unwrap();
        assert_near(rate.high, 1.0 - 0.025_f64.powf(1.0 / rate.trials as f64), 1e-9);
    }
}

#[test]
fn the_frontier_of_sgd_on_a_bowl_is_where_it_turns_unstable() {
    // The curvature is 20, so rates above 0.1 diverge.
    let pool = GAUNTLET.pool_of("bowl", &[test("quad_bowl:scale=steep")]).unwrap();
    let frontier = GAUNTLET.frontier(&setup("sgd"), &pool, &FrontierOptions::default()).unwrap();
    assert_eq!((frontier.alone, frontier.chained), (Some(0.1), Some(0.1)));
}

#[test]
fn a_frontier_finds_values_that_pass_above_one_that_fails() {
    // Short steps stay in the first dip, and the longest clears the plateau beyond it.
    let table = "[[test]]\nname = 'mesa'\ngradient = [[0, -1], [0.1, -1], [0.2, 50], [0.3, 0], [1, 0], [1.1, -60], [1.3, 0], [2, 0]]";
    let pool = GAUNTLET.pool("full", &Suite::from_toml("own", table).unwrap()).unwrap();
    let mut options = FrontierOptions::default();
    options.values = vec![0.001, 0.5, 1.5];
    let frontier = GAUNTLET.frontier(&setup("sgd"), &pool, &options).unwrap();
    assert_eq!(frontier.safe_ranges.iter().map(|range| range.to).collect_vec(), [0.001, 1.5]);
    assert_eq!(frontier.chained, Some(1.5));
}

fn searches() -> impl proptest::strategy::Strategy<Value = (String, Failure)> {
    use proptest::strategy::Strategy;

    let setup = (
        prop::sample::select(
            &["momentum", "nesterov", "adam", "rprop", "adamax", "lion", "adamw"][..],
        ),
        1..4,
    );
    let failure = prop::sample::select(
        &[
            Failure::Divergence,
            Failure::Stall,
            Failure::Spike,
            Failure::Resonance,
            Failure::WrongWay,
        ][..],
    );
    (setup.prop_map(|(name, decade)| format!("{name}:lr=3e-{decade}")), failure)
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_counterexample_replays_to_its_bits_and_is_minimal((name, failure) in searches(), seed in 0..1_000_u64) {
        let (gauntlet, setup) = (gauntlet_with(|settings| settings.seed = seed), setup(&name));
        let mut options = AttackOptions::default();
        (options.failure, options.budget) = (failure, Some(300));
        let attack = gauntlet.attack(&setup, &pool("mild"), &options).unwrap();

        let shrunk = attack.findings.iter().map(|finding| &finding.counterexample);
        for found in shrunk.clone().chain(&attack.worst) {
            let reread = Counterexample::from_json(&to_json(found).to_string(), &PAPER).unwrap();
            let replay = GAUNTLET.with_settings(reread.settings).unwrap().replay(&setup, &reread.chain).unwrap();
            prop_assert!(replay.is_counterexample());
            prop_assert_eq!(Some(replay.score), found.score);
        }
        for Counterexample { chain, score, .. } in shrunk {
            let fails = |simpler: &_| gauntlet.replay(&setup, simpler).is_ok_and(|replay| fails_as_badly(failure, &replay, *score));
            for index in 0..chain.links.len() - usize::from(failure.kind() == Kind::Relay) {
                let mut simpler = chain.clone();
                for steps in 1..chain.links[index].steps {
                    simpler.links[index].steps = steps;
                    prop_assert!(!fails(&simpler), "{} shortens to {}", chain, simpler);
                }
                simpler.links.remove(index);
                prop_assert!(!fails(&simpler), "{} needs no link {}", chain, index);
            }
        }
    }
}

#[test]
fn threads_change_neither_what_a_search_finds_nor_when() {
    let found = |threads| {
        let mut options = AttackOptions::default();
        options.budget = Some(20_000);
        let gauntlet = GAUNTLET.clone().with_threads(threads).unwrap();
        let attack = gauntlet.attack(&setup("radam"), &pool("mild"), &options).unwrap();
        assert_eq!(attack.scope.chains, 20_000);
        to_json(&attack)
    };
    assert_eq!(found(1), found(3));
}
