//! Damaged input gets a result or an error, never a panic. `fuzz/` searches further.

use optgauntlet::{Counterexample, Registry, StoredCertificate, Suite, to_json};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::support::*;

const SUITE: &str = r#"
[[family]]
shapes = ["abs+quad_*@2", "cliff-line"]
scale = ["steep", 1e-3]
noise = "gauss_add_*"
norm = [1, "inf"]

[[test]]
name = "ramp"
gradient = [[0, -1], [1, -1], [2, 4]]
start = 0.5
"#;

/// The text with a few of its stretches replaced by what parsers trip over.
fn damaged(text: String) -> impl Strategy<Value = String> {
    let scraps = "|0|-1|9|1e999|1e-999|nan|inf|18446744073709551616|.|..|/|@|+|-|*|:|,|=|\"|[|]|{|}\
                  | |\n|\r|é|\u{feff}|null";
    let edit = (any::<Index>(), 0..4_usize, select(scraps.split('|').collect::<Vec<_>>()));
    proptest::collection::vec(edit, 1..4).prop_map(move |edits| {
        let mut characters: Vec<char> = text.chars().collect();
        for (place, length, scrap) in edits {
            let start = place.index(characters.len());
            characters.splice(start..characters.len().min(start + length), scrap.chars());
        }
        characters.into_iter().collect()
    })
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_damaged_suite_is_refused_or_its_names_survive(text in damaged(SUITE.to_owned())) {
        if let Ok(suite) = Suite::from_toml("damaged", &text) {
            for test in suite.tests() {
                prop_assert_eq!(suite.test(test.name()).unwrap(), test);
            }
        }
    }

    #[test]
    fn a_damaged_sweep_is_refused_or_its_names_survive(
        text in damaged("adam:lr=1e-3..1@2,beta1=0/0.9,clip=1,warmup=10".to_owned()),
    ) {
        for swept in Registry::default().sweep(&text).unwrap_or_default() {
            prop_assert_eq!(setup(&swept.name()).identity(), swept.identity());
        }
    }

    #[test]
    fn a_damaged_chain_is_refused_or_survives_being_saved(
        text in damaged(read_data("chains/momentum-resonates.json")),
    ) {
        if let Ok(read) = Counterexample::from_json(&text, &PAPER) {
            let again = Counterexample::from_json(&to_json(&read).to_string(), &PAPER).unwrap();
            prop_assert_eq!(again.chain, read.chain);
        }
    }

    #[test]
    fn a_truncated_certificate_is_refused(end in any::<Index>()) {
        let text = read_data("format-1-certificate.json");
        let kept = text.floor_char_boundary(end.index(text.trim_end().len()));
        prop_assert!(StoredCertificate::from_json(&text[..kept]).is_err());
    }
}
