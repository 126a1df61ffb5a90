//! Finds, in floats, a polygon that a step on any bowl shrinks, or a switching that grows.

use itertools::{Itertools, iproduct};

use super::{Found, Obstacle};
use crate::chain::{Chain, Failure, Link};
use crate::landscape::Test;
use crate::numeric::Real;
use crate::numeric::enclosure::Enclosure;
use crate::numeric::text::{counted, exact, rounded};
use crate::optimizer::Setup;
use crate::proof::check::{Dynamics, Matrix, cross};
use crate::proof::file::StabilityProof;
use crate::{Result, limits};

type Point = [f64; 2];

/// The most steps on either bowl in the cycles that are tried.
const LONGEST_STAY: usize = 300;
const MOST_POINTS: usize = 40_000;
/// What a polygon may give away, as shares of the way from the worst cycle's growth to 1.
const CONCESSIONS: [f64; 3] = [0.05, 0.5, 0.95];

/// The two `quad_bowl`s with the least and the greatest of these curvatures.
pub(crate) fn bowls(curvatures: Enclosure) -> Result<[Test; 2]> {
    let bowl =
        |curvature: f64| Test::named(&format!("quad_bowl:scale={}", exact(-curvature / 2.0)));
    Ok([bowl(curvatures.low)?, bowl(curvatures.high)?])
}

/// A step on the flattest bowl and on the steepest, or why the setup is not linear.
fn steps_of(setup: &Setup, curvatures: Enclosure) -> Result<[Matrix<f64>; 2], String> {
    let dynamics = Dynamics::of(setup)?;
    Ok([curvatures.low, curvatures.high].map(|curvature| dynamics.rounded(curvature)))
}

/// The growth a step of the worst cycle of two bowls, if the setup is linear.
pub(crate) fn worst_growth(setup: &Setup, curvatures: Enclosure) -> Option<f64> {
    steps_of(setup, curvatures).ok().map(|steps| worst_cycle(&steps).0)
}

pub(crate) fn search_stability(
    setup: &Setup,
    curvatures: Enclosure,
) -> Result<Found<StabilityProof>> {
    let steps = match steps_of(setup, curvatures) {
        Ok(steps) => steps,
        Err(reason) => return Ok(Err(reason.into())),
    };
    let (growth, [flat, steep]) = worst_cycle(&steps);
    let proof = |concession: &f64| {
        let target = growth + concession * (1.0 - growth);
        // The margin above the target absorbs the rounding of this search.
        let margin = (1.0 - target) / 100.0;
        let mut factors = (1..=17).map(|digits| rounded(target + 2.0 * margin, digits));
        let shrinks_to =
            factors.find(|factor| (target + margin..target + 3.0 * margin).contains(factor))?;
        Some(StabilityProof { curvatures, shrinks_to, corners: polygon(&steps, target)? })
    };
    if let Some(proof) = CONCESSIONS.iter().filter(|_| growth < 1.0 - 1e-12).find_map(proof) {
        return Ok(Ok(proof));
    }
    let stays = [(steep, 1, curvatures.high), (flat, 0, curvatures.low)];
    let stays = stays.into_iter().filter(|&(steps, ..)| steps > 0).collect_vec();
    let cycle = stays
        .iter()
        .map(|&(steps, _, c)| format!("{} at curvature {}", counted(steps, "step"), exact(c)));
    // With enough digits to show on which side of 1 it lies.
    let shown = (4..=17).map(|digits| rounded(growth, digits)).find(|&shown| shown != 1.0);
    let cycle = format!(
        "repeating {} multiplies the distance by {} a step",
        cycle.format(" and "),
        exact(shown.unwrap_or(growth))
    );
    let reason =
        if growth >= 1.0 { cycle } else { format!("no shrinking polygon was found; {cycle}") };
    let bowls = bowls(curvatures)?;
    let links = stays
        .iter()
        .zip(0..)
        .map(|(&(steps, bowl, _), at)| Link::new(bowls[bowl].clone(), steps, at));
    Ok(Err(Obstacle { reason, leads: vec![Chain::new(Failure::Resonance, links.collect())] }))
}

fn product(left: &Matrix<f64>, Matrix([[a, b], [c, d]]): &Matrix<f64>) -> Matrix<f64> {
    Matrix(left.0.map(|[x, y]| [x * a + y * c, x * b + y * d]))
}

fn spectral_radius(Matrix([top, bottom]): &Matrix<f64>) -> f64 {
    let (half_trace, determinant) = (top[0].midpoint(bottom[1]), cross(top, bottom));
    let discriminant = half_trace * half_trace - determinant;
    if discriminant < 0.0 { determinant.sqrt() } else { half_trace.abs() + discriminant.sqrt() }
}

/// The greatest growth a step among cycles that stay on each bowl once, and how long they stay.
fn worst_cycle(steps: &[Matrix<f64>; 2]) -> (f64, [usize; 2]) {
    let alone = [(spectral_radius(&steps[0]), [1, 0]), (spectral_radius(&steps[1]), [0, 1])];
    let [flat, steep] = steps.map(|step| {
        let powers = std::iter::successors(Some(step), |power| Some(product(power, &step)));
        (1..=LONGEST_STAY).zip(powers).collect_vec()
    });
    let cycles = iproduct!(&flat, &steep).map(|((m, flat), (n, steep))| {
        (Real::exp(Real::ln(spectral_radius(&product(flat, steep))) / (m + n) as f64), [*m, *n])
    });
    let worse = |worst: (f64, _), next: (f64, _)| if next.0 > worst.0 { next } else { worst };
    let alone =
        alone.map(|(growth, stays)| (if growth.is_nan() { f64::INFINITY } else { growth }, stays));
    cycles.filter(|cycle| cycle.0.is_finite()).fold(worse(alone[0], alone[1]), worse)
}

/// Adds the corners' images, stretched by 1 / `target`, until all lie inside. Gives half the corners.
fn polygon(steps: &[Matrix<f64>; 2], target: f64) -> Option<Vec<Point>> {
    // The state gets about the size that a step from distance 1 gives it.
    let kick = steps[1].0[1][0].abs();
    let mut newest = vec![[1.0, 0.0], [0.0, if kick > 0.0 { kick } else { 1.0 }]];
    let (mut corners, mut tried) = (half_hull(&newest), 0);
    while !newest.is_empty() {
        let images =
            iproduct!(&newest, steps).map(|(corner, step)| step.apply(corner).map(|x| x / target));
        let images = images.collect_vec();
        tried += images.len();
        let bounded = images.as_flattened().iter().all(|x| x.abs() < 1e100);
        if !bounded || tried > MOST_POINTS || corners.len() > limits::PROOF_CORNERS.most / 2 {
            return None;
        }
        let grown = half_hull(&[&corners[..], &images].concat());
        let is_in = |corners: &[Point], point: &Point| {
            [*point, point.map(|x| -x)]
                .iter()
                .any(|point| corners.binary_search_by(|corner| order(corner, point)).is_ok())
        };
        newest = images
            .into_iter()
            .filter(|image| is_in(&grown, image) && !is_in(&corners, image))
            .collect();
        corners = grown;
    }
    Some(corners)
}

fn order(a: &Point, b: &Point) -> std::cmp::Ordering {
    a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)
}

/// The lower side of the convex hull of some finite points and their negatives, from the left.
fn half_hull(points: &[Point]) -> Vec<Point> {
    let negatives = points.iter().rev().map(|point| point.map(|x| -x));
    let mut hull: Vec<Point> = Vec::new();
    for point in points.iter().copied().chain(negatives).sorted_by(order) {
        let from = |a: Point, b: Point| [b[0] - a[0], b[1] - a[1]];
        while let [.., a, b] = hull[..]
            && cross(&from(a, b), &from(a, point)) <= 0.0
        {
            hull.pop();
        }
        hull.push(point);
    }
    // The last is the negative of the first.
    hull.pop();
    hull
}
