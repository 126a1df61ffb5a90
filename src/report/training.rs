//! Training results in words, tables and charts.

use askama::Template;
use itertools::Itertools;
use serde_json::json;

use super::chart::{Axis, Chart, Ink, figure};
use super::paper_table::{Column, PaperTable};
use crate::error::last_line;
use crate::numeric::text::{brief, exact};
use crate::training::{GoodRates, NetworkTraining, RateScore, Training};
use crate::{Result, json, to_json};

/// Lower scores would flatten the part of a chart that matters.
const LOWEST_DRAWN: f64 = -0.1;
pub(super) const OVER_SEEDS: &str = "worst to best seed";

#[derive(Template)]
#[template(path = "training.html")]
struct Page<'a> {
    trainings: &'a [Training],
    title: String,
    scores: Chart,
    losses: Vec<Chart>,
    curves: Vec<Chart>,
}

pub(super) fn two_places(score: f64) -> String {
    format!("{score:.2}").replace("-0.00", "0.00")
}

pub(super) fn range(good: GoodRates) -> String {
    match good.low == good.high {
        true => format!("only {}", exact(good.low)),
        false => format!("{} to {}", exact(good.low), exact(good.high)),
    }
}

fn rates(good: Option<GoodRates>) -> String {
    match good {
        None => "none".to_owned(),
        Some(good) if good.low == good.high => range(good),
        Some(good) => format!("{}, a factor of {:.0}", range(good), good.width()),
    }
}

/// How well it trains and at which rates, beside AdamW.
pub(crate) fn sentences(training: &Training) -> Vec<String> {
    let (score, adamw) = (two_places(training.score), &training.adamw);
    let beside = format!(
        "where AdamW scores {} at lr={}",
        two_places(adamw.score),
        adamw.best_lr.map(exact).unwrap_or_default()
    );
    let mut lines = match training.best_lr {
        None => vec![format!(
            "It has no rate to tune. At its own values it scores {score} in training, {beside}."
        )],
        Some(_) if training.good_rates.is_none() => {
            vec!["It lowers the networks' mean loss at no rate that was tried.".to_owned()]
        }
        Some(best) => vec![
            format!("It trains best at lr={} and scores {score}, {beside}.", exact(best)),
            format!(
                "Good rates: {} (AdamW: {}).",
                rates(training.good_rates),
                rates(adamw.good_rates)
            ),
        ],
    };
    let own =
        training.own_lr.zip(training.own_score).filter(|_| training.own_lr != training.best_lr);
    lines.extend(own.map(|(rate, score)| {
        format!("At its own lr={} it scores {}.", exact(rate), two_places(score))
    }));
    lines.extend(
        training.raised.iter().map(|error| format!("Some runs raised {}", last_line(error))),
    );
    lines
}

/// A header, and a row for each network at that network's best rate.
pub(crate) fn network_rows(training: &Training) -> Vec<Vec<String>> {
    let header = [
        "network",
        "best lr",
        "final loss",
        "AdamW's",
        "training score",
        "first touches AdamW's at step",
    ];
    let row = |network: &NetworkTraining| {
        vec![
            network.name.clone(),
            network.best_lr.map(exact).unwrap_or_default(),
            brief(network.loss),
            brief(network.adamw_loss),
            two_places(network.score),
            match network.steps_to_adamw_loss {
                Some(steps) => format!("{steps} of {}", network.steps),
                None => format!("not in {}", network.steps),
            },
        ]
    };
    [header.map(String::from).to_vec()]
        .into_iter()
        .chain(training.networks.iter().map(row))
        .collect()
}

/// A header, and a row for each rate with its score and each network's loss.
pub(crate) fn rate_rows(training: &Training) -> Vec<Vec<String>> {
    let names = training.networks.iter().map(|network| network.name.clone());
    let header =
        ["lr", "training score", "over seeds"].map(String::from).into_iter().chain(names).collect();
    let row = |(index, rate): (usize, &RateScore)| {
        let range = match rate.seeds {
            1 => "one seed".to_owned(),
            _ => format!("{} to {}", two_places(rate.low), two_places(rate.high)),
        };
        let losses = training.networks.iter().map(|network| brief(network.rates[index].loss));
        [rate.lr.map_or("its own".to_owned(), exact), two_places(rate.score), range]
            .into_iter()
            .chain(losses)
            .collect()
    };
    [header].into_iter().chain(training.rates.iter().enumerate().map(row)).collect()
}

/// A header, and a row for each optimizer and for AdamW, the best first.
pub(crate) fn comparison_rows(trainings: &[Training]) -> Vec<Vec<String>> {
    let adamw = &trainings[0].adamw;
    let all =
        trainings.iter().map(|own| (&own.optimizer[..], own.score, own.best_lr, own.good_rates));
    let all = all.chain([("AdamW, the yardstick", adamw.score, adamw.best_lr, adamw.good_rates)]);
    let rows = all.sorted_by(|a, b| b.1.total_cmp(&a.1)).map(|(name, score, best, good)| {
        vec![
            name.to_owned(),
            two_places(score),
            best.map(exact).unwrap_or_default(),
            best.map(|_| rates(good)).unwrap_or_default(),
        ]
    });
    [["optimizer", "training score", "best lr", "good rates"].map(String::from).to_vec()]
        .into_iter()
        .chain(rows)
        .collect()
}

/// The name without its rate, which a chart varies.
fn label(training: &Training) -> String {
    let (name, values) = training.optimizer.split_once(':').unwrap_or((&training.optimizer, ""));
    let values =
        values.split(',').filter(|value| !value.is_empty() && !value.starts_with("lr=")).join(",");
    if values.is_empty() { name.to_owned() } else { format!("{name}:{values}") }
}

pub(super) fn score_chart(trainings: &[Training]) -> Chart {
    let points = |rates: &[RateScore]| {
        rates.iter().map(|rate| (rate.lr, [rate.score, rate.low, rate.high])).collect_vec()
    };
    let adamw = points(&trainings[0].adamw.rates)
        .into_iter()
        .filter_map(|(rate, [score, ..])| Some([rate?, score]));
    let chart = Chart::new(
        "Training score, the mean over networks",
        Axis::log("learning rate"),
        Axis::linear("training score (tuned AdamW is 1)").capped(LOWEST_DRAWN, f64::MAX),
    );
    let chart = trainings.iter().enumerate().fold(chart, |chart, (index, training)| {
        chart.with_intervals(&label(training), Ink::Series(index), &points(&training.rates))
    });
    chart.dashed("AdamW", Ink::Muted, adamw).bands_are(OVER_SEEDS)
}

fn loss_axis(lowest: f64) -> Axis {
    if lowest > 0.0 { Axis::log("held-out loss") } else { Axis::linear("held-out loss") }
}

fn loss_chart(trainings: &[Training], network: usize) -> Chart {
    let first = &trainings[0].networks[network];
    let highest = first.start_loss + (first.start_loss - first.adamw_loss) / 2.0;
    let losses = trainings.iter().flat_map(|training| &training.networks[network].rates);
    let lowest = losses.map(|rate| rate.low).fold(first.adamw_loss, f64::min);
    let (title, losses) = (format!("Final loss on {}", first.name), loss_axis(lowest));
    let chart = Chart::new(title, Axis::log("learning rate"), losses.capped(f64::MIN, highest));
    let chart = trainings.iter().enumerate().fold(chart, |chart, (index, training)| {
        let rates = training.networks[network].rates.iter();
        let points = rates.map(|rate| (rate.lr, [rate.loss, rate.low, rate.high]));
        chart.with_intervals(&label(training), Ink::Series(index), &points.collect_vec())
    });
    chart.horizontal("tuned AdamW", Ink::Muted, first.adamw_loss).bands_are(OVER_SEEDS)
}

fn curve_chart(trainings: &[Training], network: usize) -> Chart {
    let points = |curve: &[(usize, f64)]| {
        curve.iter().map(|&(step, loss)| [step as f64, loss]).collect_vec()
    };
    let first = &trainings[0].networks[network];
    let lowest = trainings
        .iter()
        .map(|training| training.networks[network].loss)
        .fold(first.adamw_loss, f64::min);
    let chart = Chart::new(&first.name, Axis::linear("step"), loss_axis(lowest));
    let chart = trainings.iter().enumerate().fold(chart, |chart, (index, training)| {
        chart.line(&label(training), Ink::Series(index), points(&training.networks[network].curve))
    });
    chart.dashed("tuned AdamW", Ink::Muted, points(&first.adamw_curve))
}

fn network_table(trainings: &[Training]) -> PaperTable {
    let first = &trainings[0];
    let score = |name: &str| Column { name: name.to_owned(), shown: two_places };
    let mut columns =
        vec![Column { name: "best lr".to_owned(), shown: exact }, score("mean score")];
    columns.extend(first.networks.iter().map(|network| score(&network.name)));
    let row = |own: &Training| {
        let scores = own.networks.iter().map(|network| Some(network.score));
        (label(own), [own.best_lr, Some(own.score)].into_iter().chain(scores).collect_vec())
    };
    let mut adamw = vec![first.adamw.best_lr, Some(first.adamw.score)];
    adamw.resize(columns.len(), Some(1.0));
    PaperTable {
        meaning: "Training scores: the mean at the best rate for all networks, then each at its own.",
        corner: "optimizer",
        columns,
        rows: trainings.iter().map(row).chain([("tuned AdamW".to_owned(), adamw)]).collect(),
    }
}

/// What `--json` prints.
pub(crate) fn document(trainings: &[Training]) -> serde_json::Value {
    match trainings {
        [training] => to_json(training),
        several => json!({ "optimizers": to_json(&several) }),
    }
}

/// The page, the figures, the table and the JSON.
pub(crate) fn files(trainings: &[Training]) -> Result<super::Files> {
    let each_network = |chart: fn(&[Training], usize) -> Chart| {
        (0..trainings[0].networks.len()).map(|network| chart(trainings, network)).collect_vec()
    };
    let page = Page {
        trainings,
        title: trainings.iter().map(label).join(", "),
        scores: score_chart(trainings),
        losses: each_network(loss_chart),
        curves: each_network(curve_chart),
    };
    let scores = std::slice::from_ref(&page.scores);
    let title = format!("Training with {}, by learning rate", page.title);
    let [whole, score_figure] =
        [&[scores, &page.losses].concat(), scores].map(|charts| figure(&title, charts));
    let page = super::rendered(&page)?;
    let files = [
        ("training.html", page),
        ("training.svg", whole),
        ("score-by-rate.svg", score_figure),
        ("training.json", json::to_text(&document(trainings))),
    ];
    let files = files.map(|(name, text)| (name.to_owned(), text.into_bytes()));
    Ok(files.into_iter().chain(network_table(trainings).files("networks")?).collect())
}
