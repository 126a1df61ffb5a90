//! The adversary on the pool `networks`.

use optgauntlet::{AttackOptions, Counterexample, Failure, Network, Pool, Standing};
use serde_json::{Value, json};

use crate::support::*;

fn finding<'a>(attack: &'a Value, failure: &str) -> &'a Value {
    let mut findings = attack["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["counterexample"]["failure"] == failure).unwrap()
}

fn mends(finding: &Value, change: &str) -> bool {
    let mut repairs = finding["repairs"].as_array().unwrap().iter();
    repairs.find(|repair| repair["change"] == change).unwrap()["mends"] == true
}

#[test]
fn adam_spikes_after_tiny_gradients_and_a_shorter_memory_mends_it() {
    let attack = json(&["attack", "adam", "--pool=networks", "--find=spike"]);
    let spike = finding(&attack, "spike");
    assert_eq!(spike["carriers"][0], "second moment");
    assert!(spike["explanation"].as_str().unwrap().contains("times too long"));
    assert_eq!(spike["losses"]["did_harm"], false, "{spike:#}");
    assert!(mends(spike, "beta2=0.95") && !mends(spike, "clip=1"), "{spike:#}");
}

#[test]
fn one_huge_gradient_makes_momentum_diverge_and_clipping_mends_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shock.json");
    let file = text_of(&path);
    let attack =
        json(&["attack", "momentum", "--pool=networks", "--find=divergence", "--out", file]);
    let shock = finding(&attack, "divergence");
    assert!(mends(shock, "clip=1"), "{shock:#}");
    assert_eq!(shock["counterexample"]["links"][0]["steps"], 1);

    let loss = |name: &str| shock["losses"][name].as_f64().unwrap_or(f64::INFINITY);
    assert!(loss("chain") > loss("untrained") && loss("untrained") > loss("control"));
    assert_eq!(shock["losses"]["did_harm"], true);

    let replay = json(&["replay", file]);
    assert!(replay["failed"] == true && replay["same_as_recorded"] == true);
    let clipped = json(&["replay", file, "--optimizer=momentum:clip=1"]);
    assert_eq!(clipped["failed"], false);
    let rate = shock["counterexample"]["facts"]["lr"].as_str().unwrap();
    assert!(clipped["optimizer"].as_str().unwrap().contains(&format!("lr={rate}")));
}

#[test]
fn sgd_has_no_state_to_blame() {
    let pool = Pool::of_networks(&[Network::named("classifier").unwrap()]).unwrap();
    for (seed, failure) in [Failure::Divergence, Failure::Spike, Failure::Stall].iter().enumerate()
    {
        let mut options = AttackOptions::default();
        (options.failure, options.budget, options.max_steps) = (*failure, Some(40), Some(100));
        let gauntlet = gauntlet_with(|settings| settings.seed = seed as u64);
        let attack = gauntlet.attack(&setup("sgd:lr=0.3"), &pool, &options).unwrap();
        assert_eq!((attack.standing, attack.scope.chains), (Standing::Passed, 40));
    }
}

#[test]
fn a_rate_at_which_ordinary_training_diverges_fails_alone() {
    let attack = json(&["attack", "sgd:lr=100", "--network=least_squares", "--find=divergence"]);
    assert_eq!(attack["standing"], "fails_alone");
}

#[test]
fn a_stored_shock_still_replays() {
    let replay = json(&["replay", text_of(&data("format-1-shock.json"))]);
    assert!(replay["failed"] == true && replay["same_as_recorded"] == true, "{replay}");
}

fn read(tests: &[&str]) -> optgauntlet::Result<Counterexample> {
    let links: Vec<Value> = tests.iter().map(|test| json!({ "test": test })).collect();
    Counterexample::from_json(&json!({"format": 1, "links": links}).to_string(), &PAPER)
}

#[test]
fn every_phase_is_read_back_from_its_name_however_that_is_typed() {
    let phases = pool("networks").tasks();
    assert_eq!(phases.len(), 82);
    for phase in phases {
        let typed = format!(" {} ", phase.to_string().to_uppercase().replace('=', " = "));
        assert_eq!(read(&[&typed]).unwrap().chain.links[0].task, phase);
    }
}

#[test]
fn a_chain_that_is_not_one_training_run_is_refused() {
    for (tests, cause) in [
        (&["network/classifier", "network/autoencoder"][..], "network"),
        (&["quad_bowl", "network/classifier"], "network"),
        (&["network/mine"], "--network"),
        (&["network/classifier:frozen=haed"], "`head`"),
        (&["network/classifier:part=3"], "from 1 to 2"),
        (&["network/classifier:rate=1,rate=2"], "twice"),
    ] {
        let error = read(tests).unwrap_err().to_string();
        assert!(error.contains(cause), "{tests:?}: {error}");
    }
}

#[test]
fn sgd_that_warms_up_ends_just_where_its_control_does() {
    let links = json!([
        {"test": "network/classifier", "steps": 40},
        {"test": "network/classifier:rate=0", "steps": 500},
        {"test": "network/classifier"},
    ]);
    let file = json!({"failure": "spike", "links": links}).to_string();
    let chain = Counterexample::from_json(&file, &PAPER).unwrap().chain;
    let replay = GAUNTLET.replay(&setup("sgd:lr=0.1,warmup=1000"), &chain).unwrap();
    let losses = replay.losses.unwrap();
    assert!(losses.chain == losses.control && losses.chain < losses.untrained, "{losses:?}");
    assert_eq!(replay.score, 1.0);
}
