//! The triage of findings, and the four answers that rest on it.

use serde_json::Value;

use crate::support::*;

/// The terminal's first screen, and the certificate.
fn certify(arguments: &[&str]) -> (String, Value) {
    let folder = tempfile::tempdir().unwrap();
    let brief = ["--budget=3000", "--no-attractors", "--proof-budget=0"];
    let mut certify = command();
    certify.arg("certify").args(arguments).args(brief).arg("--out").arg(folder.path());
    let text = String::from_utf8(certify.assert().success().get_output().stdout.clone()).unwrap();
    let saved = std::fs::read(folder.path().join("certificate.json")).unwrap();
    let first_screen = text.split("\nDetails\n").next().unwrap().to_owned();
    for jargon in ["refuted", "relay", "primer", "probe", "pool", "mild)", "wrong-way", " red"] {
        let mut without_files = first_screen.lines().filter_map(|line| line.split(" [").next());
        assert!(!without_files.any(|line| line.contains(jargon)), "{jargon} in {first_screen}");
    }
    (first_screen, serde_json::from_slice(&saved).unwrap())
}

fn kinds(certificate: &Value, pool: &str) -> Vec<String> {
    let pool = &certificate["pools"][pool];
    let searches = pool["others"].as_object().unwrap().values().chain([&pool["relay"]]);
    let findings = searches.flat_map(|search| search["findings"].as_array().unwrap());
    findings.map(|finding| finding["kind_of_finding"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_yardstick_has_no_weakness_against_itself() {
    let (text, certificate) = certify(&["adamw", "--pool=mild,networks", "--no-repairs"]);
    assert_eq!(certificate["against"]["optimizer"], "adamw:lr=0.001");
    let kinds = [kinds(&certificate, "mild"), kinds(&certificate, "networks")].concat();
    assert!(!kinds.is_empty() && kinds.iter().all(|kind| kind == "common"), "{kinds:?}");
    for answer in ["No bug was found", "As well as AdamW", "No weakness was found"] {
        assert!(text.contains(answer), "{answer} in {text}");
    }
    let advice = text.split("What should I change? Nothing").nth(1).unwrap();
    assert!(advice.contains("about the rate that you use with AdamW") && !advice.contains("lr="));
    let own = text.split("At your lr=0.001 it reaches ").nth(1).unwrap();
    let (share, rest) = own.split_once(' ').unwrap();
    assert!(rest.starts_with(&format!("(AdamW at that rate: {share})")), "{text}");
}

#[test]
fn each_answer_links_to_its_evidence_when_nothing_is_wrong_too() {
    let folder = tempfile::tempdir().unwrap();
    let mut certify = command();
    certify.args(["certify", "adamw", "--pool=mild", "--budget=200", "--no-repairs"]);
    certify.args(["--no-attractors", "--out"]).arg(folder.path()).assert().success();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let (summary, page) = (read("summary.md"), read("report.html"));
    let links = summary.split("[Details](report.html#").skip(1);
    let sections: Vec<_> = links.map(|rest| rest.split(')').next().unwrap()).collect();
    assert_eq!(sections, ["checks", "training", "findings", "training"]);
    assert!(sections.iter().all(|id| page.contains(&format!("<h2 id=\"{id}\">"))));
    assert!(page.contains("Nothing raises, and nothing turns non-finite.</td><td>passed"));
    assert!(page.contains("it has no option <code>maximize</code>"));
}

#[test]
fn what_only_momentum_suffers_is_a_weakness_with_a_cure() {
    let (text, certificate) = certify(&["momentum:lr=0.03", "--pool=networks"]);
    assert!(kinds(&certificate, "networks").contains(&"weakness".to_owned()));
    assert!(
        text.contains("In training, after")
            && text.contains("With clip=1, the same tests showed no"),
        "{text}"
    );

    let (text, certificate) =
        certify(&["momentum", "--pool=mild", "--against=momentum:lr=1e-4", "--no-training"]);
    assert!(kinds(&certificate, "mild").iter().all(|kind| kind == "common"), "{text}");
}

#[test]
fn a_bug_and_bad_training_each_lead_the_advice() {
    let (text, certificate) = certify(&["adam:eps=0", "--pool=mild", "--no-training"]);
    assert!(text.contains("right? No.") && text.contains("Fix the code first"), "{text}");
    assert_eq!(certificate["check"]["defects"][0]["kind_of_finding"], "defect");

    let (text, _) = certify(&["adamw:warmup=1e12", "--pool=mild", "--no-repairs"]);
    assert!(text.contains("hardly trains") || text.contains("Much worse"), "{text}");
}

#[test]
fn a_failure_that_needs_huge_gradients_is_exotic_and_a_largest_scale_leaves_it_out() {
    let arguments = ["attack", "sgd:lr=1e-9", "--pool=extreme", "--find=blowup", "--budget=200"];
    let finding = &json(&arguments)["findings"][0];
    assert_eq!(finding["kind_of_finding"], "exotic");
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
fn a_weakness_without_a_cure_is_not_followed_by_nothing_to_change() {
    let (text, _) = certify(&["momentum", "--pool=mild", "--no-training", "--no-repairs"]);
    for claim in ["Training was not attacked", "No cure was found", "were not tried on every"] {
        assert!(text.contains(claim), "{claim} in {text}");
    }
}

#[test]
fn advice_on_the_rate_is_a_ratio_and_each_repair_is_of_one_setup() {
    let (text, certificate) = certify(&["lion", "--pool=mild,networks", "--no-check"]);
    let training = &certificate["training"];
    assert!(training["best_lr"] == 0.001 && training["adamw"]["best_lr"] == 0.01, "{text}");
    let advice = text.split("What should I change?").nth(1).unwrap();
    assert!(advice.contains("about a tenth of the rate that you use with AdamW"), "{text}");
    assert!(!advice.contains("lr="), "{text}");

    let mut in_training = 0;
    for repair in certificate["repairs"].as_array().unwrap() {
        let said = format!("{}{}", repair["mends"], repair["remains"]);
        let name = repair["optimizer"].as_str().unwrap();
        if said.contains("(networks)") && name.contains("lr=0.001") {
            assert!(!said.contains("(mild)"), "{repair:#}");
            in_training += 1;
        }
        assert!(!(said.contains("(networks)") && name.contains("lr=0.0001")), "{repair:#}");
    }
    assert!(in_training > 0, "{text}");
}
