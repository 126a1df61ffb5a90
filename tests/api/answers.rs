//! The answers on the first screen of a certificate.

use serde_json::{Value, json};

use crate::support::*;

/// The terminal's first screen, and the certificate.
fn certify(arguments: &[&str]) -> (String, Value) {
    let folder = tempfile::tempdir().unwrap();
    let brief = ["--budget=3000", "--no-attractors", "--proof-budget=0"];
    let mut certify = command();
    certify.arg("certify").args(arguments).args(brief).arg("--out").arg(folder.path());
    let output = certify.assert().success().get_output().clone();
    let [text, told] = [output.stdout, output.stderr].map(|own| String::from_utf8(own).unwrap());
    let saved = std::fs::read(folder.path().join("certificate.json")).unwrap();
    assert!(text.split_whitespace().count() + told.split_whitespace().count() <= 300, "{text}");
    let first_screen = text.split("\nThe gate ").next().unwrap().to_owned();
    for jargon in ["refuted", "relay", "primer", "probe", "pool", "mild)", " red"] {
        let mut without_files = first_screen.lines().filter_map(|line| line.split(" [").next());
        assert!(!without_files.any(|line| line.contains(jargon)), "{jargon} in {first_screen}");
    }
    (first_screen, serde_json::from_slice(&saved).unwrap())
}

/// Margins on a network that takes a moment.
const SPIKE: [&str; 4] =
    ["--pool=mild", "--network=classifier", "--at-least=spike=1", "--no-check"];

#[test]
fn the_yardstick_is_level_with_itself_and_its_shortest_divergence_is_named() {
    let (text, certificate) = certify(&[&["adamw", "--no-repairs"], &SPIKE[..3]].concat());
    assert_eq!(certificate["margins"], certificate["under_stress"]["against"]["margins"]);
    assert!(certificate["margins"]["spike"]["dose"].as_f64().unwrap() > 1.0);
    assert_eq!([&certificate["strengths"], &certificate["weaknesses"]], [&json!([]); 2]);
    let answers = [
        "No defect was found",
        "As well as AdamW",
        "As much as AdamW",
        "It survives one gradient of",
    ];
    for answer in [&answers[..], &["diverge at your lr=0.001. The shortest chain found"]].concat() {
        assert!(text.contains(answer), "{answer} in {text}");
    }
    let advice = text.split("What would help?").nth(1).unwrap();
    assert!(advice.contains("about the rate that you use with AdamW") && !advice.contains("lr="));
}

#[test]
fn each_answer_links_to_its_evidence_when_nothing_is_wrong_too() {
    let folder = tempfile::tempdir().unwrap();
    let mut certify = command();
    certify.args(["certify", "adamw", "--pool=mild", "--budget=200", "--no-repairs"]);
    certify
        .args(&SPIKE[1..3])
        .args(["--no-attractors", "--out"])
        .arg(folder.path())
        .assert()
        .success();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let (summary, page) = (read("summary.md"), read("report.html"));
    let links = summary.split("[Details](report.html#").skip(1);
    let sections: Vec<_> = links.map(|rest| rest.split(')').next().unwrap()).collect();
    assert_eq!(sections, ["checks", "training", "margins", "findings", "training"]);
    assert!(sections.iter().all(|id| page.contains(&format!("<h2 id=\"{id}\">"))));
    assert!(page.contains("Nothing raises, and nothing turns non-finite.</td><td>none found"));
    assert!(page.contains("it has no option <code>maximize</code>"));
    let own = summary.split("At your lr=0.001 it reaches ").nth(1).unwrap();
    let (share, rest) = own.split_once(' ').unwrap();
    assert!(rest.starts_with(&format!("(AdamW at that rate: {share})")), "{summary}");
}

#[test]
fn a_run_that_breaks_at_a_high_rate_is_told_at_that_rate() {
    let arguments = ["adamw", "--no-repairs", "--at-least=rate=1", SPIKE[0], SPIKE[1], SPIKE[3]];
    let (text, certificate) = certify(&arguments);
    let measured = &certificate["under_stress"];
    let [dose, best] = [&measured["weakest"]["dose"], &measured["best_lr"]].map(|own| own.as_f64());
    let told = text.split("of its progress on classifier at lr=").nth(1).unwrap();
    let told: f64 = told.split(',').next().unwrap().parse().unwrap();
    assert!((told / (dose.unwrap() * best.unwrap()) - 1.0).abs() < 0.05, "{text}");
}

#[test]
fn a_yardstick_is_said_to_break_nearby_only_if_it_does() {
    let nearby = |against| {
        let own = ["adamw:eps=1e-7", "--no-repairs", against];
        certify(&[&own, &SPIKE[..]].concat()).0.contains("nearby too")
    };
    assert_eq!(["--against=adamw", "--against=adam:clip=1"].map(nearby), [true, false]);
}

#[test]
fn strengths_and_weaknesses_come_from_margins() {
    let (text, certificate) = certify(&[&["adamw:clip=1", "--no-repairs"], &SPIKE[..]].concat());
    assert_eq!(certificate["strengths"], json!(["spike"]));
    assert!(text.contains("More than AdamW: it better survives a gradient spike."), "{text}");

    let (text, certificate) = certify(&[&["adamw", "--against=adamw:clip=1"], &SPIKE[..]].concat());
    assert_eq!(certificate["weaknesses"], json!(["spike"]));
    assert!(
        text.contains("Less than adamw:clip=1: it suffers more from a gradient spike."),
        "{text}"
    );
}

#[test]
fn a_bug_and_bad_training_each_lead_the_advice() {
    let (text, _) = certify(&["adam:eps=0", "--pool=mild", "--no-training"]);
    assert!(text.contains("right? No.") && text.contains("Fix the code first"), "{text}");

    let (text, _) = certify(&["adamw:warmup=1e12", "--pool=mild", "--no-repairs"]);
    assert!(text.contains("hardly trains") || text.contains("Much worse"), "{text}");
}

#[test]
fn a_largest_scale_leaves_out_a_failure_that_needs_huge_gradients() {
    let arguments = ["attack", "sgd:lr=1e-9", "--pool=extreme", "--find=blowup", "--budget=200"];
    let finding = &json(&arguments)["findings"][0];
    assert!(finding["largest_gradient"].as_f64().unwrap() > 1e6);
    assert_eq!(json(&[&arguments[..], &["--max-scale=1e6"]].concat())["verdict"], "unrefuted");
    assert!(refusal(&["attack", "sgd", "--max-scale=10"]).contains("--pool extreme"));
}

#[test]
fn adams_first_finding_has_few_links_and_is_not_ground_down_to_the_threshold() {
    let found = attack("adam", "mild", |_| {}).counterexample.unwrap();
    assert!(found.chain.links.len() == 3 && found.score < Some(-0.11), "{found:?}");
}

#[test]
fn a_divergence_without_a_repair_is_not_followed_by_nothing_to_change() {
    let (text, _) = certify(&["momentum", "--pool=mild", "--no-training", "--no-repairs"]);
    for claim in ["can it take? Not tried", "No repair was found", "were not tried, so"] {
        assert!(text.contains(claim), "{claim} in {text}");
    }
}

#[test]
fn advice_on_the_rate_is_a_ratio() {
    let (text, certificate) = certify(&["lion", "--pool=mild", "--no-repairs", "--no-check"]);
    let training = &certificate["training"];
    assert!(training["best_lr"] == 0.001 && training["adamw"]["best_lr"] == 0.01, "{text}");
    let advice = text.split("What would help?").nth(1).unwrap();
    assert!(advice.contains("about a tenth of the rate that you use with AdamW"), "{text}");
    assert!(!advice.contains("lr="), "{text}");
}
