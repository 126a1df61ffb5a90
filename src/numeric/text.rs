//! Numbers as they are typed in names and shown to people.

use crate::{Error, Result};

/// Reads the finite number that `what` was given.
pub(crate) fn parse(what: &str, text: &str) -> Result<f64> {
    match text.trim().parse::<f64>() {
        // Adding zero turns -0 into 0, so that one number has one name.
        Ok(number) if number.is_finite() => Ok(number + 0.0),
        _ => Err(Error::Invalid(format!("{what} must be a finite number, not `{text}`"))),
    }
}

pub(crate) fn parse_switch(key: &str, value: &str) -> Result<bool> {
    value.parse().map_err(|_| Error::Invalid(format!("{key} is true or false, not `{value}`")))
}

/// The shortest text that reads back as the same number.
pub(crate) fn exact(number: f64) -> String {
    if number == 0.0 || (1e-4..1e6).contains(&number.abs()) {
        number.to_string()
    } else {
        format!("{number:e}")
    }
}

/// The number kept to so many significant digits.
pub(crate) fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number)
}

/// Three significant digits, for prose and tables.
pub(crate) fn brief(number: f64) -> String {
    exact(rounded(number, 3) + 0.0)
}

/// With a digit more, since a shrunk counterexample's score lies just past its threshold.
pub(crate) fn brief_score(number: f64) -> String {
    exact(rounded(number, 4) + 0.0)
}

/// The float that `1e{exponent}` reads as, which `powi` can miss.
pub(crate) fn power_of_ten(exponent: i32) -> f64 {
    format!("1e{exponent}").parse().unwrap_or(f64::NAN)
}

/// A count with its noun, as in "1 link" and "12,000 chains".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

pub(crate) fn percent(share: f64) -> String {
    format!("{}%", exact(rounded(100.0 * share, 2)))
}
