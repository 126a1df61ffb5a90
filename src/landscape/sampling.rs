//! A test as one run meets it: under that run's noise and drift, step by step.

use super::composed::{Composed, Workspace};
use super::held::Stretch;
use super::noise::Draw;
use super::test::Body;
use super::{Draws, Drift, Shape, Test};
use crate::limits;
use crate::numeric::elementary::exp;
use crate::numeric::sampler::Key;
use crate::numeric::simd::vectorised;

const STEPS_PER_DRIFT: usize = 10;

/// Buffers that evaluations reuse.
#[derive(Default)]
pub(crate) struct Scratch {
    work: Workspace,
}

pub(crate) struct Sampler<'a> {
    test: &'a Test,
    /// Set for a one-dimensional shape, which needs nothing but the fields below.
    shape: Option<&'a Shape>,
    key: Option<Key>,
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
    first_draw: Draw,
    offsets: Vec<f64>,
    draws: Vec<Draw>,
}

impl<'a> Sampler<'a> {
    /// At step 0 of the run whose draws `key` decides.
    pub fn new(test: &'a Test, key: Key) -> Self {
        let mut sampler = Self::noise_free(test);
        if test.is_random() {
            sampler.key = Some(key);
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
            step: 0,
            sign: if mirror { -1.0 } else { 1.0 },
            scale: 1.0,
            sigma_drift: 1.0,
            axes: Axes {
                first_offset: offset(&test.start()[0]),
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
        self.draw();
        self.drifts_now()
    }

    fn drifts_now(&self) -> bool {
        self.step > 0
            && self.step.is_multiple_of(STEPS_PER_DRIFT)
            && self.test.recipe().drift != Drift::None
    }

    fn step_key(&self, key: Key, purpose: u64) -> Key {
        key.child(2 * self.step as u64 + purpose)
    }

    fn draw(&mut self) {
        let Some(key) = self.key else { return };
        if self.drifts_now() {
            self.drift(self.step_key(key, 1));
        }
        let (key, noises) = (self.step_key(key, 0), &self.test.recipe().noises);
        if self.shape.is_some() {
            self.axes.first_draw = noises[0].draw(key.child(0), self.sigma_drift);
        }
        for (axis, (draw, noise)) in self.axes.draws.iter_mut().zip(noises).enumerate() {
            *draw = noise.draw(key.child(axis as u64), self.sigma_drift);
        }
    }

    fn drift(&mut self, key: Key) {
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

    /// The noise-free loss and the noisy gradient at `x - anchor`, for `loss.len()` lanes.
    /// Coordinate `c` of lane `l` lies at `c * stride + l` in `x`, `anchor` and `gradient`.
    #[inline(always)]
    pub fn sample(
        &self,
        (x, anchor, stride): (&[f64], &[f64], usize),
        loss: &mut [f64],
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) {
        let (lanes, sign, scale, work) = (loss.len(), self.sign, self.scale, &mut scratch.work);
        let Some(shape) = self.shape else {
            return self.sample_many_dims((x, anchor, stride), loss, gradient, work);
        };
        let Axes { first_offset: offset, first_draw: draw, .. } = self.axes;
        let (gain, shift) = (sign * scale * draw.gain, sign * draw.shift);
        if lanes == 1 {
            let (height, slope) = shape.at(sign * (x[0] - anchor[0]) - offset);
            (loss[0], gradient[0]) = (scale * height, gain * slope + shift);
            return;
        }
        work.points.set_length(lanes);
        for ((point, x), anchor) in work.points.iter_mut().zip(x).zip(anchor) {
            *point = sign * (x - anchor) - offset;
        }
        shape.at_each(&work.points, loss, &mut gradient[..lanes]);
        gradient[..lanes].iter_mut().for_each(|gradient| *gradient = gain * *gradient + shift);
        if scale != 1.0 {
            loss.iter_mut().for_each(|loss| *loss *= scale);
        }
    }

    #[inline(never)]
    fn sample_many_dims(
        &self,
        points: (&[f64], &[f64], usize),
        loss: &mut [f64],
        gradient: &mut [f64],
        work: &mut Workspace,
    ) {
        vectorised(
            #[inline(always)]
            || self.sample_body(points, loss, gradient, work),
        );
    }

    #[inline(always)]
    fn sample_body(
        &self,
        (x, anchor, stride): (&[f64], &[f64], usize),
        loss: &mut [f64],
        gradient: &mut [f64],
        work: &mut Workspace,
    ) {
        let (lanes, dims, sign) = (loss.len(), self.test.dims(), self.sign);
        let point = |at: usize, axis: usize| sign * (x[at] - anchor[at]) - self.axes.offsets[axis];
        match self.test.body() {
            Body::Composed(composed) => {
                work.points.set_length(dims * lanes);
                for (axis, points) in work.points.chunks_exact_mut(lanes).enumerate() {
                    let (row, offset) =
                        (axis * stride..axis * stride + lanes, self.axes.offsets[axis]);
                    for ((point, x), anchor) in
                        points.iter_mut().zip(&x[row.clone()]).zip(&anchor[row])
                    {
                        *point = sign * (x - anchor) - offset;
                    }
                }
                composed.evaluate(self.scale, &self.axes.draws, work, loss);
                for (axis, slopes) in work.gradients.chunks_exact(lanes).enumerate() {
                    let row = gradient[axis * stride..].iter_mut();
                    row.zip(slopes).for_each(|(gradient, slope)| *gradient = sign * slope);
                }
            }
            Body::Code(code) => {
                work.points.set_length(dims);
                work.gradients.set_length(dims);
                for (lane, loss) in loss.iter_mut().enumerate() {
                    for (axis, own) in work.points.iter_mut().enumerate() {
                        *own = point(axis * stride + lane, axis);
                    }
                    work.gradients.fill(0.0);
                    let finite = work.points.iter().all(|x| x.is_finite());
                    *loss = if finite { code.loss(&work.points) } else { f64::NAN };
                    match self.code_draws() {
                        Some(draws) => code.sample(&work.points, draws, &mut work.gradients),
                        None => code.gradient(&work.points, &mut work.gradients),
                    }
                    for (axis, slope) in work.gradients.iter().enumerate() {
                        gradient[axis * stride + lane] = sign * slope;
                    }
                }
            }
            Body::Shape(..) => {}
        }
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
        self.key.map(|key| Draws(self.step_key(key, 0)))
    }

    /// [`sample`](Self::sample) at one point in the test's own coordinates. Returns the loss.
    pub fn sample_one(&self, x: &[f64], gradient: &mut [f64], scratch: &mut Scratch) -> f64 {
        let mut loss = [0.0];
        static ORIGIN: [f64; limits::DIMENSIONS.most] = [0.0; _];
        let anchor = &ORIGIN;
        self.sample((x, anchor, 1), &mut loss, gradient, scratch);
        loss[0]
    }

    /// Like [`sample_one`](Self::sample_one), but returns the loss whose gradient the noisy one is.
    pub fn sample_with_noisy_loss(
        &self,
        x: &[f64],
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) -> f64 {
        let loss = self.sample_one(x, gradient, scratch);
        match (self.test.body(), self.code_draws()) {
            (_, None) => loss,
            (Body::Shape(..), _) => {
                let Axes { first_offset: offset, first_draw: draw, .. } = self.axes;
                draw.gain * loss + draw.shift * (self.sign * x[0] - offset)
            }
            (Body::Composed(_), _) => {
                loss + Composed::loss_noise(self.scale, &self.axes.draws, &scratch.work)
            }
            (Body::Code(code), Some(draws)) => code.sample_loss(&scratch.work.points, draws),
        }
    }
}
