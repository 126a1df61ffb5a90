use statrs::distribution::{Cauchy, ContinuousCDF, Normal};

use crate::support::*;

/// The gradients that an optimizer meets, read from the moves of SGD.
fn gradients(name: &str, steps: usize, rate: f64) -> Vec<Vec<f64>> {
    let sgd = setup(&format!("sgd:lr={rate}"));
    let run = gauntlet_with(|settings| (settings.steps, settings.runs) = (steps, 1))
        .run(&sgd, &test(name), 0)
        .unwrap();
    let moves = run
        .trajectory
        .windows(2)
        .map(|pair| pair[0].x.iter().zip(&pair[1].x).map(|(a, b)| (a - b) / rate).collect());
    moves.collect()
}

/// Kolmogorov and Smirnov's test at the 0.1% level.
#[track_caller]
fn assert_distributed(samples: impl Iterator<Item = f64>, law: impl ContinuousCDF<f64, f64>) {
    let mut samples: Vec<f64> = samples.collect();
    samples.sort_by(f64::total_cmp);
    let count = samples.len() as f64;
    let gaps = samples
        .iter()
        .enumerate()
        .map(|(rank, &x)| (law.cdf(x) - (rank as f64 + 0.5) / count).abs());
    assert!(gaps.fold(0.0, f64::max) < 1.95 / count.sqrt());
}

fn slopes(noise: &str) -> impl Iterator<Item = f64> + use<> {
    gradients(&format!("line:noise={noise}"), 20_000, 1e-3).into_iter().map(|gradient| gradient[0])
}

#[test]
fn each_noise_has_its_stated_distribution() {
    for (level, sigma) in [("low", 0.01), ("normal", 0.1), ("high", 10.0), ("0.3", 0.3)] {
        assert_distributed(
            slopes(&format!("gauss_add_{level}")),
            Normal::new(-1.0, sigma).unwrap(),
        );
    }
    for (level, sigma) in [("low", 0.1), ("normal", 1.0)] {
        let logs = slopes(&format!("gauss_mul_{level}")).map(|slope| (-slope).ln());
        assert_distributed(logs, Normal::new(0.0, sigma).unwrap());
    }
    assert_distributed(slopes("cauchy_add_normal"), Cauchy::new(-1.0, 1.0).unwrap());
    for (level, share) in [("low", 0.1), ("high", 0.9)] {
        let masked = slopes(&format!("maskout_{level}")).filter(|&slope| slope == 0.0).count();
        assert_near(masked as f64 / 20_000.0, share, 0.008);
    }
}

#[test]
fn high_multiplicative_noise_has_sigma_ten() {
    let (sgd, test) = (setup("sgd:lr=1e-30"), test("line:noise=gauss_mul_high"));
    let gauntlet = gauntlet_with(|settings| settings.steps = 1);
    let logs = (0..3_000)
        .map(|run| (gauntlet.run(&sgd, &test, run).unwrap().trajectory[1].x[0] * 1e30).ln());
    assert_distributed(logs, Normal::new(0.0, 10.0).unwrap());
}

#[test]
fn coordinates_have_independent_noise() {
    let draws = gradients("line@2:scale=0,noise=gauss_add_1", 20_000, 1e-3);
    assert_near(draws.iter().map(|draw| draw[0] * draw[1]).sum::<f64>() / 20_000.0, 0.0, 0.025);
}

#[test]
fn scale_drift_redraws_a_factor_every_ten_steps() {
    let slopes = gradients("line:drift=scale", 20_000, 1e-3);
    slopes.chunks(10).for_each(|epoch| assert_near(epoch[0][0], epoch[9][0], 1e-9));
    assert_distributed(
        slopes.iter().step_by(10).skip(1).map(|slope| (-slope[0]).ln()),
        Normal::new(0.0, 0.1).unwrap(),
    );
}

#[test]
fn noise_drift_redraws_sigma_every_ten_steps() {
    let [steady, drifting] = ["", ",drift=noise"]
        .map(|drift| gradients(&format!("line:scale=0,noise=gauss_add_1{drift}"), 20_000, 1e-3));
    let logs = drifting.iter().zip(&steady).step_by(10).skip(1).map(|(a, b)| (a[0] / b[0]).ln());
    assert_distributed(logs, Normal::new(0.0, 0.5).unwrap());
}

#[test]
fn offset_drift_is_a_random_walk_on_which_standing_still_scores_zero() {
    let gauntlet = gauntlet_with(|settings| (settings.steps, settings.runs) = (20_000, 1));
    let run = gauntlet.run(&setup("sgd:lr=0"), &test("line:drift=offset"), 0).unwrap();
    let offsets: Vec<f64> =
        run.trajectory.iter().skip(1).step_by(10).map(|moment| moment.loss).collect();
    assert_distributed(
        offsets.windows(2).map(|pair| pair[1] - pair[0]),
        Normal::new(0.0, 0.1).unwrap(),
    );
    assert_eq!(run.progress, 0.0);
}

#[test]
fn every_optimizer_meets_the_same_noise() {
    let [slow, fast] = [1e-3, 1.0].map(|rate| gradients("line:noise=cauchy_add_normal", 50, rate));
    slow.iter().zip(fast).for_each(|(slow, fast)| assert_near(slow[0], fast[0], 1e-9));
}
