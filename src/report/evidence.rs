//! A finding's run drawn against its control's.

use itertools::Itertools;

use super::chart::{Axis, Chart, Ink, Point};
use crate::certificate::{Certificate, Evidence};
use crate::chain::{Failure, Kind};
use crate::engine::Moment;

const MOST_BUCKETS: usize = 150;
const MOST_PARTS: usize = 4;

/// Keeps the lowest and the highest point of each stretch, so that no spike is lost.
fn thinned(points: Vec<Point>) -> Vec<Point> {
    let extremes = |stretch: &[Point]| {
        let (low, high) = stretch
            .iter()
            .position_minmax_by(|a, b| a[1].total_cmp(&b[1]))
            .into_option()
            .unwrap_or_default();
        [low.min(high), low.max(high)].into_iter().dedup().map(|index| stretch[index]).collect_vec()
    };
    points.chunks(points.len().div_ceil(MOST_BUCKETS).max(1)).flat_map(extremes).collect()
}

/// Logarithmic on both sides of zero if the numbers span many decades.
fn axis_for(label: String, points: &[Point]) -> Axis {
    let sizes = points
        .iter()
        .map(|point| point[1].abs())
        .filter(|size| size.is_normal())
        .sorted_by(f64::total_cmp)
        .collect_vec();
    match sizes.last() {
        Some(&largest) if largest > 100.0 * sizes[sizes.len() / 4] => {
            Axis::signed_log(label, sizes[sizes.len() / 4].max(largest * 1e-12))
        }
        _ => Axis::linear(label),
    }
}

impl Certificate {
    pub(super) fn weakest_chart(&self) -> Option<Chart> {
        let [disturbed, control] = &self.weakest_curves[..] else { return None };
        let losses = axis_for("held-out loss".to_owned(), disturbed);
        let chart = Chart::new("The run just past the margin", Axis::linear("step"), losses);
        let chart = chart.dashed("undisturbed", Ink::Series(0), control.clone());
        Some(chart.line("disturbed", Ink::Series(1), disturbed.clone()))
    }
}

impl Evidence {
    /// Charts of the loss, the step size and each part of the state.
    pub(super) fn charts(&self) -> Vec<String> {
        if self.moments.len() < 2 {
            return Vec::new();
        }
        let failure = self.finding.counterexample.chain.failure;
        let mut charts = vec![match failure.kind() {
            Kind::Relay | Kind::Course => self.chart("Loss", |moment| moment.loss),
            Kind::Loop => self.chart("Position", |moment| moment.x[0]),
        }];
        charts.push(self.chart("Step size", |moment| moment.step_size));
        if failure == Failure::Spike {
            charts.insert(0, self.spike());
        }
        let ends = self
            .parts
            .iter()
            .scan(0, |end, part| Some((part, std::mem::replace(end, *end + part.width))));
        let readable = ends.filter(|(part, first)| {
            !part.counter && first + part.width <= self.moments[0].state.len()
        });
        for (part, first) in readable.take(MOST_PARTS) {
            let largest = |moment: &Moment| {
                let numbers = moment.state[first..first + part.width].iter().copied();
                numbers.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
            };
            if self.moments.iter().any(|moment| largest(moment) != 0.0) {
                charts.push(self.chart(&format!("State: {}", part.name), largest));
            }
        }
        charts
    }

    /// The last link alone, since beside a long first one a spike would be a pixel wide.
    fn spike(&self) -> String {
        let last = self.moments.last().map_or(0, |moment| moment.link);
        let sizes = |moments: &mut dyn Iterator<Item = &Moment>| {
            let moments = moments.collect_vec();
            let step = |moment: &Moment| (moment.step - moments[0].step + 1) as f64;
            thinned(moments.iter().map(|moment| [step(moment), moment.step_size]).collect())
        };
        let chained = sizes(&mut self.moments[1..].iter().filter(|moment| moment.link == last));
        let fresh = sizes(&mut self.controls.get(last).into_iter().flatten().skip(1));
        Chart::new("The spike", Axis::log("step of the last test"), Axis::linear("step size"))
            .dashed("fresh optimizer", Ink::Series(0), fresh)
            .line("chained", Ink::Series(1), chained)
            .to_string()
    }

    fn chart(&self, title: &str, value: impl Fn(&Moment) -> f64) -> String {
        let is_relay = self.finding.counterexample.chain.failure.kind() == Kind::Relay;
        let links = self.moments[1..].chunk_by(|a, b| !is_relay || a.link == b.link).collect_vec();
        let line = |moments: &[Moment], first_step: usize| {
            let step = |moment: &Moment| (first_step + moment.step - moments[0].step) as f64;
            let points = moments.iter().map(|moment| [step(moment), value(moment)]);
            thinned(points.collect()).into_iter().chain([[f64::NAN; 2]])
        };
        let chained = links.iter().flat_map(|link| line(link, link[0].step)).collect_vec();
        let fresh = links
            .iter()
            .zip(&self.controls)
            .flat_map(|(link, control)| line(control.get(1..).unwrap_or_default(), link[0].step))
            .collect_vec();

        let axis = axis_for(
            title.trim_start_matches("State: ").to_lowercase(),
            &[&chained[..], &fresh].concat(),
        );
        let mut chart = Chart::new(title, Axis::linear("step"), axis);
        for (index, link) in links.iter().enumerate().skip(1) {
            chart = chart.vertical(
                if index + 1 == links.len() { "probe" } else { "" },
                Ink::Muted,
                link[0].step as f64 - 0.5,
            );
        }
        if self.moments.len() == 2 {
            return chart.points("its one step", Ink::Series(1), chained).to_string();
        }
        if is_relay && links.len() > 1 {
            chart = chart.dashed("fresh optimizer", Ink::Series(0), fresh);
        }
        chart.line("chained", Ink::Series(1), chained).to_string()
    }
}
