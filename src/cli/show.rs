use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use super::output::table;
use super::{Context, Output};
use crate::landscape::Segment;
use crate::numeric::text::{self, brief, exact, rounded};
use crate::report::test_picture;
use crate::{Reference, Result, Test, files};

/// Describe a test, with its noise-free loss and gradient
#[derive(clap::Args)]
#[command(after_help = "Example:\n  optgauntlet show abs+quad_bowl:rotate --at 0,0 --at 0.5,-1")]
pub(super) struct Arguments {
    /// SHAPES[:option,...]
    test: String,
    /// A point to evaluate [default: eleven points, from the start to the start plus 1]
    #[arg(long, allow_hyphen_values = true, value_name = "X[,Y...]")]
    at: Vec<String>,
    /// Draw its shape, noise, contours and vector field, as an SVG file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Serialize)]
struct Shown {
    test: Test,
    dimensions: usize,
    start: Vec<f64>,
    #[serde(flatten)]
    reference: Reference,
    points: Vec<Point>,
    /// The closed form, before any mirror, of a one-dimensional test without noise or drift.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    segments: Vec<Segment>,
}

#[derive(Serialize)]
struct Point {
    x: Vec<f64>,
    loss: f64,
    gradient: Vec<f64>,
}

impl Arguments {
    pub fn execute(self, context: &Context) -> Result<Output> {
        let test = context.names().test(&self.test)?;
        self.out.as_deref().map_or(Ok(()), files::check_svg)?;
        let parse = |point: &String| point.split(',').map(|x| text::parse("--at", x)).collect();
        let mut places: Vec<Vec<f64>> = self.at.iter().map(parse).collect::<Result<_>>()?;
        if places.is_empty() {
            places.extend(
                (0..=10).map(|tenths| {
                    test.start().iter().map(|x| x + f64::from(tenths) / 10.0).collect()
                }),
            );
        }
        let point = |x: Vec<f64>| test.at(&x).map(|(loss, gradient)| Point { x, loss, gradient });
        let points: Vec<Point> = places.into_iter().map(point).try_collect()?;
        let reference = context.gauntlet.references(std::slice::from_ref(&test))?[0];

        let numbers =
            |numbers: &[f64]| numbers.iter().map(|&x| exact(rounded(x, 6) + 0.0)).join(" ");
        let rows = points
            .iter()
            .map(|point| vec![numbers(&point.x), numbers(&[point.loss]), numbers(&point.gradient)]);
        let tuned = match reference.is_scorable() {
            true => format!(
                "tuned SGD (lr={}) makes progress {}",
                brief(reference.lr),
                brief(reference.progress)
            ),
            false => "unscorable, since SGD makes no progress at any rate".to_owned(),
        };
        let header = ["x", "loss", "gradient"].map(String::from).to_vec();
        let text = format!("{test}: {tuned}.\n\n{}", table([header].into_iter().chain(rows)));
        let asked_for =
            points.iter().take(self.at.len()).map(|point| point.x.clone()).collect_vec();
        let draw = |path| {
            (path, test_picture(&test, context.gauntlet.settings().seed, &asked_for).into_bytes())
        };
        let files = Vec::from_iter(self.out.map(draw));
        let segments = match test.shapes() {
            [shape] if !test.is_random() => shape.segments().to_vec(),
            _ => Vec::new(),
        };
        let shown = Shown {
            dimensions: test.dims(),
            start: test.start().to_vec(),
            test,
            reference,
            points,
            segments,
        };
        Ok(Output { files, ..Output::new(&shown, text) })
    }
}
