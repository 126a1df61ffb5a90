//! What needs the insides: enclosures of single steps, and false proofs with a true checksum.

use std::array::from_fn;
use std::sync::LazyLock;

use itertools::{Itertools, izip};
use rand::RngExt;
use rand_pcg::Pcg64;

use super::cell::{CLOCK, Cell, FIRST_PART, Machine, POSITION};
use super::check::Brief;
use super::file::{Body, Case, RelayProof, StabilityProof};
use super::{Proof, ProofOptions};
use crate::landscape::TestEnclosure;
use crate::numeric::enclosure::Enclosure;
use crate::{Chain, Failure, Gauntlet, Link, Oracle, Pool, Registry, Settings, Setup, Suite, Test};

static GAUNTLET: LazyLock<Gauntlet> = LazyLock::new(Gauntlet::default);
static MILD: LazyLock<Pool> =
    LazyLock::new(|| GAUNTLET.pool("mild", &Suite::load("paper").unwrap()).unwrap());

fn setup(name: &str) -> Setup {
    Registry::default().setup(name).unwrap()
}

fn size(random: &mut Pcg64) -> f64 {
    libm::exp10(random.random_range(-6.0..2.0))
}

fn signed(random: &mut Pcg64) -> f64 {
    [0.0, size(random), -size(random), size(random)][random.random_range(0..4)]
}

/// A range that holds `number`, at an end or inside.
fn around(number: f64, random: &mut Pcg64) -> Enclosure {
    let [below, above] = from_fn(|_| number.abs().max(1e-9) * signed(random).abs() / 50.0);
    Enclosure::new(number - below, number + above)
}

/// Any built-in rule, with about half its values changed, those of the stages included.
fn random_rule(random: &mut Pcg64) -> Setup {
    static RULES: LazyLock<Vec<Setup>> = LazyLock::new(|| {
        let all = Registry::default().listings().into_iter().map(|listing| setup(&listing.name));
        all.filter(|setup| setup.as_rule().is_some()).collect()
    });
    let rule = RULES[random.random_range(0..RULES.len())].clone();
    rule.values().iter().fold(rule, |rule, (key, _)| {
        let value = [size(random), random.random(), 1.0][random.random_range(0..3)];
        rule.with_value(key, value).ok().filter(|_| random.random()).unwrap_or(rule)
    })
}

struct Unasked;

impl Oracle for Unasked {
    fn evaluate(&mut self, _: usize, _: &[f64], _: &mut [f64]) -> f64 {
        unreachable!("a rule evaluates no further points")
    }
}

#[test]
fn every_rule_runs_on_intervals_and_encloses_its_own_step_on_floats() {
    let (random, mut bounded) = (&mut Pcg64::new(1, 1), Vec::new());
    for _ in 0..30_000 {
        let setup = random_rule(random);
        let rule = setup.as_rule().unwrap().on_intervals();
        let steps = [0.0, 1.0, 7.0, 3e3, 1e15][random.random_range(0..5)];
        let mut state = rule.start().iter().map(|_| signed(random)).chain([steps]).collect_vec();
        let (mut x, gradient) = ([signed(random)], signed(random));
        let mut ranges = state.iter().map(|&part| around(part, random)).collect_vec();
        let (place, t) = (around(x[0], random), around(steps + 1.0, random));
        let moved = place + rule.step(&mut ranges, place, around(gradient, random), t);
        *ranges.last_mut().unwrap() = moved;
        ranges.push(rule.scored(&ranges, moved, t));

        let mut batch = setup.batch(1, 1).unwrap();
        batch.write(0, &state).unwrap();
        batch.step(&mut x, &[gradient], &mut Unasked).unwrap();
        batch.read(0, &mut state).unwrap();
        *state.last_mut().unwrap() = x[0];
        batch.scored_point(0, &mut x).unwrap();
        for (range, number) in izip!(&ranges, state.into_iter().chain(x)) {
            let holds = range.low.is_nan() || range.contains(number.into());
            assert!(holds, "{}: {number} is not in {range:?}", setup.name());
        }
        if ranges.iter().all(|range| range.is_finite()) {
            bounded.push(setup.name().split(':').next().map(String::from));
        }
    }
    let counts = bounded.into_iter().counts();
    assert!(counts.len() >= 17 && counts.values().all(|&count| count > 100), "{counts:?}");
}

#[test]
fn an_enclosure_gives_each_point_the_loss_and_gradient_of_its_test() {
    let random = &mut Pcg64::new(2, 2);
    for test in MILD.tests().iter().flat_map(|test| [test.clone(), test.mirrored()]) {
        let origin = [0.0, 0.3, -1e3][random.random_range(0..3)];
        let enclosure = TestEnclosure::of(&test, origin).unwrap();
        let patches = enclosure.over(Enclosure::new(origin - 3.0, origin + 3.0));
        let edges = patches.flat_map(|patch| [patch.x.low, patch.x.high]).collect_vec();
        let others = (0..200).map(|_| origin + random.random_range(-2.0..2.0)).collect_vec();
        for x in edges.into_iter().chain(others) {
            let (loss, gradient) = test.at(&[x - origin]).unwrap();
            let exact = enclosure.over(x.into()).exactly_one().ok().unwrap();
            assert_eq!([exact.loss, exact.gradient], [loss.into(), gradient[0].into()], "{test}");
            let mut patches = enclosure.over(around(x, random));
            let wide = patches.find(|patch| patch.x.contains(x.into())).unwrap();
            for (range, number) in [(wide.loss, loss), (wide.gradient, gradient[0])] {
                assert!(range.low.is_nan() || range.contains(number.into()), "{test} at {x}");
            }
        }
    }
}

/// The sharpest test of a run on intervals: from any set of states that holds a relay's, it must
/// not pass a bar just above that relay's score, and from that state alone it must pass one at it.
#[test]
fn a_run_on_intervals_never_claims_more_than_the_engine_scores() {
    let (random, mut compared) = (&mut Pcg64::new(3, 3), 0);
    while compared < 1_000 {
        let setup = random_rule(random);
        let Ok(machine) = Machine::of(&setup) else { continue };
        let origin = [0.0, 0.7][random.random_range(0..2)];
        let gauntlet = GAUNTLET.with_settings(Settings { origin, ..Settings::default() }).unwrap();
        let tests: [Test; 2] = from_fn(|_| MILD.tests()[random.random_range(0..123)].clone());
        let brief =
            Brief { setup: &setup, failure: Failure::Divergence, tests: &tests, max_steps: 100 };
        let mut probes = brief.probes(&gauntlet).unwrap();
        let (mut probe, primer) = (probes.remove(random.random_range(2..4)), probes.remove(1));

        let steps = random.random_range(1..=100);
        let start = machine.fresh().with(POSITION, primer.enclosure.start.into());
        let step = |state: Cell, _| {
            let patch = primer.enclosure.over(state[POSITION]).next()?;
            machine.step(&state, patch.gradient).filter(|_| patch.loss.low > -1e9)
        };
        let Some(state) = (0..steps).try_fold(start, step) else { continue };
        let links = vec![Link::new(primer.test, steps, 0), Link::new(probe.test.clone(), 100, 1)];
        let replay = gauntlet.replay(&setup, &Chain::new(Failure::Divergence, links)).unwrap();
        if replay.links_run < 2 || !state.0.iter().all(|range| range.is_point()) {
            continue;
        }
        probe.least_score = replay.score;
        let passes = probe.run(&machine, &state, &[]).passes(Enclosure::FINITE);
        assert_eq!(passes, replay.score.is_finite(), "{} on {}", setup.name(), probe.test);

        let mut states = state;
        for axis in CLOCK..machine.part_axes().end {
            states[axis] = around(state[axis].low, random);
        }
        let slices = [1 << random.random_range(0..5), 1, random.random_range(1..4)];
        probe.least_score = replay.score.next_up();
        let has_fallen = replay.progress >= 1e10;
        assert!(has_fallen || !probe.run(&machine, &states, &slices).passes(Enclosure::FINITE));
        compared += 1;
    }
}

fn proof_of(name: &str, failure: Failure) -> Body {
    let options = ProofOptions { failure, attack: false, ..ProofOptions::default() };
    GAUNTLET.prove(&setup(name), &MILD, &options).unwrap().proof.unwrap().body
}

#[track_caller]
fn assert_refused(name: &str, body: Body, cause: &str) {
    let text = Proof::new(&setup(name), body).to_json();
    let reason = GAUNTLET.verify_json(&text, &Registry::default()).unwrap().reason;
    assert!(reason.as_ref().is_some_and(|reason| reason.contains(cause)), "{cause}: {reason:?}");
}

#[test]
fn the_checker_refuses_false_proofs_about_relays_whose_checksums_match() {
    const NAME: &str = "momentum:lr=1e-5";
    let Body::Relays(sound) = proof_of(NAME, Failure::Divergence) else { panic!() };
    type Forgery = fn(&mut RelayProof);
    let forgeries: [(Forgery, &str); 20] = [
        (|proof| proof.diverged_below = -0.05, "may score below"),
        (|proof| proof.diverged_below = f64::NAN, "0 or less"),
        (|proof| proof.failure = Failure::Spike, "no method"),
        (|proof| proof.max_steps = usize::MAX, "limit"),
        (|proof| proof.states.gradients = Enclosure::new(-9.0, 9.0), "too steep"),
        (|proof| proof.states.gradients.high *= 2.0, "may leave the states"),
        (|proof| proof.states.layers.last_mut().unwrap()[0][0].low /= 2.0, "may leave the states"),
        (|proof| proof.states.layers.truncate(5), "may leave the states"),
        (|proof| proof.states.layers[3].clear(), "may leave the states"),
        (|proof| proof.states.layers[0][0][0] = 1.0.into(), "fresh"),
        (|proof| proof.states.layers.clear(), "fresh"),
        (|proof| proof.states.layers[1][0].clear(), "each cell needs"),
        (|proof| proof.states.sorted_by = 99, "axis 99"),
        (|proof| drop(proof.tests.pop()), "`custom`"),
        (|proof| proof.tests[0] = proof.tests[1].clone(), "twice"),
        (|proof| drop(proof.cases.pop()), "each mirror"),
        (|proof| proof.cases[7].insert(0, Case::Cut(FIRST_PART, 0.0)), "no case"),
        (|proof| proof.cases[7].push(Case::Run(Vec::new())), "more cases"),
        (|proof| proof.cases[7] = vec![Case::Cut(99, 0.0)], "axis 99"),
        (|proof| proof.cases[7] = vec![Case::Run(vec![usize::MAX; 3])], "limit"),
    ];
    for (forge, cause) in forgeries {
        let mut proof = sound.clone();
        forge(&mut proof);
        assert_refused(NAME, Body::Relays(proof), cause);
    }
    for (other, cause) in [
        ("momentum:lr=1e-4", "may score below"),
        ("momentum:lr=1e-5,momentum=0.95", "may leave the states"),
        ("momentum:lr=1e-5,weight_decay=0.1", "position"),
        ("adam", "each cell needs"),
        ("cg", "not written as"),
    ] {
        assert_refused(other, Body::Relays(sound.clone()), cause);
    }
}

#[test]
fn the_checker_refuses_false_proofs_of_stability_whose_checksums_match() {
    const NAME: &str = "momentum:lr=0.01,momentum=0.5";
    let Body::Stability(sound) = proof_of(NAME, Failure::Resonance) else { panic!() };
    type Forgery = fn(&mut StabilityProof);
    let forgeries: [(Forgery, &str); 8] = [
        (|proof| proof.curvatures.high = 400.0, "leaves"),
        (|proof| proof.curvatures.low = 0.1, "leaves"),
        (|proof| proof.curvatures.low = 0.0, "above 0"),
        (|proof| proof.shrinks_to = 0.99, "leaves"),
        (|proof| proof.shrinks_to = 1.0, "does not shrink"),
        (|proof| proof.corners.fill([0.0, 0.0]), "leaves"),
        (|proof| proof.corners.clear(), "two corners"),
        (|proof| proof.corners.resize(4_001, [1.0, 0.0]), "limit"),
    ];
    for (forge, cause) in forgeries {
        let mut proof = sound.clone();
        forge(&mut proof);
        assert_refused(NAME, Body::Stability(proof), cause);
    }
    for (other, cause) in [
        ("momentum:lr=0.005", "leaves"),
        ("momentum:lr=0.01,momentum=0.5,clip=1", "linear"),
        ("momentum:lr=0.01,momentum=0.5,warmup=9", "linear"),
        ("momentum:lr=0.01,momentum=0.5,weight_decay=1e-9", "linear"),
        ("annealed", "linear"),
        ("averaged", "linear"),
    ] {
        assert_refused(other, Body::Stability(sound.clone()), cause);
    }
}
