//! What many training programs do. An optimizer may raise at a habit, but not move otherwise.

use crate::Result;
use crate::check::assertion::{AS_WITHOUT_PRACTICE, Relation};
use crate::check::definition::{Definition, Demands};
use crate::check::features::Feature;
use crate::check::law::Law;
use crate::check::scenario::{Pattern, Scenario};
use crate::check::subject::{Subject, TOUR_OPENING};
use crate::numeric::text::rounded;
use crate::optimizer::Practice::{
    self, Compiling, Copying, InjectHyperparams, LossScaling, MultiSteps, ScheduledRate, Sharding,
    TensorRate,
};
use crate::optimizer::{Event, Setting};

pub static TENSOR_RATE: Definition = Definition {
    statement: "A rate that is a tensor, and is changed in place, acts as a number does.",
    usual_cause: Some("a rate that is kept without a copy, or changed in place"),
    relations: &[&WITH_TENSOR_RATE],
    demands: |subject, _| demands(subject, &WITH_TENSOR_RATE, &[TensorRate]),
};

pub static COPYING: Definition = Definition {
    statement: "A deepcopy, taken in mid-run, moves as the original would have.",
    usual_cause: Some("an attribute that __getstate__ leaves out"),
    relations: &[&WITH_COPYING],
    demands: |subject, _| demands(subject, &WITH_COPYING, &[Copying]),
};

pub static LOSS_SCALING: Definition = Definition {
    statement: "A GradScaler, and a step that it skips, change nothing.",
    usual_cause: Some("a step that counts though it was skipped, or gradients that stay scaled"),
    relations: &[&WITH_LOSS_SCALING],
    demands: |subject, _| demands(subject, &WITH_LOSS_SCALING, &[LossScaling]),
};

pub static WRAPPING: Definition = Definition {
    statement: "MultiSteps, inject_hyperparams and a constant schedule change nothing.",
    usual_cause: Some("state that is kept outside the transformation's own"),
    relations: &[&WITH_WRAPPING],
    demands: |subject, _| {
        demands(subject, &WITH_WRAPPING, &[MultiSteps, InjectHyperparams, ScheduledRate])
    },
};

pub static SHARDING: Definition = Definition {
    statement: "Parameters that are split unevenly over two processes move as whole ones do.",
    usual_cause: Some("a norm, a size or a shape that is taken of one process's part"),
    relations: &[&WITH_SHARDING],
    demands: |subject, _| demands(subject, &WITH_SHARDING, &[Sharding]),
};

pub static COMPILING: Definition = Definition {
    statement: "Under torch.compile its step moves as it does without.",
    usual_cause: Some("a Python value that is traced once, and then changes"),
    relations: &[&WITH_COMPILING],
    demands: |subject, _| demands(subject, &WITH_COMPILING, &[Compiling]),
};

static WITH_TENSOR_RATE: Relation = relation("tensor-rate", Law::TensorRate);
static WITH_COPYING: Relation = relation("copying", Law::Copying);
static WITH_LOSS_SCALING: Relation = relation("loss-scaling", Law::LossScaling);
static WITH_WRAPPING: Relation = relation("wrapping", Law::Wrapping);
static WITH_SHARDING: Relation = relation("sharding", Law::Sharding);
static WITH_COMPILING: Relation = relation("compiling", Law::Compiling);

const fn relation(name: &'static str, law: Law) -> Relation {
    Relation {
        name,
        head: "",
        implies: |feature| *feature == Feature::Set("lr".to_owned(), false),
        law,
        expectation: "move as it does without that",
        method: AS_WITHOUT_PRACTICE,
    }
}

fn demands(
    subject: &Subject,
    relation: &'static Relation,
    practices: &[Practice],
) -> Result<Demands> {
    let mut tour = match relation.law.is_slow() {
        true => Scenario::on(&uneven(subject)).then(TOUR_OPENING, Pattern::Noise),
        false => subject.tour(subject.core()),
    };
    if let Some(rate) = subject.settable_rate() {
        let value = Setting::Number(rounded(rate / 10.0, 3));
        tour = tour.after(Event::Set { name: "lr".to_owned(), value }, 4);
    }
    let scenarios = practices.iter().filter_map(|&practice| subject.with(practice, &tour));
    Ok(Demands::or(scenarios.map(|own| relation.on(own)).collect(), "it does not apply"))
}

/// Two shapes, with an odd number of rows if it takes such.
fn uneven(subject: &Subject) -> Vec<&'static [usize]> {
    let odd = subject.small().into_iter().filter(|shape| matches!(shape, [3 | 5, ..]));
    odd.chain(subject.core()).take(2).collect()
}
