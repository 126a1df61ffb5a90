//! Margins as a page, a figure and JSON.

mod tables;
mod words;

use askama::Template;
use itertools::Itertools;
use serde_json::{Value, json};

pub(crate) use self::tables::{repair_rows, rows};
pub(crate) use self::words::{
    advice, dose, explanation, label, less_to_lose, losses, meaning, over_seeds, sentences, setting,
};
use super::certificate::counterexample_file;
use super::chart::{Axis, Chart, Ink, for_print};
use crate::chain::course::LEAST_KEPT;
use crate::numeric::text::counted;
use crate::{ComparedMargins, Error, Margin, Margins, Result, Scheduling, Stress, json, to_json};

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
    let chart =
        Chart::new(stress.to_string(), Axis::log(format!("dose d: {}", meaning(stress))), shares);
    let chart = chart.horizontal("", Ink::Text, LEAST_KEPT);
    entries.iter().enumerate().fold(chart, |chart, (index, entry)| {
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
    })
}

/// One for each stress. They have one scale of shares, or a trifle would look like a collapse.
pub(crate) fn charts(all: &[ComparedMargins]) -> Vec<Chart> {
    let entries = entries(all);
    let points =
        entries.iter().flat_map(|own| own.margins.margins.values()).flat_map(|own| &own.curve);
    let [low, high] =
        points.fold([LEAST_KEPT, 1.0], |[low, high], at| [low.min(at.low), high.max(at.high)]);
    let room = 0.04 * (high - low);
    let shares =
        Axis::linear("share of the fall in loss that is kept").within(low - room, high + room);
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
    let page = Page { all, title, stresses: &stresses, charts }
        .render()
        .map_err(|error| Error::Invalid(format!("cannot lay out the page: {error}")))?;
    let figure = (!charts.is_empty()).then(|| ("margins.svg", for_print(charts, 3)));
    let files = [("margins.html", page), ("margins.json", json::to_text(&document(all)))];
    let files = files.into_iter().chain(figure).map(|(name, text)| (name, text.into_bytes()));
    let files = files.chain(tables::files(&entries, &stresses)?);
    Ok(files
        .map(|(name, contents)| (name.to_owned(), contents))
        .chain(counterexample_files(all))
        .collect())
}
