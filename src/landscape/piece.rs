//! The fifteen pieces, and how each is cut into segments.

use std::f64::consts::FRAC_1_SQRT_2;

use strum::{EnumString, IntoStaticStr, VariantNames};

use super::segment::{Form, Segment};
use crate::numeric::Real;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Piece {
    Line,
    QuadBowl,
    QuadConvex,
    Exponential,
    Abs,
    Relu,
    Cliff,
    Ridge,
    Bend,
    GaussNonconvex,
    GaussConvex,
    GaussBowl,
    LaplaceNonconvex,
    LaplaceConvex,
    LaplaceBowl,
}

/// Where a piece lies and how it is entered.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub from: f64,
    pub width: f64,
    pub value: f64,
    pub slope: f64,
    /// The last non-zero slope at which a piece, this one included, was entered.
    pub last_slope: f64,
}

impl Piece {
    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        Self::VARIANTS.iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn parse(text: &str) -> Result<Self> {
        text.parse().map_err(|_| Error::unknown("piece", text, Self::VARIANTS))
    }

    /// The piece's whole curve, which may reach past either end of its own interval.
    pub(super) fn segments(self, entry: Entry) -> Vec<Segment> {
        let Entry { width, slope, .. } = entry;
        let quadratic = |factor: f64| Form::Quadratic { slope, curvature: factor * slope / width };
        let by_direction =
            |(near, far): (f64, f64)| if slope < 0.0 { (-far, -near) } else { (near, far) };
        let gaussian = |(z0, z1): (f64, f64)| Form::gaussian(slope, z0, (z1 - z0) / width);
        let form = match self {
            Self::Bend => return entry.kinked(0.0, entry.last_slope),
            _ if slope == 0.0 => Form::line(0.0),
            Self::Line => Form::line(slope),
            Self::QuadBowl => quadratic(-2.0),
            Self::QuadConvex => quadratic(if slope < 0.0 { -0.9 } else { 9.0 }),
            Self::Exponential => Form::exponential(slope, -Real::ln(1000.0) / width),
            Self::Abs => return entry.kinked(slope, -slope),
            Self::Relu => return entry.kinked(slope, 0.0),
            Self::Cliff => return entry.kinked(slope, -10.0 * slope),
            Self::Ridge => return entry.kinked(slope, 10.0 * slope),
            Self::GaussNonconvex => gaussian(by_direction((FRAC_1_SQRT_2, 4.0))),
            Self::GaussConvex => gaussian(by_direction((0.1, FRAC_1_SQRT_2))),
            Self::GaussBowl => gaussian((-0.1, 0.1)),
            Self::LaplaceNonconvex => return entry.laplace(by_direction((1.0, 8.0))),
            Self::LaplaceConvex => return entry.laplace(by_direction((0.1, 1.0))),
            Self::LaplaceBowl => return entry.laplace((-0.1, 0.1)),
        };
        vec![entry.segment(form)]
    }
}

impl Entry {
    fn segment(self, form: Form) -> Segment {
        Segment { from: self.from, kink: false, value: self.value, form }
    }

    fn kinked(self, before: f64, after: f64) -> Vec<Segment> {
        let share = 1.0 / (1.0 + libm::hypot(1.0, before) / libm::hypot(1.0, after));
        let first = Segment { kink: before != self.slope, ..self.segment(Form::line(before)) };
        let kink = self.from + share * self.width;
        let second =
            Segment { from: kink, kink: true, value: first.at(kink).0, form: Form::line(after) };
        vec![first, second]
    }

    /// Two exponentials that meet in a cusp at z = 0.
    fn laplace(self, (z0, z1): (f64, f64)) -> Vec<Segment> {
        let rate = (z1 - z0) / self.width;
        let cusp = self.from - z0 / rate;
        let own = self.segment(Form::exponential(self.slope, if z0 < 0.0 { rate } else { -rate }));
        let (value, slope) = own.at(cusp);
        let at_cusp = |form| Segment { from: cusp, kink: true, value, form };
        if z0 < 0.0 {
            vec![own, at_cusp(Form::exponential(-slope, -rate))]
        } else {
            let outside = at_cusp(Form::exponential(-slope, rate));
            vec![outside, at_cusp(Form::exponential(slope, -rate)), own]
        }
    }
}
