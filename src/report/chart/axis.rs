//! Where numbers lie along an axis, and which of them get a tick.

use itertools::Itertools;

use super::text::fitted;
use crate::numeric::text::{exact, power_of_ten, rounded};

/// Beyond this a range's width could overflow.
const LARGEST: f64 = 1e300;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scale {
    Linear,
    Log,
    /// Linear within this distance of 0, and logarithmic beyond.
    SignedLog(f64),
}

/// Covers the chart's finite data, unless given a range.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub(super) label: String,
    scale: Scale,
    range: Option<[f64; 2]>,
    caps: [f64; 2],
    /// What stands at 0, 1, 2 and so on, in place of numbers.
    names: Vec<String>,
}

impl Axis {
    pub fn linear(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            scale: Scale::Linear,
            range: None,
            caps: [f64::MIN, f64::MAX],
            names: Vec::new(),
        }
    }

    /// Numbers that are not positive lie on its low edge.
    pub fn log(label: impl Into<String>) -> Self {
        Self { scale: Scale::Log, ..Self::linear(label) }
    }

    /// Nearly linear within `linear_within` of 0, which must be positive.
    pub fn signed_log(label: impl Into<String>, linear_within: f64) -> Self {
        Self { scale: Scale::SignedLog(linear_within), ..Self::linear(label) }
    }

    pub fn of_names(names: Vec<String>) -> Self {
        let range = Some([-0.5, names.len() as f64 - 0.5]);
        Self { names, range, ..Self::linear("") }
    }

    /// Lines and cells are cut off outside the range. Points there lie on its edge.
    pub fn within(self, low: f64, high: f64) -> Self {
        Self { range: Some([low, high]), ..self }
    }

    /// Covers the data only this far, since numbers beyond would flatten the rest.
    pub fn capped(self, low: f64, high: f64) -> Self {
        Self { caps: [low, high], ..self }
    }

    fn warp(&self, number: f64) -> f64 {
        match self.scale {
            _ if !number.is_finite() => number,
            Scale::Linear => number.clamp(-LARGEST, LARGEST),
            Scale::Log => libm::log10(number.max(0.0)),
            Scale::SignedLog(unit) => {
                (libm::log10(number.abs() + unit) - libm::log10(unit)).copysign(number)
            }
        }
    }

    /// Lays the axis between two pixels, to cover `data`.
    pub(super) fn fit(&self, data: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Ruler<'_> {
        let given = self.range.map(|range| range.map(|end| self.warp(end)));
        let given = given.filter(|&[low, high]| low < high && (high - low).is_finite());
        let ends = given.unwrap_or_else(|| {
            let finite = data.filter(|number| number.is_finite());
            let capped = finite.map(|number| number.max(self.caps[0]).min(self.caps[1]));
            let warped = capped.map(|number| self.warp(number)).filter(|number| number.is_finite());
            let (low, high) = warped.minmax().into_option().unwrap_or((0.0, 1.0));
            let size = low.abs().max(high.abs());
            let margin = match high - low {
                width if width > 1e-9 * size && width > 1.0 / LARGEST => 0.04 * width,
                _ if self.scale == Scale::Linear && size > 1.0 / LARGEST => 0.1 * size,
                _ => 1.0,
            };
            [low - margin, high + margin]
        });
        Ruler { axis: self, ends, pixels }
    }
}

/// An axis with its range and its place settled.
pub(super) struct Ruler<'a> {
    axis: &'a Axis,
    ends: [f64; 2],
    pixels: [f64; 2],
}

impl Ruler<'_> {
    fn share(&self, number: f64) -> f64 {
        (self.axis.warp(number) - self.ends[0]) / (self.ends[1] - self.ends[0])
    }

    fn pixel_at(&self, share: f64) -> f64 {
        self.pixels[0] + share * (self.pixels[1] - self.pixels[0])
    }

    /// Infinities lie on the edges. NaN stays NaN.
    pub fn pixel(&self, number: f64) -> f64 {
        match self.share(number) {
            share if share.is_infinite() => self.pixel_within(number),
            share => self.pixel_at(share.clamp(-1e3, 1e3)),
        }
    }

    pub fn pixel_within(&self, number: f64) -> f64 {
        self.pixel_at(self.share(number).clamp(0.0, 1.0))
    }

    pub fn covers(&self, number: f64) -> bool {
        (-1e-9..=1.0 + 1e-9).contains(&self.share(number))
    }

    /// Each tick with its text.
    pub fn labels(&self, gap: f64) -> Vec<(f64, String)> {
        match &self.axis.names[..] {
            [] => self.ticks(gap).into_iter().map(|tick| (tick, exact(tick))).collect(),
            names => (0..).map(f64::from).zip(names.iter().map(|own| fitted(own, 70.0))).collect(),
        }
    }

    /// Round numbers that lie about `gap` pixels apart, or more.
    pub fn ticks(&self, gap: f64) -> Vec<f64> {
        let most = ((self.pixels[1] - self.pixels[0]).abs() / gap).max(2.0);
        let [low, high] = self.ends;
        let stride = ((high - low) / most).ceil().max(1.0) as i32;
        let decades = |from: i32| (from..=308).filter(move |power| power % stride == 0);
        let (mut ticks, unwarped) = match self.axis.scale {
            Scale::Linear => return evenly(self.ends, most),
            Scale::Log if 3.0 * (high - low) <= most => {
                let within = |ten: f64| [1.0, 2.0, 5.0].map(|factor| rounded(factor * ten, 1));
                let ticks = decades(-323).map(power_of_ten).flat_map(within);
                (ticks.collect_vec(), self.ends.map(libm::exp10))
            }
            Scale::Log => {
                (decades(-323).map(power_of_ten).collect_vec(), self.ends.map(libm::exp10))
            }
            Scale::SignedLog(unit) => {
                let sizes = decades(libm::log10(unit).ceil() as i32).map(power_of_ten);
                let sizes =
                    sizes.filter(|&size| (self.pixel(size) - self.pixel(0.0)).abs() > 0.5 * gap);
                let unwarp = |end: f64| (unit * (libm::exp10(end.abs()) - 1.0)).copysign(end);
                (sizes.flat_map(|size| [-size, size]).chain([0.0]).collect(), self.ends.map(unwarp))
            }
        };
        ticks.retain(|&tick| self.covers(tick));
        if ticks.len() < 2 {
            ticks = evenly(unwarped, most.min(4.0));
            ticks.retain(|&tick| self.covers(tick));
        }
        ticks
    }
}

/// At most about `most` multiples of 1, 2 or 5 times a power of ten.
fn evenly([low, high]: [f64; 2], most: f64) -> Vec<f64> {
    let least = (high - low) / most;
    let decade = power_of_ten(libm::log10(least).floor() as i32);
    let step =
        [1.0, 2.0, 5.0].into_iter().find(|step| step * decade >= least).unwrap_or(10.0) * decade;
    let first = (low / step - 1e-9).ceil();
    let ticks = (0..=most as u32).map(|index| (first + f64::from(index)) * step);
    ticks
        .take_while(|&tick| tick <= high + 1e-9 * step)
        .map(|tick| rounded(tick, 12) + 0.0)
        .collect()
}
