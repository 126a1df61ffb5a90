//! Random draws that depend on a key alone, pinned here so that no dependency can change them.

use std::f64::consts::PI;

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::elementary::ln;

/// Draws as u64, since `usize` would give other numbers on other machines.
pub(crate) fn below(random: &mut Pcg64Mcg, count: usize) -> usize {
    random.random_range(0..count as u64) as usize
}

/// A position in a tree of independent random numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key(u64);

impl Key {
    pub fn new(seed: u64) -> Self {
        Self(0).child(seed)
    }

    /// SplitMix64's output number `index`, from this key as its state.
    #[inline(always)]
    pub fn child(self, index: u64) -> Self {
        let mut bits = self.0.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e3779b97f4a7c15));
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58476d1ce4e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d049bb133111eb);
        Self(bits ^ (bits >> 31))
    }

    /// The child that serves one purpose, apart from those that serve others.
    pub fn named(self, purpose: &str) -> Self {
        purpose.bytes().fold(self, |key, byte| key.child(byte.into()))
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    /// A generator for searches, which draw in sequence.
    pub fn generator(self) -> Pcg64Mcg {
        Pcg64Mcg::new(u128::from(self.child(0).0) << 64 | u128::from(self.child(1).0))
    }

    /// Uniform between 0 and 1, and never either.
    #[inline(always)]
    pub fn uniform(self) -> f64 {
        ((self.0 >> 12) as i64 as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// Standard normal, by Marsaglia's polar method.
    #[inline]
    pub fn normal(self) -> f64 {
        let centred = |half: u64| (f64::from(half as u32) + 0.5) / f64::from(1u32 << 31) - 1.0;
        let mut key = self;
        loop {
            let (u, v) = (centred(key.0), centred(key.0 >> 32));
            let radius = u * u + v * v;
            if radius < 1.0 {
                return u * (-2.0 * ln(radius) / radius).sqrt();
            }
            key = key.child(u64::MAX - 1);
        }
    }

    pub fn cauchy(self) -> f64 {
        libm::tan(PI * (self.uniform() - 0.5))
    }
}
