use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use optgauntlet::{Database, Error, Query, Registry, Row, Suite};
use rusqlite::Connection;

use crate::support::*;

/// Enough for several transactions.
/// It commits four times, and fills about 25 MB.
const LONG: [&str; 6] =
    ["bench", "--suite=quick", "--shard=1/1", "--runs=40", "--steps=5", "--threads=1"];

fn rows(path: &Path) -> Vec<Row> {
    Database::open(path).unwrap().query(&Query::default()).unwrap()
}

fn long_bench(path: &Path) -> Command {
    let mut bench = Command::new(env!("CARGO_BIN_EXE_optgauntlet"));
    bench.args(LONG).arg("--db").arg(path).stdout(Stdio::null());
    bench
}

#[test]
fn a_second_bench_computes_only_what_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let mut database = Database::open_or_create(folder.path().join("new/folder.db")).unwrap();
    let setups = ["sgd:lr=0.1", "cg", "adam", "adam:lr=1e-3"].map(setup);
    let tests = ["abs", "quad_bowl:noise=gauss_add_high", "line:scale=0"].map(test);
    assert_eq!(GAUNTLET.bench(&mut database, &setups[..2], &tests[..2]).unwrap().computed, 4);
    for computed in [5, 0] {
        let benchmark = GAUNTLET.bench(&mut database, &setups, &tests).unwrap();
        assert_eq!(benchmark.computed, computed);
        for (row, setup) in setups[..3].iter().enumerate() {
            for (column, score) in GAUNTLET.score(setup, &tests).unwrap().iter().enumerate() {
                assert_eq!(benchmark.colour(row, column), score.colour);
            }
        }
    }
}

#[test]
fn other_settings_and_other_definitions_are_kept_apart() {
    let folder = tempfile::tempdir().unwrap();
    let mut database = Database::open_or_create(folder.path().join("all.db")).unwrap();
    let ramp = |slope: f64| {
        let text = format!("[[test]]\nname = 'ramp'\ngradient = [[0, -1], [1, {slope}]]");
        Suite::from_toml("mine", &text).unwrap().tests()
    };
    for (gauntlet, slope) in [
        (GAUNTLET.clone(), 1.0),
        (GAUNTLET.clone(), 2.0),
        (gauntlet_with(|settings| settings.seed = u64::MAX), 1.0),
        (gauntlet_with(|settings| settings.runs = 3), 1.0),
        (gauntlet_with(|settings| settings.steps = 7), 1.0),
        (gauntlet_with(|settings| settings.origin = 5.0), 1.0),
        (gauntlet_with(|settings| settings.diverged_below = f64::NEG_INFINITY), 1.0),
    ] {
        assert_eq!(
            gauntlet.bench(&mut database, &[setup("adamw")], &ramp(slope)).unwrap().computed,
            1
        );
    }
    let rows = database.query(&Query::default()).unwrap();
    assert_eq!((rows.len(), rows[2].settings.seed), (7, u64::MAX));
    for row in rows {
        let run = GAUNTLET.rerun(&row, 0, &Registry::default(), &Suite::default()).unwrap();
        assert_eq!((run.progress, run.score), (row.progress[0], row.median_score));
    }
}

#[test]
fn merged_shards_equal_one_run() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let bench = |shard: &str, file: &str, order: [&str; 2]| {
        json(&[
            "bench",
            order[0],
            order[1],
            "--suite=extras",
            "--runs=2",
            "--shard",
            shard,
            "--db",
            &path(file),
        ])
    };
    bench("1/1", "whole", ["sgd:lr=0.1..1", "lion"]);
    bench("1/2", "first", ["sgd:lr=0.1..1", "lion"]);
    bench("2/2", "it's second?", ["lion", "sgd:lr=0.1..1"]);
    let merged = json(&["merge", "--db", &path("first"), &path("it's second?"), &path("first")]);
    assert_eq!(merged["added"].as_u64().map(|added| 2 * added), merged["experiments"].as_u64());
    let sorted = |file: &str| {
        let mut rows = rows(path(file).as_ref());
        rows.sort_by_key(|row| (row.test.clone(), row.optimizer.clone()));
        rows
    };
    assert!(sorted("first") == sorted("whole"));
    assert!(refusal(&["bench", "--shard=0/2"]).contains("from 1 to N"));
}

#[test]
fn an_interrupted_bench_keeps_what_it_had_committed() {
    let folder = tempfile::tempdir().unwrap();
    let mut database = Database::open_or_create(folder.path().join("all.db")).unwrap();
    let (flag, tests) = (Arc::new(AtomicBool::new(false)), &PAPER.tests()[..600]);
    let short = gauntlet_with(|settings| settings.steps = 5);
    let interrupted = short.clone().with_interrupt(flag.clone());
    let interrupted =
        interrupted.with_progress(move |_, done, _| flag.store(done > 0, Ordering::Relaxed));
    let setups = [setup("adam")];
    assert!(matches!(interrupted.bench(&mut database, &setups, tests), Err(Error::Interrupted)));
    let kept = database.experiments().unwrap();
    assert!(kept > 0 && kept < tests.len());
    assert_eq!(short.bench(&mut database, &setups, tests).unwrap().computed, tests.len() - kept);
}

#[test]
#[cfg(unix)]
fn kills_a_full_disk_and_rivals_leave_a_database_that_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let [whole, troubled] = ["whole.db", "troubled.db"].map(|name| folder.path().join(name));
    assert!(long_bench(&whole).status().unwrap().success());

    // Past this limit on a file's size, writes fail as they do on a full disk.
    let mut cramped = Command::new("bash");
    cramped.args([
        "-c",
        "trap '' XFSZ; ulimit -f 14000; exec \"$@\"",
        "-",
        env!("CARGO_BIN_EXE_optgauntlet"),
    ]);
    let cramped = cramped.args(LONG).arg("--db").arg(&troubled).output().unwrap();
    assert_eq!(cramped.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&cramped.stderr).contains("cannot write"));
    let committed = rows(&troubled).len();
    assert!(committed > 0);

    // The file grows only within a transaction.
    let length = || troubled.metadata().unwrap().len();
    let (before, mut victim) = (length(), long_bench(&troubled).spawn().unwrap());
    while length() == before && victim.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
    victim.kill().and_then(|()| victim.wait()).unwrap();
    assert!(rows(&troubled).len() >= committed);

    let rivals = [(); 2].map(|()| long_bench(&troubled).spawn());
    assert!(rivals.map(|rival| rival.unwrap().wait().unwrap().success()) == [true; 2]);
    assert!(rows(&troubled) == rows(&whole));
}

#[test]
fn other_files_are_refused_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    std::fs::write(path("notes"), "These are my notes.\n".repeat(99)).unwrap();
    std::fs::write(path("byte"), "\n").unwrap();
    std::fs::write(path("newer"), std::fs::read(data("format-1.db")).unwrap()).unwrap();
    for (name, sql) in [
        ("foreign", "CREATE TABLE results (x)"),
        ("logged", "PRAGMA journal_mode = WAL; CREATE TABLE results (x)"),
        ("newer", "PRAGMA user_version = 2"),
    ] {
        Connection::open(path(name)).unwrap().execute_batch(sql).unwrap();
    }
    for name in ["notes", "byte", "foreign", "logged", "newer"] {
        let (file, before) = (path(name), std::fs::read(path(name)).unwrap());
        let expected = if name == "newer" { "has format 2" } else { "not an optgauntlet database" };
        for arguments in [
            &["bench", "sgd", "--tests=abs", "--shard=1/1", "--db", &file][..],
            &["query", "--db", &file],
            &["merge", &file, "--db", &path("target")],
        ] {
            let message = refusal(arguments);
            assert!(message.contains(expected), "{name}: {message}");
        }
        assert!(std::fs::read(&file).unwrap() == before, "{name}");
    }
    assert!(refusal(&["query", "--db", &path("missing")]).contains("cannot read"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 5);
}

/// The file is never to be remade: it stands for those that users have.
#[test]
fn a_database_of_format_1_opens_and_its_rows_rerun() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old.db");
    std::fs::write(&path, std::fs::read(data("format-1.db")).unwrap()).unwrap();
    let rows = rows(&path);
    assert_eq!(rows.len(), 20);
    for row in rows {
        let run = GAUNTLET.rerun(&row, 9, &Registry::default(), &Suite::default()).unwrap();
        assert_eq!(run.progress, row.progress[9], "{row:?}");
    }
}
