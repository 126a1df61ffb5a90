//! Hyper-parameters: what each allows, and how a setup's name gives them.

use itertools::Itertools;

use crate::error::ensure;
use crate::numeric::text;
use crate::{Error, Result};

/// A hyper-parameter's name, default and range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    name: &'static str,
    default: f64,
    range: Range,
    /// Another name that it answers to.
    alias: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Range {
    NonNegative,
    Fraction,
    Growth,
    Cap,
    Switch,
}

impl Value {
    /// Any finite number from 0 up, such as a rate.
    pub const fn non_negative(name: &'static str, default: f64) -> Self {
        Self { name, default, alias: None, range: Range::NonNegative }
    }

    /// From 0 up to but not including 1, such as a momentum.
    pub const fn fraction(name: &'static str, default: f64) -> Self {
        Self { name, default, alias: None, range: Range::Fraction }
    }

    /// A finite factor above 1.
    pub const fn growth(name: &'static str, default: f64) -> Self {
        Self { name, default, alias: None, range: Range::Growth }
    }

    /// A positive bound, which is infinite unless given.
    pub const fn cap(name: &'static str) -> Self {
        Self { name, default: f64::INFINITY, alias: None, range: Range::Cap }
    }

    /// 0 unless given, or 1.
    pub const fn switch(name: &'static str) -> Self {
        Self { name, default: 0.0, alias: None, range: Range::Switch }
    }

    pub(super) const fn also(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    fn check(self, value: f64) -> Result<()> {
        let (allowed, wording) = match self.range {
            Range::NonNegative => (value >= 0.0 && value.is_finite(), "a finite number, 0 or more"),
            Range::Fraction => ((0.0..1.0).contains(&value), "at least 0 and below 1"),
            Range::Growth => (value > 1.0 && value.is_finite(), "a finite number above 1"),
            Range::Cap => (value > 0.0, "above 0, or `inf` for none"),
            Range::Switch => (value == 0.0 || value == 1.0, "true or false"),
        };
        ensure!(allowed, "{} must be {wording}, not {}", self.name, text::exact(value));
        Ok(())
    }
}

/// An optimizer's hyper-parameters, each with the number that it has been given.
#[derive(Clone, Debug)]
pub(super) struct Values {
    optimizer: &'static str,
    kinds: Vec<Value>,
    pub numbers: Vec<f64>,
}

impl Values {
    pub fn defaults(optimizer: &'static str, kinds: impl IntoIterator<Item = Value>) -> Self {
        let kinds = kinds.into_iter().collect_vec();
        Self { optimizer, numbers: kinds.iter().map(|kind| kind.default).collect(), kinds }
    }

    pub fn with(&self, key: &str, number: f64) -> Result<Self> {
        let keys = self.kinds.iter().map(|kind| kind.name);
        let answers = |kind: &Value| {
            [kind.name].into_iter().chain(kind.alias).any(|name| name.eq_ignore_ascii_case(key))
        };
        let Some(index) = self.kinds.iter().position(answers) else {
            return Err(Error::unknown(format!("value of {}", self.optimizer), key, keys));
        };
        self.kinds[index].check(number)?;
        let mut changed = self.clone();
        changed.numbers[index] = number + 0.0;
        Ok(changed)
    }

    pub fn pairs(&self) -> Vec<(String, f64)> {
        self.kinds.iter().map(|kind| kind.name.to_owned()).zip(self.numbers.clone()).collect()
    }

    /// The rate, and every other value that is not at its default.
    pub fn name(&self) -> String {
        self.spelt(|kind, number| kind.name == "lr" || number != kind.default)
    }

    /// Every value, so that a changed default changes it too.
    pub fn identity(&self) -> String {
        self.spelt(|_, _| true)
    }

    fn spelt(&self, shown: impl Fn(&Value, f64) -> bool) -> String {
        let pairs =
            self.kinds.iter().zip(&self.numbers).filter(|&(kind, &number)| shown(kind, number));
        let list =
            pairs.map(|(kind, &number)| format!("{}={}", kind.name, text::exact(number))).join(",");
        format!("{}{}{list}", self.optimizer, if list.is_empty() { "" } else { ":" })
    }
}

/// Splits `NAME[:key=value,...]` into the name and its pairs, trimmed.
pub(crate) fn assignments(setup: &str) -> Result<(&str, Vec<(&str, &str)>)> {
    crate::limits::NAME_BYTES.check(setup.len())?;
    let (name, list) = setup.split_once(':').unwrap_or((setup, ""));
    let mut pairs: Vec<(&str, &str)> = Vec::new();
    for pair in list.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
        let Some((key, value)) = pair.split_once('=') else {
            return Err(Error::Invalid(format!(
                "`{pair}` needs the form key=value, as in `adam:lr=1e-3`"
            )));
        };
        let key = key.trim();
        ensure!(
            !pairs.iter().any(|(seen, _)| seen.eq_ignore_ascii_case(key)),
            "`{key}` is given twice"
        );
        pairs.push((key, value.trim()));
    }
    Ok((name.trim(), pairs))
}

pub(crate) fn parse_number(key: &str, value: &str) -> Result<f64> {
    let switch = value.to_ascii_lowercase().parse::<bool>().map(f64::from);
    let number = switch.or_else(|_| value.parse());
    number.map_err(|_| Error::Invalid(format!("{key} must be a number, not `{value}`")))
}
