//! When two numbers of a run count as equal.

/// The sizes of difference that matter, given the optimizer's number format and the test's extent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Precision {
    pub epsilon: f64,
    /// The relative difference within which two numbers count as equal: 1e-11 in float64.
    pub tolerance: f64,
    /// Parameters are judged against this, or against their own size where that is larger.
    pub extent: f64,
}

impl Precision {
    pub fn new(epsilon: f64, extent: f64) -> Self {
        // With a larger epsilon, the nudges given to resting parameters would count as motion.
        let epsilon = epsilon.clamp(f64::EPSILON, f32::EPSILON.into());
        Self { epsilon, tolerance: libm::pow(epsilon, 0.7), extent }
    }

    pub fn size(&self, x: f64) -> f64 {
        self.extent.max(x.abs())
    }
}
