//! Margins and their curves as tables: to read, as CSV and as LaTeX.

use itertools::{Itertools, chain, iproduct};

use super::words::{dose, interval, over_seeds, score, size};
use super::{Entry, entries, stresses};
use crate::numeric::text::{brief, exact};
use crate::report::paper_table::latex_text;
use crate::report::rows_csv::{as_text, csv_failure};
use crate::{ComparedMargins, Margin, MarginPoint, Result, Stress, Weakest};

type Rows = Vec<Vec<String>>;

/// A column for each optimizer, and a row for its rate, its loss and each stress.
pub(crate) fn rows(all: &[ComparedMargins]) -> Rows {
    let entries = entries(all);
    let row = |name: &str, cell: &dyn Fn(&Entry) -> Option<String>| {
        let cells = entries.iter().map(|entry| cell(entry).unwrap_or("-".to_owned()));
        chain!([name.to_owned()], cells).collect_vec()
    };
    let of_stress = |stress: Stress| {
        row(&stress.to_string(), &|entry| {
            entry.margins.margins.get(&stress).map(|own| dose(own) + &over_seeds(own))
        })
    };
    let undisturbed = [
        row("", &|entry| Some(entry.name.clone())),
        row("lr", &|entry| entry.margins.best_lr.map(exact)),
        row("mean final loss", &|entry| Some(brief(entry.margins.loss))),
    ];
    chain!(undisturbed, stresses(all).into_iter().map(of_stress)).collect()
}

/// The setup as it is and then each repair, under the weakest stress. Empty if none was tried.
pub(crate) fn repair_rows(ComparedMargins { own, weakest, .. }: &ComparedMargins) -> Rows {
    let Some(Weakest { stress, training_score, repairs, .. }) =
        weakest.as_ref().filter(|weakest| !weakest.repairs.is_empty())
    else {
        return Vec::new();
    };
    let row = |change: &str, rate: Option<f64>, margin: Option<&Margin>, trained, helps: &str| {
        let margin = margin.map_or("does not train".to_owned(), |own| dose(own) + &over_seeds(own));
        let rate = rate.map_or("-".to_owned(), exact);
        vec![change.to_owned(), rate, margin, score(trained), helps.to_owned()]
    };
    let trained = format!("training score on {}", own.network);
    let header = ["change", "lr", &format!("{stress} margin"), &trained, "helps"];
    let unchanged = row("none", own.best_lr, own.margins.get(stress), *training_score, "");
    let changed = repairs.iter().map(|repair| {
        let helps = if repair.helps { "yes" } else { "no" };
        row(&repair.change, repair.best_lr, repair.margin.as_ref(), repair.training_score, helps)
    });
    chain!([header.map(String::from).into(), unchanged], changed).collect()
}

pub(super) fn files(
    entries: &[Entry],
    stresses: &[Stress],
) -> Result<[(&'static str, Vec<u8>); 4]> {
    let margins = iproduct!(entries, stresses).filter_map(|(entry, stress)| {
        Some(([entry.name.clone(), stress.to_string()], entry.margins.margins.get(stress)?))
    });
    let points = margins.clone().flat_map(|(names, margin)| {
        let numbers = |&MarginPoint { dose, kept, low, high }| [dose, kept, low, high];
        margin.curve.iter().map(move |point| (names.clone(), numbers(point)))
    });
    let of_margins = margins.map(|(names, own)| {
        let bounds = [own.at_least, own.at_most].map(|is_bound| is_bound.to_string());
        chain!(names.map(as_text), [own.dose, own.low, own.high].map(exact), bounds).collect()
    });
    let of_points =
        points.clone().map(|(names, own)| chain!(names.map(as_text), own.map(exact)).collect());
    let set_points = points.map(|(names, [dose, shares @ ..])| {
        let shares = shares.map(|share| format!("{share:.3}"));
        chain!(names.map(|name| latex_text(&name)), [exact(dose)], shares).collect()
    });
    let set_margins = entries.iter().map(|entry| {
        let cell = |stress| entry.margins.margins.get(stress).map_or("--".to_owned(), latex_cell);
        chain!([latex_text(&entry.name)], stresses.iter().map(cell)).collect()
    });

    let by_point = ["optimizer", "stress", "dose", "kept", "low", "high"];
    let by_margin = ["optimizer", "stress", "dose", "low", "high", "at_least", "at_most"];
    let by_stress = chain!(["optimizer".to_owned()], stresses.iter().map(Stress::to_string));
    let of_seeds = "the median over seeds, with the worst and the best";
    Ok([
        ("margins.csv", csv(&by_margin, of_margins.collect())?),
        ("curves.csv", csv(&by_point, of_points.collect())?),
        (
            "margins.tex",
            latex(&format!("Margins: {of_seeds}"), by_stress.collect(), set_margins.collect()),
        ),
        (
            "curves.tex",
            latex(
                &format!("Shares kept: {of_seeds}"),
                by_point.map(String::from).into(),
                set_points.collect(),
            ),
        ),
    ])
}

fn csv(header: &[&str], rows: Rows) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header).map_err(csv_failure)?;
    rows.iter().try_for_each(|row| writer.write_record(row)).map_err(csv_failure)?;
    writer.into_inner().map_err(csv_failure)
}

fn latex_cell(margin: &Margin) -> String {
    let bound = match margin {
        Margin { at_least: true, .. } => r"$\geq$",
        Margin { at_most: true, .. } => r"$\leq$",
        _ => "",
    };
    let range = interval(margin).map(|[low, high]| format!(" ({low}--{high})"));
    format!("{bound}{}{}", size(margin.dose), range.unwrap_or_default())
}

/// The cells of `rows` are LaTeX already.
fn latex(meaning: &str, header: Vec<String>, rows: Rows) -> Vec<u8> {
    let lines = [
        format!("% {meaning}."),
        r"% Needs \usepackage{booktabs}.".to_owned(),
        format!("\\begin{{tabular}}{{l{}}}\n\\toprule", "r".repeat(header.len() - 1)),
        format!("{} \\\\\n\\midrule", header.iter().map(|name| latex_text(name)).join(" & ")),
    ];
    let rows = rows.iter().map(|cells| format!("{} \\\\", cells.join(" & ")));
    (chain!(lines, rows).join("\n") + "\n\\bottomrule\n\\end{tabular}\n").into_bytes()
}
