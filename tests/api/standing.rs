//! A sentence claims no more than was tried.

use std::path::Path;

use optgauntlet::{FrontierOptions, Standing};
use serde_json::Value;

use crate::support::*;

const BRIEFLY: [&str; 4] = ["--no-training", "--no-repairs", "--no-attractors", "--budget=2000"];

/// The terminal's text, the exit status and the certificate.
fn certify(folder: &Path, arguments: &[&str]) -> (String, i32, Value) {
    let mut certify = command();
    let output = certify
        .arg("certify")
        .args(arguments)
        .args(BRIEFLY)
        .arg("--out")
        .arg(folder)
        .output()
        .unwrap();
    let saved = std::fs::read(folder.join("certificate.json")).unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    (text, output.status.code().unwrap(), serde_json::from_slice(&saved).unwrap())
}

fn printed(arguments: &[&str]) -> String {
    String::from_utf8(command().args(arguments).output().unwrap().stdout).unwrap()
}

#[test]
fn a_frontier_that_tried_no_chain_has_no_range() {
    let arguments =
        ["frontier", "momentum", "--find=resonance", "--tests=line", "--values=0.001,1000"];
    let frontier = json(&arguments);
    assert_eq!(frontier["points"][0]["standing"], "not_tried");
    assert!(frontier["alone"].is_null() && frontier["chained"].is_null());
    assert_eq!(frontier["safe_ranges"].as_array().unwrap().len(), 0);
    assert!(printed(&arguments).contains("Not tried at any value"));
}

#[test]
fn a_proof_on_less_than_the_default_says_so_on_the_first_screen_and_in_a_table() {
    for (arguments, scope) in [
        (&["momentum", "--suite=tiny"][..], "2 tests of the tiny suite"),
        (&["sgd:lr=0.01", "--tests=quad_bowl", "--diverged-below=-inf"], "blow-ups only"),
        (&["sgd:lr=0.01", "--tests=quad_bowl", "--max-steps=7"], "links of up to 7 steps"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (text, _, _) = certify(folder.path(), &[arguments, &["--pool=mild"]].concat());
        let line = text.lines().find(|line| line.contains("The search was narrowed to")).unwrap();
        assert!(line.contains(scope), "{line}");
        let table = json(&["tabulate", text_of(folder.path()), "--out", text_of(folder.path())]);
        let cells = table["rows"][0].as_array().unwrap().iter().map(|cell| cell.as_str().unwrap());
        let proved: Vec<&str> = cells.filter(|cell| cell.starts_with("proved")).collect();
        assert!(proved[0].contains(scope), "{proved:?}");
        assert_eq!(table["columns"][1], "own score");
    }
}

#[test]
fn one_pool_at_its_default_scope_is_proved_but_is_no_bare_green() {
    let folder = tempfile::tempdir().unwrap();
    let (text, _, certificate) = certify(folder.path(), &["sgd:lr=0.01", "--pool=mild"]);
    assert!(
        text.contains("Not searched: noisy test functions, ") && !text.contains("narrowed"),
        "{text}"
    );
    assert_eq!(certificate["pools"]["mild"]["relay"]["scope"]["tests"], 123);

    let colours = &certificate["colours"];
    let diverging = colours["red"].as_u64().unwrap() + colours["violet"].as_u64().unwrap();
    let report = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
    let told = format!("paper suite, and some of its runs diverge on {diverging} of them");
    assert!(report.contains(&told));
    assert!(report.contains("<span class=\"badge\">proved absent"));
    assert!(!report.contains("badge green") && !report.contains("badge blue"));
}

#[test]
fn the_top_of_a_range_survives_a_default_attack_on_another_seed() {
    for name in ["adagrad", "idbd", "adam:clip=1"] {
        let mut options = FrontierOptions::default();
        options.values = (0..14).map(|halvings| 0.32 / f64::from(1 << halvings)).collect();
        let frontier = GAUNTLET.frontier(&setup(name), &pool("mild"), &options).unwrap();
        let top = setup(name).with_value("lr", frontier.chained.unwrap()).unwrap();
        let reseeded = gauntlet_with(|settings| settings.seed = 2);
        let again = reseeded.attack(&top, &pool("mild"), &Default::default()).unwrap();
        assert_eq!(again.standing, Standing::Passed, "{name}");
        assert_eq!((frontier.scope.links, frontier.scope.chains), (6, 100_000));
    }
}

#[test]
fn tests_that_fail_alone_are_counted_once() {
    let folder = tempfile::tempdir().unwrap();
    let (text, _, certificate) = certify(folder.path(), &["averaged", "--pool=mild"]);
    let count =
        |field: &str| certificate["pools"]["mild"]["relay"][field].as_array().unwrap().len();
    let count = count("fails_alone") + count("fails_alone_elsewhere");
    assert!((1..=123).contains(&count));
    assert_eq!(certificate["pools"]["mild"]["standing"], "fails_alone");
    let text = text + &std::fs::read_to_string(folder.path().join("summary.md")).unwrap();
    let counts: Vec<&str> = text.lines().filter(|line| line.contains(" of 123 ")).collect();
    assert!(counts.len() >= 2, "{text}");
    assert!(counts.iter().all(|line| line.contains(&format!(" {count} of 123 "))), "{text}");
}

#[test]
fn the_first_screen_describes_the_one_chain_that_it_links_to() {
    let folder = tempfile::tempdir().unwrap();
    let (text, _, _) = certify(folder.path(), &["adam", "--pool=mild"]);
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let shortest =
        |text: &str| text.lines().find(|line| line.contains("shortest chain")).unwrap().to_owned();
    let (line, in_summary) = (shortest(&text), shortest(&read("summary.md")));
    let file = in_summary.split("`optgauntlet replay ").nth(1).unwrap().trim_end_matches('`');
    let named = json(&["replay", text_of(&folder.path().join(file))]);
    assert!(named["failed"] == true && named["optimizer"] == "adam:lr=0.001", "{named}");
    assert_eq!(named["links_run"], line.matches(" of `").count());

    let anchor = line.rsplit("report.html#").next().unwrap().trim_end_matches(']');
    let page = read("report.html");
    let finding = page.split(&format!("id=\"{anchor}\"")).nth(1).unwrap();
    let finding = finding.split("</details>").next().unwrap();
    assert!(finding.contains("<svg") && finding.contains(file));
}

#[test]
fn attack_requires_what_certify_does() {
    for (arguments, status) in [
        (&["sgd:lr=0.01"][..], 0),
        (&["adam:lr=0"], 1),
        (&["adam:lr=0", "--find=wrong-way"], 1),
        (&["sgd:lr=0.01", "--tests=line", "--find=resonance"], 1),
        (&["momentum"], 1),
    ] {
        command()
            .args(["attack", "--require", "--budget=300"])
            .args(arguments)
            .assert()
            .code(status);
    }
}

#[test]
fn a_failed_gate_never_replaces_its_baseline() {
    let folder = tempfile::tempdir().unwrap();
    let shared = ["--pool=mild", "--suite=quick"];
    let (_, _, old) = certify(folder.path(), &[&["sgd:lr=0.01"], &shared[..]].concat());
    let baseline = format!("--baseline={}", folder.path().join("./certificate.json").display());
    for _ in 0..2 {
        let (_, status, kept) =
            certify(folder.path(), &[&["sgd:lr=10", &baseline], &shared[..]].concat());
        assert_eq!((status, &kept), (1, &old));
    }
    assert!(folder.path().join("failed/report.html").exists());
}

#[test]
fn a_baseline_sees_a_new_mechanism_behind_an_old_failure() {
    let [old, new] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let shared = ["--pool=extreme", "--suite=tiny", "--max-steps=200"];
    // At this rate a steep line overflows float64, as torch's float32 does at any rate.
    certify(old.path(), &[&["rmsprop:lr=1e280"], &shared[..]].concat());
    let baseline = format!("--baseline={}", old.path().display());
    let gate = |name: &str| {
        certify(new.path(), &[&[name, &baseline], &shared[..]].concat()).2["gate"].clone()
    };
    assert_eq!(gate("rmsprop:lr=1e280")["passed"], true);
    assert!(gate("rmsprop:lr=1e280,eps=0")["faults"].to_string().contains("nonfinite"));
}

#[test]
fn a_failure_that_the_old_search_missed_is_no_regression() {
    let folder = tempfile::tempdir().unwrap();
    let shared = [
        "certify",
        "adam",
        "--pool=mild",
        "--no-repairs",
        "--no-attractors",
        "--proof-budget=0",
        "--no-training",
    ];
    let out = format!("--out={}", folder.path().display());
    let old = json(&[&shared[..], &[&out, "--budget=5"]].concat());
    assert_eq!(old["pools"]["mild"]["standing"], "passed");
    let baseline = format!("--baseline={}", folder.path().display());
    let new = json(&[&shared[..], &[&out, &baseline, "--budget=3000"]].concat());
    assert_eq!(new["pools"]["mild"]["standing"], "refuted");
    assert!(new["gate"]["remarks"].to_string().contains("missed a divergence"));
}

#[test]
fn prove_gives_a_certificate_the_budget_that_a_proof_needs() {
    let folder = tempfile::tempdir().unwrap();
    let shared = ["sgd:lr=0.01", "--pool=mild", "--suite=quick"];
    let standing = |flag| {
        certify(folder.path(), &[&shared[..], &[flag]].concat()).2["pools"]["mild"]["standing"]
            .clone()
    };
    assert_eq!(standing("--proof-budget=1"), "passed");
    assert_eq!(standing("--prove"), "proved");
    assert_eq!(json(&["verify", text_of(&folder.path().join("proof-mild.json"))])["valid"], true);
}

#[test]
fn the_figure_of_a_frontier_shows_the_failure_that_was_sought() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("spike.svg");
    let size = ["--pool=extreme", "--budget=100", "--max-steps=3000", "--out", text_of(&path)];
    let sought = ["frontier", "adam", "--vary=beta2", "--values=0.95,0.999", "--find=spike"];
    assert_eq!(json(&[&sought[..], &size].concat())["chained"], 0.95);
    let figure = std::fs::read_to_string(path).unwrap();
    assert!(figure.contains("worst step ratio") && !figure.contains("median score"));
}
