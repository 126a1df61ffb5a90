use std::path::Path;

use crate::support::{json, text_of};

fn read(folder: &Path, name: &str) -> String {
    std::fs::read_to_string(folder.join(name)).unwrap()
}

/// The header first.
fn cells(folder: &Path, name: &str) -> Vec<Vec<String>> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).from_path(folder.join(name)).unwrap();
    reader.deserialize().map(|row| row.unwrap()).collect()
}

#[test]
fn a_small_benchmark_names_each_row_and_its_table_agrees_with_its_ranking() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path();
    let result = json(&["bench", "sgd:lr=0.001/0.1", "--tests=quad_bowl", "--out", text_of(out)]);
    let ranking = &result["optimizers"][0];

    let map = read(out, "stationary.svg");
    for label in ["sgd:lr=0.1", "smooth"] {
        assert!(map.contains(&format!(">{label}</text>")), "{map}");
    }
    assert!(map.contains("data:image/png;base64,"));
    let rates = read(out, "passed-by-rate.svg");
    assert!(rates.contains(">sgd</text>") && !rates.contains("var("), "{rates}");
    assert_eq!(rates.matches("<circle").count(), 2);

    let table = cells(out, "families.csv");
    assert_eq!(table[0], ["best setup", "all", "smooth"]);
    assert_eq!(table[1][0], ranking["best_setup"].as_str().unwrap());
    let share = ranking["best_share"].as_f64().unwrap();
    assert_eq!(table[1][1].parse::<f64>().unwrap(), 100.0 * share);
    assert!(read(out, "families.tex").contains(r"best setup & all & smooth \\"));
}

#[test]
fn a_map_of_many_setups_names_their_optimizers() {
    let folder = tempfile::tempdir().unwrap();
    json(&["bench", "--tests=quad_bowl", "--out", text_of(folder.path())]);
    let map = read(folder.path(), "stationary.svg");
    assert!(map.contains(">rmsprop</text>") && !map.contains("lr="), "{map}");
}

#[test]
fn training_gives_a_figure_and_a_table_by_network() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path();
    let small = ["--network=least_squares", "--rates=0.001,0.01", "--seeds=1"];
    let result = json(&[&["train", "adam", "--out", text_of(out)][..], &small[..]].concat());

    let figure = read(out, "score-by-rate.svg");
    assert!(figure.contains(">adam</text>") && !figure.contains("var("), "{figure}");
    let table = cells(out, "networks.csv");
    assert_eq!(table[0], ["optimizer", "best lr", "mean score", "least_squares"]);
    assert_eq!([&table[1][0], &table[2][0]], ["adam", "tuned AdamW"]);
    assert_eq!(table[1][3].parse::<f64>().ok(), result["networks"][0]["score"].as_f64());
    assert!(read(out, "networks.tex").contains(r"& least\_squares \\"));
}
