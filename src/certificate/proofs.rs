//! Turns `unrefuted` into `proved` where a proof is found, or into `refuted` where its failure
//! shows the way.

use super::PoolVerdict;
use super::campaign::Campaign;
use crate::Result;
use crate::adversary::{AttackOptions, Verdict};
use crate::chain::{Failure, Pool};
use crate::proof::{ProofAttempt, ProofOptions};

/// Enough to try the chains that a failed proof hands over, and to vary them.
const LEAD_EFFORT: f64 = 0.02;

impl Campaign<'_> {
    /// The pools share one budget.
    pub(super) fn prove_relays(&mut self, pool: &Pool, verdict: &mut PoolVerdict) -> Result<()> {
        if self.proof_budget == 0 || verdict.verdict != Some(Verdict::Unrefuted) {
            return Ok(());
        }
        let options = ProofOptions {
            max_steps: verdict.relay.max_steps,
            budget: self.proof_budget,
            attack: false,
            ..ProofOptions::default()
        };
        let attempt = self.gauntlet.prove(self.setup, pool, &options)?;
        self.proof_budget = self.proof_budget.saturating_sub(attempt.work);
        if attempt.proof.is_some() {
            (verdict.verdict, verdict.relay.verdict) = (attempt.verdict, attempt.verdict);
        } else if !attempt.leads.is_empty() {
            let search = AttackOptions {
                hints: attempt.leads.clone(),
                stop_at_first: true,
                ..self.options_for(pool, Failure::Divergence, LEAD_EFFORT)
            };
            if let Some(found) = self.gauntlet.attack(self.setup, pool, &search)?.counterexample {
                self.attack_again(pool, found.chain, verdict)?;
            }
        }
        verdict.proof = Some(attempt);
        Ok(())
    }

    /// None unless it is proved, since most rules are not linear and the loops have their verdict.
    pub(super) fn prove_stability(&self, pool: &Pool) -> Result<Option<ProofAttempt>> {
        if self.options.proof_budget == 0 {
            return Ok(None);
        }
        let options =
            ProofOptions { failure: Failure::Resonance, attack: false, ..ProofOptions::default() };
        let attempt = self.gauntlet.prove(self.setup, pool, &options)?;
        Ok(attempt.proof.is_some().then_some(attempt))
    }
}
