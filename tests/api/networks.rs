//! Training, against torch's autograd and against closed forms.

use optgauntlet::{
    Counterexample, Minibatch, Model, Network, Result, TrainOptions, Training, to_json,
};
use serde_json::{Value, json};

use crate::support::*;

fn train(name: &str, network: &Network, rates: &[f64]) -> Training {
    let mut options = TrainOptions::default();
    (options.networks, options.seeds) = (vec![network.clone()], Some(1));
    options.rates = rates.to_vec();
    GAUNTLET.train(&setup(name), &options).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn whole_runs_and_every_kind_of_phase_agree_with_torch() {
    let fixtures: Value = serde_json::from_str(&read_data("networks.json")).unwrap();
    let in_float64 = Network::built_in().into_iter().map(|network| (network, [1e-12, 1e-9]));
    for (network, [at_first, at_last]) in
        in_float64.chain([(Network::language_model(), [1e-6, 1e-4])])
    {
        let torch = &fixtures[network.name()];
        for run in torch["runs"].as_array().unwrap() {
            let name = run["optimizer"].as_str().unwrap();
            let rate = name.split_once("lr=").unwrap().1.parse().unwrap();
            let ours = &train(name, &network, &[rate]).networks[0];
            assert_near(ours.start_loss, number(&torch["start_loss"]), at_first);
            assert_near(ours.loss, number(&run["loss"]), at_last);
        }
        let phases = &torch["phases"][0];
        let file = json!({"format": 1, "failure": "divergence", "links": phases["links"]});
        let chain = Counterexample::from_json(&file.to_string(), &PAPER).unwrap().chain;
        let setup = setup(phases["optimizer"].as_str().unwrap());
        let tuned = &train("adamw", &network, &[]).networks[0];
        let fall = GAUNTLET.replay(&setup, &chain).unwrap().score * (tuned.start_loss - tuned.loss);
        assert_near(tuned.start_loss - fall, number(&phases["loss"]), at_last);
    }
}

/// The loss `height * |x|² / 2`, on which SGD multiplies `x` by `1 - lr * height` in each step.
struct Bowl {
    shape: Vec<usize>,
    height: f64,
}

impl Model for Bowl {
    fn name(&self) -> String {
        "Bowl".to_owned()
    }

    fn tensors(&self) -> Vec<(String, Vec<usize>)> {
        vec![("weight".to_owned(), self.shape.clone())]
    }

    fn steps(&self) -> usize {
        30
    }

    fn start(&self, _: u64) -> Result<Vec<f64>> {
        Ok(vec![1.0; self.shape.iter().product()])
    }

    fn gradient(&self, x: &[f64], _: Minibatch, gradient: &mut [f64]) -> Result<f64> {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = self.height * x);
        self.held_out_loss(x)
    }

    fn held_out_loss(&self, x: &[f64]) -> Result<f64> {
        Ok(x.iter().map(|x| self.height * x * x / 2.0).sum())
    }
}

#[test]
fn losses_and_good_rates_on_a_model_of_ones_own_follow_the_closed_form() {
    let bowl = Network::new(Bowl { shape: vec![2, 3], height: 1.0 }).unwrap();
    let rates = [0.001, 0.04, 0.06, 1.0, 1.9, 2.1];
    let training = train("sgd", &bowl, &rates);
    for (ours, rate) in training.networks[0].rates.iter().zip(rates) {
        assert_near(ours.loss, 3.0 * (1.0 - rate).powi(60), 1e-9);
    }
    let good = training.good_rates.unwrap();
    assert_eq!((training.best_lr, good.low, good.high), (Some(1.0), 0.06, 1.9));
    assert_eq!(training.rates[5].score, -1.0);
}

#[test]
fn a_model_that_cannot_be_trained_is_refused_with_the_reason() {
    for (shape, height, reason) in
        [(vec![2], f64::NAN, "NaN before any training"), (vec![0], 1.0, "no trainable parameters")]
    {
        let error = Network::new(Bowl { shape, height }).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn the_networks_have_every_kind_of_tensor() {
    let networks = Network::built_in();
    let kinds: [fn(&[usize]) -> bool; 4] = [
        |shape| shape.len() == 1,
        |shape| shape.len() == 4,
        |shape| shape.len() == 2 && shape[0] > shape[1],
        |shape| shape.len() == 2 && shape[0] < shape[1],
    ];
    for kind in kinds {
        assert!(networks.iter().flat_map(Network::tensors).any(|tensor| kind(&tensor.shape)));
    }
}

#[test]
fn tuned_adamw_scores_1_and_an_optimizer_without_a_rate_runs_as_it_is() {
    let network = Network::named("autoencoder").unwrap();
    assert_eq!(train("adamw", &network, &[]).score, 1.0);
    let own = to_json(&train("cg", &network, &[]));
    assert!(own["best_lr"].is_null() && own["good_rates"].is_null());
    assert_eq!(own["rates"].as_array().unwrap().len(), 1);
}

#[test]
fn neither_threads_nor_vectors_change_a_byte_of_a_training() {
    let files = |threads: &str, simd: &str| {
        let folder = tempfile::tempdir().unwrap();
        command()
            .args([
                "train",
                "adam",
                "momentum",
                "--rates=0.01,1",
                "--seeds=1",
                "--threads",
                threads,
            ])
            .args(["--out", text_of(folder.path())])
            .env("OPTGAUNTLET_SIMD", simd)
            .assert()
            .success();
        ["training.json", "training.html", "training.svg"]
            .map(|name| std::fs::read(folder.path().join(name)).unwrap())
    };
    let usual = files("1", "");
    assert!(usual == files("3", "avx2") && usual == files("2", "off"));
    let both: Value = serde_json::from_slice(&usual[0]).unwrap();
    assert_eq!(both["optimizers"][1]["networks"].as_array().unwrap().len(), 4);
}

#[test]
fn bad_requests_name_their_cause() {
    for (arguments, cause) in [
        (&["train", "adam", "--network=transfomer"][..], "`transformer`"),
        (&["train", "adam", "--network=classifier,classifier"], "two networks"),
        (&["train", "adam", "--rates=0.1,-1"], "above 0"),
        (&["train", "adam", "--seeds=0"], "at least 1"),
        (&["attack", "adam", "--pool=mild", "--network=classifier"], "--pool networks"),
        (&["attack", "adam", "--pool=networks", "--find=resonance"], "serves"),
        (&["prove", "sgd", "--pool=networks"], "networks"),
        (&["attractors", "sgd", "--pool=networks"], "networks"),
    ] {
        let message = refusal(arguments);
        assert!(message.contains(cause), "{arguments:?}: {message}");
    }
}
