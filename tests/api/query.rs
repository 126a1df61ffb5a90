use optgauntlet::Colour;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::support::*;

const NAME: &str = "=1+1\"</script><b>';drop table results;--";

/// A folder with the output of `bench`, and the path of its database.
fn benchmark(arguments: &[&str]) -> (TempDir, String, serde_json::Value) {
    let folder = tempfile::tempdir().unwrap();
    let summary = json(&[&["bench", "--out", folder.path().to_str().unwrap()], arguments].concat());
    let database = summary["database"].as_str().unwrap().to_owned();
    (folder, database, summary)
}

#[test]
fn filters_choose_the_rows_that_sql_does() {
    let (_folder, path, _) =
        benchmark(&["adam:lr=1e-3..1,beta1=0.5/0.9", "adamw", "cg", "--suite=quick", "--runs=2"]);
    let connection = Connection::open(&path).unwrap();
    for (filters, condition) in [
        ("--optimizer=adam", "optimizer = 'adam'"),
        ("--optimizer=ADAM:lr=1e-3", "setup = 'adam:lr=0.001'"),
        ("--optimizer=adam:beta1=.9,lr=1.0", "setup = 'adam:lr=1'"),
        ("--optimizer=adam* --shape=cliff*", "optimizer != 'cg' AND shape LIKE 'cliff%'"),
        (
            "--value=lr=0.01..0.1 --value=beta1=0.5",
            "setup LIKE 'adam:lr=0.%1,beta1=0.5' AND setup NOT LIKE '%001%'",
        ),
        ("--noise=gauss_add_0.1 --scale=-10", "noise = 'gauss_add_normal' AND scale = 'steep'"),
        ("--dimension=2 --dimension=10", "dimensions > 1"),
        (
            "--drift=offset --colour=red --colour=v*",
            "drift = 'offset' AND colour IN ('red', 'violet')",
        ),
        ("--colour=unscorable", "colour IS NULL"),
        ("--tests=quad_bowl:scale=normal --seed=0", "test = 'quad_bowl'"),
    ] {
        let sql = format!(
            "SELECT setup || test FROM experiments WHERE {condition} ORDER BY test_id, setup_id"
        );
        let mut select = connection.prepare(&sql).unwrap();
        let expected: Vec<String> =
            select.query_map([], |row| row.get(0)).unwrap().flatten().collect();
        let found = json(&[vec!["query", "--db", &path], filters.split(' ').collect()].concat());
        let name = |row: &serde_json::Value| {
            ["optimizer", "test"].map(|key| row[key].as_str().unwrap()).concat()
        };
        assert_eq!(
            found["rows"].as_array().unwrap().iter().map(name).collect::<Vec<_>>(),
            expected,
            "{filters}"
        );
        assert!(!expected.is_empty(), "{filters}");
    }
    assert_eq!(json(&["query", "--db", &path, "--seed=1"])["count"], 0);
    assert!(refusal(&["query", "--db", &path, "--colour=gren"]).contains("`green`"));
    assert!(
        refusal(&["query", "--db", &path, "--value=beta=1"]).contains("unknown hyper-parameter")
    );
}

#[test]
fn rankings_follow_from_the_closed_form_on_a_bowl() {
    // The distance to the minimum is multiplied by 1 - 2 lr at each step.
    let (_folder, _, summary) = benchmark(&["sgd:lr=1e-6/0.1/10", "--tests=quad_bowl"]);
    let ranking = &summary["optimizers"][0];
    assert_eq!(
        ["orange", "green", "red"].map(|colour| summary["colours"][colour].clone()),
        [1, 1, 1]
    );
    assert_eq!(ranking["best_setup"], "sgd:lr=0.1");
    assert_eq!(
        ["best_share", "median_share", "sensitivity"].map(|key| ranking[key].clone()),
        [1.0, 0.0, 1.0]
    );
}

#[test]
fn a_picture_has_its_rows_by_falling_score() {
    let (folder, ..) = benchmark(&["sgd:lr=10/1e-6/0.1", "--tests=quad_bowl"]);
    let file = std::fs::read(folder.path().join("stationary.png")).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    let palette = reader.info().palette.clone().unwrap();
    let is_coloured =
        |&&index: &&u8| palette[3 * usize::from(index)] != palette[3 * usize::from(index) + 2];
    let colours = |row: &[u8]| {
        let mut colours: Vec<u8> = row.iter().filter(is_coloured).copied().collect();
        colours.dedup();
        colours
    };
    let mut bands: Vec<_> =
        pixels.chunks(frame.line_size).map(colours).filter(|row| !row.is_empty()).collect();
    bands.dedup();
    let legend = bands.pop().unwrap();
    let named =
        |band: &Vec<u8>| Colour::ALL[legend.iter().position(|index| [*index] == band[..]).unwrap()];
    assert_eq!(
        bands.iter().map(named).collect::<Vec<_>>(),
        [Colour::Green, Colour::Orange, Colour::Red]
    );
}

#[test]
fn a_users_name_stays_text_everywhere() {
    let suite = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&suite, format!("[[test]]\nname = {NAME:?}\ngradient = [[0, -1], [1, 1]]"))
        .unwrap();
    let suite = suite.path().to_str().unwrap();
    let (folder, path, _) = benchmark(&["sgd", "--suite", suite]);
    assert_eq!(json(&["query", "--db", &path, "--tests", NAME])["rows"][0]["test"], NAME);
    assert_eq!(json(&["query", "--db", &path, "--rerun"])["trajectory"][100]["step"], 100);

    let printed = command().args(["query", "--csv", "--db", &path]).output().unwrap().stdout;
    let record = csv::Reader::from_reader(&printed[..]).records().next().unwrap().unwrap();
    assert_eq!(record[1], format!("'{NAME}"));

    let picture = folder.path().join("test.svg");
    json(&["show", NAME, "--suite", suite, "--out", picture.to_str().unwrap()]);
    for file in [folder.path().join("index.html"), picture] {
        let text = std::fs::read_to_string(file).unwrap();
        assert!(text.contains("drop table") && !text.contains("<b>"));
    }
}

#[test]
fn any_run_can_be_drawn() {
    let folder = tempfile::tempdir().unwrap();
    let picture = folder.path().join("run.svg");
    for (optimizer, test) in [
        ("sgd:lr=1e300", "quad_bowl:scale=1e20"),
        ("sgd:lr=0", "line:scale=0"),
        ("adam:lr=10", "exponential@10:noise=cauchy_add_normal,rotate"),
        ("momentum", "three_slopes:mirror"),
    ] {
        json(&["run", optimizer, test, "--out", picture.to_str().unwrap()]);
        let svg = std::fs::read_to_string(&picture).unwrap();
        assert!(svg.contains("<circle") && !svg.contains("NaN"), "{test}");
    }
    assert!(refusal(&["show", "abs", "--out", "abs.png"]).contains(".svg"));
}
