//! The long run on one test, in words.

use itertools::{Itertools, izip};

use super::words::{MOST_SHOWN, behaviour, doubts, estimate, label, point, share, some};
use crate::attractor::{Attractor, Basins, Behaviour, Bifurcation, Change, Orbit};
use crate::numeric::text::{brief, brief_score, counted};
use crate::report::prose::percent;

fn place(attractor: &Attractor<Orbit>) -> String {
    let Orbit { low, high, mean, variance, continuum, .. } = &attractor.detail;
    match attractor.period {
        _ if attractor.points.is_empty() => String::new(),
        Some(_) if *continuum && point(low) != point(high) => {
            format!("one of many from {} to {}", point(low), point(high))
        }
        Some(_) if attractor.points.iter().map(|x| point(x)).all_unique() => {
            some(attractor.points.iter().map(|x| point(x)), 4)
        }
        None if attractor.kind == Behaviour::Stationary => {
            format!("mean {}, variance {}", point(mean), point(variance))
        }
        _ => {
            let reaches =
                izip!(low, mean, high).map(|(low, mean, high)| (mean - low).max(high - mean));
            format!("within {} of {}", brief(reaches.fold(0.0, f64::max)), point(mean))
        }
    }
}

pub(super) fn rows(basins: &Basins) -> Vec<Vec<String>> {
    let header =
        ["ends in", "share of starts", "where", "growth of a nudge (Lyapunov)", "mean score"];
    let row = |(index, attractor): (usize, &Attractor<Orbit>)| {
        vec![
            label(index, attractor),
            share(attractor),
            place(attractor),
            estimate(attractor.detail.lyapunov, attractor.detail.lyapunov_interval, brief),
            estimate(attractor.mean_score, None, brief),
        ]
    };
    let rows = basins.attractors.iter().enumerate().take(MOST_SHOWN).map(row);
    [header.map(String::from).to_vec()].into_iter().chain(rows).collect()
}

pub(super) fn lines(basins: &Basins) -> Vec<String> {
    let Basins { attractors, own_start, .. } = basins;
    let mut lines = doubts(attractors, "--steps");
    for (index, attractor) in attractors.iter().enumerate().take(MOST_SHOWN) {
        let stretch = |&[from, to]: &[f64; 2]| match from == to {
            true => brief(from),
            false => format!("{} to {}", brief(from), brief(to)),
        };
        if attractors.len() > 1 && !attractor.detail.basin.is_empty() {
            let starts = some(attractor.detail.basin.iter().map(stretch), 6);
            lines.push(format!("{}: from starts {starts}.", label(index, attractor)));
        }
    }
    lines.extend(basins.bursts.iter().map(|bursts| {
        let again = bursts.gap.map(|gap| format!(", and again about every {}", counted(gap, "step")));
        format!(
            "From {} of the starts it comes to rest, near step {}, and then bursts out by {} near step {}{}.",
            percent(bursts.share),
            bursts.rest_step,
            brief(bursts.size),
            bursts.first_step,
            again.unwrap_or_default()
        )
    }));
    lines.push(format!(
        "It ran from {} for up to {}. The test's own start leads to {}.",
        counted(basins.starts.len(), "start"),
        counted(basins.steps, "step"),
        label(own_start.attractor, &attractors[own_start.attractor])
    ));
    [lines, basins.notes.clone()].concat()
}

pub(super) fn changes(bifurcation: &Bifurcation) -> Vec<String> {
    let Bifurcation { key, steps, changes, branches } = bifurcation;
    let is_of_period = |change: &Change| change.from == change.to;
    let stretches = changes.chunk_by(|a, b| is_of_period(a) && is_of_period(b));
    let told = |stretch: &[Change]| {
        let (first, last) = (&stretch[0], &stretch[stretch.len() - 1]);
        format!(
            "Between {key} {} and {}, {} gives way to {}{}.",
            brief_score(first.last_before),
            brief_score(last.first_after),
            behaviour(first.from, first.from_period),
            behaviour(last.to, last.to_period),
            if stretch.len() > 1 {
                format!(", in {} changes", stretch.len())
            } else {
                String::new()
            }
        )
    };
    let undecided = branches.iter().filter(|branch| branch.label().0 == Behaviour::Undecided);
    let tried = format!(
        "{} from the test's own start, at {} of {key} for up to {} each.{}",
        if changes.is_empty() { "No change was seen in the run" } else { "That is for the run" },
        counted(branches.len(), "value"),
        counted(*steps, "step"),
        match undecided.count() {
            0 => String::new(),
            count => format!(" It was undecided at {count} of them."),
        }
    );
    stretches.map(told).chain([tried]).collect()
}
