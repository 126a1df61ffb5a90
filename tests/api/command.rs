use std::process::{Command, Stdio};

use crate::support::*;

#[test]
fn bad_input_exits_2_and_names_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("file");
    std::fs::write(&file, "{ not json").unwrap();
    let (under_a_file, file) = (format!("{}/report", file.display()), text_of(&file));
    for (arguments, cause) in [
        (&["certify", "adma"][..], "did you mean `adam`"),
        (&["certify", "adam:lr=nan"], "lr must be"),
        (&["certify", "adam:lr=-1"], "lr must be"),
        (&["certify", "adam:esp=0.5"], "`eps`"),
        (&["certify", "adam", "--out", &under_a_file], "cannot write"),
        (&["certify", "adam", "--require", "mlid"], "`mild`"),
        (&["certify", "adam", "--at-least", "spkie=3"], "`spike`"),
        (&["certify", "adam", "--at-least", "spike"], "spike=100"),
        (&["certify", "adam", "--at-least", "spike=0"], "1 or more"),
        (&["certify", "adam", "--baseline", file], "line 1"),
        (&["certify", "adam", "--suite", file], "line 1"),
        (&["attack", "adam", "--links", "1"], "at least 2"),
        (&["attack", "adam", "--find", "stal"], "`stall`"),
        (&["attack", "adam", "--pool", "extreme", "--find", "stall"], "extreme pool serves"),
        (&["attack", "adam", "--out", &under_a_file], "cannot write"),
        (&["frontier", "adam", "--vary", "rate"], "Allowed: lr"),
        (&["replay", file], "line 1"),
        (&["replay", "missing.json"], "cannot read"),
        (&["script", file, "--optimizer", "my.Adam"], "scripts need the Python package"),
        (&["run", "sgd", "line", "--dtype", "float16"], "for Python optimizers"),
        (&["show", "quad_bwol"], "`quad_bowl`"),
        (&["show", "abs@2", "--at", "1,2,3"], "2 coordinates"),
        (&["run", "sgd", "line", "--threads", "0"], "at least 1"),
    ] {
        let message = refusal(arguments);
        assert!(message.contains(cause), "{arguments:?}: {message}");
    }
}

#[test]
fn work_past_a_limit_is_refused() {
    let pieces = ["line"; 101].join("-");
    for arguments in [
        &["show", "abs@1001"][..],
        &["show", &pieces],
        &["run", "sgd", "line", "--steps", "1000001"],
        &["run", "sgd", "abs@1000", "--steps", "100000"],
        &["attack", "sgd", "--links", "1001"],
        &["attack", "sgd", "--max-steps", "18446744073709551615"],
        &["attack", "sgd", "--budget", "1000000001"],
        &["bench", "adam:lr=1e-9..1@100,eps=1e-9..1@100"],
    ] {
        assert!(refusal(arguments).contains("limit"), "{arguments:?}");
    }
}

#[test]
fn json_spells_out_numbers_that_are_not_finite() {
    let replay = json(&["replay", text_of(&data("chains/momentum-resonates.json"))]);
    assert_eq!(replay["score"], "inf");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut listing = Command::new(env!("CARGO_BIN_EXE_optgauntlet"));
    let mut child = listing
        .args(["list", "tests"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn every_command_has_an_example_in_its_help_and_in_completions() {
    let help = |arguments: &[&str]| {
        String::from_utf8(command().args(arguments).output().unwrap().stdout).unwrap()
    };
    let (overview, completions) = (help(&["--help"]), help(&["completions", "bash"]));
    let listed = overview.split("\nOptions:").next().unwrap();
    let names = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    assert!(listed.contains("Start here:\n  check ") && names.clone().count() > 20);
    for name in names {
        assert!(help(&[name, "--help"]).contains("Example"), "{name}");
        assert!(completions.contains(name));
    }
}
