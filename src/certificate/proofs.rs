//! Turns a pass into a proof where one is found, or into a counterexample where its failure shows
//! the way.

use super::PoolVerdict;
use super::campaign::{Campaign, Verdicts};
use crate::adversary::{Attack, AttackOptions, Standing};
use crate::chain::{Chain, Failure, Pool};
use crate::proof::{ProofAttempt, ProofOptions};
use crate::{Error, Result};

/// Enough to try the chains that a failed proof hands over, and to vary them.
const LEAD_EFFORT: f64 = 0.02;

impl Campaign<'_> {
    /// The pools share one budget.
    pub(super) fn prove_relays(&mut self, pool: &Pool, verdict: &mut PoolVerdict) -> Result<()> {
        if self.proof_budget == 0 || verdict.standing != Standing::Passed {
            return Ok(());
        }
        let options = ProofOptions {
            max_steps: verdict.relay.scope.max_steps,
            budget: self.proof_budget,
            attack: false,
            ..ProofOptions::default()
        };
        let attempt = self.gauntlet.prove(self.setup, pool, &options)?;
        self.proof_budget = self.proof_budget.saturating_sub(attempt.work);
        if attempt.proof.is_some() {
            verdict.set_proved();
        } else if !attempt.leads.is_empty() {
            let search = AttackOptions {
                hints: attempt.leads.clone(),
                stop_at_first: true,
                ..self.options_for(pool, Failure::Divergence, LEAD_EFFORT)
            };
            let attack = self.gauntlet.attack(self.setup, pool, &search)?;
            if attack.standing.fails() {
                // A lead whose control fails too is no counterexample, and yet it diverges.
                let found = attack.counterexample.map(|found| vec![found.chain]);
                self.attack_again(pool, found.unwrap_or(search.hints), verdict)?;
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

impl Verdicts {
    /// A proof against divergence settles the failures that imply it. No search, on any pool, may
    /// have found a chain that a proof rules out.
    pub(super) fn extend_proofs(&mut self, pools: &[Pool]) -> Result<()> {
        let is_ruled_out = |attack: &Attack| attack.failure.description().implies_divergence;
        for pool in pools {
            let proved = self.pools.get(pool.name()).filter(|own| own.standing == Standing::Proved);
            let Some(max_steps) = proved.map(|own| own.relay.scope.max_steps) else { continue };
            let attacks = self
                .pools
                .values()
                .flat_map(PoolVerdict::attacks)
                .filter(|attack| is_ruled_out(attack));
            let contradicting = attacks
                .flat_map(Attack::counterexamples)
                .find(|found| covers(pool, max_steps, &found.chain));
            if let Some(found) = contradicting {
                return Err(Error::Contradiction(format!(
                    "no chain of the {} pool was to diverge, yet {} shows {}",
                    pool.name(),
                    found.chain,
                    found.chain.failure
                )));
            }
            let others = self.pools[pool.name()].others.values_mut();
            others
                .filter(|other| is_ruled_out(other))
                .for_each(|other| other.conclude(Standing::Proved));
        }
        Ok(())
    }
}

/// Whether a proof about the relays of `pool` speaks of this chain.
fn covers(pool: &Pool, max_steps: usize, chain: &Chain) -> bool {
    let primers = &chain.links[..chain.links.len() - 1];
    chain.extreme == pool.rules().marks_extreme
        && primers.iter().all(|primer| primer.steps <= max_steps)
        && chain.links.iter().all(|link| {
            link.task.test().is_some_and(|test| pool.tests().contains(&test.unmirrored()))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Gauntlet, Registry, Suite};

    /// A pool that is said to be proved, beside a real search for blow-ups of this setup.
    fn extended_over(name: &str) -> Result<Standing> {
        let gauntlet = Gauntlet::default();
        let pool = gauntlet.pool("mild", &Suite::load("paper")?)?;
        let attack = |name, failure| {
            let options = AttackOptions { failure, budget: Some(3_000), ..Default::default() };
            gauntlet.attack(&Registry::default().setup(name)?, &pool, &options)
        };
        let mut verdict = PoolVerdict::new(attack("sgd:lr=0.01", Failure::Divergence)?);
        verdict.set_proved();
        verdict.others.insert(Failure::Blowup, attack(name, Failure::Blowup)?);
        let mut verdicts = Verdicts::default();
        verdicts.pools.insert("mild".to_owned(), verdict);
        verdicts.extend_proofs(&[pool])?;
        Ok(verdicts.pools[0].others[0].standing)
    }

    #[test]
    fn a_proof_settles_blow_ups_unless_a_search_found_one() {
        assert_eq!(extended_over("sgd:lr=0.01").unwrap(), Standing::Proved);
        assert!(matches!(extended_over("momentum:lr=0.01"), Err(Error::Contradiction(_))));
    }
}
