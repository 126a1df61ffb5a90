//! The built-in rules. `docs/optimizers.md` gives their equations.

mod adadelta;
mod adagrad;
mod adam;
mod adamax;
mod adamw;
mod amsgrad;
mod annealed;
mod averaged;
mod idbd;
mod lion;
mod momentum;
mod nadam;
mod nesterov;
mod radam;
mod rmsprop;
mod rprop;
mod sgd;

use super::Registry;

pub(super) fn add_all(registry: &mut Registry) {
    registry
        .add(sgd::Sgd)
        .add(annealed::Annealed)
        .add(momentum::Momentum)
        .add(nesterov::Nesterov)
        .add(averaged::Averaged)
        .add(adagrad::Adagrad)
        .add(adadelta::Adadelta)
        .add(idbd::Idbd)
        .add(rprop::Rprop)
        .add(rmsprop::RmsProp)
        .add(adam::Adam)
        .add(adamw::AdamW)
        .add(amsgrad::AmsGrad)
        .add(adamax::Adamax)
        .add(nadam::NAdam)
        .add(radam::RAdam)
        .add(lion::Lion);
}
