//! Checks, in exact arithmetic, that every step on any quadratic bowl shrinks a polygon.
//!
//! A step is linear in the point (distance from the minimum, state) and affine in the curvature,
//! and the polygon is convex. So its corners and the two extreme curvatures are enough.

use itertools::{Itertools, iproduct};
use num_rational::BigRational;
use num_traits::{Num, One, Signed, ToPrimitive, Zero};

use crate::error::ensure;
use crate::numeric::symbol::Symbol;
use crate::optimizer::Setup;
use crate::proof::cell::NOT_A_RULE;
use crate::proof::file::StabilityProof;
use crate::{Error, Result, limits};

/// A linear map of the plane, by rows.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<T>(pub [[T; 2]; 2]);

impl<T: Num + Clone> Matrix<T> {
    pub fn apply(&self, [x, y]: &[T; 2]) -> [T; 2] {
        self.0.clone().map(|[a, b]| a * x.clone() + b * y.clone())
    }
}

pub(crate) fn cross<T: Num + Clone>([a, b]: &[T; 2], [c, d]: &[T; 2]) -> T {
    a.clone() * d.clone() - b.clone() * c.clone()
}

/// The new position and the new state, each as coefficients of the position, gradient and state.
pub(crate) struct Dynamics([[BigRational; 3]; 2]);

impl Dynamics {
    /// Every step from the second on, or why the setup is not linear.
    pub fn of(setup: &Setup) -> Result<Self, String> {
        let rule = setup.as_rule().ok_or(NOT_A_RULE)?.on_symbols();
        let step = |t: fn() -> Symbol| {
            Symbol::with_variables(|[x, gradient, own]| {
                let mut state = [if rule.start().is_empty() { Symbol::from(0.0) } else { own }];
                let scored = rule.scored(&state, x, t()) - x;
                let moved = x + rule.step(&mut state, x, gradient, t());
                let rows = [moved.coefficients()?, state[0].coefficients()?];
                // Otherwise it would matter where the minimum lies.
                let position_free = rows[0][0].is_one() && rows[1][0].is_zero();
                (position_free && scored.coefficients()?.iter().all(Zero::is_zero)).then_some(rows)
            })
        };
        let simple = rule.start().len() <= 1
            && rule.start().iter().all(|part| part.is_finite())
            && step(|| 1.0.into()).is_some();
        let rows = simple.then(|| step(|| Symbol::at_least(2.0))).flatten();
        rows.map(Self).ok_or_else(|| {
            "stability is proved only for fixed linear rules with at most one part of state, such as \
             sgd, momentum and nesterov without clip, weight_decay or warmup"
                .to_owned()
        })
    }

    fn exact(&self, curvature: f64) -> Matrix<BigRational> {
        Matrix(self.0.clone().map(|[x, gradient, state]| [x + gradient * exact(curvature), state]))
    }

    pub fn rounded(&self, curvature: f64) -> Matrix<f64> {
        Matrix(
            self.exact(curvature).0.map(|row| row.map(|entry| entry.to_f64().unwrap_or(f64::NAN))),
        )
    }
}

/// The number must be finite.
fn exact(number: f64) -> BigRational {
    BigRational::from_float(number).unwrap_or_default()
}

/// Returns the work that it took.
pub(crate) fn check_stability(setup: &Setup, proof: &StabilityProof) -> Result<usize> {
    let StabilityProof { curvatures, shrinks_to, corners } = proof;
    limits::PROOF_CORNERS.check(corners.len())?;
    ensure!(curvatures.low > 0.0, "a bowl's curvature must be above 0");
    ensure!((0.0..1.0).contains(shrinks_to), "a factor of {shrinks_to} does not shrink");
    ensure!(corners.as_flattened().iter().all(|x| x.is_finite()), "a corner is not finite");
    ensure!(corners.len() >= 2, "the polygon needs at least two corners");
    let dynamics = Dynamics::of(setup).map_err(Error::Invalid)?;
    let steps =
        [curvatures.low, curvatures.high].map(|c| (c, dynamics.exact(c), dynamics.rounded(c)));

    for ((number, corner), (curvature, step, rounded)) in iproduct!((1..).zip(corners), &steps) {
        // Floats only choose which two neighbouring corners the image is written in.
        let guess = rounded.apply(corner);
        let size = |(a, b): &(&[f64; 2], &[f64; 2])| {
            ((cross(&guess, b).abs() + cross(a, &guess).abs()) / cross(a, b)).abs()
        };
        let sides = corners.iter().circular_tuple_windows();
        let is_inside = sides.min_by(|p, q| size(p).total_cmp(&size(q))).is_some_and(|(a, b)| {
            let (a, b, image) = (a.map(exact), b.map(exact), step.apply(&corner.map(exact)));
            let area = cross(&a, &b).abs();
            !area.is_zero()
                && cross(&image, &b).abs() + cross(&a, &image).abs() <= exact(*shrinks_to) * area
        });
        ensure!(is_inside, "at curvature {curvature}, corner {number} leaves the shrunk polygon");
    }
    Ok(2 * corners.len())
}
