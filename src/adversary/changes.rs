//! The usual repairs of an optimizer that fails.

use crate::numeric::text::exact;
use crate::optimizer::Setup;

pub(crate) const CLIP: f64 = 1.0;
/// A decay rate, and what it is lowered to if it is higher.
const MEMORIES: [(&str, f64); 7] = [
    ("beta2", 0.95),
    ("alpha", 0.9),
    ("rho", 0.8),
    ("beta1", 0.5),
    ("momentum", 0.5),
    // The betas, as optax names them.
    ("b2", 0.95),
    ("b1", 0.5),
];
const WARMUP_STEPS: f64 = 100.0;

/// The change that a training loop makes for an optimizer without a value `clip`.
pub(crate) fn clipping() -> String {
    format!("clipping the gradient's norm to {CLIP}")
}

pub(crate) fn shorter_memory(key: &str, own: f64) -> Option<f64> {
    MEMORIES.iter().find(|&&(name, lower)| name == key && lower < own).map(|&(_, lower)| lower)
}

/// Each change as `key=value`, with the changed setup. The rate is changed only to `lower_rate`.
pub(crate) fn usual_changes(setup: &Setup, lower_rate: Option<f64>) -> Vec<(String, Setup)> {
    let change = |(key, own): (String, f64)| {
        let value = match &key[..] {
            "lr" => lower_rate?,
            "warmup" => own.max(WARMUP_STEPS),
            "clip" => own.min(CLIP),
            _ => shorter_memory(&key, own)?,
        };
        let changed = (value != own).then(|| setup.with_value(&key, value))?.ok()?;
        Some((format!("{key}={}", exact(value)), changed))
    };
    setup.values().into_iter().filter_map(change).collect()
}
