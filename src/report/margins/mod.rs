//! Margins as a page, a figure and JSON.

mod tables;
mod words;

use askama::Template;
use itertools::Itertools;
use serde_json::{Value, json};

pub(crate) use self::tables::{repair_rows, rows};
pub(crate) use self::words::{
    advice, dose, explanation, label, less_to_lose, losses, meaning, over_seeds, sentences,
    setting, size,
};
use super::certificate::counterexample_file;
use super::chart::{Axis, Chart, Ink, figure};
use super::summary::name_of;
use super::training::OVER_SEEDS;
use crate::chain::course::LEAST_KEPT;
use crate::numeric::text::counted;
use crate::{ComparedMargins, Margin, Margins, Result, Scheduling, Stress, json, to_json};

#[derive(Template)]
#[template(path = "margins.html")]
struct Page<'a> {
    all: &'a [ComparedMargins],
    title: String,
    stresses: &'a [Stress],
    charts: &'a [Chart],
}

/// One line of a table, and one curve of each chart.
struct Entry<'a> {
    name: String,
    margins: &'a Margins,
    is_yardstick: bool,
}

/// The optimizers, and then the yardstick on each schedule that it was given.
fn entries(all: &[ComparedMargins]) -> Vec<Entry<'_>> {
    let entry = |name, margins, is_yardstick| Entry { name, margins, is_yardstick };
    let mut entries =
        all.iter().map(|each| entry(label(&each.own), &each.own, false)).collect_vec();
    for ComparedMargins { own, against, .. } in all {
        if !entries.iter().any(|known| known.is_yardstick && known.margins == against) {
            let name = match against.schedule {
                Scheduling::Borrowed => format!("{} (yardstick of {})", label(against), label(own)),
                _ => format!("{} (yardstick)", label(against)),
            };
            entries.push(entry(name, against, true));
        }
    }
    entries
}

/// Those that any optimizer was measured under.
fn stresses(all: &[ComparedMargins]) -> Vec<Stress> {
    let measured = all.iter().flat_map(|each| each.own.margins.keys().copied());
    measured.unique().sorted_by_key(|&stress| stress as usize).collect()
}

fn chart(entries: &[Entry], stress: Stress, shares: Axis) -> Chart {
    let title = format!("{stress}: {}", meaning(stress));
    let chart = Chart::new(title, Axis::log("dose d"), shares);
    let chart = chart.horizontal("the margin is where it drops below this", Ink::Text, LEAST_KEPT);
    let chart = entries.iter().enumerate().fold(chart, |chart, (index, entry)| {
        let Some(margin @ Margin { curve, .. }) = entry.margins.margins.get(&stress) else {
            return chart;
        };
        let undisturbed = (stress != Stress::ColdStart).then_some((Some(1.0), [1.0; 3]));
        let disturbed = curve.iter().map(|at| (Some(at.dose), [at.kept, at.low, at.high]));
        let points = undisturbed.into_iter().chain(disturbed).collect_vec();
        let name = format!("{}, margin {}", entry.name, dose(margin));
        match entry.is_yardstick {
            true => {
                let points = || points.iter().filter_map(|&(x, shares)| Some((x?, shares)));
                chart
                    .band("", Ink::Muted, points().map(|(x, [_, low, high])| [x, low, high]))
                    .dashed(&name, Ink::Muted, points().map(|(x, [kept, ..])| [x, kept]))
            }
            false => chart.with_intervals(&name, Ink::Series(index), &points),
        }
    });
    chart.bands_are(OVER_SEEDS)
}

/// All of one optimizer's margins beside the yardstick's, with a line for each stress.
pub(crate) fn overview(compared: &ComparedMargins) -> Chart {
    let ComparedMargins { own, against, .. } = compared;
    let stresses = own.margins.keys().rev().collect_vec();
    let names = Axis::of_names(stresses.iter().map(ToString::to_string).collect());
    let doses = Axis::log("size of the disturbance, times the usual");
    let mut chart = Chart::new("Margins", doses, names).vertical("", Ink::Muted, 1.0);
    let sides =
        [(own, label(own), Ink::Series(0), 0.16), (against, name_of(against), Ink::Muted, -0.16)];
    for (margins, name, ink, shift) in
        sides.into_iter().take(2 - usize::from(compared.is_yardstick()))
    {
        let placed = (0..).zip(&stresses).filter_map(|(line, stress)| {
            Some((f64::from(line) + shift, margins.margins.get(*stress)?))
        });
        let bounds = placed.clone().filter(|(_, own)| own.at_least);
        let bounds = bounds.map(|(y, own)| [[own.dose, y], [4.0 * own.dose, y]]).collect_vec();
        chart = chart
            .strokes("", ink, placed.clone().map(|(y, own)| [[own.low, y], [own.high, y]]))
            .arrows("", ink, bounds)
            .points(&name, ink, placed.map(|(y, own)| [own.dose, y]));
    }
    let is_bounded = own.margins.values().chain(against.margins.values()).any(|own| own.at_least);
    let chart = chart.strokes(OVER_SEEDS, Ink::Muted, []);
    chart.arrows(if is_bounded { "at least" } else { "" }, Ink::Muted, [])
}

/// One for each stress. They have one scale of shares, or a trifle would look like a collapse.
pub(crate) fn charts(all: &[ComparedMargins]) -> Vec<Chart> {
    let entries = entries(all);
    let points =
        entries.iter().flat_map(|own| own.margins.margins.values()).flat_map(|own| &own.curve);
    let [low, high] =
        points.fold([LEAST_KEPT, 1.0], |[low, high], at| [low.min(at.low), high.max(at.high)]);
    let room = 0.04 * (high - low);
    let shares = Axis::linear("share of fall in loss kept").within(low - room, high + room);
    stresses(all).into_iter().map(|stress| chart(&entries, stress, shares.clone())).collect()
}

/// What `--json` prints. An optimizer has an `against` of its own only if that is not the first's.
pub(crate) fn document(all: &[ComparedMargins]) -> Value {
    let fields = |each: &ComparedMargins| {
        let mut fields = to_json(each);
        if let Some(fields) = fields.as_object_mut().filter(|_| each.against == all[0].against) {
            fields.shift_remove("against");
        }
        fields
    };
    json!({ "optimizers": all.iter().map(fields).collect_vec(), "against": to_json(&all[0].against) })
}

/// Each counterexample's file. Those of several optimizers begin with the optimizer's place.
fn counterexample_files(all: &[ComparedMargins]) -> impl Iterator<Item = (String, Vec<u8>)> {
    (1..).zip(all).flat_map(move |(place, each)| {
        let prefix = if all.len() > 1 { format!("{place}-") } else { String::new() };
        each.counterexamples.iter().map(move |(stress, found)| {
            (counterexample_file(&format!("{prefix}{stress}")), json::to_text(found).into_bytes())
        })
    })
}

/// The page, the figure, the tables, the JSON and the counterexamples.
pub(crate) fn files(all: &[ComparedMargins]) -> Result<super::Files> {
    let (entries, stresses) = (entries(all), stresses(all));
    let charts = &charts(all);
    let title = if let [one] = all { label(&one.own) } else { counted(all.len(), "optimizer") };
    let page = super::rendered(&Page { all, title, stresses: &stresses, charts })?;
    let (network, seeds) = (&all[0].own.network, counted(all[0].own.seeds, "seed"));
    let title = format!("How much disturbance training on {network} can take (medians of {seeds})");
    let figure = (!charts.is_empty()).then(|| ("margins.svg", figure(&title, charts)));
    let files = [("margins.html", page), ("margins.json", json::to_text(&document(all)))];
    let files = files.into_iter().chain(figure).map(|(name, text)| (name, text.into_bytes()));
    let files = files.chain(tables::files(&entries, &stresses)?);
    Ok(files
        .map(|(name, contents)| (name.to_owned(), contents))
        .chain(counterexample_files(all))
        .collect())
}
