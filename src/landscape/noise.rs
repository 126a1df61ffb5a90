//! Noise on one coordinate of the gradient.

use std::fmt;

use crate::error::ensure;
use crate::numeric::elementary::exp;
use crate::numeric::sampler::Key;
use crate::numeric::text;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoiseKind {
    Noiseless,
    GaussAdd,
    GaussMul,
    CauchyAdd,
    Maskout,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Noise {
    pub kind: NoiseKind,
    /// σ, or the probability of masking.
    pub level: f64,
}

type Levels = &'static [(&'static str, f64)];

const KINDS: [(NoiseKind, &str, Levels); 4] = [
    (NoiseKind::GaussAdd, "gauss_add_", &[("low", 0.01), ("normal", 0.1), ("high", 10.0)]),
    (NoiseKind::GaussMul, "gauss_mul_", &[("low", 0.1), ("normal", 1.0), ("high", 10.0)]),
    (NoiseKind::CauchyAdd, "cauchy_add_", &[("normal", 1.0)]),
    (NoiseKind::Maskout, "maskout_", &[("low", 0.1), ("high", 0.9)]),
];

/// One step's noise, which turns a gradient g into `gain * g + shift`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Draw {
    pub gain: f64,
    pub shift: f64,
}

impl Draw {
    pub const NONE: Self = Self { gain: 1.0, shift: 0.0 };
}

/// The key of a step's noise. Each coordinate has a child of it.
#[inline(always)]
pub(super) fn noise_key(run: Key, step: usize) -> Key {
    run.child(2 * step as u64)
}

pub(super) fn drift_key(run: Key, step: usize) -> Key {
    run.child(2 * step as u64 + 1)
}

impl Noise {
    pub const NONE: Self = Self { kind: NoiseKind::Noiseless, level: 0.0 };

    /// Every noise whose level has a name.
    pub fn names() -> Vec<String> {
        let named = KINDS.iter().flat_map(|(_, prefix, levels)| {
            levels.iter().map(move |(level, _)| format!("{prefix}{level}"))
        });
        std::iter::once("noiseless".to_owned()).chain(named).collect()
    }

    pub fn parse(name: &str) -> Result<Self> {
        if name == "noiseless" {
            return Ok(Self::NONE);
        }
        let noise = KINDS.iter().find_map(|&(kind, prefix, levels)| {
            let given = name.strip_prefix(prefix)?;
            let named = levels.iter().find(|(level, _)| *level == given).map(|&(_, level)| level);
            Some(Self { kind, level: named.or_else(|| given.parse().ok())? })
        });
        let noise = noise.ok_or_else(|| Error::unknown("noise", name, Self::names()))?;
        ensure!(
            noise.level >= 0.0 && noise.level.is_finite(),
            "the level of `{name}` must be a finite number, 0 or more"
        );
        ensure!(
            noise.kind != NoiseKind::Maskout || noise.level <= 1.0,
            "the level of `{name}` is a probability, so at most 1"
        );
        Ok(if noise.level == 0.0 { Self::NONE } else { noise })
    }

    /// Whether it has a σ that can drift.
    pub fn has_sigma(self) -> bool {
        !matches!(self.kind, NoiseKind::Noiseless | NoiseKind::Maskout)
    }

    /// The draw for `key`, with σ times `sigma_drift`. The key's normal may be `known`.
    #[inline(always)]
    pub(super) fn draw(self, key: impl Fn() -> Key, known: Option<f64>, sigma_drift: f64) -> Draw {
        let (sigma, normal) =
            (self.level * sigma_drift, || known.unwrap_or_else(|| key().normal()));
        match self.kind {
            NoiseKind::Noiseless => Draw::NONE,
            NoiseKind::GaussAdd => Draw { gain: 1.0, shift: sigma * normal() },
            NoiseKind::GaussMul => Draw { gain: exp(sigma * normal()), shift: 0.0 },
            NoiseKind::CauchyAdd => Draw { gain: 1.0, shift: sigma * key().cauchy() },
            NoiseKind::Maskout => {
                Draw { gain: f64::from(key().uniform() >= self.level), shift: 0.0 }
            }
        }
    }
}

impl fmt::Display for Noise {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((_, prefix, levels)) = KINDS.iter().find(|(kind, ..)| *kind == self.kind) else {
            return out.write_str("noiseless");
        };
        match levels.iter().find(|&&(_, level)| level == self.level) {
            Some((name, _)) => write!(out, "{prefix}{name}"),
            None => write!(out, "{prefix}{}", text::exact(self.level)),
        }
    }
}
