//! Nothing is lost to a damaged file, a failed write, a later format or a signal.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use optgauntlet::{Error, Registry, cli};
use serde_json::Value;

use crate::support::*;

const BRIEF: [&str; 5] =
    ["--pool=mild", "--suite=quick", "--budget=200", "--no-training", "--no-repairs"];

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    paths.flat_map(within).collect()
}

fn certify<'a>(optimizer: &'a str, folder: &'a Path) -> Vec<&'a str> {
    [&["certify", optimizer, "--out", text_of(folder)], &BRIEF[..]].concat()
}

#[test]
fn a_database_that_is_cut_anywhere_is_refused_and_left_as_it_is() {
    let (folder, whole) = (tempfile::tempdir().unwrap(), fs::read(data("format-1.db")).unwrap());
    let (path, other) = (folder.path().join("cut.db"), folder.path().join("other.db"));
    for missing in [1, 100, 4_095, 4_096, 5_000] {
        let cut = &whole[..whole.len() - missing];
        fs::write(&path, cut).unwrap();
        for arguments in [
            &["query", "--db", text_of(&path)][..],
            &["bench", "sgd", "--tests=abs", "--shard=1/1", "--db", text_of(&path)],
            &["merge", text_of(&path), "--db", text_of(&other)],
        ] {
            let message = refusal(arguments);
            assert!(message.contains("damaged") || message.contains("malformed"), "{message}");
            assert!(fs::read(&path).unwrap() == cut);
        }
    }
}

#[test]
fn a_wait_for_a_locked_database_ends_on_an_interrupt() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("locked.db");
    fs::copy(data("format-1.db"), &path).unwrap();
    let holder = rusqlite::Connection::open(&path).unwrap();
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let arguments = ["query", "--db", text_of(&path)];
    let stopped = cli::execute(arguments, &Registry::default(), Arc::new(AtomicBool::new(true)));
    assert!(matches!(stopped, Err(Error::Interrupted)), "{stopped:?}");

    let (mut waiting, mut lines) = spawned(&arguments);
    assert!(lines.next().unwrap().contains("locked"));
    drop(holder);
    assert!(waiting.wait().unwrap().success());
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_old_one_whole() {
    let folder = tempfile::tempdir().unwrap();
    json(&certify("momentum", folder.path()));
    let obstacle = folder.path().join("summary.md");
    fs::remove_file(&obstacle).unwrap();
    fs::create_dir(&obstacle).unwrap();
    let before = contents(folder.path());
    assert!(refusal(&certify("nesterov:lr=0.01", folder.path())).contains("summary.md"));
    assert!(contents(folder.path()) == before);
}

#[test]
fn a_file_of_a_later_format_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let [certificate, chain] = ["certificate.json", "chain"].map(|name| folder.path().join(name));
    for path in [&certificate, &chain] {
        fs::write(path, "\u{feff}{\"new\": [], \"format\": 2}").unwrap();
    }
    let before = contents(folder.path());
    for arguments in [
        &certify("momentum", folder.path())[..],
        &["attack", "momentum", "--out", text_of(&chain)],
        &["prove", "sgd", "--out", text_of(&chain)],
    ] {
        assert!(refusal(arguments).contains("format 2"));
    }
    assert!(contents(folder.path()) == before);
}

/// A running command, and the lines of its stderr.
fn spawned(arguments: &[&str]) -> (std::process::Child, impl Iterator<Item = String> + use<>) {
    let mut program = Command::new(env!("CARGO_BIN_EXE_optgauntlet"));
    let mut child =
        program.args(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines();
    (child, lines.map(Result::unwrap))
}

#[cfg(unix)]
#[test]
fn a_signal_leaves_a_partial_report_that_no_gate_accepts() {
    use std::os::unix::process::ExitStatusExt;

    let folder = tempfile::tempdir().unwrap();
    let out = text_of(folder.path());
    // The second finds the first's report in its way.
    for (signal, place) in [(2, "certificate.json"), (15, "partial/certificate.json")] {
        let (mut child, mut lines) =
            spawned(&["certify", "adam", "--budget=900000000", "--require=mild", "--out", out]);
        assert!(lines.any(|line| line.contains("How much can it take?")));
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(lines.any(|line| line.contains("partial report")));
        assert_eq!(child.wait().unwrap().signal(), Some(signal));

        let path = folder.path().join(place);
        let saved: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        assert!(saved["partial"] == true && saved["gate"]["passed"] == false);
        assert!(saved["check"]["passed"] == true && saved["margins"]["spike"].is_object());
        assert!(saved["unfinished"].to_string().contains("mild pool"));
        assert!(
            fs::read_to_string(path.with_file_name("report.html")).unwrap().contains("Partial")
        );
        assert!(refusal(&["certify", "adam", "--baseline", text_of(&path)]).contains("partial"));
    }
}

#[test]
fn a_streamed_trajectory_is_the_one_that_a_caller_gets() {
    let arguments = ["run", "sgd:lr=1e300", "quad_bowl", "--steps=3"];
    let output = cli::execute(arguments, &Registry::default(), Arc::default()).unwrap();
    assert_eq!(json(&arguments).to_string(), output.json.to_string());
    assert_eq!(output.json["trajectory"][1]["loss"], "inf");
}
