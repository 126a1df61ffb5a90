//! The seam for tensors: an optimizer in Rust that drives itself gets every law that torch's do.

use std::sync::Arc;

use optgauntlet::{
    Abilities, Batch, CheckOptions, Driver, Event, Law, Optimizer, Oracle, Parameters, Result,
    Standing,
};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Slip {
    None,
    ReadsTheFirstGroup,
    DecaysWithoutAGradient,
    TripsOverTheHead,
}

/// SGD with decoupled decay.
#[derive(Clone, Copy)]
struct Decaying {
    slip: Slip,
    lr: f64,
}

struct Built {
    slip: Slip,
    parameters: Parameters,
    /// One for each group.
    rates: Vec<f64>,
}

impl Optimizer for Decaying {
    fn name(&self) -> String {
        "decaying".to_owned()
    }

    fn values(&self) -> Vec<(String, f64)> {
        vec![("lr".to_owned(), self.lr)]
    }

    fn with_value(&self, _: &str, lr: f64) -> Result<optgauntlet::Setup> {
        Ok(Arc::new(Self { lr, ..*self }))
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        (abilities.groups, abilities.absent_gradients) = (true, true);
        abilities
    }

    fn batch(&self, dims: usize, lanes: usize) -> Result<Box<dyn Batch>> {
        setup("sgd").with_value("lr", self.lr)?.batch(dims, lanes)
    }

    fn build(&self, parameters: &Parameters, _: &mut [f64]) -> Option<Result<Box<dyn Driver>>> {
        let own = parameters.options.get("lr").map_or(self.lr, |lr| lr.number());
        let rates = parameters.groups.iter().map(|group| group.get("lr").map(|lr| lr.number()));
        let rates = rates.map(|rate| rate.unwrap_or(own)).chain([own]).collect();
        Some(Ok(Box::new(Built { slip: self.slip, parameters: parameters.clone(), rates })))
    }
}

impl Driver for Built {
    fn step(&mut self, x: &mut [f64], all: &[Option<&[f64]>], _: &mut dyn Oracle) -> Result<()> {
        let tensors = self.parameters.tensors.iter().zip(self.parameters.ranges());
        for ((tensor, numbers), gradient) in tensors.zip(all) {
            assert!(self.slip != Slip::TripsOverTheHead || tensor.name != "head.weight");
            if gradient.is_none() && self.slip != Slip::DecaysWithoutAGradient {
                continue;
            }
            let rate =
                self.rates[tensor.group * usize::from(self.slip != Slip::ReadsTheFirstGroup)];
            for (index, x) in x[numbers].iter_mut().enumerate() {
                *x -= rate * (0.1 * *x + gradient.map_or(0.0, |gradient| gradient[index]));
            }
        }
        Ok(())
    }

    fn apply(&mut self, _: &mut [f64], event: &Event) -> Result<bool> {
        if let Event::Set { value, .. } = event {
            self.rates.fill(value.number());
        }
        Ok(!matches!(event, Event::ScaleRate { .. }))
    }
}

#[test]
fn each_slip_of_a_driver_is_its_one_defect() {
    for (slip, expected) in [
        (Slip::None, vec![]),
        (Slip::ReadsTheFirstGroup, vec!["groups/lr"]),
        (Slip::DecaysWithoutAGradient, vec!["absent/always"]),
        (Slip::TripsOverTheHead, vec!["runs/head.weight"]),
    ] {
        let optimizer: optgauntlet::Setup = Arc::new(Decaying { slip, lr: 0.01 });
        let check = GAUNTLET.check(&optimizer, &CheckOptions::default()).unwrap();
        let keys: Vec<&str> = check.defects.iter().map(|defect| &defect.key[..]).collect();
        assert_eq!(keys, expected, "{slip:?}");
    }
}

#[test]
fn a_rule_gets_the_laws_on_groups_and_absent_gradients() {
    let check = GAUNTLET.check(&setup("adamw:clip=1"), &CheckOptions::default()).unwrap();
    assert!(check.passed);
    assert_eq!([Law::Groups, Law::Absent].map(|law| check.laws[&law]), [Standing::Passed; 2]);
}

#[test]
fn a_claim_that_cannot_be_tried_fails_the_check() {
    let mut options = CheckOptions::default();
    options.claims = vec![Law::DecoupledDecay];
    let check = GAUNTLET.check(&setup("rprop"), &options).unwrap();
    assert_eq!((check.laws[&Law::DecoupledDecay], check.passed), (Standing::NotTried, false));
}
