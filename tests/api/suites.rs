use std::collections::BTreeSet;

use optgauntlet::Suite;

use crate::support::*;

const SUITE: &str = r#"
[[family]]
shapes = ["abs+quad_bowl@9", "cliff@2"]
scale = ["normal", -1e-3]
noise = ["noiseless", "gauss_add_*"]
rotate = [false, true]

[[test]]
name = "ramp"
gradient = [[0, -1], [1, 0.5]]

[[family]]
shapes = "ramp"
noise = "maskout_low"
"#;

#[test]
fn the_paper_suite_is_exactly_the_catalogue() {
    let catalogue = read_data("catalogue.txt");
    let (tests, expected) = (PAPER.tests(), catalogue.lines().collect::<BTreeSet<_>>());
    let found: BTreeSet<&str> = tests.iter().map(|test| test.name()).collect();
    assert_eq!(found.symmetric_difference(&expected).collect::<Vec<_>>(), [] as [&&str; 0]);
    assert_eq!(tests.len(), 3_732);
    expected.iter().for_each(|name| assert_eq!(test(name).name(), *name));
}

#[test]
fn a_family_is_every_combination_of_its_lists() {
    let suite = Suite::from_toml("mine", SUITE).unwrap();
    assert_eq!(suite.tests().len(), 2 * 2 * 4 * 2 + 2);
    assert_eq!(suite.matching(&["RAMP*"]).unwrap().len(), 2);
    assert_eq!(suite.test("ramp:mirror").unwrap().at(&[-2.0]).unwrap(), (1.0, vec![-2.0]));
}

#[test]
fn a_suite_as_people_save_it_gives_the_clean_result() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.toml");
    let typed =
        SUITE.to_uppercase().replace('\n', " \r\n").replace("\"CLIFF@2\"", "\" cliff @ 2 \"");
    std::fs::write(&path, format!("\u{feff}{typed}")).unwrap();
    assert_eq!(
        Suite::load(&path).unwrap().tests(),
        Suite::from_toml("mine", SUITE).unwrap().tests()
    );
}

#[test]
fn a_fault_in_a_suite_is_named_with_its_line() {
    for (from, to, expected) in [
        ("rotate", "rotated", "line 6: unknown field `rotated`"),
        ("gauss_add_*", "gaus_*", "line 2: unknown pattern for `noise` `gaus_*`"),
        ("[1, 0.5]", "[0, 0.5]", "line 8: positions in `gradient` must rise"),
        ("cliff@2", "*+*+*+*+*+*+*", "line 2: too many tests"),
        ("name = \"ramp\"", "name = \"abs\"", "already names a shape"),
        ("\n[[family]]\nshapes = [", "format = 2\n[[family]]\nshapes = [", "format 2"),
    ] {
        let message = Suite::from_toml("mine", &SUITE.replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn editing_a_table_changes_the_identity_of_its_tests() {
    let identity = |text: &str| {
        Suite::from_toml("mine", text).unwrap().test("ramp:mirror").unwrap().identity().to_owned()
    };
    assert_ne!(identity(SUITE), identity(&SUITE.replace("0.5", "0.6")));
}
