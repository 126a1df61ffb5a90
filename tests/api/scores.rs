use optgauntlet::Colour;

use crate::support::*;

#[test]
fn references_have_their_known_values() {
    let references =
        GAUNTLET.references(&["quad_bowl", "line", "exponential:scale=flat"].map(test)).unwrap();
    for (reference, expected) in references.iter().zip([0.25, 1000.0, 0.014_467_894_8]) {
        assert_near(reference.progress, expected, 1e-10);
    }
    assert_eq!(references[1].lr, 10.0);
}

#[test]
fn a_test_on_which_sgd_cannot_move_is_listed_without_a_colour() {
    let score = &GAUNTLET.score(&setup("adam"), &[test("bend")]).unwrap()[0];
    assert_eq!((score.colour, score.median_score), (None, None));
}

#[test]
fn runs_stop_when_the_loss_rises_or_falls_too_far() {
    let run = |name| GAUNTLET.run(&setup("sgd:lr=10"), &test(name), 0).unwrap();
    let (risen, fallen) = (run("quad_bowl"), run("quad_bowl:scale=saddle"));
    assert_eq!((risen.progress, fallen.progress), (f64::NEG_INFINITY, 1e10));
    assert!(risen.trajectory.len() < 10 && fallen.trajectory.len() < 10);
    assert_eq!(
        GAUNTLET.score(&setup("sgd:lr=10"), &[test("quad_bowl")]).unwrap()[0].colour,
        Some(Colour::Red)
    );
}

#[test]
fn a_run_in_lanes_has_the_bits_of_the_same_run_alone() {
    let gauntlet = gauntlet_with(|settings| settings.runs = 1);
    let tests: Vec<_> = PAPER.tests().into_iter().step_by(23).collect();
    for name in BUILT_IN.iter() {
        let setup = setup(name);
        for score in gauntlet.score(&setup, &tests).unwrap() {
            let alone = gauntlet.run(&setup, &score.test, 0).unwrap().score;
            assert_eq!(alone, score.median_score, "{} on {}", name, score.test);
        }
    }
    for (test, reference) in tests.iter().zip(gauntlet.references(&tests).unwrap()) {
        let tuned = setup("sgd").with_value("lr", reference.lr).unwrap();
        assert_eq!(gauntlet.run(&tuned, test, 0).unwrap().progress, reference.progress, "{test}");
    }
}

#[test]
fn the_origin_matters_only_to_rules_that_read_the_position() {
    let score = |optimizer: &str, origin: f64| {
        let run = gauntlet_with(|settings| settings.origin = origin).run(
            &setup(optimizer),
            &test("quad_bowl"),
            0,
        );
        run.unwrap().score.unwrap()
    };
    assert_near(score("adam", 1e3), score("adam", 0.0), 1e-9);
    assert!(score("adamw", 1e3) < 0.0 && score("adamw", 0.0) > 0.0);
}
