//! A rule with its values, as an optimizer.

use std::any::TypeId;
use std::sync::Arc;

use super::lanes::{RuleBatch, RuleLanes, Timetable, takes_root};
use super::stages::Stages;
use super::values::Values;
use super::{Abilities, Batch, Lifted, Optimizer, Part, Rule, Setup, State, StateAccess};
use crate::Result;
use crate::numeric::enclosure::Enclosure;
use crate::numeric::symbol::Symbol;

type MakeBatch = fn(usize, &[&[f64]], Option<Timetable>) -> Box<dyn RuleLanes>;
type MakeTimetable = fn(&[&[f64]], usize) -> Option<Timetable>;

/// A rule with its values, with the rule's type erased.
#[derive(Clone)]
pub struct RuleSetup {
    pub(super) rule: TypeId,
    values: Values,
    state: Vec<State>,
    reads_position: bool,
    pub(super) takes_root: bool,
    pub(super) make_batch: MakeBatch,
    pub(super) make_timetable: MakeTimetable,
    lift_to_intervals: fn(&[f64]) -> Lifted<Enclosure>,
    lift_to_symbols: fn(&[f64]) -> Lifted<Symbol>,
}

impl RuleSetup {
    pub(super) fn new<R: Rule<V, P>, const V: usize, const P: usize>() -> Self {
        let stages = Stages::kinds(R::DECOUPLED_DECAY.unwrap_or(0.0));
        Self {
            rule: TypeId::of::<R>(),
            values: Values::defaults(R::NAME, R::VALUES.into_iter().chain(stages)),
            state: R::STATE.to_vec(),
            reads_position: R::READS_POSITION,
            takes_root: takes_root::<R, V, P>(),
            make_batch: |dims, lanes, timetable| {
                Box::new(RuleBatch::<R, V, P>::new(dims, lanes, timetable))
            },
            make_timetable: Timetable::new::<R, V, P>,
            lift_to_intervals: Lifted::new::<R, V, P>,
            lift_to_symbols: Lifted::new::<R, V, P>,
        }
    }

    pub(crate) fn on_intervals(&self) -> Lifted<Enclosure> {
        (self.lift_to_intervals)(self.numbers())
    }

    pub(crate) fn on_symbols(&self) -> Lifted<Symbol> {
        (self.lift_to_symbols)(self.numbers())
    }

    /// The rule's values and then the stages'.
    pub(super) fn numbers(&self) -> &[f64] {
        &self.values.numbers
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
        let Stages { weight_decay, warmup, .. } = Stages::at_end_of(&self.values.numbers);
        Abilities {
            own_clocks: true,
            groups: true,
            absent_gradients: true,
            state: StateAccess::Writable,
            position_free: !self.reads_position && weight_decay == 0.0,
            scheduled: warmup > 1.0,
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
        Ok((self.make_batch)(dims, &vec![self.numbers(); lanes], None))
    }

    fn as_rule(&self) -> Option<&RuleSetup> {
        Some(self)
    }
}
