//! Optimizers by name.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

use super::cg::ConjugateGradient;
use super::values::{assignments, parse_number};
use super::{Rule, RuleSetup, Setup, rules};
use crate::{Error, Result};

type SetupResolver = dyn Fn(&str, bool) -> Option<Result<Setup>> + Send + Sync;

/// The optimizers that names can refer to. The default holds the built-in ones.
#[derive(Clone)]
pub struct Registry {
    entries: IndexMap<String, (Setup, &'static str)>,
    others: Option<Arc<SetupResolver>>,
}

/// One optimizer of a registry.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Listing {
    /// Its name, without values.
    pub name: String,
    /// What it is, in one line.
    pub summary: String,
    /// Its hyper-parameters and their defaults.
    pub defaults: IndexMap<String, f64>,
}

impl Default for Registry {
    fn default() -> Self {
        let mut registry = Self { entries: IndexMap::new(), others: None };
        rules::add_all(&mut registry);
        let cg = (Arc::new(ConjugateGradient::default()) as Setup, ConjugateGradient::SUMMARY);
        registry.entries.insert("cg".to_owned(), cg);
        registry
    }
}

impl Registry {
    /// Adds a rule under its name, in place of any optimizer that had it.
    pub fn add<R: Rule<V, P>, const V: usize, const P: usize>(&mut self, _rule: R) -> &mut Self {
        let setup = Arc::new(RuleSetup::new::<R, V, P>());
        self.entries.insert(R::NAME.to_ascii_lowercase(), (setup, R::SUMMARY));
        self
    }

    /// Adds an optimizer that is not a rule. Its present values become the defaults.
    pub fn add_setup(&mut self, name: &str, setup: Setup) -> &mut Self {
        self.entries.insert(name.to_ascii_lowercase(), (setup, ""));
        self
    }

    /// Hands `resolver` the whole text of setups whose names are not registered. It sees only what
    /// the user gave as an argument, never a name that was read from a file. It is also told
    /// whether the setup is for scenarios alone, and so must not be tried out where a hang is fatal.
    #[doc(hidden)]
    pub fn resolve_others_with(
        &mut self,
        resolver: impl Fn(&str, bool) -> Option<Result<Setup>> + Send + Sync + 'static,
    ) -> &mut Self {
        self.others = Some(Arc::new(resolver));
        self
    }

    fn is_registered(&self, text: &str) -> bool {
        let name = text.split(':').next().unwrap_or_default().trim().to_ascii_lowercase();
        self.entries.contains_key(&name)
    }

    /// The setup that `NAME[:key=value,...]` describes.
    pub fn setup(&self, text: &str) -> Result<Setup> {
        self.resolved(text, false)
    }

    /// [`setup`](Self::setup), for an optimizer that will only run scenarios, and may hang in them.
    pub(crate) fn supervised(&self, text: &str) -> Result<Setup> {
        self.resolved(text, true)
    }

    fn resolved(&self, text: &str, is_supervised: bool) -> Result<Setup> {
        let resolver = self.others.as_ref().filter(|_| !self.is_registered(text));
        let resolved = resolver.and_then(|resolve| resolve(text, is_supervised));
        resolved.unwrap_or_else(|| self.registered(text))
    }

    /// Like [`setup`](Self::setup), for a name from a file, which must never cause code to load.
    pub(crate) fn registered(&self, text: &str) -> Result<Setup> {
        let (name, pairs) = assignments(text)?;
        let Some((defaults, _)) = self.entries.get(&name.to_ascii_lowercase()) else {
            return Err(Error::unknown("optimizer", name, self.entries.keys()));
        };
        let set = |setup: Setup, (key, value)| setup.with_value(key, parse_number(key, value)?);
        pairs.into_iter().try_fold(defaults.clone(), set)
    }

    /// [`registered`](Self::registered), with advice to use `flag` for any other optimizer.
    pub(crate) fn named_in_file(&self, name: Option<&str>, flag: &str) -> Result<Setup> {
        let name = name.ok_or_else(|| {
            Error::Invalid(format!("the file names no optimizer; give one with {flag}"))
        })?;
        self.registered(name).map_err(|error| match error {
            Error::Unknown { ref kind, .. } if kind == "optimizer" => Error::Invalid(format!(
                "{error}. If it is your own, give the optimizer with {flag}, since a file never loads code"
            )),
            other => other,
        })
    }

    /// Every registered optimizer.
    pub(crate) fn listings(&self) -> Vec<Listing> {
        let listing = |(name, (setup, summary)): (&String, &(Setup, &str))| Listing {
            name: name.clone(),
            summary: (*summary).to_owned(),
            defaults: setup.values().into_iter().collect(),
        };
        self.entries.iter().map(listing).collect()
    }
}
