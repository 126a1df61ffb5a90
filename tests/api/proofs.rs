use std::path::Path;

use optgauntlet::{
    AttackOptions, CertifyOptions, Failure, Gauntlet, Pool, ProofAttempt, ProofOptions, Real,
    Registry, Rule, Standing, State, Step, Suite, Value, Verification,
};
use rand::RngExt;
use rand_pcg::Pcg64;

use crate::support::*;

/// The prover alone, without the adversary to stop it.
fn prove_on(
    gauntlet: &Gauntlet,
    name: &str,
    pool: &Pool,
    change: impl FnOnce(&mut ProofOptions),
) -> ProofAttempt {
    let mut options = ProofOptions::default();
    options.attack = false;
    change(&mut options);
    gauntlet.prove(&setup(name), pool, &options).unwrap()
}

fn prove(name: &str, change: impl FnOnce(&mut ProofOptions)) -> ProofAttempt {
    prove_on(&GAUNTLET, name, &pool("mild"), change)
}

fn verify(text: &str) -> Verification {
    GAUNTLET.verify_json(text, &Registry::default()).unwrap()
}

#[track_caller]
fn assert_proved(attempt: &ProofAttempt) -> Verification {
    let name = &attempt.optimizer;
    assert_eq!(attempt.standing, Standing::Proved, "{name}: {:?}", attempt.obstacle);
    let verification = verify(&attempt.proof.as_ref().unwrap().to_json());
    assert!(verification.valid, "{name}: {verification:?}");
    assert_eq!(verification.statement, attempt.statement);
    verification
}

#[test]
fn cautious_setups_are_proved_on_the_mild_pool() {
    for name in [
        "sgd:lr=0.01",
        "momentum:lr=1e-5",
        "adagrad:lr=0.01",
        "rmsprop:lr=0.001",
        "adam:lr=1e-4,beta2=0.95",
        "nesterov:lr=1e-5",
        "lion:lr=1e-5",
        "adamax:lr=1e-4",
        "sgd:lr=0.01,clip=1,warmup=50",
    ] {
        let statement = assert_proved(&prove(name, |_| {})).statement.unwrap();
        assert!(statement.contains("123 tests of the mild pool") && statement.contains("-0.1"));
    }
}

#[test]
fn adam_with_a_short_memory_is_proved_at_its_default_rate() {
    let attempt = prove("adam:beta2=0.95", |_| {});
    assert!(assert_proved(&attempt).work < attempt.work / 4);
}

#[test]
fn setups_with_counterexamples_are_never_proved() {
    for name in ["adam", "adam:lr=5e-4", "adam:lr=0.01,clip=1", "momentum:lr=0.01", "rprop"] {
        let alone = prove(name, |options| options.budget = 60_000_000);
        assert!(alone.standing == Standing::NotTried && alone.proof.is_none(), "{name}");
        let attacked = prove(name, |options| options.attack = true);
        assert!(attacked.standing.fails(), "{name}");
        let chain = attacked.counterexample.unwrap().chain;
        assert!(GAUNTLET.replay(&setup(name), &chain).unwrap().is_counterexample(), "{name}");
    }
}

#[test]
fn a_proof_stops_at_the_worst_score_that_a_chain_reaches() {
    let (name, mild) = ("momentum:lr=1e-5", pool("mild"));
    let worst = attack(name, "mild", |_| {}).worst_score.unwrap();
    assert_near(worst, -0.057, 0.001);
    let at = |bar| gauntlet_with(|settings| settings.diverged_below = bar);
    assert!(prove_on(&at(worst.next_up()), name, &mild, |_| {}).proof.is_none());
    assert_proved(&prove_on(&at(1.1 * worst), name, &mild, |_| {}));
}

fn random_setup(random: &mut Pcg64) -> String {
    let rule = &BUILT_IN[random.random_range(0..BUILT_IN.len())];
    let value = |(key, default): &(String, f64)| {
        let mut choose = |values: &[f64]| values[random.random_range(0..values.len())];
        let value = match &key[..] {
            "lr" => choose(&[1.0, 3.0]) * choose(&[1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1]),
            "clip" => choose(&[*default, *default, *default, 1.0]),
            "warmup" => choose(&[0.0, 0.0, 0.0, 20.0]),
            "momentum" | "beta1" | "beta2" | "alpha" => choose(&[*default, 0.5, 0.9]),
            _ => *default,
        };
        format!("{key}={value}")
    };
    format!("{rule}:{}", setup(rule).values().iter().map(value).collect::<Vec<_>>().join(","))
}

/// Each setup is tried at the usual threshold, and at one that its worst chain only just breaks.
#[test]
fn nothing_is_both_proved_and_refuted() {
    let (random, mild) = (&mut Pcg64::new(7, 7), pool("mild"));
    let (mut proved, mut refuted, mut narrowly_refuted) = (0, 0, 0);
    for _ in 0..400 {
        let name = random_setup(random);
        let tests = [(); 4].map(|()| mild.tests()[random.random_range(0..123)].clone());
        let pool = GAUNTLET.pool_of("few", &tests).unwrap();
        let max_steps = [3, 100, 100, 150][random.random_range(0..4)];
        let is_proved = |gauntlet: &Gauntlet| {
            let size = |options: &mut ProofOptions| {
                (options.budget, options.max_steps) = (400_000, max_steps)
            };
            prove_on(gauntlet, &name, &pool, size).proof.is_some()
        };
        let mut search = AttackOptions::default();
        (search.budget, search.max_steps, search.stop_at_first) =
            (Some(1_000), Some(max_steps), true);
        let attack = GAUNTLET.attack(&setup(&name), &pool, &search).unwrap();
        let (holds, fails) =
            (is_proved(&GAUNTLET), attack.is_refuted() || !attack.fails_alone.is_empty());
        assert!(!(holds && fails), "{name} on {tests:?}");
        (proved, refuted) = (proved + usize::from(holds), refuted + usize::from(fails));

        if let Some(worst) = attack.worst_score.filter(|&worst| holds && worst < 0.0) {
            let strict = gauntlet_with(|settings| settings.diverged_below = worst.next_up());
            assert!(!is_proved(&strict), "{name} on {tests:?} scores {worst}");
            narrowly_refuted += 1;
        }
    }
    println!("{proved} proved, {refuted} refuted, {narrowly_refuted} narrowly");
    assert!(proved > 100 && refuted > 30 && narrowly_refuted > 5);
}

#[test]
fn other_failures_are_proved_only_where_they_cannot_happen() {
    let of = |name, failure| {
        prove(name, |options| (options.failure, options.budget) = (failure, 5_000_000))
    };
    assert_proved(&of("sgd:lr=0.01", Failure::Stall));
    assert!(of("adagrad:lr=0.1", Failure::Stall).proof.is_none());
    assert_proved(&of("lion:lr=1e-3", Failure::Blowup));
    assert!(of("lion:lr=1e-3", Failure::Divergence).proof.is_none());
    assert!(of("sgd:lr=1", Failure::Blowup).proof.is_none());
}

#[test]
fn an_attempt_without_a_proof_says_why() {
    let obstacle = |attempt: ProofAttempt| attempt.obstacle.unwrap();
    for (found, cause) in [
        (obstacle(prove("sgd:lr=0.01,weight_decay=0.01", |_| {})), "position"),
        (obstacle(prove("averaged", |_| {})), "position"),
        (obstacle(prove("cg", |_| {})), "`Rule`"),
        (obstacle(prove("sgd:lr=1", |_| {})), "fails alone"),
        (obstacle(prove("sgd:lr=1", |options| options.failure = Failure::Nonfinite)), "blows up"),
        (
            obstacle(prove("sgd:lr=0.10001", |options| options.failure = Failure::Resonance)),
            "1.0002",
        ),
        (obstacle(prove("adadelta:lr=0.01", |_| {})), "no finite bound"),
        (obstacle(prove("rmsprop:lr=0.001", |options| options.budget = 1)), "budget of 1 "),
        (obstacle(prove("sgd", |options| options.failure = Failure::Spike)), "no method"),
        (obstacle(prove("adam", |options| options.failure = Failure::Resonance)), "linear"),
        (obstacle(prove_on(&GAUNTLET, "sgd", &pool("noisy"), |_| {})), "without noise"),
    ] {
        assert!(found.contains(cause), "{cause}: {found}");
    }
}

#[test]
fn stability_on_quadratic_bowls_is_proved_only_where_no_switching_grows() {
    let stability = |name, attack| {
        prove(name, |options| (options.failure, options.attack) = (Failure::Resonance, attack))
    };
    for name in ["momentum:lr=0.01,momentum=0.5", "nesterov:lr=0.001", "sgd:lr=0.0999"] {
        let statement = assert_proved(&stability(name, false)).statement.unwrap();
        assert!(statement.contains("from 0.2 to 20") && statement.contains("not rule out"));
    }
    // On the steepest bowl SGD's factor is 1 - 20 lr.
    assert!(stability("sgd:lr=0.1", false).proof.is_none());

    let resonant = stability("momentum:lr=0.005", true);
    assert_eq!(resonant.standing, Standing::Refuted);
    let reason = resonant.obstacle.unwrap();
    for part in ["6 steps at curvature 20", "13 steps at curvature 0.2", "1.029"] {
        assert!(reason.contains(part), "{reason}");
    }
    let narrow = ["prove", "momentum:lr=0.005", "--find=resonance", "--curvatures=10,20"];
    assert_eq!(json(&narrow)["verdict"], "proved");
}

#[test]
fn a_frontier_sets_the_proved_rates_beside_the_refuted_ones() {
    let edges = |name: &str| {
        let frontier = json(&["frontier", name, "--find=resonance", "--budget=20"]);
        ["proved", "refuted"].map(|edge| frontier["stability"][edge].as_f64())
    };
    assert_eq!(edges("sgd"), [Some(0.0999), Some(0.101)]);
    let [proved, refuted] = edges("momentum").map(Option::unwrap);
    assert!(proved < refuted && refuted < 1.02 * proved && refuted < 0.005, "{proved} {refuted}");
    assert_eq!(edges("lion"), [None, None]);
}

/// A step that follows the average of this gradient and the last.
struct TwoTap;

impl Rule<1, 1> for TwoTap {
    const NAME: &'static str = "two_tap";
    const SUMMARY: &'static str = "SGD on the mean of two gradients";
    const VALUES: [Value; 1] = [Value::non_negative("lr", 1e-4)];
    const STATE: [State; 1] = [State::memory("last gradient")];

    fn step<T: Real>([lr]: [T; 1], [last]: &mut [T; 1], step: Step<T>) -> T {
        -lr * (std::mem::replace(last, step.gradient) + step.gradient) / T::from(2.0)
    }
}

#[test]
fn a_users_rule_is_written_once_and_runs_on_floats_intervals_and_exact_numbers() {
    let mut registry = Registry::default();
    let own = registry.add(TwoTap).setup("two_tap").unwrap();
    for failure in [Failure::Divergence, Failure::Resonance] {
        let mut options = ProofOptions::default();
        options.failure = failure;
        let text = GAUNTLET.prove(&own, &pool("mild"), &options).unwrap().proof.unwrap().to_json();
        assert!(GAUNTLET.verify_json(&text, &registry).unwrap().valid);
        assert!(verify(&text).reason.unwrap().contains("two_tap"));
    }
}

#[test]
fn a_proof_carries_its_own_tables_and_settings() {
    let folder = tempfile::tempdir().unwrap();
    let suite = folder.path().join("suite.toml");
    let table = "[[test]]\nname = 'slopes'\ngradient = [[0, 0], [1, 5], [2, 6]]\nstart = 1.5";
    std::fs::write(&suite, table).unwrap();
    let pool = GAUNTLET.pool("full", &Suite::load(text_of(&suite)).unwrap()).unwrap();
    let gauntlet = gauntlet_with(|settings| {
        (settings.origin, settings.diverged_below) = (3.0, f64::NEG_INFINITY)
    });
    let attempt = prove_on(&gauntlet, "rmsprop", &pool, |options| options.max_steps = 500);
    let statement = assert_proved(&attempt).statement.unwrap();
    for part in ["1 test that the proof lists", "500 steps", "origin 3"] {
        assert!(statement.contains(part), "{statement}");
    }
}

#[test]
fn neither_threads_nor_vectors_change_a_byte_of_a_proof() {
    let folder = tempfile::tempdir().unwrap();
    let proof = |threads: &str, simd: &str| {
        let path = folder.path().join(threads);
        command()
            .args(["prove", "adamax:lr=1e-4", "--threads", threads, "--out", text_of(&path)])
            .env("OPTGAUNTLET_SIMD", simd)
            .assert()
            .success();
        std::fs::read(path).unwrap()
    };
    assert!(proof("1", "off") == proof("3", "on"));
}

fn status_of(path: &Path) -> Option<i32> {
    command().args(["verify", text_of(path)]).output().unwrap().status.code()
}

#[test]
fn proofs_of_format_1_keep_verifying_until_they_are_altered() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("proof.json");
    let status = |text: &str| {
        std::fs::write(&path, text).unwrap();
        status_of(&path)
    };
    for name in ["relays", "adam", "stability"].map(|name| format!("format-1-proof-{name}.json")) {
        let text = read_data(&name);
        assert_eq!(json(&["verify", text_of(&data(&name))])["valid"], true, "{name}");
        let spread = format!("{:#}", serde_json::from_str::<serde_json::Value>(&text).unwrap());
        assert_eq!(status(&format!("\u{feff}{}", spread.replace('\n', "\r\n"))), Some(0));
        for altered in [
            text.replace("lr=", "lr=1"),
            text.replace("\"format\": 1", "\"format\": 2"),
            text.replacen('{', "{\"also\": 1,", 1),
            text[..text.len() / 2].to_owned(),
        ] {
            assert_eq!(status(&altered), Some(1), "{name}");
        }
        // A change in the last digits of a long number may give the same float.
        let leading = text
            .as_bytes()
            .windows(2)
            .enumerate()
            .filter(|(_, pair)| !pair[0].is_ascii_digit() && pair[1].is_ascii_digit());
        for (at, pair) in leading.step_by(1 + text.len() / 1_000) {
            let digit = if pair[1] == b'7' { 8 } else { 7 };
            let altered = format!("{}{digit}{}", &text[..=at], &text[at + 2..]);
            assert!(!verify(&altered).valid, "{name} at byte {at}");
        }
    }
    for nonsense in [String::new(), "[".repeat(100_000), " ".repeat(17 << 20), "{}".to_owned()] {
        assert_eq!(status(&nonsense), Some(1));
    }
    assert_eq!(status_of(&folder.path().join("missing.json")), Some(2));
}

#[test]
fn bad_options_for_a_proof_exit_2() {
    for (arguments, cause) in [
        (&["prove", "sgd", "--budget=0"][..], "at least 1"),
        (&["prove", "sgd", "--max-steps=0"], "at least 1"),
        (&["prove", "sgd", "--max-steps=9999999"], "limit"),
        (&["prove", "sgd", "--curvatures=1,2"], "--find resonance"),
        (&["prove", "sgd", "--find=resonance", "--curvatures=2,1"], "the least"),
        (&["prove", "sgd", "--find=resonance", "--curvatures=nan,1"], "the least"),
        (&["prove", "sgd", "--find=resonance", "--curvatures=1"], "two numbers"),
    ] {
        assert!(refusal(arguments).contains(cause), "{arguments:?}");
    }
}

#[test]
fn certify_writes_the_proofs_that_it_claims_and_removes_stale_ones() {
    let folder = tempfile::tempdir().unwrap();
    let certify = |more: &[&str]| {
        let small = ["--pool=mild", "--budget=200", "--no-repairs", "--no-training"];
        json(&[&["certify", "--out", text_of(folder.path())], &small[..], more].concat())
    };
    let proofs = ["proof-mild.json", "proof-stability.json"].map(|name| folder.path().join(name));
    let certificate = certify(&["sgd:lr=0.01"]);
    let mild = &certificate["pools"]["mild"];
    assert_eq!([&mild["verdict"], &mild["relay"]["verdict"]], ["proved"; 2]);
    assert_eq!(mild["others"]["blowup"]["verdict"], "proved");
    assert_eq!(mild["others"]["spike"]["verdict"], "unrefuted");
    assert_eq!(certificate["stability"]["verdict"], "proved");
    assert_eq!(certificate["loops"]["resonance"]["verdict"], "unrefuted");
    assert!(proofs.iter().all(|path| status_of(path) == Some(0)));
    let page = || std::fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(page().contains("proved absent</span>") && page().contains("proof-mild.json"));

    let unfinished = certify(&["rmsprop:lr=0.001", "--proof-budget=1000"]);
    assert_eq!(unfinished["pools"]["mild"]["verdict"], "unrefuted");
    assert!(page().contains("budget of 1,000 interval steps ran out"));
    assert!(!proofs.iter().any(|path| path.exists()));
}

#[test]
fn a_failed_proof_leads_the_adversary_to_a_counterexample() {
    let standing = |proof_budget| {
        let mut options = CertifyOptions::default();
        (options.pools, options.repairs) = (vec!["mild".to_owned()], false);
        (options.attack.budget, options.proof_budget) = (Some(2), proof_budget);
        options.training = false;
        GAUNTLET.certify(&setup("momentum:lr=3e-5"), &options).unwrap().pools["mild"].standing
    };
    assert_eq!(standing(0), Standing::Passed);
    assert_eq!(standing(5_000_000), Standing::Refuted);
}
