use optgauntlet::{MarginOptions, Stress, to_json};

use crate::support::*;

#[test]
fn the_stored_margins_of_adamw_are_those_that_it_gets() {
    let options = MarginOptions::default();
    let measured = GAUNTLET.margins_alone(&setup("adamw"), &options).unwrap();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/margins/stored.json");
    if std::env::var_os("OPTGAUNTLET_UPDATE").is_some() {
        std::fs::write(path, format!("{}\n", to_json(&measured))).unwrap();
    }
    let stored: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(stored == to_json(&measured), "run OPTGAUNTLET_UPDATE=1 cargo test yardstick");

    let [spike, quiet, adversary] = [Stress::Spike, Stress::Quiet, Stress::Adversary]
        .map(|stress| measured.margins[&stress].dose);
    assert!(3.0 * adversary < spike.min(quiet), "{adversary} against {spike} and {quiet}");
}

#[test]
fn another_seed_gets_a_yardstick_of_its_own() {
    let line = ["margins", "adamw", "--stress=quiet", "--no-repairs", "--seed=1"];
    let printed = json(&line);
    assert_eq!(printed["optimizers"][0]["margins"], printed["against"]["margins"]);
}
