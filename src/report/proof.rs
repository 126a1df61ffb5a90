//! Proofs, and their absence, in plain words.

use super::prose;
use crate::certificate::Certificate;
use crate::chain::Failure;
use crate::numeric::text::exact;
use crate::proof::{ProofAttempt, StabilityFrontier, Verification};

pub(crate) fn attempt(attempt: &ProofAttempt) -> String {
    let ProofAttempt { optimizer, failure, pool, .. } = attempt;
    // Without a proof the verdict is the adversary's, which is about resonance and not stability.
    let (subject, claim) = match failure {
        Failure::Resonance if attempt.statement.is_none() => (failure.to_string(), "stability"),
        Failure::Resonance => ("stability on quadratic bowls".to_owned(), "it"),
        _ => (format!("{failure} on the {pool} pool"), "it"),
    };
    let verdict = match failure {
        Failure::Resonance if attempt.statement.is_some() => attempt.standing.word(),
        _ => attempt.standing.plain(),
    };
    let lines = [
        Some(format!("{optimizer}, {subject}: {verdict}")),
        attempt.statement.clone(),
        attempt
            .obstacle
            .as_ref()
            .map(|obstacle| format!("Could not prove {claim}, because {obstacle}.")),
        attempt
            .attack
            .as_ref()
            .map(|attack| format!("\nThe search for chains: {}", prose::attack(attack))),
    ];
    itertools::join(lines.into_iter().flatten(), "\n")
}

/// A line to follow a frontier's own.
pub(crate) fn stability(key: &str, frontier: &StabilityFrontier) -> String {
    let [least, greatest] = frontier.curvatures.map(exact);
    let [proved, refuted] =
        [frontier.proved, frontier.refuted].map(|value| value.map_or("none".to_owned(), exact));
    format!(
        "\nOn quadratic bowls with curvatures from {least} to {greatest}, switched in any way: \
         largest {key} proved stable: {proved}. Next at which a cycle grows without bound: {refuted}."
    )
}

/// Where a certificate keeps the proof with this name.
pub(super) fn file_name(name: &str) -> String {
    format!("proof-{name}.json")
}

pub(super) fn in_certificate(certificate: &Certificate) -> Vec<String> {
    let line = |(name, attempt): (&str, &ProofAttempt)| {
        let proved = attempt.statement.as_ref().map(|statement| {
            format!(
                "Proved: {statement} To check that, run `optgauntlet verify {}` in the report's folder.", file_name(name)
            )
        });
        let obstacle = attempt.obstacle.as_ref();
        proved.or(obstacle.map(|why| format!("No proof for the {name} pool, because {why}.")))
    };
    certificate.proofs().filter_map(line).collect()
}

pub(crate) fn verification(verification: &Verification) -> String {
    match verification {
        Verification { optimizer: Some(optimizer), statement: Some(statement), .. } => {
            format!("The proof is valid, for {optimizer}.\n{statement}")
        }
        Verification { reason, .. } => {
            format!("The proof is not valid: {}.", reason.as_deref().unwrap_or_default())
        }
    }
}
