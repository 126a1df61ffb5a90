//! One attempt at a proof from start to finish, and its verdict.

use schemars::JsonSchema;
use serde::Serialize;

use super::Proof;
use super::check::Brief;
use super::file::Body;
use super::search::{Budget, Found, Obstacle, bowls, search_relays, search_stability};
use crate::adversary::{Attack, AttackOptions, Counterexample, Standing, verdict};
use crate::chain::{Failure, Pool, PoolRules, is_loop_family};
use crate::error::ensure;
use crate::landscape::{Piece, Shapes, Test};
use crate::numeric::enclosure::Enclosure;
use crate::optimizer::Setup;
use crate::score::{Gauntlet, STANDARD_STEPS};
use crate::{Error, Result, limits};

/// What to prove, and how hard to try.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProofOptions {
    /// What must never happen. For resonance, only stability on quadratic bowls is proved.
    pub failure: Failure,
    /// The most steps in a primer.
    pub max_steps: usize,
    /// For resonance, the least and the greatest curvature. By default, those of the pool's
    /// `quad_bowl`s.
    pub curvatures: Option<[f64; 2]>,
    /// About how many steps on intervals the search for a proof about relays may take.
    pub budget: usize,
    /// Whether the adversary looks first, and takes over where there is no proof.
    pub attack: bool,
}

impl Default for ProofOptions {
    fn default() -> Self {
        Self {
            failure: Failure::default(),
            max_steps: STANDARD_STEPS,
            curvatures: None,
            budget: 600_000_000,
            attack: true,
        }
    }
}

impl ProofOptions {
    pub(crate) fn check(&self, rules: &PoolRules) -> Result<()> {
        rules.check_unit_tests("a proof")?;
        ensure!(self.budget > 0, "--budget must be at least 1");
        if let Some([least, greatest]) = self.curvatures {
            ensure!(self.failure == Failure::Resonance, "--curvatures goes with --find resonance");
            ensure!(
                1e-100 <= least && least <= greatest && greatest <= 1e100,
                "--curvatures needs the least and then the greatest, from 1e-100 to 1e100, not {least},{greatest}"
            );
        }
        self.for_adversary().check(rules)
    }

    fn for_adversary(&self) -> AttackOptions {
        AttackOptions {
            failure: self.failure,
            max_steps: Some(self.max_steps),
            ..AttackOptions::default()
        }
    }
}

/// The result of trying to prove that one failure cannot happen.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProofAttempt {
    /// The setup's name.
    pub optimizer: String,
    /// The pool's name.
    pub pool: String,
    /// What was to be ruled out.
    pub failure: Failure,
    /// A proof covers only what `statement` says. Without one, what the adversary showed.
    #[serde(flatten, serialize_with = "verdict::write_both")]
    #[schemars(with = "verdict::WithStanding")]
    pub standing: Standing,
    /// Exactly what was proved.
    pub statement: Option<String>,
    /// Why there is no proof.
    pub obstacle: Option<String>,
    /// How many steps on intervals the search took.
    pub work: usize,
    /// What the adversary found, starting from the chains that led towards the obstacle.
    pub attack: Option<Attack>,
    /// Its shrunk counterexample.
    pub counterexample: Option<Counterexample>,
    /// The proof, which the checker has accepted.
    #[serde(skip)]
    pub proof: Option<Proof>,
    #[serde(skip)]
    pub(crate) leads: Vec<crate::Chain>,
}

/// The range of curvatures of a pool's noiseless `quad_bowl`s.
pub(super) fn curvatures_of(pool: &Pool) -> Option<Enclosure> {
    let is_quadratic = |test: &&Test| matches!(&test.recipe().shapes, Shapes::Pieces(all) if all.concat() == [Piece::QuadBowl]);
    let bowls = pool.tests().iter().filter(is_quadratic);
    let bowls = bowls.filter(|test| is_loop_family(Failure::Resonance, test) && !test.is_random());
    bowls.map(|bowl| Enclosure::from(-2.0 * bowl.recipe().scales[0])).reduce(Enclosure::hull)
}

impl Gauntlet {
    /// Tries to prove that no chain of any length makes a setup fail on a pool.
    pub fn prove(
        &self,
        setup: &Setup,
        pool: &Pool,
        options: &ProofOptions,
    ) -> Result<ProofAttempt> {
        self.require_standard_runs()?;
        options.check(pool.rules())?;
        let given = options.curvatures.map(|[least, greatest]| Enclosure::new(least, greatest));
        let curvatures =
            given.or_else(|| curvatures_of(pool)).filter(|_| options.failure == Failure::Resonance);
        let mut budget = Budget::new(self, options.budget);
        let found = match curvatures {
            Some(curvatures) => search_stability(setup, curvatures)?.map(Body::Stability),
            None if options.failure == Failure::Resonance => {
                Err("the pool has no noiseless quad_bowl to take curvatures from".to_owned().into())
            }
            None if !pool.rules().has_scores => {
                Err(format!("proofs do not cover the {} pool", pool.name()).into())
            }
            None => self.search_unless_refuted(setup, pool, options, &mut budget)?,
        };
        let mut attempt = ProofAttempt {
            optimizer: setup.name(),
            pool: pool.name().to_owned(),
            failure: options.failure,
            standing: Standing::NotTried,
            statement: None,
            obstacle: None,
            work: budget.spent,
            attack: None,
            counterexample: None,
            proof: None,
            leads: Vec::new(),
        };
        match self.checked(setup, found)? {
            Ok(proof) => {
                (attempt.standing, attempt.statement) = (Standing::Proved, Some(proof.statement()));
                attempt.proof = Some(proof);
            }
            Err(obstacle) => {
                (attempt.obstacle, attempt.leads) = (Some(obstacle.reason), obstacle.leads)
            }
        }
        if attempt.proof.is_none() && options.attack {
            // A counterexample must be about the same bowls as the claim.
            let own =
                curvatures.map(|range| self.pool_of(pool.name(), &bowls(range)?)).transpose()?;
            let hints = attempt.leads.clone();
            let search = AttackOptions { hints, ..options.for_adversary() };
            let attack = self.attack(setup, own.as_ref().unwrap_or(pool), &search)?;
            attempt.standing = attack.standing;
            (attempt.counterexample, attempt.attack) =
                (attack.counterexample.clone(), Some(attack));
        }
        Ok(attempt)
    }

    /// A false claim can use up the whole budget, so a short attack comes first.
    fn search_unless_refuted(
        &self,
        setup: &Setup,
        pool: &Pool,
        options: &ProofOptions,
        budget: &mut Budget,
    ) -> Result<Found<Body>> {
        let ProofOptions { failure, max_steps, .. } = *options;
        let brief = Brief { setup, failure, tests: pool.tests(), max_steps };
        if options.attack && brief.unfit().is_none() && setup.as_rule().is_some() {
            let short =
                AttackOptions { stop_at_first: true, effort: 0.3, ..options.for_adversary() };
            if let Some(found) = self.attack(setup, pool, &short)?.counterexample {
                let reason = "a chain breaks it".to_owned();
                return Ok(Err(Obstacle { reason, leads: vec![found.chain] }));
            }
        }
        Ok(search_relays(self, &brief, budget)?.map(Body::Relays))
    }

    /// Lets through only what `verify` will accept.
    pub(super) fn checked(&self, setup: &Setup, found: Found<Body>) -> Result<Found<Proof>> {
        let proof = match found {
            Ok(body) => Proof::new(setup, body),
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        match limits::FILE_BYTES
            .check(proof.to_json().len())
            .and_then(|()| self.check_proof(setup, &proof))
        {
            Ok(_) => Ok(Ok(proof)),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(error) => {
                Ok(Err(format!("the checker refused what the search found: {error}").into()))
            }
        }
    }
}
