use crate::support::*;

#[test]
fn two_names_for_one_rule_agree() {
    let comparison = json(&["compare", "adam", "adamw:weight_decay=0"]);
    assert_eq!(comparison["agree"], true);
    assert!(comparison["parting"].is_null());
}

#[test]
fn momentum_parts_from_sgd_on_its_second_step() {
    let parting = &json(&["compare", "sgd:lr=0.1", "momentum:lr=0.1"])["parting"];
    assert_eq!(parting["step"], 2);
    let [plain, heavy] = [0, 1].map(|side| parting["sides"][side]["moved"][0].as_f64().unwrap());
    // The first number of the scenario's first gradient, which momentum has kept.
    let first_gradient = libm::sin(4_100.0 * 4_100.0);
    assert_near(heavy - plain, -0.1 * 0.9 * first_gradient, 1e-12);
}

#[test]
fn a_gap_within_the_tolerance_is_no_parting() {
    let agree = |tolerance| {
        json(&["compare", "sgd:lr=0.1", "sgd:lr=0.1001", "--tolerance", tolerance])["agree"].clone()
    };
    assert_eq!((agree("0.01"), agree("0.0001")), (true.into(), false.into()));
    assert!(refusal(&["compare", "sgd", "sgd", "--tolerance", "nan"]).contains("--tolerance"));
}
