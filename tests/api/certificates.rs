use std::path::Path;

use optgauntlet::{Certificate, CertifyOptions, Standing, StoredCertificate, to_json};
use serde_json::Value;

use crate::support::*;

fn certify(name: &str, change: impl FnOnce(&mut CertifyOptions)) -> Certificate {
    let mut options = CertifyOptions::default();
    (options.pools, options.repairs) = (vec!["mild".to_owned()], false);
    (options.attack.budget, options.training) = (Some(3_000), false);
    change(&mut options);
    GAUNTLET.certify(&setup(name), &options).unwrap()
}

fn quickly(optimizer: &str, folder: &Path, more: &[&str]) -> assert_cmd::Command {
    let mut command = command();
    command
        .args(["certify", optimizer, "--suite=quick", "--budget=300", "--no-training"])
        .args(["--out", text_of(folder)])
        .args(more);
    command
}

#[test]
fn certify_writes_a_report_whose_counterexamples_replay() {
    let folder = tempfile::tempdir().unwrap();
    let printed = json(&["certify", "adam", "--out", text_of(folder.path())]);
    let saved = std::fs::read(folder.path().join("certificate.json")).unwrap();
    assert_eq!(printed, serde_json::from_slice::<Value>(&saved).unwrap());
    assert_eq!(printed["scores"].as_array().unwrap().len(), 3_732);
    assert_eq!(printed["pools"]["mild"]["relay"]["verdict"], "refuted");
    assert_eq!(printed["pools"]["extreme"]["verdict"], "refuted");
    assert_eq!(printed["training"]["best_lr"], 0.01);
    assert_eq!(printed["margins"].as_object().unwrap().len(), 5);
    let weakest = &printed["under_stress"]["weakest"];
    assert!(weakest["stress"] == "spike" && weakest["repairs"][0]["helps"] == true, "{weakest:#}");
    assert!(folder.path().join("counterexamples/margin-spike.json").is_file());
    // Its spike in training does no harm.
    assert_eq!(printed["pools"]["networks"]["standing"], "passed");
    assert_eq!(printed["long_run"]["attractors"][0]["kind"], "stationary");
    assert!(printed["pools"]["mild"]["rarity"]["probability"].as_f64().unwrap() > 1e-4);
    let report = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
    let density = report.split("aria-label='State density'").nth(1).unwrap();
    assert!(density.split("</figure>").next().unwrap().contains("mild-divergence-1"));

    let repairs = printed["repairs"].as_array().unwrap();
    for change in ["beta2=0.95", "clip=1"] {
        let repair = repairs.iter().find(|repair| repair["change"] == change).unwrap();
        assert!(repair["mends"].to_string().contains("divergence (mild)"), "{repair:#}");
        let harms = format!("{}{}", repair["side_effects"], repair["remains"]);
        assert!(harms.contains("wrong-way"), "{repair:#}");
    }
    for replay in json(&["replay", text_of(folder.path())])["replays"].as_array().unwrap() {
        assert!(replay["failed"] == true && replay["same_as_recorded"] == true, "{replay}");
    }
}

#[test]
fn the_gate_holds_a_margin_to_a_dose_and_to_its_baseline() {
    let folder = tempfile::tempdir().unwrap();
    let gate = |name: &str, flags: &[&str]| {
        let mut certify = command();
        certify.args(["certify", name, "--suite=tiny", "--pool=mild", "--budget=20", "--json"]);
        certify.args(["--network=classifier", "--no-check", "--no-repairs", "--no-attractors"]);
        let ran = certify.args(flags).arg("--out").arg(folder.path().join(name)).output().unwrap();
        let gate = serde_json::from_slice::<Value>(&ran.stdout).unwrap()["gate"].clone();
        assert_eq!(ran.status.code(), Some(i32::from(gate["passed"] == false)));
        [&gate["faults"], &gate["remarks"]].map(Value::to_string)
    };
    let [faults, remarks] = gate("adamw:clip=1", &["--at-least=spike=1e4"]);
    assert!(faults == "[]" && remarks.contains("at least 1e6, which meets"), "{faults}{remarks}");
    for (name, least, fault) in [
        ("adamw", "--at-least=spike=1e4,spike=2", "under the 10000"),
        ("adamw:clip=2", "--at-least=spike=1e7", "does not show"),
        ("adamw:warmup=1e30", "--at-least=spike=1", "does not train"),
    ] {
        let [faults, _] = gate(name, &[least]);
        assert!(faults.contains(fault), "{faults}");
    }

    let baseline = |name: &str| format!("--baseline={}", text_of(&folder.path().join(name)));
    let [faults, _] = gate("adam", &[&baseline("adamw:clip=1")]);
    assert!(faults.contains("spike margin fell from at least 1e6"), "{faults}");
    let [faults, remarks] = gate("adam", &[&baseline("adamw")]);
    assert!(!faults.contains("margin") && remarks.contains("Compared: margins for spike"));
    let [_, remarks] = gate("adam", &[&baseline("adamw"), "--no-training"]);
    assert!(remarks.contains("Not compared: margins"), "{remarks}");
}

#[test]
fn neither_threads_nor_vectors_change_a_byte_of_a_report() {
    let report = |threads: &str, simd: &str| {
        let folder = tempfile::tempdir().unwrap();
        quickly("nadam", folder.path(), &["--threads", threads])
            .env("OPTGAUNTLET_SIMD", simd)
            .assert()
            .success();
        ["certificate.json", "report.html"]
            .map(|name| std::fs::read(folder.path().join(name)).unwrap())
    };
    let plain = report("1", "off");
    assert!(plain == report("1", "avx2") && plain == report("2", "on"));
}

#[test]
fn the_gate_fails_what_diverges_what_is_refuted_and_what_barely_moves() {
    for (name, fault) in [
        ("sgd:lr=10", Some("diverges alone")),
        ("momentum", Some("by a relay")),
        ("adam:lr=1e-8", Some("median score")),
        ("sgd:lr=0.01", None),
    ] {
        let gate = certify(name, |options| options.require = vec!["mild".to_owned()]).gate.unwrap();
        assert_eq!(gate.passed, fault.is_none(), "{name}: {gate:?}");
        assert!(fault.is_none_or(|fault| gate.faults[0].contains(fault)), "{name}: {gate:?}");
    }
    let folder = tempfile::tempdir().unwrap();
    quickly("sgd:lr=10", folder.path(), &["--pool=mild", "--require=mild"]).assert().code(1);
    quickly("sgd:lr=10", folder.path(), &["--pool=mild"]).assert().code(0);
}

#[test]
fn a_baseline_fails_only_what_got_worse() {
    let old = certify("momentum", |_| {});
    assert_eq!(old.pools["mild"].standing, Standing::Refuted);
    let baseline = StoredCertificate::from_json(&to_json(&old).to_string()).unwrap();
    let gate =
        |name| certify(name, |options| options.baseline = Some(baseline.clone())).gate.unwrap();
    assert!(gate("momentum").passed);
    assert!(gate("nesterov").passed);
    assert!(gate("sgd:lr=0.03").faults[0].contains("diverges alone on 1 more test"));
    assert!(gate("momentum:momentum=0.95").faults[0].contains("got worse"));
    assert!(gate("sgd:lr=1e-6").faults[0].contains("median score"));
}

#[test]
fn a_new_report_removes_stale_counterexamples_and_keeps_a_users_files() {
    let folder = tempfile::tempdir().unwrap();
    let [stale, own] = ["mild-divergence-1.json", "mine.json"]
        .map(|name| folder.path().join("counterexamples").join(name));
    certify("momentum", |_| {}).save(folder.path()).unwrap();
    std::fs::copy(&stale, &own).unwrap();
    certify("sgd", |_| {}).save(folder.path()).unwrap();
    assert!(own.exists() && !stale.exists());
}

#[test]
fn a_certificate_of_format_1_serves_as_a_baseline_and_in_a_comparison() {
    let (stored, folder) = (data("format-1-certificate.json"), tempfile::tempdir().unwrap());
    let compared = json(&["tabulate", text_of(&stored), "--out", text_of(folder.path())]);
    assert_eq!(compared["rows"][0][0], "momentum:lr=0.001");
    assert_eq!(compared["columns"][1], "safe rates");
    let baseline = StoredCertificate::load(stored).unwrap();
    let gate = certify("momentum:momentum=0.95", |options| options.baseline = Some(baseline))
        .gate
        .unwrap();
    assert!(gate.faults[0].contains("got worse"));
}

#[test]
fn a_stored_certificate_with_scopes_and_a_network_opens_whole() {
    let stored = data("format-1-certificate-networks.json");
    let (stored, folder) = (text_of(&stored), tempfile::tempdir().unwrap());
    let out = ["--out", text_of(folder.path())];
    let compared = json(&[&["tabulate", stored][..], &out].concat());
    assert_eq!(compared["rows"][0][0], "momentum:lr=0.001");

    let same = ["certify", "momentum", "--pool=mild", "--pool=networks", "--network=least_squares"];
    let size = ["--suite=quick", "--budget=3000", "--baseline", stored];
    let folder = tempfile::tempdir().unwrap();
    let gate = &json(&[&same[..], &size, &["--out", text_of(folder.path())]].concat())["gate"];
    let remarks = gate["remarks"].as_array().unwrap().iter().filter_map(Value::as_str);
    let compared: Vec<_> = remarks.filter(|remark| remark.starts_with("Compared: ")).collect();
    for pool in ["on the mild pool", "on the networks pool"] {
        assert!(compared.iter().any(|remark| remark.contains(pool)), "{gate:#}");
    }
    assert_eq!(gate["passed"], true, "{gate:#}");
}
