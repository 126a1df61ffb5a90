//! Tests drawn as in the paper's Figures 1 to 3, and runs drawn on top of them.

use itertools::{Itertools, iproduct};

use super::chart::{Axis, Chart, Ink, Point, figure};
use super::contour::contours;
use crate::landscape::{Landscape, Sampler, Scratch};
use crate::numeric::sampler::Key;
use crate::{Moment, Run, Test};

const CURVE_POINTS: usize = 400;
const CONTOUR_POINTS: usize = 61;
const ARROWS_ACROSS: usize = 15;
const DRAWS: u64 = 200;
/// How far from the start a picture follows a run, in case it flies off.
const REACH: f64 = 20.0;

/// An SVG file of a test's landscape, and of the gradients that an optimizer sees.
pub(crate) fn test_picture(test: &Test, seed: u64, shown: &[Vec<f64>]) -> String {
    let view = View::new(test, shown.iter().map(Vec::as_slice), test.start());
    let samplers =
        (0..DRAWS).map(|draw| Sampler::new(test, Key::new(seed).child(draw), None)).collect_vec();
    let gradients = match test.dims() {
        1 => view.gradient_band(&samplers),
        _ => view.gradient_cloud(&samplers),
    };
    figure(&format!("The test {}", test.name()), &[view.landscape(), gradients])
}

/// An SVG file of a run's path over the landscape, and of its loss by step.
pub(crate) fn run_picture(run: &Run) -> String {
    let finite = |moment: &&Moment| moment.x.iter().all(|x| x.is_finite());
    let moments = run.trajectory.iter().filter(finite).collect_vec();
    let last = moments.last().map_or(run.test.start(), |moment| &moment.x);
    let view = View::new(&run.test, moments.iter().map(|moment| &moment.x[..]), last);
    let place = |moment: &&Moment| [moment.x[0], moment.x.get(1).copied().unwrap_or(moment.loss)];
    let path = moments.iter().map(place).collect_vec();
    let landscape = view
        .landscape()
        .line(&run.optimizer, Ink::Series(1), path.clone())
        .points("", Ink::Series(1), path.clone())
        .points("start", Ink::Text, path.first().copied())
        .points("end", Ink::Series(2), path.last().copied());

    let losses = run.trajectory.iter().map(|moment| moment.loss);
    let is_wild = losses.clone().any(|loss| loss.abs() > 1e4);
    let axis = if is_wild { Axis::signed_log("loss", 1.0) } else { Axis::linear("loss") };
    let by_step = chart("Noise-free loss", Axis::linear("step"), axis).line(
        "",
        Ink::Series(1),
        losses.enumerate().map(|(step, loss)| [step as f64, loss]),
    );
    figure(&format!("{} on {}", run.optimizer, run.test.name()), &[landscape, by_step])
}

fn chart(title: &str, x: Axis, y: Axis) -> Chart {
    Chart::new(title, x, y).square()
}

/// A window on a test's first one or two coordinates.
struct View<'a> {
    test: &'a Test,
    ranges: Vec<[f64; 2]>,
    /// Gives the coordinates that are not drawn.
    through: &'a [f64],
}

impl<'a> View<'a> {
    /// Covers what there is to see of the test, and `points`.
    fn new(
        test: &'a Test,
        points: impl Iterator<Item = &'a [f64]> + Clone,
        through: &'a [f64],
    ) -> Self {
        let range = |axis: usize| {
            let start = test.start()[axis];
            let own = match test.table() {
                Some(table) => {
                    table.gradient.iter().map(|point| point[0] - start).chain([0.0]).collect()
                }
                None if test.shapes().is_empty() => vec![-5.0, 10.0],
                None if test.dims() == 1 => vec![0.0, 1.0],
                None => vec![-1.0, 1.0],
            };
            let sign = if test.recipe().mirror { -1.0 } else { 1.0 };
            let visited = points.clone().map(|point| (point[axis] - start).clamp(-REACH, REACH));
            let offsets = own.iter().map(|offset| sign * offset).chain(visited);
            let (low, high) = offsets.minmax().into_option().unwrap_or((0.0, 1.0));
            [start + low - 0.04 * (high - low), start + high + 0.04 * (high - low)]
        };
        Self { test, ranges: (0..test.dims().min(2)).map(range).collect(), through }
    }

    fn axis(&self, index: usize) -> Axis {
        let label = if self.test.dims() == 1 { "x".to_owned() } else { format!("x{}", index + 1) };
        Axis::linear(label).within(self.ranges[index][0], self.ranges[index][1])
    }

    fn along(&self, axis: usize, count: usize) -> impl Iterator<Item = f64> + Clone + use<> {
        let [low, high] = self.ranges[axis];
        (0..count).map(move |index| low + (high - low) * index as f64 / (count - 1) as f64)
    }

    fn whole(&self, point: Point) -> Vec<f64> {
        [&point, &self.through[2..]].concat()
    }

    fn gradient(&self, x: &[f64]) -> Vec<f64> {
        let mut gradient = vec![0.0; x.len()];
        self.test.gradient(x, &mut gradient);
        gradient
    }

    fn landscape(&self) -> Chart {
        let (name, start) = ("Landscape", self.test.start());
        if self.test.dims() == 1 {
            let curve =
                self.along(0, CURVE_POINTS).map(|x| [x, self.test.loss(&[x])]).collect_vec();
            let finite = curve.iter().map(|point| point[1]).filter(|loss| loss.is_finite());
            let (low, high) = finite.minmax().into_option().unwrap_or_default();
            // Room for drift, which moves a run off the curve.
            let margin = 0.1 * (high - low);
            return chart(
                name,
                self.axis(0),
                Axis::linear("loss").within(low - margin, high + margin),
            )
            .line("loss", Ink::Series(0), curve)
            .points("start", Ink::Text, [[start[0], self.test.loss(start)]]);
        }
        let grid = |side| iproduct!(self.along(1, side), self.along(0, side)).map(|(y, x)| [x, y]);
        let heights =
            grid(CONTOUR_POINTS).map(|at| (at, self.test.loss(&self.whole(at)))).collect_vec();
        let arrow = |at: Point| {
            let gradient = self.gradient(&self.whole(at));
            let [across, up] =
                self.ranges.iter().map(|[low, high]| high - low).next_array().unwrap_or([1.0; 2]);
            let length =
                libm::hypot(gradient[0] / across, gradient[1] / up) * 1.6 * ARROWS_ACROSS as f64;
            [at, [0, 1].map(|axis| at[axis] - gradient[axis] / length)]
        };
        chart(name, self.axis(0), self.axis(1))
            .strokes("loss", Ink::Series(0), contours(&heights, CONTOUR_POINTS, 12))
            .arrows("direction of descent", Ink::Muted, grid(ARROWS_ACROSS).map(arrow))
            .points("start", Ink::Text, [[start[0], start[1]]])
    }

    fn gradient_band(&self, samplers: &[Sampler]) -> Chart {
        let band = |x: f64| {
            let drawn = sampled(samplers, &[x])
                .map(|gradient| gradient[0])
                .sorted_by(f64::total_cmp)
                .collect_vec();
            [x, drawn[drawn.len() / 20], drawn[drawn.len() - 1 - drawn.len() / 20]]
        };
        let chart = chart("Gradient", self.axis(0), Axis::linear("gradient"));
        let chart = match self.test.is_random() {
            true => {
                chart.band("90% of draws", Ink::Series(0), self.along(0, CURVE_POINTS).map(band))
            }
            false => chart,
        };
        chart.line(
            "noise-free",
            Ink::Series(0),
            self.along(0, CURVE_POINTS).map(|x| [x, self.gradient(&[x])[0]]),
        )
    }

    fn gradient_cloud(&self, samplers: &[Sampler]) -> Chart {
        let (start, first_two) =
            (self.test.start(), |gradient: Vec<f64>| [gradient[0], gradient[1]]);
        chart("Gradient at the start", Axis::linear("along x1"), Axis::linear("along x2"))
            .points("draws", Ink::Series(0), sampled(samplers, start).map(first_two))
            .arrows("noise-free", Ink::Text, [[[0.0; 2], first_two(self.gradient(start))]])
    }
}

/// The gradient at `x` under each sampler's draw.
fn sampled(samplers: &[Sampler], x: &[f64]) -> impl Iterator<Item = Vec<f64>> {
    let mut scratch = Scratch::default();
    samplers.iter().map(move |sampler| {
        let mut gradient = vec![0.0; x.len()];
        sampler.sample_one(x, &mut gradient, &mut scratch);
        gradient
    })
}
