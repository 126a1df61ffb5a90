use optgauntlet::{Counterexample, Failure, Suite, to_json};
use proptest::prelude::*;

use crate::support::*;

fn read(text: &str) -> Result<Counterexample, String> {
    Counterexample::from_json(text, &Suite::default()).map_err(|error| error.to_string())
}

#[test]
fn a_chain_as_people_save_it_gives_the_clean_result() {
    let (clean, folder) =
        (read_data("chains/adam-quiet-then-steep.json"), tempfile::tempdir().unwrap());
    let replay = |text: &str| {
        let path = folder.path().join("chain.json");
        std::fs::write(&path, text).unwrap();
        json(&["replay", text_of(&path)])
    };
    for variant in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.to_uppercase(),
        clean.replace("lr=0.001", " lr = 1E-3 ").replace("scale=", " scale = "),
        clean.replace("100", "1E2"),
        clean.replace("\"format\": 1", "\"format\": 1.0"),
    ] {
        assert_eq!(replay(&variant), replay(&clean), "{variant}");
    }
}

#[test]
fn a_fault_in_a_chain_is_named() {
    let clean = read_data("chains/adam-quiet-then-steep.json");
    for (right, wrong, causes) in [
        ("\"steps\": 17", "\"stpes\": 17", &["`stpes`", "line 8"][..]),
        ("line-quad_bowl", "line-quad_bwol", &["link 2", "`quad_bowl`"]),
        ("\"steps\": 17", "\"steps\": -17", &["whole number", "line 8"]),
        ("\"steps\": 17", "\"steps\": 1e15", &["limit"]),
        ("\"format\": 1", "\"format\": 2, \"new\": 0", &["format 2"]),
        ("divergence", "resonance", &["loop"]),
        ("line-quad_bowl-line", "abs@2", &["dimensions"]),
    ] {
        let message = read(&clean.replace(right, wrong)).unwrap_err();
        assert!(causes.iter().all(|cause| message.contains(cause)), "{wrong}: {message}");
    }
}

#[test]
fn a_counterexample_on_a_table_replays_without_its_suite() {
    let table = "[[test]]\nname = 'ramp'\ngradient = [[0, -10], [5, -10], [6, 10]]\n[[family]]\nshapes = 'quad_bowl'\nscale = 'flat'";
    let pool = GAUNTLET.pool("full", &Suite::from_toml("own", table).unwrap()).unwrap();
    let attack = GAUNTLET.attack(&setup("momentum"), &pool, &Default::default()).unwrap();
    let found = attack.worst.unwrap();
    assert!(found.chain.to_string().contains("ramp"));

    let reread = read(&to_json(&found).to_string()).unwrap();
    assert_eq!(
        Some(GAUNTLET.replay(&setup("momentum"), &reread.chain).unwrap().score),
        found.score
    );
}

#[test]
fn streams_default_to_positions_and_the_failure_to_divergence() {
    let found = read(r#"{"links": [{"test": "abs", "steps": 3}, {"test": "line"}]}"#).unwrap();
    assert_eq!(found.chain, chain(Failure::Divergence, &[("abs", 3), ("line", 100)]));
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn a_damaged_chain_is_refused_or_survives_saving(at in 0..290_usize, cut in 0..6_usize, added in "[-+@:,=0-9e\"{} a-z]{0,4}") {
        let mut text = read_data("chains/adam-quiet-then-steep.json");
        text.replace_range(at..at + cut, &added);
        if let Ok(found) = read(&text) {
            prop_assert_eq!(read(&to_json(&found).to_string()), Ok(found));
        }
    }
}
