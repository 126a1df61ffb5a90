//! The figures of `docs/performance.md`.
//!
//!     cargo bench --bench speed -- [workload | grid | tenfold]... [PYTHON PEER_SCRIPT]

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use optgauntlet::{Database, Gauntlet, Registry, Settings, Setup, Suite, cli};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WORKLOAD_TESTS: &str = r#"
[[family]]
shapes = ["quad_bowl", "abs", "exponential"]
scale = ["flat", "normal", "steep"]
noise = "gauss_add_*"
"#;
const WORKLOAD_OPTIMIZERS: [&str; 5] = ["sgd", "momentum", "adagrad", "rmsprop:alpha=0.9", "adam"];
const WORKLOAD_RATES: u32 = 64;
const WORKLOAD_RUNS: usize = 100;
/// What is compared takes turns, since the speed of a shared machine changes by the minute.
const ROUNDS: usize = 3;

fn best_seconds(repeats: usize, mut work: impl FnMut(&str) -> Result<()>) -> Result<f64> {
    let mut best = f64::INFINITY;
    for _ in 0..repeats {
        let (folder, began) = (tempfile::tempdir()?, Instant::now());
        work(&folder.path().to_string_lossy())?;
        best = best.min(began.elapsed().as_secs_f64());
    }
    Ok(best)
}

/// Million run-steps a second: of the engine, which like the peer ends with each run's result, and
/// of `bench`, which also scores and stores them. The best repeat leaves out the references.
fn workload(threads: usize) -> Result<[f64; 2]> {
    let mut setups: Vec<Setup> = Vec::new();
    for name in WORKLOAD_OPTIMIZERS {
        let setup = Registry::default().setup(name)?;
        for index in 0..WORKLOAD_RATES {
            let exponent = 6.0 * (f64::from(index) / f64::from(WORKLOAD_RATES - 1) - 1.0);
            setups.push(setup.with_value("lr", 10_f64.powf(exponent))?);
        }
    }
    let tests = Suite::from_toml("workload", WORKLOAD_TESTS)?.tests();
    let mut settings = Settings::default();
    settings.runs = WORKLOAD_RUNS;
    let gauntlet = Gauntlet::default().with_settings(settings)?.with_threads(threads)?;
    let swept = best_seconds(5, |_| Ok(gauntlet.sweep(&setups, &tests).map(drop)?))?;
    let stored = best_seconds(5, |folder| {
        let mut database = Database::open_or_create(format!("{folder}/experiments.db"))?;
        Ok(gauntlet.bench(&mut database, &setups, &tests).map(drop)?)
    })?;
    let millions = (setups.len() * tests.len() * settings.runs * settings.steps) as f64 / 1e6;
    Ok([millions / swept, millions / stored])
}

/// The peer's million run-steps a second on one core, once compiled.
fn peer(python: &str, script: &str) -> Result<f64> {
    let output = Command::new("taskset").args(["-c", "0", python, script]).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let steady = report["run_steps_per_second"]["overall"]["steady"].as_f64();
    Ok(steady.ok_or("the peer gave no overall rate")? / 1e6)
}

/// Times the whole `bench` command, from an empty folder to saved maps.
fn command(label: &str, arguments: &[String]) -> Result<f64> {
    let mut setups = serde_json::Value::Null;
    let seconds = best_seconds(1, |folder| {
        let all =
            ["bench", "--out", folder].into_iter().chain(arguments.iter().map(String::as_str));
        let output = cli::execute(all, &Registry::default(), Default::default())?;
        setups = output.json["setups"].clone();
        Ok(())
    })?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown");
    println!("{label}: {setups} setups in {seconds:.2} s, peak memory so far {}", peak.trim());
    Ok(seconds)
}

/// The paper's grid ten times over, told apart by a warm-up too short to change a step.
fn tenfold_grid() -> Result<Vec<String>> {
    let warmups = (0..10).map(|tenths| format!("0.{tenths}")).collect::<Vec<_>>().join("/");
    let mut sweeps = Vec::new();
    for setup in Registry::default().paper_grid()? {
        let name = setup.name();
        sweeps
            .push(format!("{name}{}warmup={warmups}", if name.contains(':') { ',' } else { ':' }));
    }
    Ok(sweeps)
}

fn main() -> Result<()> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let (parts, others): (Vec<&str>, Vec<&str>) = arguments
        .iter()
        .map(String::as_str)
        .partition(|word| ["workload", "grid", "tenfold"].contains(word));
    let peer_command = match others[..] {
        [] => None,
        [python, script] => Some((python, script)),
        _ => return Err("usage: [workload | grid | tenfold]... [PYTHON PEER_SCRIPT]".into()),
    };
    let is_asked = |part| parts.is_empty() || parts.contains(&part);

    if is_asked("workload") {
        let (mut best, mut theirs) = ([[0.0_f64; 2]; 2], 0.0_f64);
        for _ in 0..ROUNDS {
            for (threads, [swept, stored]) in (1..).zip(&mut best) {
                let rates = workload(threads)?;
                (*swept, *stored) = (swept.max(rates[0]), stored.max(rates[1]));
            }
            if let Some((python, script)) = peer_command {
                theirs = theirs.max(peer(python, script)?);
            }
        }
        for (threads, [swept, stored]) in (1..).zip(best) {
            println!(
                "workload, threads={threads}: {swept:.0} million run-steps a second, {stored:.0} with scores and database"
            );
        }
        if peer_command.is_some() {
            println!(
                "peer: {theirs:.0} on one core, so ours is {:.2} times as fast, and {:.2} with the database",
                best[0][0] / theirs,
                best[0][1] / theirs
            );
        }
    }
    if is_asked("grid") {
        let [mut one, mut two] = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            two = two.min(command("grid, two threads", &["--threads=2".to_owned()])?);
            one = one.min(command("grid, one thread", &["--threads=1".to_owned()])?);
        }
        println!(
            "at best {two:.2} s and {one:.2} s: two threads are {:.2} times as fast",
            one / two
        );
    }
    if is_asked("tenfold") {
        command(
            "tenfold grid, two threads",
            &[tenfold_grid()?, vec!["--threads=2".to_owned()]].concat(),
        )?;
    }
    Ok(())
}
