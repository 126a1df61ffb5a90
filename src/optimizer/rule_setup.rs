//! A rule with its values, as an optimizer.

use std::any::TypeId;
use std::sync::Arc;

use super::rule_batch::RuleBatch;
use super::stages::Stages;
use super::values::Values;
use super::{Abilities, Batch, Optimizer, Part, Rule, Setup, State, StateAccess};
use crate::Result;

type MakeBatch = fn(usize, &[&[f64]]) -> Box<dyn Batch>;

/// A rule with its values, with the rule's type erased.
#[derive(Clone)]
pub struct RuleSetup {
    rule: TypeId,
    values: Values,
    state: Vec<State>,
    reads_position: bool,
    make_batch: MakeBatch,
}

impl RuleSetup {
    pub(super) fn new<R: Rule<V, P>, const V: usize, const P: usize>() -> Self {
        let stages = Stages::kinds(R::DECOUPLED_DECAY.unwrap_or(0.0));
        Self {
            rule: TypeId::of::<R>(),
            values: Values::defaults(R::NAME, R::VALUES.into_iter().chain(stages)),
            state: R::STATE.to_vec(),
            reads_position: R::READS_POSITION,
            make_batch: |dims, lanes| Box::new(RuleBatch::<R, V, P>::new(dims, lanes)),
        }
    }

    pub(super) fn has_rule_of(&self, other: &Self) -> bool {
        self.rule == other.rule
    }

    /// A batch with one lane for each of `lanes`, which all have this rule.
    pub(super) fn batch_of(&self, dims: usize, lanes: &[&Self]) -> Box<dyn Batch> {
        let numbers: Vec<&[f64]> = lanes.iter().map(|setup| &setup.values.numbers[..]).collect();
        (self.make_batch)(dims, &numbers)
    }
}

impl Optimizer for RuleSetup {
    fn name(&self) -> String {
        self.values.name()
    }

    fn identity(&self) -> String {
        self.values.identity()
    }

    fn values(&self) -> Vec<(String, f64)> {
        self.values.pairs()
    }

    fn with_value(&self, key: &str, value: f64) -> Result<Setup> {
        Ok(Arc::new(Self { values: self.values.with(key, value)?, ..self.clone() }))
    }

    fn abilities(&self) -> Abilities {
        let decays = Stages::at_end_of(&self.values.numbers).weight_decay > 0.0;
        Abilities {
            own_clocks: true,
            state: StateAccess::Writable,
            position_free: !self.reads_position && !decays,
            ..Abilities::default()
        }
    }

    fn parts(&self, dims: usize) -> Vec<Part> {
        let part = |state: &State| Part {
            name: state.name.to_owned(),
            width: dims,
            counter: state.counter,
        };
        self.state.iter().map(part).chain([Part::step_count()]).collect()
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        Ok(self.batch_of(dims, &vec![self; lanes]))
    }

    fn as_rule(&self) -> Option<&RuleSetup> {
        Some(self)
    }
}
