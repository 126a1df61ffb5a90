use optgauntlet::{Landscape, Suite, Test, gradient_error};

use crate::support::*;

#[test]
fn shapes_match_the_values_measured_from_the_authors_code() {
    let table = read_data("shapes.csv");
    assert_eq!(table.lines().count(), 1 + 52 * 4 * 14);
    for row in table.lines().skip(1) {
        let cells: Vec<&str> = row.split(',').collect();
        let [x, loss, gradient] = [2, 3, 4].map(|column| cells[column].parse::<f64>().unwrap());
        let found = test(&format!("{}:scale={}", cells[0], cells[1])).at(&[x]).unwrap();
        for (found, expected) in [(found.0, loss), (found.1[0], gradient)] {
            assert!((found - expected).abs() <= 1e-6 * expected.abs().max(1.0), "{row}: {found}");
        }
    }
}

/// Points spread over and around the unit cube, on no kink.
fn points(dims: usize) -> impl Iterator<Item = Vec<f64>> {
    let coordinate = |index: usize| (index as f64 * 0.618_033_988_7 + 0.013).fract() * 1.3 - 0.15;
    (0..7).map(move |point| (0..dims).map(|axis| coordinate(point * dims + axis)).collect())
}

#[test]
fn gradients_agree_with_finite_differences_unless_there_is_curl() {
    let norms = ["1.5", "2", "7", "inf"]
        .map(|p| test(&format!("cliff+quad_bowl+exponential:norm={p},rotate,mirror")));
    for test in PAPER.tests().into_iter().chain(norms).chain([test("three_slopes:mirror")]) {
        let worst = points(test.dims()).map(|x| gradient_error(&test, &x)).fold(0.0, f64::max);
        let curled = test.name().contains("curl");
        assert!(if curled { worst > 0.1 } else { worst < 1e-5 }, "{test}: {worst}");
    }
}

#[test]
fn the_gradient_checker_catches_a_wrong_gradient() {
    let wrong = (|x: &[f64]| x[0] * x[0], |x: &[f64], g: &mut [f64]| g[0] = x[0]);
    assert_near(gradient_error(&wrong, &[0.5]), 0.5, 1e-8);
    assert_eq!(gradient_error(&wrong, &[f64::NAN]), f64::INFINITY);
}

#[test]
fn value_and_slope_are_continuous_at_junctions() {
    let shapes = PAPER.tests().into_iter().filter(|test| test.dims() == 1 && !test.is_random());
    for test in shapes {
        let pieces = test.name().split('-').count();
        for junction in (1..pieces).map(|index| index as f64 / pieces as f64) {
            let [left, right] = [-1e-10, 1e-10].map(|side| test.at(&[junction + side]).unwrap());
            let tolerance = 1e-6 * left.1[0].abs().max(1.0);
            assert_near(left.0, right.0, tolerance);
            assert_near(left.1[0], right.1[0], tolerance);
        }
    }
}

#[test]
fn the_gradient_on_a_kink_is_zero() {
    for name in ["abs", "laplace_bowl", "abs:scale=steep"] {
        assert_eq!(test(name).at(&[0.5]).unwrap().1, [0.0], "{name}");
    }
}

#[test]
fn dimensions_are_lifted_and_combined_by_the_norm() {
    let loss = |name: &str| test(name).loss(&[1.0, 1.0]);
    assert_near(loss("line@2:scale=steep+flat"), 190.0 + 1.9, 1e-12);
    assert_near(loss("line@2:scale=steep+flat,norm=2"), f64::hypot(190.0, 1.9), 1e-12);
    assert_near(loss("line@2:scale=steep+flat,norm=inf"), 190.0, 1e-12);
}

#[test]
fn a_deep_shape_keeps_its_slopes_beside_another_dimension() {
    let shapes = ["quad_bowl", "line", "abs", "quad_convex", "exponential", "gauss_convex"];
    let deep = shapes.map(|shape| (shape, -1e6, 1.0)).into_iter().chain([
        // These are shallow on [0, 1], and deep at a minimum or an asymptote outside it.
        ("quad_convex", -362.0, 1.2),
        ("exponential", -1_382.5, 3.0),
        ("quad_convex", 5e4, -0.2),
        ("gauss_convex", 1e5, -0.3),
        // These are deep at the paper's own scales.
        ("gauss_nonconvex-gauss_convex-gauss_bowl", -1.0, 1.0),
        ("gauss_nonconvex-relu", -0.1, 1.0),
    ]);
    for (shape, scale, end) in deep {
        let alone = test(&format!("{shape}:scale={scale}"));
        let paired = test(&format!("{shape}+line:scale={scale}+-1"));
        assert_ne!(paired.identity(), paired.name());
        for x in (0..=100).map(|step| end * f64::from(step) / 100.0) {
            let slope = alone.at(&[x]).unwrap().1[0];
            assert_eq!(paired.at(&[x, 0.0]).unwrap().1, [slope, -1.0], "{paired} at {x}");
        }
    }
    for norm in ["1", "2", "inf"] {
        let bowl = test(&format!("quad_bowl@2:scale=-1e6+-1,norm={norm}"));
        assert!([0.49, 0.51].iter().all(|&x| bowl.loss(&[x, 0.0]) > bowl.loss(&[0.5, 0.0])));
    }
    let overflow = Test::named("line@2:scale=-1e308").unwrap_err();
    assert!(overflow.to_string().contains("use a smaller scale"), "{overflow}");
}

#[test]
fn the_built_in_suites_keep_the_lifts_of_the_paper() {
    for test in [PAPER.tests(), Suite::load("extras").unwrap().tests()].concat() {
        assert!(!test.name().contains(['+', '@']) || test.identity() == test.name(), "{test}");
    }
}

#[test]
fn curl_turns_the_gradient_by_its_angle_and_keeps_its_length() {
    for (option, degrees) in [("curl", 30.0_f64), ("curl=80", 80.0)] {
        let gradient = |name: &str| test(name).at(&[0.1; 10]).unwrap().1;
        let (plain, turned) =
            (gradient("quad_bowl@10"), gradient(&format!("quad_bowl@10:{option}")));
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        assert_near(dot(&turned, &turned), dot(&plain, &plain), 1e-12);
        assert_near(dot(&plain, &turned) / dot(&plain, &plain), degrees.to_radians().cos(), 1e-12);
    }
}

#[test]
fn a_mirror_reflects_through_the_start() {
    let plain = test("three_slopes");
    assert_near(plain.at(&[3.3]).unwrap().0, 0.0, 1e-12);
    assert_near(plain.at(&[-1.0]).unwrap().1[0], -25.0, 1e-12);
    let (left, right) = (plain.at(&[1.5]).unwrap(), plain.mirrored().at(&[5.1]).unwrap());
    assert_near(left.0, right.0, 1e-12);
    assert_near(left.1[0], -right.1[0], 1e-12);
}

#[test]
fn a_test_written_as_code_is_scored_like_its_built_in_twin() {
    let bowl = (|x: &[f64]| x[0] * x[0] - x[0], |x: &[f64], g: &mut [f64]| g[0] = 2.0 * x[0] - 1.0);
    let tests = [Test::custom("my_bowl", &[0.0], bowl).unwrap(), test("quad_bowl")];
    let scores = GAUNTLET.score(&setup("adam"), &tests).unwrap();
    assert_near(scores[0].median_score.unwrap(), scores[1].median_score.unwrap(), 1e-12);
}
