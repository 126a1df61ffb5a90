//! Margins, against plain loops of torch and against closed forms.

use optgauntlet::{
    ComparedMargins, Counterexample, MarginOptions, Margins, Minibatch, Model, Network, Real,
    Registry, Result, Rule, Scheduling, State, Step, Stress, to_json,
};
use serde_json::Value;

use crate::support::*;

fn options(network: Network, stresses: &[Stress]) -> MarginOptions {
    let mut options = MarginOptions::default();
    (options.network, options.stresses) = (Some(network), stresses.to_vec());
    options
}

/// The loss `x² / 2`, on which SGD multiplies `x` by 1 less the rate times the loss's scale.
struct Bowl {
    steps: usize,
}

impl Model for Bowl {
    fn name(&self) -> String {
        "bowl".to_owned()
    }

    fn tensors(&self) -> Vec<(String, Vec<usize>)> {
        vec![("weight".to_owned(), vec![1])]
    }

    fn steps(&self) -> usize {
        self.steps
    }

    fn start(&self, _: u64) -> Result<Vec<f64>> {
        Ok(vec![1.0])
    }

    fn gradient(&self, x: &[f64], _: Minibatch, gradient: &mut [f64]) -> Result<f64> {
        gradient[0] = x[0];
        self.held_out_loss(x)
    }

    fn held_out_loss(&self, x: &[f64]) -> Result<f64> {
        Ok(x[0] * x[0] / 2.0)
    }
}

fn on_a_bowl(name: &str, stresses: &[Stress]) -> ComparedMargins {
    let mut options = options(Network::new(Bowl { steps: 100 }).unwrap(), stresses);
    options.keeps_rate = true;
    GAUNTLET.margins(&setup(name), &options).unwrap()
}

/// The steps and the loss's scale in each link of a stress's counterexample.
fn stretches(compared: &ComparedMargins, stress: Stress) -> Vec<(usize, f64)> {
    let links = compared.counterexamples[&stress].chain.links.iter();
    let scale =
        |name: String| name.split_once("loss_scale=").map_or(1.0, |own| own.1.parse().unwrap());
    links.map(|link| (link.steps, scale(link.task.to_string()))).collect()
}

#[test]
fn each_stress_keeps_what_a_plain_loop_of_torch_keeps() {
    let fixtures: Value = serde_json::from_str(&read_data("networks.json")).unwrap();
    let torch = &fixtures["classifier"]["margins"];
    let stresses =
        [Stress::Rate, Stress::ColdStart, Stress::Spike, Stress::Outliers, Stress::Quiet];
    let mut options = options(Network::named("classifier").unwrap(), &stresses);
    options.keeps_rate = true;
    let ours =
        GAUNTLET.margins_alone(&setup(torch["optimizer"].as_str().unwrap()), &options).unwrap();
    for stress in stresses {
        let (theirs, point) = (&torch["points"][stress.to_string()], {
            let dose = torch["points"][stress.to_string()]["dose"].as_f64();
            ours.margins[&stress].curve.iter().find(|point| Some(point.dose) == dose).unwrap()
        });
        let mut kept: Vec<f64> = serde_json::from_value(theirs["kept"].clone()).unwrap();
        kept.sort_by(f64::total_cmp);
        for (ours, theirs) in [point.low, point.kept, point.high].into_iter().zip(kept) {
            assert_near(ours, theirs, 1e-9);
        }
    }
}

#[test]
fn the_spike_margin_of_sgd_follows_the_closed_form() {
    // With its own warm-up of two steps, it takes one at half the rate and 99 at the rate.
    let (compared, rate) = (on_a_bowl("sgd:lr=0.02,warmup=2", &[Stress::Spike]), 0.02_f64);
    let others = (1.0 - rate / 2.0) * (1.0 - rate).powi(98);
    let fall = |dose: f64| 1.0 - (others * (1.0 - dose * rate)).powi(2);
    let margin = &compared.own.margins[&Stress::Spike];
    for point in &margin.curve {
        assert_near(point.kept, (fall(point.dose) / fall(1.0)).max(0.0), 1e-12);
    }
    let weakest = compared.weakest.as_ref().unwrap();
    assert_near(weakest.losses.unwrap().chain, (1.0 - fall(weakest.dose)) / 2.0, 1e-12);
    let exact = (1.0 + (1.0 - 0.9 * fall(1.0)).sqrt() / others) / rate;
    assert_near(margin.dose / exact, 1.0, 0.05);
    assert_eq!(stretches(&compared, Stress::Spike), [(20, 1.0), (1, weakest.dose), (79, 1.0)]);
    assert!(weakest.dose > exact);
}

#[test]
fn the_yardstick_gets_the_setups_own_schedule() {
    let mut options = options(Network::named("least_squares").unwrap(), &[Stress::ColdStart]);
    (options.keeps_rate, options.against_keeps_rate) = (true, true);
    options.against = Some(setup("adam:lr=0.01"));
    let both = GAUNTLET.margins(&setup("adam:lr=0.01,warmup=400"), &options).unwrap();
    assert_eq!((both.own.schedule, both.against.schedule), (Scheduling::Own, Scheduling::Borrowed));
    assert_near(both.own.loss, both.against.loss, 1e-9);
    let [own, theirs] = [both.own, both.against].map(|each| each.margins[0].curve[0].kept);
    assert!(own != 1.0 && (own - theirs).abs() < 1e-9);
}

#[test]
fn what_nothing_breaks_is_a_bound_and_what_does_not_train_has_no_margins() {
    let clipped = on_a_bowl("sgd:lr=0.1,clip=1", &[Stress::Spike]);
    let margin = &clipped.own.margins[&Stress::Spike];
    assert!(margin.at_least && margin.dose == 1e6 && clipped.counterexamples.is_empty());
    let idle = on_a_bowl("sgd:lr=1e-9", &[]);
    assert!(!idle.own.trains && idle.own.margins.is_empty() && idle.strengths.is_empty());
}

#[test]
fn the_adversary_stays_within_its_dose_and_beats_its_openings() {
    let compared = on_a_bowl("sgd:lr=0.05", &[]);
    let (all, phases) = (&compared.own.margins, stretches(&compared, Stress::Adversary));
    let found = &all[&Stress::Adversary];
    assert!(found.dose < all[&Stress::Spike].dose.min(all[&Stress::Quiet].dose));
    let dose = found.curve.iter().find(|point| point.dose >= found.dose).unwrap().dose;
    assert!(phases.iter().all(|(_, scale)| scale.ln().abs() < dose.ln() + 0.01));
    assert!(phases.last().is_some_and(|&(steps, scale)| scale == 1.0 && steps >= 50));
    assert_eq!(on_a_bowl("sgd:lr=0.05", &[Stress::Adversary]).own.margins[0], *found);
}

#[test]
fn a_short_memory_is_a_strength_on_the_language_model_and_the_files_show_it() {
    let folder = tempfile::tempdir().unwrap();
    let result = json(&[
        "margins",
        "adamw:beta2=0.95",
        "--stress=spike",
        "--no-repairs",
        "--out",
        text_of(folder.path()),
    ]);
    let (own, against) = (&result["optimizers"][0], &result["against"]);
    assert_eq!(own["strengths"], to_json(&[Stress::Spike]));
    let dose = |each: &Value| each["margins"]["spike"]["dose"].as_f64().unwrap();
    assert!((20.0..180.0).contains(&dose(against)) && (330.0..3e3).contains(&dose(own)));

    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read("margins.html").contains("survives one gradient of about"));
    assert!(
        read("margins.svg").contains("adamw (yardstick)") && !read("margins.svg").contains("var(")
    );
    assert!(read("margins.csv").contains(&format!("adamw:beta2=0.95,spike,{},", dose(own))));
    assert!(read("margins.tex").contains("optimizer & spike"));
    let points = |each: &Value| each["margins"]["spike"]["curve"].as_array().unwrap().len();
    assert_eq!(read("curves.csv").lines().count(), 1 + points(own) + points(against));
}

#[test]
fn neither_threads_nor_a_given_rate_change_a_margin_on_a_built_in_network() {
    let margins = |name: &str, threads: &str| {
        let small =
            ["--network=least_squares", "--stress=adversary", "--no-repairs", "--against", name];
        let mut result = json(&[&["margins", name, "--threads", threads], &small[..]].concat());
        assert_eq!(result["optimizers"][0]["weaknesses"], to_json(&[0; 0]));
        ["margins", "best_lr"].map(|field| result["optimizers"][0][field].take())
    };
    assert_eq!(margins("adam", "1"), margins("adam:lr=0.3", "3"));
}

#[test]
fn bad_requests_name_their_cause() {
    for (flag, cause) in [
        ("--stress=spikes", "cold_start"),
        ("--seeds=2", "at least 3"),
        ("--network=classifier,autoencoder", "one network"),
        ("--network=langauge_model", "`language_model`"),
        ("--against=adamv", "adamv"),
    ] {
        let message = refusal(&["margins", "adam", flag]);
        assert!(message.contains(cause), "{flag}: {message}");
    }
    let brief = options(Network::new(Bowl { steps: 19 }).unwrap(), &[]);
    let error = GAUNTLET.margins(&setup("sgd"), &brief).unwrap_err().to_string();
    assert!(error.contains("at least 20 steps"), "{error}");
}

fn examined(name: &str, network: Network, stresses: &[Stress]) -> ComparedMargins {
    let mut options = options(network, stresses);
    (options.explains, options.repairs) = (true, true);
    options.keeps_rate = options.network.as_ref().unwrap().name() == "bowl";
    let mut registry = Registry::default();
    registry.add(Diarist);
    GAUNTLET.margins(&registry.setup(name).unwrap(), &options).unwrap()
}

/// Heavy-ball momentum, beside a record of the gradients that no step uses.
struct Diarist;

impl Rule<1, 2> for Diarist {
    const NAME: &'static str = "diarist";
    const SUMMARY: &'static str = "";
    const VALUES: [optgauntlet::Value; 1] = [optgauntlet::Value::non_negative("lr", 1e-3)];
    const STATE: [State; 2] = [State::memory("diary"), State::memory("velocity")];

    fn step<T: Real>([lr]: [T; 1], [diary, velocity]: &mut [T; 2], step: Step<T>) -> T {
        *diary = *diary + step.gradient.square();
        *velocity = T::from(0.9) * *velocity + step.gradient;
        -lr * *velocity
    }
}

#[test]
fn the_part_that_carries_the_harm_has_the_share_that_a_plain_loop_gives() {
    let bowl = Network::new(Bowl { steps: 100 }).unwrap();
    let weakest = examined("diarist:lr=0.001,warmup=2", bowl, &[Stress::Spike]).weakest.unwrap();
    // The fall in loss, and the velocity just after the spike.
    let run = |dose: f64, mended: Option<f64>| {
        let (mut x, mut velocity, mut after) = (1.0, 0.0, 0.0);
        for step in 0..100 {
            if step == 21 {
                (after, velocity) = (velocity, mended.unwrap_or(velocity));
            }
            velocity = 0.9 * velocity + x * if step == 20 { dose } else { 1.0 };
            x -= velocity * if step == 0 { 0.0005 } else { 0.001 };
        }
        (1.0 - x * x, after)
    };
    let (whole, healthy) = run(1.0, None);
    let [harmed, mended] = [None, Some(healthy)].map(|own| run(weakest.dose, own).0.max(0.0));
    let [carrier] = &weakest.carriers[..] else { panic!("{:?}", weakest.carriers) };
    assert_eq!(carrier.part, "velocity");
    assert_near(carrier.share, ((mended - harmed) / (whole - harmed)).min(1.0), 1e-9);
}

#[test]
fn no_part_is_named_without_state_or_while_the_disturbance_lasts() {
    for (name, stress, reason) in [
        ("sgd:lr=0.05", Stress::Spike, "No state"),
        ("momentum:lr=0.05", Stress::Rate, "disturbed to the end"),
    ] {
        let bowl = Network::new(Bowl { steps: 100 }).unwrap();
        let weakest = examined(name, bowl, &[stress]).weakest.unwrap();
        assert!(weakest.carriers.is_empty() && weakest.explanation.contains(reason), "{weakest:?}");
    }
}

#[test]
fn all_that_is_said_of_a_repair_holds_for_its_one_setup() {
    let network = Network::named("classifier").unwrap();
    let compared = examined("momentum", network.clone(), &[Stress::Rate, Stress::Spike]);
    let weakest = compared.weakest.unwrap();
    let (clipped, slowed) = (&weakest.repairs[0], &weakest.repairs[1]);
    assert_eq!(
        (weakest.stress, &clipped.change[..], clipped.helps),
        (Stress::Spike, "clip=1", true)
    );
    assert!(slowed.change == "momentum=0.5" && !slowed.helps);
    assert!(clipped.best_lr == compared.own.best_lr && slowed.best_lr > clipped.best_lr);

    let mut options = options(network, &[Stress::Spike]);
    options.keeps_rate = true;
    let fall = |margins: &Margins| margins.start_loss - margins.loss;
    for repair in &weakest.repairs {
        let alone = GAUNTLET.margins_alone(&setup(&repair.optimizer), &options).unwrap();
        assert_eq!(alone.best_lr, repair.best_lr);
        assert_near(repair.training_score, fall(&alone) / fall(&compared.against), 1e-9);
        assert_near(repair.margin.as_ref().unwrap().dose / alone.margins[0].dose, 1.0, 0.2);
    }
}

#[test]
fn level_margins_are_explained_by_spike_and_each_stress_replays_from_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, small) = (text_of(folder.path()), "--network=least_squares");
    let result = json(&["margins", "adam", "--against=adam", small, "--no-repairs", "--out", path]);
    let own = &result["optimizers"][0];
    assert_eq!(own["weakest"]["stress"], "spike");
    let replays = json(&["replay", path])["replays"].take();
    let replays = replays.as_array().unwrap();
    assert!(
        replays.len() >= 5 && replays.len() == own["counterexamples"].as_object().unwrap().len()
    );
    assert!(replays.iter().all(|each| each["failed"] == true && each["same_as_recorded"] == true));
}

#[test]
fn a_stored_shortfall_fails_and_its_repair_passes() {
    let file = data("format-1-shortfall.json");
    let replay = |optimizer| json(&["replay", text_of(&file), "--optimizer", optimizer]);
    assert_eq!(json(&["replay", text_of(&file)])["same_as_recorded"], true);
    assert_eq!(
        [&replay("momentum")["failed"], &replay("momentum:clip=1")["failed"]],
        [true, false]
    );
    // What does not train has nothing to lose, and does not pass for that.
    assert_eq!(replay("momentum:lr=1e-9")["failed"], true);
}

#[test]
fn a_faulty_course_and_a_search_for_one_are_refused() {
    let clean = read_data("format-1-shortfall.json").replace("\"kind\": \"course\",", "");
    for (right, wrong, cause) in [
        ("network/classifier:loss_scale", "network/classifier:cold,loss_scale", "first link"),
        ("\"steps\": 1,", "\"steps\": 1, \"checkpoint\": true,", "without checkpoints"),
        (&clean[..], r#"{"failure": "shortfall", "links": [{"test": "line"}]}"#, "phases"),
        (&clean[..], r#"{"links": [{"test": "network/classifier:cold"}]}"#, "shortfall"),
    ] {
        let read = Counterexample::from_json(&clean.replace(right, wrong), &PAPER);
        assert!(read.unwrap_err().to_string().contains(cause), "{wrong}");
    }
    assert!(refusal(&["attack", "adam", "--find=shortfall"]).contains("`margins` finds it"));
}
