//! A test as one run meets it: under that run's noise and drift, step by step.

use std::borrow::Cow;

use super::fast::{GradientOnly, LOSS_BOUND, SLOPE_BOUND, Stretch};
use super::noise::{Draw, drift_key, noise_key};
use super::test::Body;
use super::{Draws, Drift, Landscape, Noise, NoiseTable, Scratch, Shape, Test};
use crate::limits;
use crate::numeric::elementary::exp;
use crate::numeric::sampler::Key;
use crate::numeric::simd::block::{each, load, store};
use crate::numeric::simd::vectorised;

const STEPS_PER_DRIFT: usize = 10;

pub(crate) struct Sampler<'a> {
    test: &'a Test,
    /// Set for a one-dimensional shape, which needs nothing but the fields below.
    shape: Option<&'a Shape>,
    key: Option<Key>,
    noise_table: Option<&'a NoiseTable>,
    step: usize,
    /// -1 under a mirror, which also mirrors the noise.
    sign: f64,
    scale: f64,
    sigma_drift: f64,
    axes: Axes,
}

/// What each coordinate needs, with the first kept apart so that most tests allocate nothing.
struct Axes {
    first_offset: f64,
    first_noise: Noise,
    first_draw: Draw,
    offsets: Vec<f64>,
    draws: Vec<Draw>,
}

/// The lanes from `first` on, which are at `x - anchor` in their test. Coordinate `c` of lane `l`
/// lies at `c * stride + l`.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<'a> {
    pub x: &'a [f64],
    pub anchor: &'a [f64],
    pub stride: usize,
    pub first: usize,
}

impl Lanes<'_> {
    #[inline(always)]
    pub(super) fn points<const N: usize>(self, axis: usize, sign: f64, offset: f64) -> [f64; N] {
        let at = axis * self.stride + self.first;
        let (x, anchor) = (load::<N>(self.x, at), load::<N>(self.anchor, at));
        each(|lane| sign * (x[lane] - anchor[lane]) - offset)
    }
}

impl<'a> Sampler<'a> {
    /// At step 0 of the run whose draws `key` decides.
    pub fn new(test: &'a Test, key: Key, noise_table: Option<&'a NoiseTable>) -> Self {
        let mut sampler = Self::noise_free(test);
        if test.is_random() {
            (sampler.key, sampler.noise_table) = (Some(key), noise_table);
            sampler.draw();
        }
        sampler
    }

    pub fn noise_free(test: &'a Test) -> Self {
        let shape = match test.body() {
            Body::Shape(shape, _) => Some(&**shape),
            _ => None,
        };
        let mirror = test.recipe().mirror;
        // A point x is looked up at sign * x - offset, which a mirror turns about the start.
        let offset = |start: &f64| if mirror { -2.0 * start } else { 0.0 };
        let many = if shape.is_some() { &[] } else { test.start() };
        Self {
            test,
            shape,
            key: None,
            noise_table: None,
            step: 0,
            sign: if mirror { -1.0 } else { 1.0 },
            scale: 1.0,
            sigma_drift: 1.0,
            axes: Axes {
                first_offset: offset(&test.start()[0]),
                first_noise: test.recipe().noises[0],
                first_draw: Draw::NONE,
                offsets: many.iter().map(offset).collect(),
                draws: vec![Draw::NONE; many.len()],
            },
        }
    }

    pub fn test(&self) -> &'a Test {
        self.test
    }

    /// Goes on to `step`, which is this step or the next. Returns whether the landscape drifted.
    #[inline(always)]
    pub fn reach(&mut self, step: usize) -> bool {
        if self.key.is_none() || step == self.step {
            return false;
        }
        self.step = step;
        let drifts =
            step.is_multiple_of(STEPS_PER_DRIFT) && self.test.recipe().drift != Drift::None;
        if drifts {
            self.drift();
        }
        self.draw();
        drifts
    }

    #[inline(always)]
    fn draw(&mut self) {
        let Self { key: Some(key), step, noise_table, sigma_drift, .. } = *self else { return };
        let key = |axis: usize| move || noise_key(key, step).child(axis as u64);
        let known =
            |axis: usize| noise_table.and_then(|noise_table| noise_table.normal(step, axis));
        if self.shape.is_some() {
            self.axes.first_draw = self.axes.first_noise.draw(key(0), known(0), sigma_drift);
            return;
        }
        for (axis, (own, noise)) in
            self.axes.draws.iter_mut().zip(&self.test.recipe().noises).enumerate()
        {
            *own = noise.draw(key(axis), known(axis), sigma_drift);
        }
    }

    fn drift(&mut self) {
        let Some(key) = self.key.map(|key| drift_key(key, self.step)) else { return };
        let normal = |axis: usize| key.child(axis as u64).normal();
        match self.test.recipe().drift {
            Drift::None => {}
            Drift::Scale => self.scale = exp(0.1 * normal(0)),
            Drift::Noise => self.sigma_drift = exp(0.5 * normal(0)),
            Drift::Offset => {
                self.axes.first_offset += 0.1 * normal(0);
                for (axis, offset) in self.axes.offsets.iter_mut().enumerate() {
                    *offset += 0.1 * normal(axis);
                }
            }
        }
    }

    /// Writes the noisy gradient of `N` lanes, laid out as their points are, and returns their
    /// noise-free loss and the largest coordinate of that gradient in size, or NaN if any is.
    #[inline(always)]
    pub fn sample<const N: usize>(
        &self,
        lanes: Lanes,
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) -> [[f64; N]; 2] {
        let Some(shape) = self.shape else {
            let loss = self.sample_body(lanes, gradient, scratch);
            let mut steepest = [0.0; N];
            for axis in 0..self.axes.offsets.len() {
                let slope = load::<N>(gradient, axis * lanes.stride + lanes.first);
                // The bits of sizes are in the order of the sizes, with NaN last.
                steepest = each(|lane| {
                    f64::from_bits(slope[lane].abs().to_bits().max(f64::to_bits(steepest[lane])))
                });
            }
            return [loss, steepest];
        };
        let (sign, scale, [gain, shift]) = (self.sign, self.scale, self.first_noise());
        let [height, slope] = shape.at_each(&lanes.points::<N>(0, sign, self.axes.first_offset));
        let slope = each(|lane| gain * slope[lane] + shift);
        store::<N>(gradient, lanes.first, slope);
        [each(|lane| scale * height[lane]), slope]
    }

    /// The short cut that skips the loss. None unless, all over the test's bounded range, the loss
    /// stays within `loss` in size and this step's gradient within `gradient`.
    #[inline(always)]
    pub fn gradient_only(&self, loss: f64, gradient: f64) -> Option<GradientOnly<'a>> {
        let (shape, noise @ [gain, shift]) = (self.shape?, self.first_noise());
        let (sign, offset) = (self.sign, self.axes.first_offset);
        (self.scale * LOSS_BOUND < loss && gain.abs() * SLOPE_BOUND + shift.abs() < gradient).then(
            || GradientOnly { shape, bounded: self.test.bounded_range(), sign, offset, noise },
        )
    }

    /// The gain and the shift that turn a lone shape's slope into this step's gradient.
    #[inline(always)]
    fn first_noise(&self) -> [f64; 2] {
        let Draw { gain, shift } = self.axes.first_draw;
        [self.sign * self.scale * gain, self.sign * shift]
    }

    #[inline(never)]
    fn sample_body<const N: usize>(
        &self,
        lanes: Lanes,
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) -> [f64; N] {
        let place = |axis: usize| axis * lanes.stride + lanes.first;
        let composed = match self.test.body() {
            Body::Composed(composed) => composed,
            Body::Code(code) => {
                return each(|lane| {
                    let lone = Lanes { first: lanes.first + lane, ..lanes };
                    self.sample_code(&**code, lone, gradient, scratch)
                });
            }
            Body::Shape(..) => return [f64::NAN; N],
        };
        vectorised(
            #[inline(always)]
            || {
                let (mut rows, sign) = (scratch.rows::<N>(self.test.dims()), self.sign);
                for (axis, &offset) in self.axes.offsets.iter().enumerate() {
                    rows.points[axis] = lanes.points(axis, sign, offset);
                }
                let loss = composed.evaluate(self.scale, &self.axes.draws, &mut rows);
                for (axis, &slope) in rows.gradients.iter().enumerate() {
                    store::<N>(gradient, place(axis), each(|lane| sign * slope[lane]));
                }
                loss
            },
        )
    }

    fn sample_code(
        &self,
        code: &dyn Landscape,
        lane: Lanes,
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) -> f64 {
        let rows = scratch.rows::<1>(self.test.dims());
        for (axis, &offset) in self.axes.offsets.iter().enumerate() {
            rows.points[axis] = lane.points(axis, self.sign, offset);
        }
        let (point, slopes) = (rows.points.as_flattened(), rows.gradients.as_flattened_mut());
        slopes.fill(0.0);
        let loss = if point.iter().all(|x| x.is_finite()) { code.loss(point) } else { f64::NAN };
        match self.code_draws() {
            Some(draws) => code.sample(point, draws, slopes),
            None => code.gradient(point, slopes),
        }
        for (axis, slope) in slopes.iter().enumerate() {
            gradient[axis * lane.stride + lane.first] = self.sign * slope;
        }
        loss
    }

    /// The stretch around `x`, if the test is a shape without noise or drift.
    #[inline(always)]
    pub fn stretch_at(&self, x: f64) -> Option<Stretch> {
        let shape = self.shape.filter(|_| self.key.is_none())?;
        let (sign, offset) = (self.sign, self.axes.first_offset);
        let (index, segments) = (shape.index_at(sign * x - offset), shape.segments());
        let segment = segments[index];
        let low = if index == 0 && !segment.kink { f64::NEG_INFINITY } else { segment.from };
        let high = segments.get(index + 1).map_or(f64::INFINITY, |next| next.from);
        Some(Stretch { segment, bounds: [low, high], sign, offset, shift: sign * Draw::NONE.shift })
    }

    fn code_draws(&self) -> Option<Draws> {
        self.key.map(|key| Draws(noise_key(key, self.step)))
    }

    /// [`sample`](Self::sample) at one point in the test's own coordinates. Returns the loss.
    #[inline(always)]
    pub fn sample_one(&self, x: &[f64], gradient: &mut [f64], scratch: &mut Scratch) -> f64 {
        static ORIGIN: [f64; limits::DIMENSIONS.most] = [0.0; _];
        // `minimize` has no limit on its dimensions.
        let origin =
            ORIGIN.get(..x.len()).map_or_else(|| Cow::Owned(vec![0.0; x.len()]), Cow::Borrowed);
        let [[loss], _] =
            self.sample(Lanes { x, anchor: &origin, stride: 1, first: 0 }, gradient, scratch);
        loss
    }

    /// Like [`sample_one`](Self::sample_one), but returns the loss whose gradient the noisy one is.
    #[inline(always)]
    pub fn sample_with_noisy_loss(
        &self,
        x: &[f64],
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) -> f64 {
        let loss = self.sample_one(x, gradient, scratch);
        let Axes { first_offset: offset, first_draw: draw, ref draws, .. } = self.axes;
        match self.test.body() {
            _ if self.key.is_none() => loss,
            Body::Shape(..) => draw.gain * loss + draw.shift * (self.sign * x[0] - offset),
            Body::Composed(composed) => {
                loss + composed.loss_noise(self.scale, draws, &scratch.rows(x.len()))
            }
            Body::Code(code) => self.code_draws().map_or(loss, |draws| {
                code.sample_loss(scratch.rows::<1>(x.len()).points.as_flattened(), draws)
            }),
        }
    }
}
