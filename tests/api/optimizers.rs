use optgauntlet::Oracle;

use crate::support::*;

struct Unused;

impl Oracle for Unused {
    fn evaluate(&mut self, _: usize, _: &[f64], _: &mut [f64]) -> f64 {
        unreachable!("rules need only the gradient that they are given")
    }
}

#[test]
fn rules_follow_the_trajectories_of_real_torch() {
    let fixtures: serde_json::Value = serde_json::from_str(&read_data("torch.json")).unwrap();
    let cases = fixtures["cases"].as_array().unwrap();
    assert!(cases.len() >= 30);
    for case in cases {
        let name = case["optimizer"].as_str().unwrap();
        let trajectory: Vec<[f64; 2]> = serde_json::from_value(case["trajectory"].clone()).unwrap();
        let (mut batch, mut x) = (setup(name).batch(2, 1).unwrap(), [0.0; 2]);
        for (step, expected) in trajectory[1..].iter().enumerate() {
            let gradient = [
                2.0 * (x[0] - 0.5) + 0.3 * ((step * 7 % 5) as f64 - 2.0),
                0.2 * (x[1] + 1.0) + 0.05 * ((step * 3 % 7) as f64 - 3.0),
            ];
            batch.step(&mut x, &gradient, &mut Unused).unwrap();
            let mut scored = x;
            batch.scored_point(0, &mut scored).unwrap();
            let gap = (scored[0] - expected[0]).abs().max((scored[1] - expected[1]).abs());
            assert!(gap < 1e-9, "{name} is {gap} off at step {step}");
        }
    }
}

fn positions(optimizer: &str, name: &str, steps: usize) -> Vec<f64> {
    let run = GAUNTLET.run(&setup(optimizer), &test(name), 0).unwrap();
    run.trajectory.iter().skip(1).take(steps).map(|moment| moment.x[0]).collect()
}

#[test]
fn rules_that_torch_lacks_take_the_steps_worked_out_by_hand() {
    let idbd_second_rate = 0.1 * (0.5_f64 * 0.1).exp();
    for (optimizer, name, expected) in [
        ("annealed:lr=1,decay=1", "line", vec![1.0, 1.5, 1.5 + 1.0 / 3.0]),
        ("lion:lr=0.1", "line:scale=steep", vec![0.1, 0.2, 0.3]),
        ("lion:lr=0.1,weight_decay=2", "line", vec![0.1, 0.18]),
        ("rmsprop:lr=1,max_lr=0.5", "line", vec![0.5, 1.0]),
        ("idbd:lr=0.1,meta_lr=0.5", "line", vec![0.1, 0.1 + idbd_second_rate]),
    ] {
        let found = positions(optimizer, name, expected.len());
        found
            .into_iter()
            .zip(expected)
            .for_each(|(found, expected)| assert_near(found, expected, 1e-12));
    }
}

#[test]
fn conjugate_gradients_solve_a_quadratic_in_about_as_many_steps_as_it_has_curvatures() {
    let run = GAUNTLET
        .run(&setup("cg:c2=0.001"), &test("quad_bowl@3:scale=normal+steep+-30"), 0)
        .unwrap();
    run.trajectory[4].x.iter().for_each(|&x| assert_near(x, 0.5, 1e-4));
}

#[test]
fn a_line_search_sees_a_loss_that_goes_with_the_noisy_gradient() {
    let noisy = "quad_bowl:noise=gauss_add_normal";
    // On this bowl SGD at rate 1/2 jumps straight to the minimum of each step's sample.
    for (searched, jumped) in
        positions("cg:c2=1e-6", noisy, 20).into_iter().zip(positions("sgd:lr=0.5", noisy, 20))
    {
        assert_near(searched, jumped, 1e-6);
    }
}

#[test]
fn every_optimizer_descends_and_takes_the_three_stages() {
    assert_eq!(BUILT_IN.len(), 18);
    for name in BUILT_IN.iter() {
        let path =
            |values: &str| positions(&format!("{name}:{values}"), "exponential:scale=steep", 20);
        let plain = path("");
        assert!(plain[19] > 0.0, "{name}");
        assert_near(path("warmup=4")[0], plain[0] / 4.0, 1e-15);
        assert_ne!(path("weight_decay=50"), plain, "{name}");
        assert!(path("clip=1e-3") != plain || ["rprop", "lion"].contains(&&name[..]), "{name}");
    }
}

#[test]
fn rprop_takes_the_names_of_torch_too() {
    assert_eq!(
        setup("rprop:eta1=0.4,eta2=1.5,step_size1=0.001,step_size2=2").name(),
        setup("rprop:eta_minus=0.4,eta_plus=1.5,min_step=0.001,max_step=2").name()
    );
}
