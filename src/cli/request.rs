//! A command as a program asks for it. Each option is declared once, as a flag, and a request is
//! held to that declaration.

use std::ffi::OsString;

use clap::{Arg, ArgMatches, CommandFactory};
use itertools::Itertools;

use super::Arguments;
use crate::error::ensure;
use crate::{Error, Result};

/// A command, with its operands and options.
#[derive(Debug)]
pub struct Request {
    /// Such as `certify` or `list tests`.
    pub command: String,
    /// Optimizers, tests or files.
    pub operands: Vec<OsString>,
    /// By keyword: `max_steps` for `--max-steps`.
    pub options: Vec<(String, Given)>,
}

/// The value of an option.
#[derive(Debug)]
pub enum Given {
    /// On or off.
    Switch(bool),
    /// A whole number, which a seed needs all the digits of.
    Whole(i128),
    /// Any other number.
    Number(f64),
    /// A name, a pattern or a path.
    Text(OsString),
    /// Several values, or a point.
    List(Vec<Given>),
}

impl Given {
    fn number(&self) -> Option<String> {
        match self {
            Self::Whole(number) => Some(number.to_string()),
            Self::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    /// As one value of a flag. None for what cannot be one.
    fn spelt(&self) -> Option<OsString> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::List(one) if one.len() == 1 => one[0].spelt(),
            Self::List(point) => {
                Some(point.iter().map(Self::number).collect::<Option<Vec<_>>>()?.join(",").into())
            }
            other => other.number().map(OsString::from),
        }
    }

    fn words(&self, keyword: &str, flag: &Arg) -> Result<Vec<OsString>> {
        let (name, action) = (format!("--{}", keyword.replace('_', "-")), flag.get_action());
        let values = match self {
            Self::Switch(false) => return Ok(Vec::new()),
            Self::Switch(true) => return Ok(vec![name.into()]),
            Self::List(values) if matches!(action, clap::ArgAction::Append) => values,
            one => std::slice::from_ref(one),
        };
        ensure!(action.takes_values(), "`{keyword}` is a switch, so it is true or false");
        let word = |value: &Self| {
            let value = value.spelt().ok_or_else(|| {
                Error::Invalid(format!("`{keyword}` cannot be a list of this kind"))
            })?;
            Ok([format!("{name}=").into(), value].into_iter().collect::<OsString>())
        };
        values.iter().map(word).collect()
    }
}

impl Request {
    pub(crate) fn matches(self) -> Result<ArgMatches> {
        let (root, path) = (Arguments::command(), self.command.split(' '));
        let command = path.clone().try_fold(&root, |command, name| {
            let known = command.get_subcommands().map(clap::Command::get_name);
            command.find_subcommand(name).ok_or_else(|| Error::unknown("command", name, known))
        })?;
        let flags = command.get_arguments().chain(root.get_arguments());
        let flags = flags.filter_map(|flag| Some((flag.get_long()?.replace('-', "_"), flag)));
        let flags = flags.collect_vec();

        let mut words = path.map(OsString::from).collect_vec();
        for (keyword, given) in &self.options {
            // `color` is a flag's alias.
            let is_named = |(name, flag): &&(String, &Arg)| {
                name == keyword
                    || flag.get_all_aliases().is_some_and(|all| all.contains(&&keyword[..]))
            };
            let shown = flags.iter().filter(|(_, flag)| !flag.is_hide_set()).map(|(name, _)| name);
            let (_, flag) = flags
                .iter()
                .find(is_named)
                .ok_or_else(|| Error::unknown("keyword", keyword, shown))?;
            words.extend(given.words(keyword, flag)?);
        }
        words.extend(["--".into()].into_iter().chain(self.operands));
        root.try_get_matches_from(words).map_err(|error| {
            let message = error.to_string();
            let cause = message.split("\n\n").next().unwrap_or_default();
            Error::Invalid(cause.trim_start_matches("error: ").to_owned())
        })
    }
}
