//! Finds out whether a rule takes a square root, by running it on numbers that record whether one
//! was taken.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::numeric::Real;
use crate::optimizer::{Rule, Step};

#[inline(always)]
pub(in crate::optimizer) fn takes_root<R: Rule<V, P>, const V: usize, const P: usize>() -> bool {
    let plain = Rooted(false);
    let step = Step { x: plain, gradient: plain, t: plain, weight_decay: plain };
    R::step([plain; V], &mut [plain; P], step).0
}

/// Whether a square root went into a number.
#[derive(Clone, Copy)]
struct Rooted(bool);

macro_rules! from_either {
    ($($operation:ident $method:ident),*) => {$(
        impl $operation for Rooted {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0 || other.0)
            }
        }
    )*};
}

from_either!(Add add, Sub sub, Mul mul, Div div);

impl From<f64> for Rooted {
    fn from(_: f64) -> Self {
        Self(false)
    }
}

impl Neg for Rooted {
    type Output = Self;

    fn neg(self) -> Self {
        self
    }
}

impl Real for Rooted {
    fn select(self, bound: Self, then: Self, otherwise: Self) -> Self {
        self + bound + then + otherwise
    }

    fn sqrt(self) -> Self {
        Self(true)
    }

    fn exp(self) -> Self {
        self
    }

    fn ln(self) -> Self {
        self
    }

    fn abs(self) -> Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use crate::Registry;

    #[test]
    fn only_the_adaptive_rules_take_roots() {
        let takes_root =
            |name| Registry::default().setup(name).unwrap().as_rule().unwrap().takes_root;
        assert_eq!(["adam", "adagrad", "adadelta", "radam"].map(takes_root), [true; 4]);
        assert_eq!(["sgd", "momentum", "lion", "adamax"].map(takes_root), [false; 4]);
    }
}
