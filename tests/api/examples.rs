use optgauntlet::{Colour, ColourCounts, Landscape, Suite, gradient_error};

use crate::support::*;

#[test]
fn td_learning_has_curl_and_is_scored_by_distance_to_the_true_values() {
    let td = test("td_learning");
    let field = |x: [f64; 2]| td.at(&x).unwrap().1;
    let origin = field([0.0; 2]);
    let curl = (field([1.0, 0.0])[1] - origin[1]) - (field([0.0, 1.0])[0] - origin[0]);
    assert!(curl.abs() > 0.1);

    let bellman =
        |[a, b]: [f64; 2], _| [0.9 * (0.1 * a + 0.9 * b), 1.0 + 0.9 * (0.2 * a + 0.8 * b)];
    let values = (0..500).fold([0.0; 2], bellman);
    assert_near(td.loss(&values), 0.0, 1e-12);
    assert_near(td.loss(&[values[0] + 3.0, values[1] - 4.0]), 5.0, 1e-12);
    field(values).into_iter().for_each(|slope| assert_near(slope, 0.0, 1e-12));
}

#[test]
fn the_auto_encoder_has_the_gradient_of_its_loss() {
    for point in [[0.5, 0.5], [-3.0, 2.0], [7.0, -1.0]] {
        assert!(gradient_error(&test("autoencoder"), &point) < 1e-6);
    }
}

#[test]
fn the_examples_samples_average_to_their_fields() {
    const STEPS: usize = 40_000;
    const RATE: f64 = 1e-9;
    let gauntlet = gauntlet_with(|settings| (settings.steps, settings.runs) = (STEPS, 1));
    for example in ["td_learning", "autoencoder"].map(test) {
        let run = gauntlet.run(&setup(&format!("sgd:lr={RATE}")), &example, 0).unwrap();
        for (axis, slope) in example.at(example.start()).unwrap().1.into_iter().enumerate() {
            let moved = example.start()[axis] - run.trajectory[STEPS].x[axis];
            assert_near(moved / RATE / STEPS as f64, slope, 0.02);
        }
    }
}

#[test]
fn quick_is_a_fair_sample_of_the_papers_tests() {
    let (quick, paper) = (Suite::load("quick").unwrap().tests(), PAPER.tests());
    assert!((180..220).contains(&quick.len()) && quick.iter().all(|test| paper.contains(test)));
    let [few, all] = [quick, paper].map(|tests| -> ColourCounts {
        let scores = GAUNTLET.score(&setup("momentum:lr=0.1"), &tests).unwrap();
        scores.iter().filter_map(|score| score.colour).collect()
    });
    for colour in Colour::ALL {
        let share = |counts: ColourCounts| counts.of(colour) as f64 / counts.total() as f64;
        assert_near(share(few), share(all), 0.07);
    }
}
