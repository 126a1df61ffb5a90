use optgauntlet::attractor::{Method, Rarity};
use optgauntlet::{AttackOptions, Real, Registry, Rule, State, Step, Strategy, Value};

use crate::support::*;

/// Momentum that never decays. On lines, a probe's progress is linear in the net number of steps
/// that the primers took against it, and it diverges once they are over `tolerates`.
struct Hoarder;

impl Rule<1, 1> for Hoarder {
    const NAME: &'static str = "hoarder";
    const SUMMARY: &'static str = "Adds a share of all earlier gradients";
    const VALUES: [Value; 1] = [Value::non_negative("tolerates", 400.5)];
    const STATE: [State; 1] = [State::memory("sum")];

    fn step<T: Real>([tolerates]: [T; 1], [sum]: &mut [T; 1], step: Step<T>) -> T {
        let push = *sum * T::from(2.0) / (tolerates - T::from(49.5));
        *sum = *sum + step.gradient;
        -(step.gradient + push)
    }
}

/// The chance that one to five primers, of up to 100 steps either way, net over `tolerates`.
fn exact_chance(tolerates: usize) -> f64 {
    let (mut chances, mut all) = (vec![0.0; 1_001], 0.0);
    chances[500] = 1.0;
    for _ in 1..=5 {
        let near = |net: usize| net.saturating_sub(100)..=(net + 100).min(1_000);
        let from =
            |net| near(net).filter(|&from| from != net).map(|from| chances[from]).sum::<f64>();
        chances = (0..=1_000).map(|net| from(net) / 200.0).collect();
        all += chances[501 + tolerates..].iter().sum::<f64>() / 5.0;
    }
    all
}

fn options(strategy: Strategy, budget: usize) -> AttackOptions {
    let mut options = AttackOptions::default();
    (options.strategy, options.budget) = (strategy, Some(budget));
    options
}

fn hoarder(tolerates: usize, seed: u64, options: &AttackOptions) -> Rarity {
    let mut registry = Registry::default();
    registry.add(Hoarder);
    let setup = registry.setup(&format!("hoarder:tolerates={tolerates}.5")).unwrap();
    let lines = GAUNTLET.pool_of("lines", &[test("line")]).unwrap();
    gauntlet_with(|settings| settings.seed = seed).rarity(&setup, &lines, options).unwrap()
}

#[test]
fn a_chance_of_one_in_ten_million_is_found_from_fifty_thousand_relays() {
    let (exact, found) = (exact_chance(474), hoarder(474, 0, &options(Strategy::Guided, 50_000)));
    assert!((5e-8..2e-7).contains(&exact), "{exact}");
    assert!(found.chains_tried <= 50_000);
    assert_near(found.probability.unwrap() / exact, 1.0, 0.15);
    assert!(found.interval.unwrap().high < 1.5 * found.interval.unwrap().low);
}

#[test]
fn intervals_cover_the_exact_chance_about_as_often_as_they_say() {
    let (exact, options) = (exact_chance(420), options(Strategy::Guided, 4_000));
    let found: Vec<Rarity> = (0..100).map(|seed| hoarder(420, seed, &options)).collect();
    let covering = found.iter().filter(|found| found.interval.unwrap().contains(exact)).count();
    assert!((89..100).contains(&covering), "{covering}");
    let mean = found.iter().map(|found| found.probability.unwrap()).sum::<f64>() / 100.0;
    assert_near(mean / exact, 1.0, 0.04);
}

#[test]
fn a_tenth_of_the_work_of_brute_force_agrees_with_it_and_is_no_less_sharp() {
    let (adam, mild) = (setup("adam"), pool("mild"));
    let [brute, steered] = [options(Strategy::Random, 300_000), options(Strategy::Guided, 30_000)]
        .map(|options| GAUNTLET.rarity(&adam, &mild, &options).unwrap());
    assert_eq!(brute.method, Some(Method::Counting));
    let [counted, weighed] = [&brute, &steered].map(|found| found.interval.unwrap());
    assert!(counted.contains(steered.probability.unwrap()), "{counted:?} {weighed:?}");
    assert!(weighed.high - weighed.low < counted.high - counted.low, "{counted:?} {weighed:?}");
}

#[test]
fn common_failures_are_counted_and_none_gives_the_exact_bound() {
    let common = hoarder(100, 0, &options(Strategy::Guided, 5_000));
    assert_eq!(common.method, Some(Method::Counting));
    assert!(common.interval.unwrap().contains(exact_chance(100)));

    let none = hoarder(500, 0, &options(Strategy::Guided, 5_000));
    assert_eq!((none.method, none.probability), (Some(Method::Bound), Some(0.0)));
    let bound = 1.0 - 0.025_f64.powf(1.0 / none.uniform.unwrap().trials as f64);
    assert_near(none.interval.unwrap().high / bound, 1.0, 1e-5);
}

#[test]
fn the_command_keeps_to_any_budget_and_refuses_loops() {
    for budget in [1, 700, 3_000] {
        let found = json(&["rarity", "adam", "--budget", &budget.to_string()]);
        assert!((1..=budget).contains(&found["chains_tried"].as_u64().unwrap()));
    }
    assert!(json(&["rarity", "sgd:lr=10", "--tests", "quad_bowl"])["probability"].is_null());
    assert!(refusal(&["rarity", "adam", "--find", "resonance"]).contains("needs a loop"));
}
