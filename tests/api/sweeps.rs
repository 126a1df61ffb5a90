use optgauntlet::{Database, Query, Registry, Setup};
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::*;

fn names(setups: &[Setup]) -> Vec<String> {
    setups.iter().map(|setup| setup.name()).collect()
}

#[test]
fn ranges_go_by_decades_and_keep_both_ends() {
    for (values, rates) in [
        ("1e-3..0.1", "0.001 0.01 0.1"),
        ("0.3..3e-3", "0.003 0.03 0.3"),
        ("1..50", "1 10 50"),
        ("1..10@2", "1 3.16227766 10"),
        ("0 / 0.1 .. 1 / 7", "0 0.1 1 7"),
    ] {
        let found = names(&Registry::default().sweep(&format!("sgd:lr={values}")).unwrap());
        assert_eq!(found.join(" ").replace("sgd:lr=", ""), rates);
    }
}

#[test]
fn the_papers_grid_has_every_combination_of_its_ranges() {
    let grid = names(&Registry::default().paper_grid().unwrap());
    assert_eq!(grid.iter().collect::<std::collections::BTreeSet<_>>().len(), 402);
    assert!(grid.contains(&"rmsprop:lr=1e-6,alpha=0.9999,max_lr=1000".to_owned()));
}

#[test]
fn a_fault_in_a_sweep_is_named() {
    for (sweep, expected) in [
        ("adam:lr=0..1", "above 0"),
        ("adam:beta1=0.5/1", "beta1 must be at least 0 and below 1"),
        ("adam:lr=1..x", "not `x`"),
        ("adam:lr=1e-3...1", "two dots"),
        ("adam:rate=1..10", "did you mean"),
        ("adam:lr=1e-300..1e300,eps=1e-300..1e300", "too many setups"),
    ] {
        let message = refusal(&["bench", sweep]);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_sweep_file_reads_as_people_save_it_and_loads_no_code() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sweeps.txt");
    let mut registry = Registry::default();
    registry.resolve_others_with(|_, _| Some(Ok(setup("lion"))));
    std::fs::write(&path, "\u{feff}# mine\r\n\r\n SGD: LR = 0.1/1 # two\r\ncg").unwrap();
    assert_eq!(names(&registry.sweep_file(&path).unwrap()), ["sgd:lr=0.1", "sgd:lr=1", "cg"]);

    assert_eq!(registry.sweep("dir/mine.py:Mine:lr=0.1..1").unwrap().len(), 2);
    std::fs::write(&path, "sgd\ndir/mine.py:Mine:lr=0.1..1").unwrap();
    let message = registry.sweep_file(&path).err().unwrap().to_string();
    assert!(message.contains("line 2: unknown optimizer"), "{message}");
}

const VARIED_TESTS: [&str; 7] = [
    "cliff+gauss_bowl@9:noise=gauss_add_normal,rotate,drift=noise",
    "quad_convex-relu-bend-exponential:noise=gauss_add_normal,drift=scale",
    "gauss_nonconvex-gauss_convex-gauss_bowl:noise=cauchy_add_normal,drift=offset,mirror",
    "cliff:scale=steep",
    "abs+exponential@2:noise=gauss_mul_low,rotate,curl",
    "quad_bowl@2:norm=3",
    "td_learning",
];

#[test]
fn a_run_among_hundreds_of_lanes_has_the_bits_that_it_has_alone() {
    let (registry, folder) = (Registry::default(), tempfile::tempdir().unwrap());
    let gauntlet = gauntlet_with(|settings| (settings.runs, settings.origin) = (2, 0.3));
    let interleaved =
        "averaged:lr=0.1 adam averaged:lr=1 lion:clip=0.1".split(' ').map(setup).collect();
    let one_rule = registry.sweep("averaged:lr=1e-4..1").unwrap();
    let staged = ["sgd:lr=1e-4..1,clip=0.1/inf", "adam:lr=1e-4..1,weight_decay=0/0.1,warmup=1/9"];
    let staged = staged.iter().flat_map(|sweep| registry.sweep(sweep).unwrap()).collect();
    for (index, setups) in
        [registry.paper_grid().unwrap(), interleaved, one_rule, staged].iter().enumerate()
    {
        let mut database = Database::open_or_create(folder.path().join(index.to_string())).unwrap();
        gauntlet.bench(&mut database, setups, &VARIED_TESTS.map(test)).unwrap();
        let rows = database.query(&Query::default()).unwrap();
        assert_eq!(rows.len(), setups.len() * VARIED_TESTS.len());
        for row in rows {
            let alone = GAUNTLET.rerun(&row, 1, &registry, &Default::default()).unwrap();
            assert_eq!(alone.progress.to_bits(), row.progress[1].to_bits(), "{row:?}");
        }
    }
}

#[test]
fn a_run_owes_nothing_to_the_runs_that_its_lanes_held_before() {
    const RUNS: usize = 400;
    let gauntlet = gauntlet_with(|settings| settings.runs = RUNS).with_threads(1).unwrap();
    let sweeps = [
        "rprop:lr=1e-4..1@8",
        "averaged:lr=1e-4..1e4",
        "adagrad:lr=1e-4..1,initial_accumulator_value=0/2",
        "momentum:lr=1e-4..1e4,warmup=1/9",
    ];
    let sweeps = sweeps.map(|sweep| Registry::default().sweep(sweep).unwrap());
    let tests = ["cliff:noise=gauss_add_high,drift=offset", "quad_bowl@2:noise=maskout_low"];
    for (setups, test) in
        itertools::iproduct!([sweeps[0].clone(), sweeps.concat()], tests.map(test))
    {
        let swept = gauntlet.sweep(&setups, std::slice::from_ref(&test)).unwrap();
        for (setup, progress) in setups.iter().zip(swept[0].chunks(RUNS)) {
            for run in (0..RUNS).rev().step_by(17) {
                let alone = gauntlet.run(setup, &test, run as u64).unwrap().progress;
                assert_eq!(alone.to_bits(), progress[run].to_bits(), "{} {run}", setup.name());
            }
        }
    }
}

fn one_dimensional_tests() -> impl Strategy<Value = String> {
    let any_of = |words: &'static str| select(words.split(' ').collect::<Vec<_>>());
    let piece = any_of(
        "line quad_bowl quad_convex exponential abs relu cliff bend gauss_bowl gauss_nonconvex laplace_bowl laplace_convex",
    );
    let options = (
        any_of("normal steep saddle 0 -1e8 3e9 -1e25"),
        any_of("noiseless gauss_add_high gauss_mul_high gauss_mul_300 maskout_high"),
        any_of("none offset scale"),
        any_of("false true"),
    );
    (proptest::collection::vec(piece, 1..5), options).prop_map(
        |(pieces, (scale, noise, drift, mirror))| {
            format!(
                "{}:scale={scale},noise={noise},drift={drift},mirror={mirror}",
                pieces.join("-")
            )
        },
    )
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn lanes_that_skip_the_loss_stop_where_a_lone_run_does(name in one_dimensional_tests()) {
        let (gauntlet, test) = (gauntlet_with(|settings| settings.runs = 1), test(&name));
        let sweeps = ["momentum:lr=1e-6..1e9", "rprop:lr=1e-3..1e4", "sgd:lr=1e280..1e303"];
        let setups = sweeps.map(|sweep| Registry::default().sweep(sweep).unwrap()).concat();
        let swept = gauntlet.sweep(&setups, std::slice::from_ref(&test)).unwrap();
        for (setup, progress) in setups.iter().zip(&swept[0]) {
            let alone = gauntlet.run(setup, &test, 0).unwrap().progress;
            prop_assert_eq!(alone.to_bits(), progress.to_bits(), "{}", setup.name());
        }
    }
}

#[test]
fn neither_threads_nor_vectors_change_a_bit() {
    let folder = tempfile::tempdir().unwrap();
    let rows = |threads: &str, vectors: &str| {
        let path = folder.path().join(vectors);
        let mut bench = command();
        bench.args(["bench", "--shard=1/1", "--runs=3", "--threads", threads, "--db"]).arg(&path);
        bench.args(VARIED_TESTS.map(|name| format!("--tests={name}")));
        bench.env("OPTGAUNTLET_SIMD", vectors).assert().success();
        Database::open(path).unwrap().query(&Query::default()).unwrap()
    };
    assert!(rows("1", "off") == rows("3", "on"));
}
