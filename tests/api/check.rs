//! `check` on optimizers written in Rust. python/tests/test_check.py has those of torch and optax.

use std::sync::Arc;

use optgauntlet::{
    Abilities, Batch, Check, CheckOptions, DefectFile, Law, Optimizer, Oracle, Part, Result, Setup,
    Standing, StateAccess, to_json,
};
use proptest::prelude::*;

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Slip {
    None,
    NoEpsilon,
    ForgetsTheVelocity,
    Ascends,
    PanicsOnScalars,
}

/// Momentum on each tensor's gradient over its norm.
#[derive(Clone, Copy)]
struct Normalized(Slip);

struct Tensors {
    slip: Slip,
    sizes: Vec<usize>,
    velocity: Vec<f64>,
}

impl Optimizer for Normalized {
    fn name(&self) -> String {
        "normalized".to_owned()
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        (abilities.max_lanes, abilities.own_clocks, abilities.state) =
            (1, true, StateAccess::Writable);
        abilities
    }

    fn parts(&self, dims: usize) -> Vec<Part> {
        vec![Part { name: "velocity".to_owned(), width: dims, counter: false }]
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        self.batch_for(&[vec![dims]], lanes)
    }

    fn batch_for(&self, shapes: &[Vec<usize>], _lanes: usize) -> Result<Box<dyn Batch>> {
        assert!(self.0 != Slip::PanicsOnScalars || shapes.iter().all(|shape| !shape.is_empty()));
        let sizes: Vec<usize> = shapes.iter().map(|shape| shape.iter().product()).collect();
        Ok(Box::new(Tensors { slip: self.0, velocity: vec![0.0; sizes.iter().sum()], sizes }))
    }
}

impl Batch for Tensors {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], _: &mut dyn Oracle) -> Result<()> {
        let epsilon = if self.slip == Slip::NoEpsilon { 0.0 } else { 1e-12 };
        let (rate, mut first) = (if self.slip == Slip::Ascends { -0.01 } else { 0.01 }, 0);
        for size in &self.sizes {
            let norm = gradient[first..first + size].iter().map(|g| g * g).sum::<f64>().sqrt();
            for index in first..first + size {
                self.velocity[index] =
                    0.9 * self.velocity[index] + gradient[index] / (norm + epsilon);
                x[index] -= rate * self.velocity[index];
            }
            first += size;
        }
        Ok(())
    }

    fn read(&mut self, _: usize, state: &mut [f64]) -> Result<()> {
        state.copy_from_slice(&self.velocity);
        Ok(())
    }

    fn write(&mut self, _: usize, state: &[f64]) -> Result<()> {
        if self.slip != Slip::ForgetsTheVelocity {
            self.velocity.copy_from_slice(state);
        }
        Ok(())
    }
}

fn check(setup: &Setup, change: impl FnOnce(&mut CheckOptions)) -> Check {
    let mut options = CheckOptions::default();
    change(&mut options);
    GAUNTLET.check(setup, &options).unwrap()
}

fn keys(check: &Check) -> Vec<&str> {
    check.defects.iter().map(|defect| &defect.key[..]).collect()
}

#[test]
fn no_built_in_rule_has_a_defect_and_each_is_its_own_nearest() {
    for name in BUILT_IN.iter() {
        let found = check(&setup(name), |_| {});
        assert!(
            found.passed && found.laws[&Law::Runs] == Standing::Passed,
            "{:#}",
            to_json(&found)
        );
        assert_eq!(found.traits.nearest_rule.unwrap().departs_at, None, "{}", name);
    }
}

#[test]
fn each_slip_breaks_its_law_and_no_other() {
    for (slip, expected) in [
        (Slip::None, &[][..]),
        (Slip::NoEpsilon, &["runs/zero-gradient"]),
        (Slip::ForgetsTheVelocity, &["resumes/checkpoint"]),
        (Slip::Ascends, &["descends/always"]),
        (Slip::PanicsOnScalars, &["runs/scalar"]),
    ] {
        let found = check(&(Arc::new(Normalized(slip)) as Setup), |_| {});
        assert_eq!(keys(&found), expected);
        assert_eq!(found.passed, expected.is_empty());
    }
}

#[test]
fn a_defect_is_shrunk_and_names_the_part_of_the_state() {
    let found = check(&(Arc::new(Normalized(Slip::ForgetsTheVelocity)) as Setup), |_| {});
    let scenario = &to_json(&found.defects[0].counterexample)["scenario"];
    assert_eq!(scenario["tensors"].as_array().unwrap().len(), 1);
    let links = scenario["links"].as_array().unwrap();
    assert_eq!(links.iter().map(|link| link["steps"].as_u64().unwrap()).sum::<u64>(), 2);
    assert!(found.defects[0].summary.contains("`velocity`"));
}

#[test]
fn traits_are_those_of_the_closed_forms() {
    let traits = |name| check(&setup(name), |_| {}).traits;
    let (adamw, clipped) = (traits("adamw"), traits("momentum:clip=1"));
    assert_eq!((adamw.scale_invariant, adamw.decoupled_decay), (Some(true), Some(true)));
    assert_eq!((adamw.independent_tensors, clipped.independent_tensors), (Some(true), Some(false)));
    assert_eq!(
        (clipped.decoupled_decay, traits("momentum").scale_invariant),
        (Some(false), Some(false))
    );
    // RMSprop's first step is the rate over the root of 1 - alpha.
    assert_near(traits("rmsprop").first_step_over_rate.unwrap(), 10.0, 1e-3);
}

#[test]
fn like_takes_over_shared_values_unless_they_are_given() {
    let laws = |like| {
        command()
            .args(["check", "adam:lr=0.01,beta2=0.9", "--like", like])
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(laws("adam"), Some(0));
    assert_eq!(laws("adam:beta2=0.999"), Some(1));
    assert_eq!(laws("adamw"), Some(1));
}

#[test]
fn an_expected_defect_passes_and_one_that_has_gone_is_reported() {
    command().args(["check", "adam:eps=0"]).assert().code(1);
    let found = json(&["check", "adam:eps=0", "--expect=runs/*", "--expect=paths/foreach"]);
    assert_eq!(
        (&found["defects"][0]["expected"], &found["gone"][0]),
        (&true.into(), &"paths/foreach".into())
    );
}

#[test]
fn defects_replay_from_their_files_which_a_later_check_removes() {
    let folder = tempfile::tempdir().unwrap();
    let out = text_of(folder.path());
    command()
        .args(["check", "adam:eps=0", "--claims=decoupled-decay", "--like=lion", "--out", out])
        .assert()
        .code(1);
    let replays = json(&["replay", out])["replays"].as_array().unwrap().clone();
    assert!(
        replays.len() >= 3 && replays.iter().all(|replay| replay["failed"] == true),
        "{replays:?}"
    );
    let file = folder.path().join("defects/runs-zero-gradient.json");
    assert_eq!(json(&["replay", text_of(&file), "--optimizer=adam"])["failed"], false);
    json(&["check", "adam", "--out", out]);
    assert!(!file.exists());
}

#[test]
fn a_snapshot_names_the_scenario_and_step_that_changed() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("adam.json");
    let flag = format!("--snapshot={}", file.display());
    assert!(refusal(&["check", "adam", &flag]).contains("--update"));
    json(&["check", "adam", &flag, "--update"]);
    let stored = std::fs::read(&file).unwrap();
    assert!(stored.len() < 100_000);

    assert_eq!(json(&["check", "adam:lr=0.00100000001", &flag])["changed"], false);
    let changed = check(&setup("adam:beta1=0.89"), |options| options.snapshot = Some(file.clone()));
    assert!(
        !changed.passed && changed.changes[0].contains("`tour`, step 2 is"),
        "{:?}",
        changed.changes
    );
    json(&["check", "adam", &flag, "--update"]);
    assert_eq!(std::fs::read(&file).unwrap(), stored);

    std::fs::write(&file, r#"{"format": 2}"#).unwrap();
    assert!(refusal(&["check", "adam", &flag, "--update"]).contains("format 2"));
}

#[test]
fn files_of_format_1_open() {
    let replay = json(&["replay", text_of(&data("format-1-defect.json"))]);
    assert_eq!((&replay["failed"], &replay["law"]), (&true.into(), &"runs".into()));
    let snapshot = data("format-1-snapshot.json");
    assert_eq!(json(&["check", "sgd", "--snapshot", text_of(&snapshot)])["changed"], false);
}

#[test]
fn certify_reports_defects_and_its_gate_fails_on_them() {
    let folder = tempfile::tempdir().unwrap();
    let brief = [
        "certify",
        "adam:lr=1e-4,eps=0",
        "--pool=mild",
        "--tests=quad_bowl",
        "--budget=50",
        "--no-training",
        "--no-attractors",
        "--no-repairs",
    ];
    let certify = |more: &[&str]| {
        let mut certify = command();
        certify.args(brief).args([
            "--require=mild",
            "--min-score=0",
            "--proof-budget=0",
            "--out",
            text_of(folder.path()),
        ]);
        certify.args(more).output().unwrap()
    };
    let failed = certify(&[]);
    assert!(String::from_utf8(failed.stdout).unwrap().contains("the defect runs/zero-gradient"));
    assert!(folder.path().join("defects/runs-zero-gradient.json").exists());
    assert_eq!(
        (failed.status.code(), certify(&["--expect=runs/*"]).status.code()),
        (Some(1), Some(0))
    );
}

#[test]
fn compare_sees_drift_that_no_single_step_shows() {
    let compared = json(&["compare", "adamw", "adamw:weight_decay=0.0001", "--tolerance=0.999"]);
    assert_eq!(compared["parting"]["test"], "summed drift");
    assert_eq!(json(&["compare", "adamw", "adamw"])["agree"], true);
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn keys_do_not_depend_on_the_seed(seed in 1..u64::from(u32::MAX)) {
        let gauntlet = gauntlet_with(|settings| settings.seed = seed);
        let found = gauntlet.check(&(Arc::new(Normalized(Slip::NoEpsilon)) as Setup), &CheckOptions::default()).unwrap();
        prop_assert_eq!(keys(&found), ["runs/zero-gradient"]);
        prop_assert!(gauntlet.check(&setup("nadam"), &CheckOptions::default()).unwrap().passed);
    }

    #[test]
    fn a_damaged_defect_file_is_refused_or_read(cut in 0..600usize, digit in "[0-9]{1,22}") {
        let text = read_data("format-1-defect.json");
        let damaged = text.replacen("\"steps\": 1", &format!("\"steps\": {digit}"), 1);
        let is_read = DefectFile::from_json(&damaged).is_ok();
        prop_assert_eq!(is_read, !digit.starts_with('0') && digit.parse().is_ok_and(|steps: u32| steps <= 5_000));
        prop_assert!(DefectFile::from_json(&text.chars().take(cut).collect::<String>()).is_err());
    }
}
