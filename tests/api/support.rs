use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use optgauntlet::{
    Attack, AttackOptions, Chain, Failure, Gauntlet, Link, Pool, Registry, Settings, Setup, Suite,
    Test,
};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

/// Shared, so that each reference is computed once.
pub static GAUNTLET: LazyLock<Gauntlet> = LazyLock::new(Gauntlet::default);
pub static PAPER: LazyLock<Suite> = LazyLock::new(|| Suite::load("paper").unwrap());

pub fn setup(name: &str) -> Setup {
    Registry::default().setup(name).unwrap()
}

pub fn test(name: &str) -> Test {
    Test::named(name).unwrap()
}

pub fn gauntlet_with(change: impl FnOnce(&mut Settings)) -> Gauntlet {
    let mut settings = Settings::default();
    change(&mut settings);
    GAUNTLET.with_settings(settings).unwrap()
}

pub fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

pub fn read_data(name: &str) -> String {
    std::fs::read_to_string(data(name)).unwrap()
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        found == expected || (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

pub fn command() -> assert_cmd::Command {
    assert_cmd::Command::new(env!("CARGO_BIN_EXE_optgauntlet"))
}

/// The JSON of a command that must succeed.
#[track_caller]
pub fn json(arguments: &[&str]) -> Value {
    serde_json::from_slice(
        &command().args(arguments).arg("--json").assert().success().get_output().stdout,
    )
    .unwrap()
}

/// The message of a command that must refuse its input.
#[track_caller]
pub fn refusal(arguments: &[&str]) -> String {
    let output = command().args(arguments).assert().code(2).stdout("").get_output().clone();
    String::from_utf8(output.stderr).unwrap()
}

/// The names of the built-in optimizers.
pub static BUILT_IN: LazyLock<Vec<String>> = LazyLock::new(|| {
    serde_json::from_value(json(&["list", "optimizers"])["optimizers"].take()).unwrap()
});

pub fn pool(name: &str) -> Pool {
    GAUNTLET.pool(name, &PAPER).unwrap()
}

pub fn attack(name: &str, pool_name: &str, change: impl FnOnce(&mut AttackOptions)) -> Attack {
    let mut options = AttackOptions::default();
    change(&mut options);
    GAUNTLET.attack(&setup(name), &pool(pool_name), &options).unwrap()
}

/// A relay or a loop whose streams are its links' positions.
pub fn chain(failure: Failure, links: &[(&str, usize)]) -> Chain {
    let link = |(&(name, steps), stream)| Link::new(test(name), steps, stream);
    Chain::new(failure, links.iter().zip(0..).map(link).collect())
}

pub fn text_of(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Whether a replay shows `failure` with no less harm than a `score` does.
pub fn fails_as_badly(failure: Failure, replay: &optgauntlet::Replay, score: Option<f64>) -> bool {
    replay.is_counterexample()
        && match failure {
            Failure::Nonfinite => true,
            Failure::Spike | Failure::Resonance => Some(replay.score) >= score,
            _ => Some(replay.score) <= score,
        }
}
