//! Lanes on different tests, each held to the segment that it is on, so that all are evaluated as
//! vectors.

use crate::landscape::segment::{Form, Segment};

pub(crate) const HELD_LANES: usize = 32;
/// A form is skipped for so many neighbouring lanes if none of them has it.
const RUN: usize = 16;
type Column = [f64; HELD_LANES];

/// Where a one-dimensional, noiseless test has one formula, and what that is.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub(in crate::landscape) segment: Segment,
    /// It lies strictly between these, which leaves kinks out.
    pub(in crate::landscape) bounds: [f64; 2],
    /// A point x is looked up at `sign * x - offset`.
    pub(in crate::landscape) sign: f64,
    pub(in crate::landscape) offset: f64,
    /// The zero that is added to the gradient, which decides the sign of a zero gradient.
    pub(in crate::landscape) shift: f64,
}

/// The default holds no lane.
#[derive(Clone, Default)]
#[repr(align(64))]
pub(crate) struct HeldLanes {
    bounds: [Column; 2],
    sign: Column,
    offset: Column,
    shift: Column,
    from: Column,
    value: Column,
    /// Which of the three forms, and its fields in order.
    form: Column,
    fields: [Column; 5],
    /// For each form, a bit for each lane that has it.
    members: [u32; 3],
}

impl HeldLanes {
    #[inline(always)]
    pub fn release(&mut self, lane: usize) {
        self.members.iter_mut().for_each(|members| *members &= !(1 << lane));
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.members == [0; 3]
    }

    /// The lane must not be held already.
    pub fn hold(&mut self, lane: usize, stretch: Stretch) {
        let Stretch { segment: Segment { from, value, form, .. }, bounds, sign, offset, shift } =
            stretch;
        let (form, fields) = match form {
            Form::Quadratic { slope, curvature } => (0, [slope, curvature, 0.0, 0.0, 0.0]),
            Form::Exponential { slope, rate, height } => (1, [slope, rate, height, 0.0, 0.0]),
            Form::Gaussian { gain, z0, rate, height, bell0 } => {
                (2, [gain, z0, rate, height, bell0])
            }
        };
        self.members[form] |= 1 << lane;
        [self.bounds[0][lane], self.bounds[1][lane]] = bounds;
        (self.sign[lane], self.offset[lane], self.shift[lane]) = (sign, offset, shift);
        (self.from[lane], self.value[lane], self.form[lane]) = (from, value, form as f64);
        self.fields.iter_mut().zip(fields).for_each(|(column, field)| column[lane] = field);
    }

    /// The losses and gradients at `x`, with a sampler's bits. The loss of a lane that has left its
    /// stretch is NaN.
    #[inline(always)]
    pub fn sample(&self, x: &Column) -> [Column; 2] {
        let mut found = [[f64::NAN; HELD_LANES]; 2];
        self.sample_form(0, x, &mut found, |[slope, curvature, ..]| Form::Quadratic {
            slope,
            curvature,
        });
        self.sample_form(1, x, &mut found, |[slope, rate, height, ..]| Form::Exponential {
            slope,
            rate,
            height,
        });
        self.sample_form(2, x, &mut found, |[gain, z0, rate, height, bell0]| Form::Gaussian {
            gain,
            z0,
            rate,
            height,
            bell0,
        });
        found
    }

    #[inline(always)]
    fn sample_form(
        &self,
        index: usize,
        x: &Column,
        [losses, gradients]: &mut [Column; 2],
        form: impl Fn([f64; 5]) -> Form,
    ) {
        let [a, b, c, d, e] = &self.fields;
        for first in (0..HELD_LANES).step_by(RUN) {
            if (self.members[index] >> first) & ((1 << RUN) - 1) == 0 {
                continue;
            }
            for lane in first..first + RUN {
                let point = self.sign[lane] * x[lane] - self.offset[lane];
                let form = form([a[lane], b[lane], c[lane], d[lane], e[lane]]);
                let segment =
                    Segment { from: self.from[lane], kink: false, value: self.value[lane], form };
                let (loss, slope) = segment.at(point);
                let own = (self.form[lane] == index as f64)
                    & (self.bounds[0][lane] < point)
                    & (point < self.bounds[1][lane]);
                losses[lane] = if own { loss } else { losses[lane] };
                gradients[lane] =
                    if own { self.sign[lane] * slope + self.shift[lane] } else { gradients[lane] };
            }
        }
    }
}
