use optgauntlet::schedule::{self, Schedule};
use optgauntlet::stop::{self, Iterate, Reason};
use optgauntlet::{Landscape, minimize};
use proptest::prelude::*;

use crate::support::*;

struct Bowl(Vec<f64>);

impl Landscape for Bowl {
    fn loss(&self, x: &[f64]) -> f64 {
        x.iter().zip(&self.0).map(|(x, v)| (x - v) * (x - v) / 2.0).sum()
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) {
        (0..x.len()).for_each(|axis| gradient[axis] = x[axis] - self.0[axis]);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn descent_finds_the_minimum_from_any_start(pairs in prop::collection::vec((-1e6..1e6, -1e6..1e6), 1..80)) {
        let (start, target): (Vec<f64>, Vec<f64>) = pairs.into_iter().unzip();
        let (rate, until) = (schedule::fixed(0.7), stop::when_moves_within(1e-8));
        let minimum = minimize(Bowl(target.clone()), &start, &setup("sgd"), rate, until).unwrap();
        prop_assert_eq!(minimum.reason, Reason::Converged);
        prop_assert!(minimum.x.iter().zip(target).all(|(x, v)| (x - v).abs() < 1e-6));
    }
}

#[test]
fn it_takes_more_parameters_than_a_test_may_have() {
    for (optimizer, dims) in [("sgd", 1_001), ("cg", 1_001), ("sgd", 1_000_000), ("cg", 1_000_000)]
    {
        let target: Vec<f64> = (0..dims).map(|axis| (axis % 7) as f64).collect();
        let (bowl, rate, until) =
            (Bowl(target.clone()), schedule::fixed(1.0), stop::after_steps(4));
        let minimum = minimize(bowl, &vec![-1.0; dims], &setup(optimizer), rate, until).unwrap();
        assert!(minimum.x.iter().zip(target).all(|(x, v)| (x - v).abs() < 1e-6), "{optimizer}");
    }
}

#[test]
fn each_of_a_million_parameters_of_adam_moves_as_it_would_alone() {
    let run = |dims: usize| {
        let (bowl, until) = (Bowl(vec![3.0; dims]), stop::after_steps(5));
        minimize(bowl, &vec![0.0; dims], &setup("adam"), schedule::fixed(0.1), until).unwrap().x
    };
    let alone = run(1)[0];
    assert_near(alone, 0.5, 0.01);
    assert!(run(1_000_000) == vec![alone; 1_000_000]);
}

#[test]
fn a_bad_start_is_refused_by_its_index() {
    let mut start = vec![0.0; 2_000];
    start[1_500] = f64::NAN;
    let (bowl, rate) = (Bowl(vec![0.0; 2_000]), schedule::fixed(0.1));
    let error = minimize(bowl, &start, &setup("sgd"), rate, stop::after_steps(1)).unwrap_err();
    assert!(error.to_string().ends_with("has NaN at index 1500"), "{error}");
}

#[test]
fn it_takes_exactly_the_steps_asked_for_at_the_scheduled_rates() {
    for (steps, expected) in [(0, 0.0), (1, 1.0), (3, 1.75)] {
        let halving = schedule::exponential(1.0, 0.5);
        let minimum =
            minimize(test("line"), &[0.0], &setup("sgd"), halving, stop::after_steps(steps))
                .unwrap();
        assert_eq!(
            (minimum.x, minimum.steps, minimum.reason),
            (vec![expected], steps, Reason::Steps)
        );
    }
}

#[test]
fn schedules_and_stop_rules_may_keep_state() {
    let (mut rate, mut checks) = (0.0, 0);
    let rising = |_| {
        rate += 1.0;
        rate
    };
    let fourth_check = |_: &Iterate| {
        checks += 1;
        (checks == 4).then(|| Reason::Other("enough".to_owned()))
    };
    let minimum = minimize(test("line"), &[0.0], &setup("sgd"), rising, fourth_check).unwrap();
    assert_eq!((minimum.x, minimum.reason), (vec![6.0], Reason::Other("enough".to_owned())));
}

#[test]
fn it_says_when_numbers_turn_non_finite_and_refuses_a_bad_rate() {
    let run = |rate| {
        minimize(
            Bowl(vec![1.0]),
            &[0.0],
            &setup("sgd"),
            schedule::fixed(rate),
            stop::after_steps(9_999),
        )
    };
    let diverged = run(3.0).unwrap();
    assert_eq!(diverged.reason, Reason::NonFinite);
    assert!(diverged.steps > 1_000);
    assert!(run(f64::NAN).is_err());
}

#[test]
fn the_decays_have_their_closed_forms() {
    assert_eq!(schedule::inverse_time(1.0, 0.5).rate(2), 0.5);
    assert_eq!(schedule::inverse_sqrt(1.0).rate(3), 0.5);
    assert_eq!(schedule::staircase(1.0, 0.5, 10).rate(29), 0.25);
    assert_eq!([5, 99].map(|t| schedule::linear(1.0, 0.5, 10).rate(t)), [0.75, 0.5]);
    assert_near(schedule::cosine(1.0, 0.0, 9).rate(3), 0.75, 1e-15);
}
