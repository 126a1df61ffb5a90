//! Exact linear forms as a [`Real`], which read a linear rule's matrix out of the rule itself.

use std::array::from_fn;
use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use num_rational::BigRational;
use num_traits::{One, Zero};

use super::Real;

const VARIABLES: usize = 3;

/// What a symbol stands for.
#[derive(Clone)]
enum Meaning {
    /// A constant, and each variable's coefficient.
    Affine(BigRational, Box<[BigRational; VARIABLES]>),
    AtLeast(BigRational),
    Anything,
}

thread_local! {
    // A `Real` must be `Copy` and big rationals are not, so a symbol is a place in this list.
    static MEANINGS: RefCell<Vec<Meaning>> = const { RefCell::new(Vec::new()) };
}

/// A real number that depends on three variables. It lasts only for one [`Symbol::with_variables`].
#[derive(Clone, Copy)]
pub(crate) struct Symbol(usize);

impl Symbol {
    pub fn with_variables<R>(work: impl FnOnce([Self; VARIABLES]) -> R) -> R {
        let unit = |variable| {
            from_fn(|index| BigRational::from_integer(u8::from(index == variable).into()))
        };
        let result =
            work(from_fn(|index| Self::of(Meaning::Affine(Zero::zero(), Box::new(unit(index))))));
        MEANINGS.take();
        result
    }

    /// A number of which nothing else is known.
    pub fn at_least(bound: f64) -> Self {
        Self::of(BigRational::from_float(bound).map_or(Meaning::Anything, Meaning::AtLeast))
    }

    /// Each variable's coefficient, if it is linear in them.
    pub fn coefficients(self) -> Option<[BigRational; VARIABLES]> {
        match self.meaning() {
            Meaning::Affine(constant, coefficients) if constant.is_zero() => Some(*coefficients),
            _ => None,
        }
    }

    fn of(meaning: Meaning) -> Self {
        MEANINGS.with_borrow_mut(|meanings| {
            meanings.push(meaning);
            Self(meanings.len() - 1)
        })
    }

    fn meaning(self) -> Meaning {
        MEANINGS.with_borrow(|meanings| meanings[self.0].clone())
    }

    fn constant(self) -> Option<BigRational> {
        match self.meaning() {
            Meaning::Affine(constant, slopes) if slopes.iter().all(Zero::is_zero) => Some(constant),
            _ => None,
        }
    }

    fn times(self, factor: Option<BigRational>) -> Self {
        Self::of(match (self.meaning(), factor) {
            (Meaning::Affine(constant, slopes), Some(factor)) => {
                Meaning::Affine(constant * &factor, Box::new(slopes.map(|slope| slope * &factor)))
            }
            _ => Meaning::Anything,
        })
    }
}

impl From<f64> for Symbol {
    fn from(number: f64) -> Self {
        let constant = |exact| Meaning::Affine(exact, Box::default());
        Self::of(BigRational::from_float(number).map_or(Meaning::Anything, constant))
    }
}

impl Add for Symbol {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::of(match (self.meaning(), other.meaning()) {
            (Meaning::Affine(a, of_a), Meaning::Affine(b, of_b)) => {
                Meaning::Affine(a + b, Box::new(from_fn(|index| &of_a[index] + &of_b[index])))
            }
            _ => Meaning::Anything,
        })
    }
}

impl Neg for Symbol {
    type Output = Self;

    fn neg(self) -> Self {
        self.times(Some(-BigRational::one()))
    }
}

impl Sub for Symbol {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Symbol {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        match self.constant() {
            None => self.times(other.constant()),
            factor => other.times(factor),
        }
    }
}

impl Div for Symbol {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.times(other.constant().filter(|by| !by.is_zero()).map(|by| by.recip()))
    }
}

impl Real for Symbol {
    fn select(self, bound: Self, then: Self, otherwise: Self) -> Self {
        match (self.constant(), bound.constant(), bound.meaning()) {
            (Some(own), Some(bound), _) if own < bound => then,
            (Some(_), Some(_), _) => otherwise,
            (Some(own), None, Meaning::AtLeast(least)) if own < least => then,
            _ => Self::of(Meaning::Anything),
        }
    }

    fn sqrt(self) -> Self {
        Self::of(Meaning::Anything)
    }

    fn exp(self) -> Self {
        Self::of(Meaning::Anything)
    }

    fn ln(self) -> Self {
        Self::of(Meaning::Anything)
    }

    fn abs(self) -> Self {
        self.max(-self)
    }
}
