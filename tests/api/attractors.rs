use optgauntlet::attractor::{
    Basins, BasinsOptions, Behaviour, BifurcationOptions, LongRun, LongRunOptions, Reason,
};
use optgauntlet::{
    Abilities, Batch, Gauntlet, Optimizer, Oracle, Part, Real, Registry, Result, Rule, Setup,
    State, StateAccess, Step, Value,
};

use crate::support::*;

const HEAVY_BALL: &str = "momentum:lr=0.1111111111111111,momentum=0.4444444444444444";
/// Of `quad_bowl`, whose slope runs from -1 to 1 over a width of 1.
const CURVATURE: f64 = 2.0;

fn runs(starts: usize, steps: usize) -> BasinsOptions {
    let mut options = BasinsOptions::default();
    (options.starts, options.steps) = (Some(starts), Some(steps));
    options
}

fn basins(optimizer: &str, name: &str, options: &BasinsOptions) -> Basins {
    GAUNTLET.basins(&setup(optimizer), &PAPER.test(name).unwrap(), options).unwrap()
}

fn relays(runs: usize, links: usize) -> LongRunOptions {
    let mut options = LongRunOptions::default();
    (options.runs, options.links) = (Some(runs), Some(links));
    options
}

fn on_mild(optimizer: &str) -> LongRun {
    GAUNTLET.long_run(&setup(optimizer), &pool("mild"), &relays(48, 1_000)).unwrap()
}

fn own_rule<R: Rule<V, P>, const V: usize, const P: usize>(rule: R) -> Setup {
    let mut registry = Registry::default();
    registry.add(rule);
    registry.setup(R::NAME).unwrap()
}

fn on_lines(gauntlet: &Gauntlet, setup: &Setup, options: &LongRunOptions) -> LongRun {
    gauntlet.long_run(setup, &GAUNTLET.pool_of("lines", &[test("line")]).unwrap(), options).unwrap()
}

#[test]
fn heavy_ball_has_the_fixed_point_and_the_cycle_of_lessard_recht_and_packard() {
    let found = basins(HEAVY_BALL, "three_slopes", &BasinsOptions::default());
    let [rest, cycle] = &found.attractors[..] else { panic!("{:?}", found.attractors) };
    assert_eq!((rest.kind, cycle.kind), (Behaviour::FixedPoint, Behaviour::Cycle));
    assert_near(rest.points[0][0], 0.0, 1e-12);
    assert_eq!(cycle.period, Some(3));
    for (point, numerator) in cycle.points.iter().zip([-2208.0, 2592.0, 792.0]) {
        assert_near(point[0], numerator / 1225.0, 1e-10);
    }
    assert!(cycle.share_interval.low > 0.0 && cycle.share_interval.contains(cycle.share));
    // Every point of the cycle lies where the curvature is 25, as at 0, which has a double root.
    assert_near(cycle.detail.lyapunov.unwrap(), (2.0_f64 / 3.0).ln(), 2e-3);
}

#[test]
fn thousands_of_starts_find_the_attractors_that_a_few_do() {
    for (optimizer, name) in [(HEAVY_BALL, "three_slopes"), ("sgd:lr=0.1", "relu")] {
        let kinds = |starts| {
            let found = basins(optimizer, name, &runs(starts, 4_096));
            found.attractors.iter().map(|each| (each.kind, each.period)).collect::<Vec<_>>()
        };
        assert_eq!(kinds(2_000), kinds(200));
    }
}

#[test]
fn the_cycle_draws_in_the_published_starts() {
    let mut options = BasinsOptions::default();
    options.at = (307..=346).chain([300, 350]).map(|x| vec![f64::from(x) / 100.0]).collect();
    let found = basins(HEAVY_BALL, "three_slopes", &options);
    for start in &found.starts {
        let period = if (3.07..=3.46).contains(&start.x[0]) { 3 } else { 1 };
        assert_eq!(found.attractors[start.attractor].period, Some(period), "{start:?}");
    }
}

#[test]
fn sgd_has_the_exponent_of_its_linear_map() {
    for rate in [0.01, 0.2, 0.7, 0.95] {
        let found = basins(&format!("sgd:lr={rate}"), "quad_bowl", &runs(4, 1 << 15));
        let exact = (1.0 - rate * CURVATURE).abs().ln();
        assert_near(found.attractors[0].detail.lyapunov.unwrap() / exact, 1.0, 1e-3);
    }
}

#[test]
fn momentum_and_nesterov_lose_stability_where_theory_says() {
    for beta in [0.5, 0.9] {
        let edge = 2.0 * (1.0 + beta) / CURVATURE;
        for (rule, edge) in [("momentum", edge), ("nesterov", edge / (1.0 + 2.0 * beta))] {
            let mut options = BifurcationOptions::default();
            options.runs.starts = Some(1);
            let setup = setup(&format!("{rule}:momentum={beta}"));
            let found = GAUNTLET.bifurcation(&setup, &test("quad_bowl"), &options).unwrap();
            let [change] = found.changes[..] else { panic!("{:?}", found.changes) };
            assert_eq!((change.from, change.to), (Behaviour::FixedPoint, Behaviour::Escape));
            assert_near(change.value / edge, 1.0, 0.002);
        }
    }
}

#[test]
fn sgd_under_noise_has_the_stationary_variance_of_theory_within_its_interval() {
    let (bowl, rate, sigma) = (test("quad_bowl:noise=gauss_add_0.3"), 0.1, 0.3);
    let exact = rate * sigma * sigma / (CURVATURE * (2.0 - rate * CURVATURE));
    let covers = |&seed: &u64| {
        let gauntlet = gauntlet_with(|settings| settings.seed = seed);
        let found = gauntlet.basins(&setup("sgd:lr=0.1"), &bowl, &runs(32, 1 << 13)).unwrap();
        let [cloud] = &found.attractors[..] else { panic!("{:?}", found.attractors) };
        assert_eq!(cloud.kind, Behaviour::Stationary);
        assert_near(cloud.detail.variance[0] / exact, 1.0, 0.03);
        cloud.detail.variance_intervals[0].contains(exact)
    };
    assert!((0..40).filter(covers).count() >= 35);
}

#[test]
fn a_rest_of_adam_is_no_attractor_and_its_bursts_are_reported() {
    let long = basins("adam", "quad_bowl", &runs(32, 1 << 17));
    let [motion] = &long.attractors[..] else { panic!("{:?}", long.attractors) };
    assert_eq!(motion.kind, Behaviour::Irregular);
    let bursts = long.bursts.unwrap();
    assert!(bursts.share == 1.0 && bursts.first_step > bursts.rest_step + 5_000, "{bursts:?}");

    let short = basins("adam", "quad_bowl", &runs(4, 1 << 13));
    assert_eq!(short.attractors[0].reason, Some(Reason::OutOfBudget));
    assert!(short.attractors[0].still_moving.contains(&"second moment".to_owned()));
}

#[test]
fn blowing_up_running_away_and_running_out_of_steps_stay_distinct() {
    for (optimizer, name, kind, reason) in [
        ("sgd:lr=1.1", "quad_bowl", Behaviour::Escape, Reason::BlewUp),
        ("sgd:lr=0.1", "line", Behaviour::Escape, Reason::RanAway),
        ("sgd:lr=1e-6", "quad_bowl", Behaviour::Undecided, Reason::OutOfBudget),
    ] {
        let found = basins(optimizer, name, &runs(8, 1 << 13));
        let [end] = &found.attractors[..] else { panic!("{:?}", found.attractors) };
        assert_eq!((end.kind, end.reason), (kind, Some(reason)), "{optimizer}");
    }
}

#[test]
fn an_average_is_what_is_scored_and_a_wandering_landscape_has_no_score() {
    let options = runs(4, 1 << 13);
    let averaged = basins("averaged:lr=0.4,lambd=0", "quad_bowl:noise=gauss_add_1", &options);
    assert_near(averaged.attractors[0].mean_score.unwrap(), 1.0, 0.1);
    let drifting = basins("sgd:lr=0.1", "quad_bowl:drift=offset", &options);
    assert!(drifting.attractors.iter().all(|end| end.mean_score.is_none()));
}

#[test]
fn a_start_high_up_a_bowl_is_no_blow_up() {
    let mut options = runs(8, 1 << 13);
    options.region = Some([-1e6, 1e6]);
    let found = basins("sgd:lr=0.1", "quad_bowl", &options);
    assert!(found.attractors.iter().all(|end| end.kind == Behaviour::FixedPoint));
}

#[test]
fn a_rate_that_keeps_falling_gives_no_attractor() {
    let noisy = basins("annealed:lr=0.1", "quad_bowl:noise=gauss_add_normal", &runs(16, 1 << 15));
    assert!(noisy.attractors.iter().all(|end| !end.kind.is_attractor()), "{:?}", noisy.attractors);
    assert_eq!(on_mild("annealed").attractors[0].reason, Some(Reason::OutOfBudget));
}

/// Iterates the logistic map at r = 4 in its state, and moves the parameter of `quad_bowl` there.
struct Logistic;

impl Rule<0, 1> for Logistic {
    const NAME: &'static str = "logistic";
    const SUMMARY: &'static str = "Chaos";
    const VALUES: [Value; 0] = [];
    const STATE: [State; 1] = [State::memory("place")];

    fn start([]: [f64; 0]) -> [f64; 1] {
        [0.3]
    }

    fn step<T: Real>([]: [T; 0], [place]: &mut [T; 1], step: Step<T>) -> T {
        *place = T::from(3.999_999) * *place * (T::from(1.0) - *place);
        *place - (step.gradient + T::from(1.0)) / T::from(CURVATURE)
    }
}

#[test]
fn chaos_in_the_state_has_its_known_exponent() {
    let found =
        GAUNTLET.basins(&own_rule(Logistic), &test("quad_bowl"), &runs(4, 1 << 16)).unwrap();
    assert_eq!(found.attractors[0].kind, Behaviour::Irregular);
    assert_near(found.attractors[0].detail.lyapunov.unwrap(), 2.0_f64.ln(), 0.01);
}

#[test]
fn adagrad_has_no_attractor_and_grinds_to_a_halt() {
    let found = on_mild("adagrad:lr=0.1");
    assert!(found.attractors.iter().all(|end| end.reason == Some(Reason::Drifts)));
    assert_near(found.fresh.unwrap().median_score, 1.0, 0.01);
    let last = found.scores_by_link.last().unwrap();
    assert!(last.link == 1_000 && last.typical.median_score < 0.03, "{last:?}");
    assert_eq!(found.shock.unwrap().steps_to_forget, None);
}

#[test]
fn rmsprop_has_one_attractor_and_forgets_a_shock_at_the_rate_of_its_average() {
    let found = on_mild("rmsprop");
    let [settled] = &found.attractors[..] else { panic!("{:?}", found.attractors) };
    assert_eq!((settled.kind, settled.detail.divergence_rate), (Behaviour::Stationary, Some(0.0)));
    assert_near(settled.detail.median_score.unwrap(), 0.8, 0.05);

    // On lines the second moment is 1, and a gradient of 100 adds 0.01 * (100² - 1) to it.
    let shock = on_lines(&GAUNTLET, &setup("rmsprop"), &relays(8, 400)).shock.unwrap();
    let exact = (0.1_f64 / 99.99).ln() / 0.99_f64.ln();
    assert_near(shock.steps_to_forget.unwrap() as f64 / exact, 1.0, 0.04);
}

#[test]
fn rprop_scores_well_and_yet_diverges_often() {
    let end = on_mild("rprop").attractors.swap_remove(0);
    assert_eq!(end.kind, Behaviour::Stationary);
    let habit = end.detail;
    assert_near(habit.median_score.unwrap(), 1.0, 0.01);
    assert!((0.05..0.08).contains(&habit.divergence_rate.unwrap()), "{habit:?}");
}

#[test]
fn amsgrad_ratchets_to_about_half_of_adam() {
    let [amsgrad, adam] = ["amsgrad:lr=0.01", "adam:lr=0.01"]
        .map(|name| on_mild(name).attractors[0].detail.median_score.unwrap());
    assert_near(amsgrad / adam, 0.5, 0.1);
}

/// Keeps the sign of its first gradient for ever.
struct Latch;

impl Rule<0, 1> for Latch {
    const NAME: &'static str = "latch";
    const SUMMARY: &'static str = "SGD at one of two rates";
    const VALUES: [Value; 0] = [];
    const STATE: [State; 1] = [State::memory("side")];

    fn step<T: Real>([]: [T; 0], [side]: &mut [T; 1], step: Step<T>) -> T {
        *side = (T::from(2.0) * *side + step.gradient.sign()).sign();
        -(T::from(2.0) + *side) * step.gradient
    }
}

#[test]
fn a_latch_has_two_attractors_with_their_own_scores() {
    let found = on_lines(&GAUNTLET, &own_rule(Latch), &relays(64, 64));
    assert_eq!(found.attractors.len(), 2);
    for end in &found.attractors {
        assert!(end.kind == Behaviour::Stationary && end.share_interval.contains(0.5));
        // SGD's best rate on a line is the largest tried, 10.
        assert_near(end.mean_score.unwrap(), (2.0 + end.points[0][0].signum()) / 10.0, 1e-9);
    }
}

#[test]
fn intervals_along_dependent_links_cover_the_exact_mean_score() {
    // Each link's score depends on the last ten or so, whose pushes cancel on average.
    let (slow, exact) = (setup("momentum:lr=0.01,momentum=0.999"), {
        let own: f64 = (1..=100).map(|step| (1.0 - 0.999_f64.powi(step)) / 0.001).sum();
        0.01 * own / 1_000.0
    });
    let covers = |&seed: &u64| {
        let found =
            on_lines(&gauntlet_with(|settings| settings.seed = seed), &slow, &relays(16, 200));
        found.attractors[0].detail.mean_score_interval.unwrap().contains(exact)
    };
    let covering = (0..100).filter(covers).count();
    assert!((89..100).contains(&covering), "{covering}");
}

#[test]
fn the_stationary_distribution_is_that_of_the_links_drawn() {
    let graph = on_lines(&GAUNTLET, &setup("momentum"), &relays(32, 400)).graph.unwrap();
    assert_eq!(graph.cells.len(), 2);
    graph.cells.iter().for_each(|cell| assert_near(cell.stationary, 0.5, 0.02));
}

fn reasons(found: &LongRun) -> Vec<Option<Reason>> {
    found.attractors.iter().map(|end| end.reason).collect()
}

#[test]
fn short_relays_do_not_call_a_bounded_state_an_escape() {
    let mild = pool("mild");
    for name in [
        "adamw",
        "adam:beta2=0.999999",
        "amsgrad:beta2=0.99999",
        "momentum:momentum=0.99999,lr=1e-9",
    ] {
        for links in [16, 32, 250] {
            let found = GAUNTLET.long_run(&setup(name), &mild, &relays(96, links)).unwrap();
            let kinds: Vec<_> = found.attractors.iter().map(|end| end.kind).collect();
            assert_eq!(kinds, [Behaviour::Undecided], "{name}, {links} links");
        }
    }
}

/// SGD that also keeps the sum of its gradients, which is a random walk.
struct Summing;

impl Rule<0, 1> for Summing {
    const NAME: &'static str = "summing";
    const SUMMARY: &'static str = "SGD with a sum";
    const VALUES: [Value; 0] = [];
    const STATE: [State; 1] = [State::memory("sum")];

    fn step<T: Real>([]: [T; 0], [sum]: &mut [T; 1], step: Step<T>) -> T {
        *sum = *sum + step.gradient;
        -step.gradient
    }
}

#[test]
fn short_relays_still_show_that_a_sum_has_no_bound() {
    let found = GAUNTLET.long_run(&setup("adagrad"), &pool("mild"), &relays(96, 32)).unwrap();
    assert_eq!(reasons(&found), [Some(Reason::Drifts)]);
    let walk = on_lines(&GAUNTLET, &own_rule(Summing), &relays(256, 64));
    assert_eq!(reasons(&walk), [Some(Reason::Drifts)]);
}

/// SGD that also keeps a float32 sum of squared gradients, which shrinks by `keep` at each step.
#[derive(Clone)]
struct Squares {
    keep: f32,
    access: StateAccess,
    sums: Vec<f32>,
}

impl Optimizer for Squares {
    fn name(&self) -> String {
        format!("squares:keep={}", self.keep)
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        (abilities.state, abilities.epsilon) = (self.access, f32::EPSILON.into());
        abilities.position_free = true;
        abilities
    }

    fn parts(&self, dims: usize) -> Vec<Part> {
        vec![Part { name: "sum".to_owned(), width: dims, counter: false }]
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        Ok(Box::new(Self { sums: vec![0.0; dims * lanes], ..self.clone() }))
    }
}

impl Batch for Squares {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], _: &mut dyn Oracle) -> Result<()> {
        for ((x, slope), sum) in x.iter_mut().zip(gradient).zip(&mut self.sums) {
            (*x, *sum) = (*x - slope, self.keep * *sum + (slope * slope) as f32);
        }
        Ok(())
    }

    fn read(&mut self, lane: usize, state: &mut [f64]) -> Result<()> {
        state[0] = self.sums[lane].into();
        Ok(())
    }

    fn write(&mut self, lane: usize, state: &[f64]) -> Result<()> {
        self.sums[lane] = state[0] as f32;
        Ok(())
    }
}

#[test]
fn a_sum_is_told_from_a_long_memory_in_float32_and_without_writing() {
    for (keep, access, links, reason) in [
        (1.0, StateAccess::Writable, 32, Reason::Drifts),
        (1.0, StateAccess::Writable, 2_000, Reason::Drifts),
        (0.999_99, StateAccess::Writable, 32, Reason::OutOfBudget),
        (1.0, StateAccess::Readable, 32, Reason::OutOfBudget),
        (1.0, StateAccess::Readable, 1_000, Reason::Drifts),
    ] {
        let setup: Setup = std::sync::Arc::new(Squares { keep, access, sums: Vec::new() });
        let found = on_lines(&GAUNTLET, &setup, &relays(4, links));
        assert_eq!(reasons(&found), [Some(reason)], "{keep}, {access:?}, {links} links");
    }
}

#[test]
fn too_few_relays_to_show_a_drift_do_not_count_as_stationary() {
    let mild = pool("mild");
    for seed in 0..10 {
        let gauntlet = gauntlet_with(|settings| settings.seed = seed);
        let found = gauntlet.long_run(&setup("adagrad"), &mild, &relays(4, 16)).unwrap();
        assert!(found.attractors.iter().all(|end| !end.kind.is_attractor()), "seed {seed}");
    }
}

#[test]
fn a_memory_that_has_not_filled_is_undecided() {
    let found = on_lines(&GAUNTLET, &setup("adam:beta2=0.9999"), &relays(16, 200));
    assert_eq!(reasons(&found), [Some(Reason::OutOfBudget)]);
    let longer = on_lines(&GAUNTLET, &setup("adam:beta2=0.9999"), &relays(16, 4_000));
    assert_eq!(longer.attractors[0].kind, Behaviour::Stationary);
}

/// Keeps `middle` plus the sign of its first gradient, and of each one after step `until`.
struct TimedLatch;

impl Rule<2, 1> for TimedLatch {
    const NAME: &'static str = "timed_latch";
    const SUMMARY: &'static str = "SGD with a latch";
    const VALUES: [Value; 2] =
        [Value::non_negative("middle", 0.0), Value::non_negative("until", 1e9)];
    const STATE: [State; 1] = [State::memory("level")];

    fn step<T: Real>([middle, until]: [T; 2], [level]: &mut [T; 1], step: Step<T>) -> T {
        let now = middle + step.gradient.sign();
        *level = step.t.select(T::from(2.0), now, step.t.select(until, *level, now));
        -step.gradient
    }
}

#[test]
fn an_answer_that_depends_on_the_grid_or_on_the_length_is_undecided() {
    let reasons_with = |key: &str, value: f64| {
        let setup = own_rule(TimedLatch).with_value(key, value).unwrap();
        reasons(&on_lines(&GAUNTLET, &setup, &relays(64, 64)))
    };
    assert_eq!(reasons_with("middle", 0.0), [None, None]);
    // The levels 2 and 4 share a cell, until the cells are halved.
    assert_eq!(reasons_with("middle", 3.0), [Some(Reason::MovesWithGrid)]);
    // The levels -1 and 1 first mix in link 41 of 64.
    assert_eq!(reasons_with("until", 4_000.0), [Some(Reason::MovesWithLength)]);
}

#[test]
fn a_rest_on_a_maximum_is_unstable_and_one_on_a_minimum_is_not() {
    let mut options = BasinsOptions::default();
    (options.at, options.steps) = (vec![vec![0.5]], Some(1 << 13));
    let end_on = |name: &str| {
        let found = basins("sgd:lr=1e-3", name, &options);
        let end = &found.attractors[found.starts[0].attractor];
        (end.kind, end.reason)
    };
    assert_eq!(end_on("quad_bowl:scale=saddle"), (Behaviour::Undecided, Some(Reason::Unstable)));
    assert_eq!(end_on("quad_bowl"), (Behaviour::FixedPoint, None));
}

#[test]
fn the_command_gives_the_promised_fields_and_writes_its_pictures() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let out = ["--out", text_of(folder.path())];
    let found =
        json(&[&["attractors", HEAVY_BALL, "--on=three_slopes", "--vary=lr"], &out[..]].concat());
    assert_eq!(
        (&found["attractors"][1]["kind"], &found["attractors"][1]["period"]),
        (&"cycle".into(), &3.into())
    );
    for picture in ["Basins", "Phase portrait", "Bifurcation diagram"] {
        assert!(read("attractors.html").contains(&format!("aria-label='{picture}'")), "{picture}");
    }

    let ten = ["attractors", "adam", "--tests=*@9*", "--dims=10", "--runs=4", "--links=40"];
    let found = json(&[&ten, &out[..]].concat());
    assert!(found["attractors"][0]["mean_score"].is_f64());
    for picture in ["Score against chain length", "State density", "State graph"] {
        assert!(read("attractors.html").contains(&format!("aria-label='{picture}'")), "{picture}");
    }
    let cells = found["graph"]["cells"].as_array().unwrap().len();
    assert_eq!(read("graph.dot").matches("visits=").count(), cells);
}

#[test]
fn neither_threads_nor_vectors_change_a_result() {
    for arguments in [
        &["attractors", "nadam", "--runs=40", "--links=100"][..],
        &["attractors", "adam:lr=0.1", "--on=cliff", "--steps=8192", "--vary=beta2", "--starts=9"],
        &["rarity", "adam", "--budget=5000"],
    ] {
        let output = |threads: &str, simd: &str| {
            let mut command = command();
            command.args(arguments).args(["--json", "--threads", threads]);
            command.env("OPTGAUNTLET_SIMD", simd).assert().success().get_output().stdout.clone()
        };
        assert!(output("1", "off") == output("3", "on"), "{arguments:?}");
    }
}

#[test]
fn bad_input_exits_2_and_names_its_cause() {
    for (arguments, cause) in [
        (&["--on=quad_bowl", "--links=50"][..], "cannot be used with"),
        (&["--vary=lr"], "--on"),
        (&["--on=quad_bowl", "--vary=rate"], "Allowed: lr"),
        (&["--on=quad_bowl", "--vary=beta1", "--between=0,2"], "beta1 must be"),
        (&["--on=quad_bowl", "--region=1"], "two numbers"),
        (&["--on=quad_bowl", "--region=nan,1"], "--region needs"),
        (&["--on=abs@2", "--at=1"], "2 numbers"),
        (&["--on=abs", "--starts=10001"], "limit"),
        (&["--on=abs", "--steps=0"], "at least 512"),
        (&["--pool=extreme"], "has no scores"),
        (&["--dims=3"], "3 dimensions"),
        (&["--runs=10000", "--links=100000"], "limit"),
    ] {
        let message = refusal(&[&["attractors", "adam"], arguments].concat());
        assert!(message.contains(cause), "{arguments:?}: {message}");
    }
}
